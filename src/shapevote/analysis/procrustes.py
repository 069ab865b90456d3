"""Generalised Procrustes analysis, with points that may slide along outlines.

Shapes are (objects, points) arrays of x + iy, so turning one is a multiplication.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shapevote.outlines.curves import smooth

Curves = Sequence[tuple[list[int], bool]]

_MOST_ROUNDS = 100
_SETTLED = 1e-10
_SLIDES = 3
_SAMPLES_PER_SPAN = 3
_FARTHEST_SLIDE_SPANS = 2
_SHAPES_AT_ONCE = 100
# A nearly straight shape fits its mirror image almost as well, and which way it bends is real variation.
_MIRROR_GAIN = 0.5


class Alignment(NamedTuple):
    """`shapes` and their `mean` are centred, and have a centroid size of 1. `mirrored` is for each shape."""

    shapes: np.ndarray
    mean: np.ndarray
    sizes: np.ndarray
    mirrored: np.ndarray


def align(shapes: np.ndarray, sliding: Curves = ()) -> Alignment:
    """Remove position, size and rotation, and mirror the shapes that face the other way from most.

    The points of `sliding` curves, each as (point numbers, whether it is closed), move along their own curve
    to lie as near the mean as they can. The ends of an open curve, and a point on two curves, stay.
    """
    shapes, sizes = _normalised(shapes)
    mirrored = _faces_other_way(shapes, shapes[0])
    for _ in range(2):
        mirrored ^= mirrored.mean() > 0.5
        mean = _turned_to_mean(np.where(mirrored[:, None], shapes.conj(), shapes))[1]
        mirrored = _faces_other_way(shapes, mean)
    shapes_one_way, mean = _turned_to_mean(np.where(mirrored[:, None], shapes.conj(), shapes))
    slid = shapes_one_way
    for _ in range(_SLIDES if sliding else 0):
        starts = range(0, len(shapes), _SHAPES_AT_ONCE)
        blocks = (slice(start, start + _SHAPES_AT_ONCE) for start in starts)
        slid = np.concatenate([_slide(shapes_one_way[some], slid[some], mean, sliding) for some in blocks])
        mean = _turned_to_mean(_normalised(slid)[0])[1]
    return Alignment(*_turned_to_mean(_normalised(slid)[0]), sizes, mirrored)


def _normalised(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centred = shapes - shapes.mean(1, keepdims=True)
    sizes = np.linalg.norm(centred, axis=1)
    return centred / sizes[:, None], sizes


def _faces_other_way(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    plain, flipped = (np.maximum(1 - abs(shapes @ each) ** 2, 0) for each in (mean.conj(), mean))
    return flipped < _MIRROR_GAIN**2 * plain


def _turned_to_mean(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn each shape to the mean. That stands as the shapes did on average, so figures are upright."""
    mean = shapes[0]
    for _ in range(_MOST_ROUNDS):
        turns = np.exp(-1j * np.angle(shapes @ mean.conj()))
        before, mean = mean, turns @ shapes
        mean /= np.linalg.norm(mean)
        if np.linalg.norm(mean - before) < _SETTLED:
            break
    upright = np.exp(-1j * np.angle(turns.sum()))
    return shapes * (turns * upright)[:, None], mean * upright


def _slide(original: np.ndarray, slid: np.ndarray, mean: np.ndarray, curves: Curves) -> np.ndarray:
    """Lay the mean over each shape, and give each sliding point the nearest place on its original curve."""
    centres = slid.mean(1, keepdims=True)
    targets = centres + ((slid - centres) @ mean.conj())[:, None] * mean
    on_curves = np.bincount([point for points, _ in curves for point in points], minlength=len(mean))
    slid, reach = original.copy(), _FARTHEST_SLIDE_SPANS * _SAMPLES_PER_SPAN
    for points, closed in curves:
        line = smooth(original[:, points].T, closed, _SAMPLES_PER_SPAN)
        places = np.array(
            [
                n
                for n, point in enumerate(points)
                if on_curves[point] == 1 and (closed or 0 < n < len(points) - 1)
            ],
            int,
        )
        free = np.array(points)[places]
        near = places[:, None] * _SAMPLES_PER_SPAN + np.arange(-reach, reach + 1)
        slid[:, free] = _nearest(
            line, near % len(line) if closed else near.clip(0, len(line) - 1), targets[:, free].T
        ).T
    return slid


def _nearest(line: np.ndarray, near: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For (points, shapes) targets, the nearest place among each point's `near` samples of the line."""
    line, targets = line.astype(np.complex64), np.ascontiguousarray(targets, np.complex64)  # twice as fast
    best, distance = targets, np.full(targets.shape, np.inf, np.float32)
    for start, end in pairwise(line[samples] for samples in near.T):
        span = end - start
        along = ((targets - start) * span.conj()).real / np.maximum(span.real**2 + span.imag**2, 1e-30)
        place = start + along.clip(0, 1) * span
        gap = (place - targets).real ** 2 + (place - targets).imag ** 2
        best, distance = np.where(gap < distance, place, best), np.minimum(gap, distance)
    return best
