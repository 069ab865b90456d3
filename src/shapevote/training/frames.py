"""Reference frames of the training images, perturbed and augmented."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.pose import Pose, to_pairs
from shapevote.core.settings import Augmentation, ForestSettings
from shapevote.forest.planes import PLANE_COUNT, fill_planes
from shapevote.search.view import View
from shapevote.training.scratch import scratch

# One tree's frames may take this many bytes.
FRAME_BUDGET = 200_000_000


class Placement(NamedTuple):
    """Where a frame lies in a view: frame point (x, y) is at ``centre + x * across + y * down``."""

    view: View
    centre: complex
    across: complex
    down: complex

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self.centre
        area = (self.across.conjugate() * self.down).imag
        return ((offsets.conjugate() * self.down).imag + 1j * (self.across.conjugate() * offsets).imag) / area


def perturbed(
    view: View, pose: Pose, settings: ForestSettings, stretch: float, rng: np.random.Generator
) -> Placement:
    """Place a frame on the object, with its size and angle a little wrong, and stretched one way."""
    size, angle, strain_x, strain_y = rng.uniform(-1, 1, 4).tolist()
    pixel = (
        pose.zoom
        / settings.frame_size
        * complex(np.exp(size * settings.scale + 1j * np.radians(angle * settings.angle)))
    )
    strain = complex(strain_x, strain_y) * stretch / 2
    return Placement(view, pose.centre, pixel * (1 + strain), pixel * 1j * (1 - strain))


def render(
    placements: Sequence[Placement],
    firsts: np.ndarray,
    shape: tuple[int, int],
    object_size: float,
    augmentation: Augmentation,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Resample and alter each frame, whose first pixel is the frame point in `firsts`."""
    noise = rng.standard_normal(2 * shape[0] * shape[1], np.float32) if augmentation.noise else np.empty(0)
    for (view, centre, across, down), first in zip(placements, firsts.tolist(), strict=True):
        corner = centre + first.real * across + first.imag * down
        frame = view.resample(corner, across, down, *shape)
        if rng.random() < augmentation.border / 2:
            # Films come collimated, padded or pasted on a canvas, most often a dark one.
            darkest, brightest = view.value_range()
            fill = darkest + (brightest - darkest) * max(rng.uniform(-1.5, 1), 0)
            _fill_beyond(frame, Placement(view, corner, across, down), fill)
        yield _alter(frame, object_size, augmentation, noise, rng)


def planes_of(frames: Iterable[np.ndarray], count: int) -> np.ndarray:
    """(count, PLANE_COUNT, rows, columns), valid until this thread asks again."""
    for number, frame in enumerate(frames):
        if not number:
            planes = scratch.take("frames", (count, PLANE_COUNT, *frame.shape))
        fill_planes(frame, True, planes[number].reshape(PLANE_COUNT, -1))
    return planes


def _fill_beyond(frame: np.ndarray, placement: Placement, fill: float) -> None:
    half = placement.view.size / 2
    corners = placement.to_frame(
        placement.view.centre + np.array([half, -half.conjugate(), -half, half.conjugate()])
    )
    beyond = np.ones(frame.shape, np.uint8)
    cv2.fillConvexPoly(beyond, np.rint(to_pairs(corners)).clip(-1e6, 1e6).astype(np.int32), 0)
    np.copyto(frame, fill, where=beyond.view(bool))


def _smooth_field(shape: tuple[int, ...], spacing: float, rng: np.random.Generator) -> np.ndarray:
    knots = rng.standard_normal((int(shape[0] / spacing) + 2, int(shape[1] / spacing) + 2), np.float32)
    coarse = cv2.resize(knots, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(coarse, (shape[1], shape[0]))


def _alter(
    frame: np.ndarray,
    object_size: float,
    strengths: Augmentation,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Each effect is applied to about half of the frames, so that trees also learn from clean ones."""
    cover, light, blur, grain = rng.random(4).tolist()
    if cover < strengths.occlusion / 2:
        height, width = np.minimum(rng.uniform(0.15, 0.5, 2) * object_size + 1, frame.shape).astype(int)
        (top, left), (from_top, from_left) = rng.integers(
            np.subtract(frame.shape, (height, width)) + 1, size=(2, 2)
        )
        frame[top : top + height, left : left + width] = frame[
            from_top : from_top + height, from_left : from_left + width
        ][::-1]
    if strengths.light and light < 0.5:
        darkest, brightest, _, _ = cv2.minMaxLoc(frame)
        # A narrow display window may have been burnt in, which loses the darkest structures.
        darkest += (brightest - darkest) * strengths.light * max(rng.uniform(-1, 0.6), 0)
        frame = cv2.pow(
            np.maximum(frame - np.float32(darkest), 0) / (brightest - darkest + 1e-12),
            float(np.exp(rng.uniform(-1, 1) * strengths.light)),
        )
        frame *= cv2.exp(_smooth_field(frame.shape, object_size / 2, rng) * (0.6 * strengths.light))
    exposure = rng.random() / strengths.clutter if strengths.clutter else 1.0
    if exposure < 0.2:
        # A camera that exposes for a dark room burns out the object.
        frame = np.minimum(frame, np.float32(np.quantile(frame[::3, ::3], 0.45 + 2.5 * exposure)))
    elif exposure < 0.7:
        # Against a window the object is dim, and its own contrast is slight beside that of its outline.
        width, x, brightness = rng.random(3).tolist()
        middle = frame.shape[1] / 2 + (x - 0.5) * 0.3 * object_size, frame.shape[0] / 2
        outline = middle, (object_size * (1.3 + 0.5 * width), object_size * 2.3), 0
        window = np.full(frame.shape, float(frame[::4, ::4].std()) * 2 * 12**brightness, np.float32)
        frame += cv2.blur(cv2.ellipse(window, outline, 0, cv2.FILLED), (3, 3))
    if strengths.blur and blur < 0.5:
        frame = cv2.GaussianBlur(frame, (0, 0), 0.4 + 2 * blur * strengths.blur * object_size / 50)
    if strengths.noise and grain < 0.5:
        start = rng.integers(len(noise) - frame.size)
        amount = 2 * grain * strengths.noise * 0.3 * float(frame[::4, ::4].std())
        frame = cv2.scaleAdd(noise[start : start + frame.size].reshape(frame.shape), amount, frame)
    return frame
