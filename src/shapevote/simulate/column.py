"""Painting the spine from the side: the vertebral bodies, and the arches behind them.

Densities are on a scale where a lumbar body is about 0.4.
"""

import numpy as np
from numpy.typing import ArrayLike

from shapevote.simulate import outlines
from shapevote.simulate.canvas import Canvas, band, ellipse, mottle, roughen, spline
from shapevote.simulate.outlines import BACK_WALL, FRONT_WALL, LOWER_PLATE, UPPER_PLATE

T1, T4, T12, L4, L5, S1 = 1, 4, 12, 16, 17, 18

_LENS = np.sin(np.linspace(0, np.pi, len(UPPER_PLATE))) ** 0.7

# The parts of an arch, as (millimetres in front of the back wall, levels below the upper endplate).
# Each has a thoracic and a lumbar form, their densities, and the softness of its edge in millimetres.
_Form = list[tuple[float, float]]
# fmt: off
_ARCH: dict[str, tuple[_Form, _Form, tuple[float, float], float]] = {
    "pedicle": (
        [(4, 0.1), (-4, 0.05), (-12, 0.0), (-15, 0.25), (-12, 0.45), (-4, 0.48), (2, 0.62), (7, 0.38)],
        [(4, 0.14), (-4, 0.14), (-12, 0.08), (-16, 0.3), (-12, 0.52), (-5, 0.48), (1, 0.52), (6, 0.33)],
        (0.18, 0.2), 1.2,
    ),
    "foramen": (
        [(-1.5, 0.72), (-5, 0.52), (-10, 0.45), (-12.5, 0.6), (-10, 0.85), (-5, 1.02), (-1, 0.98)],
        [(-1, 0.66), (-4, 0.55), (-9, 0.55), (-11, 0.7), (-8.5, 0.9), (-4, 1.06), (-0.5, 0.98)],
        (-0.3, -0.24), 1.0,
    ),
    "upper joint": (
        [(-10, 0.15), (-10, -0.15), (-12, -0.36), (-15, -0.25), (-17, 0.0), (-16, 0.25)],
        [(-9, 0.2), (-9, -0.08), (-15, -0.27), (-24, -0.17), (-26, 0.1), (-18, 0.32)],
        (0.25, 0.26), 0.8,
    ),
    "lamina": (
        [(-12, 0.1), (-18, 0.05), (-23, 0.45), (-24, 0.9), (-19, 1.15), (-14, 1.0), (-13, 0.6)],
        [(-11, 0.32), (-19, 0.3), (-27, 0.6), (-30, 1.0), (-24, 1.28), (-15, 1.15), (-11, 0.72)],
        (0.45, 0.3), 1.1,
    ),
    "transverse process": (
        [(-13, 0.1), (-22, -0.08), (-30, 0.05), (-30, 0.4), (-22, 0.5), (-13, 0.48)],
        [(-10, 0.32), (-14, 0.24), (-19, 0.34), (-20, 0.5), (-16, 0.58), (-11, 0.5)],
        (0.25, 0.32), 1.3,
    ),
    "spinous process": (
        [(-19, 0.35), (-30, 0.75), (-42, 1.35), (-45, 1.75), (-39, 1.75), (-29, 1.3), (-20, 0.95)],
        [(-21, 0.42), (-34, 0.42), (-47, 0.5), (-53, 0.85), (-45, 1.16), (-34, 1.05), (-24, 0.92)],
        (0.1, 0.15), 0.7,
    ),
}
# fmt: on


class Column:
    """The bodies from C6 to S1. Levels count from T1 = 1, and a whole level is at an upper endplate."""

    def __init__(self, bodies: np.ndarray) -> None:
        self.bodies = bodies
        self.levels = np.arange(len(bodies)) + T4 - outlines.ADDED_ABOVE
        backs = bodies[:, outlines.UPPER_BACK]
        forward = bodies[:, [outlines.UPPER_FRONT, outlines.LOWER_FRONT]].mean(1)
        forward -= bodies[:, [outlines.UPPER_BACK, outlines.LOWER_BACK]].mean(1)
        depths = np.linalg.norm(forward, axis=1, keepdims=True)
        self.size = float(np.sqrt(depths.mean() / 28))
        # One more row, far down, lets the sacrum and the last arches run past S1.
        self._rows = np.append(self.levels, S1 + 4)
        backs = np.vstack([backs, backs[-1] + 4 * (bodies[-1, outlines.LOWER_BACK] - backs[-1])])
        forward = np.vstack([forward / depths, forward[-1] / depths[-1]]) * self.size
        # As complex numbers, x and y are interpolated in one call.
        self._backs, self._forward = backs @ (1, 1j), forward @ (1, 1j)

    def beside(self, level: float, points: ArrayLike) -> np.ndarray:
        """Place (millimetres forward, levels down) from a level's back wall, following the spine's curve."""
        forward_mm, down = np.asarray(points, float).T
        back, forward = (np.interp(level + down, self._rows, part) for part in (self._backs, self._forward))
        return (back + forward_mm * forward).view(float).reshape(-1, 2)

    def around(self, level: float, offsets_mm: ArrayLike) -> np.ndarray:
        """Place (forward, down) millimetres from a level's back wall, square to the table."""
        return self.beside(level, [(0, 0)]) + self.size * np.asarray(offsets_mm, float)


def paint_bodies(bone: Canvas, column: Column, rng: np.random.Generator) -> None:
    """Add the bodies with their endplates, trabeculae and signs of age."""
    marrow, shell = bone.blank(), bone.blank()
    density, plate_density = rng.uniform(0.21, 0.48), rng.uniform(0.15, 0.44)
    plate_mm, wall_share = rng.uniform(0.8, 1.6), rng.uniform(0.1, 0.55)
    back_clarity, disc_density = rng.random() ** 2, density * rng.uniform(0, 0.22)
    dish_mm = rng.uniform(0, 2.2)
    wear = rng.choice([0.03, 0.2, 0.6], p=[0.45, 0.35, 0.2])
    # Where the spine sags or bends sideways, the beam meets an endplate at a slant and shows both its rims.
    sway = np.sin(column.levels * rng.uniform(0.3, 0.7) + rng.uniform(0, 2 * np.pi))
    slants_mm = sway * rng.gamma(2, 0.7) * np.interp(column.levels, (T4, T12, L4), (0.6, 0.9, 1.6))
    for level, body, slant_mm in zip(column.levels, column.bodies, slants_mm, strict=True):
        own = density * np.interp(level, (T4, T12, L4), (0.68, 0.92, 1.05)) * rng.normal(1, 0.07)
        down = body[outlines.LOWER_BACK] - body[outlines.UPPER_BACK]
        down /= np.linalg.norm(down)
        inner, outer = body.copy(), body.copy()
        for plate, outward in ((UPPER_PLATE, -down), (LOWER_PLATE, down)):
            opening_mm = min(abs(slant_mm + rng.normal(0, 0.5)), 4)
            # An endplate is a dish, so its rim stands beyond the outline even when seen edge-on.
            inner[plate] -= np.outer(_LENS * opening_mm + rng.normal(0, 0.15, len(plate)), outward)
            outer[plate] += np.outer(_LENS * (opening_mm + dish_mm * rng.random()), outward)
            strength = plate_density * rng.uniform(0.65, 1.35) / (1 + 0.12 * opening_mm)
            inner_share = rng.uniform(0.45, 0.9)
            for rim, share in ((inner, inner_share), (outer, 1 - inner_share)):
                # The line often dies away before it reaches the back corner.
                line = rim[plate[:: 1 if plate is UPPER_PLATE else -1]][rng.choice([0, 0, 0, 1, 2]) :]
                shell.stroke(line - 0.25 * outward, strength * share, plate_mm)
            marrow.stroke(inner[plate] - 1.5 * outward, strength * rng.uniform(0.05, 0.3), 3, soft_mm=1)
            if rng.random() < wear:
                _paint_spur(marrow, body, plate, outward, own, rng)
        for outline in (inner, outer):
            marrow.fill(outline, 0.44 * own)
        # A body is round, so the beam crosses less of it at the front.
        marrow.fill(body + (body[BACK_WALL].mean(0) - body) * 0.15, 0.2 * own, soft_mm=2.5)
        shell.stroke(body[FRONT_WALL], plate_density * wall_share * rng.uniform(0.5, 1.3), 1.1)
        shell.stroke(body[BACK_WALL], plate_density * wall_share * back_clarity * rng.random(), 1.1)
        # The back wall is hollow and seldom edge-on, which spreads its step over a few millimetres.
        spread = np.array([down[1], -down[0]]) * 1.1
        for side in (-1, 1):
            marrow.stroke(body[BACK_WALL] + side * spread, -side * 0.4 * own * (1 - back_clarity), 2.2, 0.9)
        marrow.stroke(body[20:29] + 2.5 * down, disc_density * rng.uniform(0.5, 1.5), 6, soft_mm=1.5)
        if level < S1 and rng.random() < 0.4 * wear:
            disc = ellipse(body[24] + down * 2.5, rng.uniform(4, 13), 2)
            marrow.fill(spline(disc, closed=True), rng.uniform(0.04, 0.18), soft_mm=1.2)
    shape, per_mm = bone.density.shape, bone.pixels_per_mm
    patches = mottle(shape, rng.uniform(3, 7) * per_mm, rng)
    trabeculae = mottle(shape, (rng.uniform(1.3, 4) * per_mm, 1.2 * per_mm), rng)
    marrow.density *= 1 + rng.uniform(0.05, 0.15) * patches + rng.uniform(0.03, 0.14) * trabeculae
    bone.density += marrow.density + shell.density * (1 + rng.uniform(0.15, 0.4) * patches)


def _paint_spur(
    bone: Canvas,
    body: np.ndarray,
    plate: np.ndarray,
    outward: np.ndarray,
    density: float,
    rng: np.random.Generator,
) -> None:
    """An osteophyte on a front corner, which the outline leaves out as a reader would."""
    on_plate, corner, on_wall = body[[9, 11, 13] if plate is UPPER_PLATE else [20, 18, 16]]
    forward = (corner - on_plate) / np.linalg.norm(corner - on_plate)
    tip = corner + forward * rng.uniform(1.5, 6) + outward * rng.uniform(-0.5, 3.5)
    spur = np.array([on_plate, corner + outward, tip, (tip + corner) / 2 - 2 * outward, on_wall])
    bone.fill(spur, density * rng.uniform(0.4, 0.9), soft_mm=0.5, cortex=0.05)


def paint_arches(bone: Canvas, column: Column, rng: np.random.Generator) -> None:
    """Add the pedicles, joints, laminae and processes, which change their form about T12."""
    strength, canal, change_level = rng.uniform(0.5, 1.15), rng.uniform(0.85, 1.2), rng.normal(11.7, 0.5)
    cortex, twist_mm = rng.uniform(0.1, 0.45), rng.normal(0, (2, 0.7))
    lumbar_share = np.clip((column.levels - change_level) / 3 + 0.5, 0, 1)
    arches, levels = bone.blank(), np.arange(column.levels[0], S1 + 0.1, 0.5)
    # The walls of the canal run unbroken, but for the foramina that are cut from them below.
    canal_path = column.beside(0, np.column_stack([np.full(len(levels), -8), levels]))
    walls = band(canal_path, (18 * column.size,) * 2)
    arches.fill(walls, strength * rng.uniform(0.16, 0.36), soft_mm=rng.uniform(1, 2.5))
    for name, (thoracic, lumbar, densities, soft_mm) in _ARCH.items():
        habit, weight = rng.normal(0, (0.9, 0.03), (len(lumbar), 2)), strength * rng.uniform(0.7, 1.3)
        parts = np.multiply.outer(1 - lumbar_share, thoracic) + np.multiply.outer(lumbar_share, lumbar)
        parts += habit + rng.normal(0, (0.8, 0.03), parts.shape)
        parts[..., 0] *= canal * np.interp(column.levels, (L4 - 1, L5), (1, 0.82))[:, None]
        weights = weight * np.interp(lumbar_share, (0, 1), densities) * rng.uniform(0.8, 1.2, len(parts))
        for level, part, density in zip(column.levels[:-1], parts, weights, strict=False):
            outline = spline(column.beside(level, part), closed=True, steps=3)
            if name in ("upper joint", "transverse process"):
                # A body that lies a little twisted shows the left and right ones apart.
                for side in (-1, 1):
                    arches.fill(outline + side * twist_mm, density / 2, soft_mm, cortex * density)
            else:
                arches.fill(outline, density, soft_mm, cortex * abs(density))
    bone.density += roughen(np.maximum(arches.density, 0), bone.pixels_per_mm, rng)
