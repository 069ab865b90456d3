"""Simulated poses and expressions, made by warping faces that have iBUG's 68 labels.

Photographs seldom show shut eyes, a wide mouth or a head turned far, and trees that have not seen them vote
for the usual face. Points are complex. A face's own axes have the outer eye corners one unit apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from shapevote.core.dataset import Example
from shapevote.core.image import Image
from shapevote.core.pose import align, to_complex, to_pairs

# How far each point lies behind the outer eye corners, on an average face.
_JAW_DEPTHS = [0.66, 0.66, 0.63, 0.56, 0.43, 0.27, 0.1, -0.04]
_BROW_DEPTHS = [0.03, -0.08, -0.16, -0.2, -0.22]
_DEPTHS = np.array([
    *_JAW_DEPTHS, -0.1, *_JAW_DEPTHS[::-1], *_BROW_DEPTHS, *_BROW_DEPTHS[::-1],
    -0.22, -0.3, -0.38, -0.46, -0.22, -0.26, -0.29, -0.26, -0.22,
    0.0, -0.07, -0.08, -0.05, -0.07, -0.05, -0.05, -0.08, -0.07, 0.0, -0.05, -0.07,
    -0.09, -0.21, -0.28, -0.29, -0.28, -0.21, -0.09, -0.19, -0.24, -0.26, -0.24, -0.19,
    -0.11, -0.24, -0.26, -0.24, -0.11, -0.23, -0.25, -0.23,
])  # fmt: skip
_RIGID = np.r_[17:37, 39, 42, 45, 48, 51, 54]
_NECK_DEPTH = 0.8
# Points that hold the rest of the picture: on the forehead, and in a ring about the head.
_FOREHEAD = np.array([-0.6 - 0.75j, -0.25 - 0.9j, 0.25 - 0.9j, 0.6 - 0.75j])
_FOREHEAD_DEPTHS = [0.1, -0.1, -0.1, 0.1]
_RING = 2.3 * np.exp(2j * np.pi * np.arange(16) / 16)
# How much of the chin's drop each point shares when the mouth opens.
_DROP = np.zeros(68)
_DROP[2:15] = [0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.9, 0.9, 0.8, 0.65, 0.45, 0.25, 0.1]
_DROP[48:60] = [0.38, 0.05, -0.06, -0.06, -0.06, 0.05, 0.38, 0.8, 0.97, 1, 0.97, 0.8]
_DROP[60:68] = [0.38, -0.06, -0.08, -0.06, 0.38, 1, 1.02, 1]
_UPPER_LIDS, _LOWER_LIDS = np.array([[37, 38], [43, 44]]), np.array([[41, 40], [47, 46]])
_OUTER_LIPS, _INNER_LIPS = np.r_[49:54, 55:60], np.r_[61, 61, 62, 63, 63, 65, 65, 66, 67, 67]
_MAX_YAW, _MAX_PITCH = 68, 40
_POORLY_FILMED, _BESIDE_WALL = 0.35, 0.6


class Face(NamedTuple):
    pixels: np.ndarray
    points: np.ndarray


def warped_copies(examples: Sequence[Example], count: int, seed: int = 0) -> Iterator[Example]:
    """Copies of faces, altered at random. They are learnt from, but never count towards a stated error."""
    faces = [Face(each.load().pixels, to_complex(each.points)) for each in examples]
    warper, rng = Warper(faces), np.random.default_rng(seed)
    # Real faces that are far from the usual make the best starts.
    odds = np.array([warper.rarity(face) for face in faces])
    for copy, number in enumerate(rng.choice(len(faces), count, p=odds / odds.sum()).tolist()):
        face = warper.altered(faces[number], rng)
        yield _copy(examples[number], copy, filmed(face, rng) if rng.random() < _POORLY_FILMED else face)


def filmed_copies(examples: Sequence[Example], count: int, seed: int = 0) -> Iterator[Example]:
    """Copies of faces with any points, as a poor camera would show them."""
    rng = np.random.default_rng(seed)
    for copy, source in enumerate(islice(cycle(examples), count)):
        yield _copy(source, copy, filmed(Face(source.load().pixels, to_complex(source.points)), rng))


def _copy(source: Example, number: int, face: Face) -> Example:
    return replace(
        source,
        name=f"{source.name}#{number}",
        points=to_pairs(face.points),
        load=partial(Image, face.pixels),
        accepted=np.ones(len(face.points), bool),
    )


def filmed(face: Face, rng: np.random.Generator) -> Face:
    """Smaller, softer and noisier, lit from one side, and exposed for something else."""
    scale, softness, gamma, exposure, grain = rng.uniform((0.35, 0.3, -0.5, 0.4, 0), (0.9, 0.9, 0.4, 1.1, 4))
    small = cv2.resize(face.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    points = (face.points + (0.5 + 0.5j)) * scale - (0.5 + 0.5j)
    ys, xs = np.indices(small.shape)
    sideways = ((xs + 1j * ys - points.mean()) * complex(*rng.normal(0, 0.5, 2))).real / np.ptp(points.real)
    light = (cv2.GaussianBlur(small, (0, 0), softness) / 255) ** np.exp(gamma) * (1 + np.tanh(sideways))
    light *= 205 * exposure / (np.percentile(_at(light, points), 80) + 0.05)
    pixels = np.clip(light + rng.normal(0, grain, small.shape), 0, 255).astype(np.uint8)
    return Face(
        np.hstack([pixels, _wall(len(pixels), rng)]) if rng.random() < _BESIDE_WALL else pixels, points
    )


def _wall(side: int, rng: np.random.Generator) -> np.ndarray:
    """A few steps of grey, as compression leaves a plain surface. Cropped photographs lack it."""
    small = rng.integers(side // 12, side // 2)
    ramp = np.tensordot(rng.normal(0, 4 / small, 2), np.indices((small, small)), 1)
    greys = np.rint(ramp + rng.normal(rng.uniform(40, 210), rng.uniform(0.3, 3), (small, small))).clip(0, 255)
    packed = cv2.imencode(
        ".jpg", greys.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))]
    )[1]
    enlarging = (cv2.INTER_NEAREST, cv2.INTER_LINEAR)[rng.integers(2)]
    return cv2.resize(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE), (side, side), interpolation=enlarging)


def _at(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    return map_coordinates(pixels, [points.imag, points.real], order=0, mode="nearest")


class Warper:
    """Moves a face's points, and its pixels with them on a mesh of triangles."""

    def __init__(self, faces: Sequence[Face]) -> None:
        upright = [(each.points - each.points.mean()) / (each.points[45] - each.points[36]) for each in faces]
        self._mean = np.median(np.real(upright), axis=0) + 1j * np.median(np.imag(upright), axis=0)
        self._solid = np.column_stack([to_pairs(self._mean), _DEPTHS])
        self._solver = np.linalg.pinv(self._solid[_RIGID] - self._solid[_RIGID].mean(axis=0))
        self._triangles = Delaunay(to_pairs(np.r_[self._mean, _FOREHEAD - 0.3j, _RING])).simplices
        gaps = [abs(shape[66] - shape[62]) for shape in upright]
        self._open_mouths = [faces[number] for number in np.argsort(gaps)[-len(faces) // 25 :]]

    def rarity(self, face: Face) -> float:
        rotation, size = self._attitude(face.points)
        eyes = abs(face.points[_UPPER_LIDS] - face.points[_LOWER_LIDS]).mean() / size
        mouth = abs(face.points[66] - face.points[62]) / size
        return float(1 + 3 * (eyes < 0.04) + 2 * (mouth > 0.2) + 8 * rotation[0, 2] ** 2)

    def altered(self, face: Face, rng: np.random.Generator) -> Face:
        changes = (
            (0.3, self._open_mouth),
            (0.25, self._shut_eyes),
            (0.3, self._grimace),
            (0.15, self._add_glasses),
        )
        chosen = [change for share, change in changes if rng.random() < share]
        for change in chosen:
            face = change(face, rng)
        return self._turn(face, rng) if not chosen or rng.random() < 0.35 else face

    def _open_mouth(self, face: Face, rng: np.random.Generator) -> Face:
        """Drop the jaw, and fill the gap with the inside of a mouth that was really open."""
        zoom, points = align(self._mean, face.points).zoom, face.points.copy()
        room = max(0.5 - abs((points[66] - points[62]) / zoom), 0.05)
        points += _DROP * 1j * zoom * room * rng.uniform(0.1, 1)
        points[48:] -= ((points[48:] - points[62]) / zoom).real * zoom * rng.uniform(-0.05, 0.3)
        pixels = self._warp(face, points, face.pixels.shape)
        donor = self._open_mouths[rng.integers(len(self._open_mouths))]
        inside = self._warp(donor, points, pixels.shape) * min(_skin(face) / _skin(donor), 1.1)
        mask = cv2.fillPoly(np.zeros_like(pixels), [_fixed(points[60:])], 255, cv2.LINE_AA, shift=4)
        return Face(_blend(pixels, inside, mask), points)

    def _shut_eyes(self, face: Face, rng: np.random.Generator) -> Face:
        points, share = face.points.copy(), min(rng.uniform(0.4, 1.4), 0.97)
        for eye in ([0], [1], *[[0, 1]] * 8)[rng.integers(10)]:
            gaps = (points[_LOWER_LIDS[eye]] - points[_UPPER_LIDS[eye]]) * share
            points[_UPPER_LIDS[eye]] += gaps
            points[[36 + 6 * eye, 39 + 6 * eye]] += gaps.mean() * 0.15
        return Face(self._warp(face, points, face.pixels.shape), points)

    def _grimace(self, face: Face, rng: np.random.Generator) -> Face:
        """Press or pout the lips, and move each corner of the mouth, and each brow, on its own."""
        zoom, points = align(self._mean, face.points).zoom, face.points.copy()
        thickness = ((points[_OUTER_LIPS] - points[_INNER_LIPS]) / zoom).imag
        points[_OUTER_LIPS] += 1j * zoom * thickness * rng.uniform(-0.7, 0.5)
        for corner, outward, brow in ((48, -1, slice(17, 22)), (54, 1, slice(22, 27))):
            nearness = np.exp(-((abs(face.points[48:] - face.points[corner]) / abs(zoom) / 0.27) ** 2))
            pull = rng.uniform(-0.6, 1)
            points[48:] += nearness * zoom * (0.07 * outward * pull - 0.1j * pull * rng.uniform(0.3, 1))
            points[brow] -= 1j * zoom * rng.uniform(-0.02, 0.06)
        return Face(self._warp(face, points, face.pixels.shape), points)

    def _add_glasses(self, face: Face, rng: np.random.Generator) -> Face:
        points, zoom = face.points, align(self._mean, face.points).zoom
        width, height, drop, squareness = rng.uniform((0.8, 0.13, 0, 0.4), (1, 0.24, 0.07, 0.9))
        circle = np.exp(2j * np.pi * np.arange(25) / 24)
        xs, ys = (np.sign(axis) * abs(axis) ** squareness for axis in (circle.real, circle.imag))
        left, right = (
            points[eye : eye + 6].mean()
            + xs * width * (points[eye + 3] - points[eye])
            + 1j * zoom * (ys * height + drop)
            for eye in (36, 42)
        )
        lines = [left, right, [left[23], right[13]], [left[13], points[0]], [right[23], points[16]]]
        thickness = max(round(abs(zoom) * rng.uniform(0.01, 0.065)), 1)
        mask = np.zeros_like(face.pixels)
        cv2.polylines(mask, [_fixed(np.array(line)) for line in lines], False, 255, thickness, cv2.LINE_AA, 4)
        return Face(_blend(face.pixels, _skin(face) * rng.random() ** 3 * 1.3, mask), points)

    def _turn(self, face: Face, rng: np.random.Generator) -> Face:
        """Turn the head further the way that it faces, so that nothing hidden need come into view."""
        before, size = self._attitude(face.points)
        yaw, pitch = np.degrees(np.arcsin(before[:2, 2]))
        more_yaw = np.sign(yaw) * np.clip(_MAX_YAW - abs(yaw), 0, 40) * rng.uniform(0.25, 1)
        more_pitch = np.clip(pitch + rng.normal(0, 16), -_MAX_PITCH, _MAX_PITCH) - pitch
        turn = Rotation.from_euler("xy", [-more_pitch, more_yaw], degrees=True).as_matrix()
        old, new = self._seen(before), self._seen(turn @ before)
        # What sets this face apart from the average is foreshortened, as if it lay flat.
        own = to_pairs(face.points - face.points[_RIGID].mean()) / size - (
            old[:68, :2] - old[_RIGID, :2].mean(axis=0)
        )
        moves = to_complex(new[:, :2] - old[:, :2])
        moves[:68] += to_complex(own @ turn[:2, :2].T - own)
        moves[:68] -= moves[:68].mean() * 0.6
        moves[68:] += moves[17:27].mean() - to_complex(new[17:27, :2] - old[17:27, :2]).mean()
        mesh = self._mesh(face.points)
        moved = mesh + np.r_[moves * size, np.zeros(len(_RING))]
        depths = np.r_[new[:, 2], np.full(len(_RING), 9.0)]
        order = np.argsort(-depths[self._triangles].mean(axis=1))
        return Face(
            _warp_mesh(face.pixels, mesh, moved, self._triangles[order], face.pixels.shape), moved[:68]
        )

    def _seen(self, rotation: np.ndarray) -> np.ndarray:
        """The average face and forehead, turned. On the far side, the outline slides onto the cheek."""
        solid = np.vstack([self._solid, np.column_stack([to_pairs(_FOREHEAD - 0.3j), _FOREHEAD_DEPTHS])])
        yaw = np.arctan2(-rotation[2, 0], rotation[2, 2])
        far = np.flatnonzero(solid[:17, 0] * yaw < 0)
        # Each level of the face is a quarter of an ellipse, from the jaw's point to the middle line.
        wide, deep = abs(solid[far, 0]), solid[far, 2] + np.interp(abs(far - 8), [0, 3, 8], [0.1, 0.22, 0.25])
        slide = np.arctan2(deep * np.sin(abs(yaw)), wide * np.cos(yaw))
        solid[far, 0] *= np.cos(slide)
        solid[far, 2] -= deep * np.sin(slide)
        return (solid - (0, 0, _NECK_DEPTH)) @ rotation.T

    def _attitude(self, points: np.ndarray) -> tuple[np.ndarray, float]:
        """The rotation and size of the average face that best fits some points."""
        left, sizes, right = np.linalg.svd((self._solver @ to_pairs(points[_RIGID])).T, full_matrices=False)
        across, down = left @ right
        return np.array([across, down, np.cross(across, down)]), float(sizes.mean())

    def _mesh(self, points: np.ndarray) -> np.ndarray:
        pose = align(self._mean, points)
        brows = align(self._mean[17:31], points[17:31], pose.zoom)
        return np.r_[points, brows.place(_FOREHEAD - 0.3j), pose.place(_RING)]

    def _warp(self, face: Face, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        mesh = self._mesh(face.points)
        return _warp_mesh(face.pixels, mesh, np.r_[points, mesh[68:]], self._triangles, shape)


def _warp_mesh(
    pixels: np.ndarray, old: np.ndarray, new: np.ndarray, triangles: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Later triangles cover earlier ones, and pixels outside them all stay where they are."""
    owners = np.zeros(shape, np.uint8)
    for number, corners in enumerate(_fixed(new[triangles]), 1):
        cv2.fillConvexPoly(owners, corners, number, shift=4)
    corners = np.concatenate([to_pairs(new[triangles]), np.ones((len(triangles), 3, 1))], axis=2)
    matrices = np.linalg.solve(corners + 1e-6 * np.eye(3), to_pairs(old[triangles]))
    matrices = np.concatenate([[np.eye(3, 2)], matrices]).astype(np.float32)
    ys, xs = np.indices(shape, np.float32)
    maps = [
        xs * across.take(owners) + ys * down.take(owners) + shift.take(owners)
        for across, down, shift in matrices.T
    ]
    return cv2.remap(pixels, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _fixed(points: np.ndarray) -> np.ndarray:
    """Points as OpenCV draws them with `shift=4`."""
    return np.rint(to_pairs(points) * 16).astype(np.int32)


def _skin(face: Face) -> float:
    """The grey level about the nose."""
    return (
        float(cv2.getRectSubPix(face.pixels, (41, 21), to_pairs(face.points[29:30])[0].tolist()).mean()) + 1
    )


def _blend(pixels: np.ndarray, other: np.ndarray | float, mask: np.ndarray) -> np.ndarray:
    share = cv2.GaussianBlur(mask, (3, 3), 0.6) / np.float32(255)
    return np.clip(pixels + share * (other - pixels.astype(np.float32)), 0, 255).astype(np.uint8)
