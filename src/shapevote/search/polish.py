"""Correcting a fit by linear regression from the image about all its points (Xiong and De la Torre, 2013).

A voter sees one patch, and where that is ambiguous it votes for what is usual. A regression sees every patch
at once, so a lip is placed by the corners of the mouth, the teeth and the chin together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from shapevote.core.arrays import check_array
from shapevote.forest.jit import kernel
from shapevote.forest.planes import BLOCK, PLANE_COUNT, fill_planes
from shapevote.forest.sampling import Level, resample

_LARGEST_SIDE = 4096


class Regression(NamedTuple):
    """A `Polish` as kernels read it."""

    frame_size: float
    probes: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True, eq=False)
class Polish:
    """One correction. Its clues are each point's probes, and then the points' own x and y.

    Attributes
    ----------
    frame_size : the object's size in the frame that is read
    probes : (P, 3) int8, the plane, x and y of each byte that is read about a point
    weights : (2 N, clues) int8, for each point's move in x and then in y
    units, bias : (2 N,) float32; a move is its weighted clues times its unit, plus its bias, in frame pixels
    """

    frame_size: int
    probes: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        check_array("probes", self.probes, np.int8, (None, 3), (-63, 63))
        check_array("probe planes", self.probes[:, 0], np.int8, (None,), (0, PLANE_COUNT - 1))
        check_array("polish units", self.units, np.float32, (None,))
        check_array("polish bias", self.bias, np.float32, self.units.shape)
        clues = len(self.units) // 2 * (len(self.probes) + 2)
        check_array("polish weights", self.weights, np.int8, (len(self.units), clues))
        if not (1 <= self.frame_size <= 2000 and len(self.probes)):
            raise ValueError("a polish is out of range")

    @cached_property
    def regression(self) -> Regression:
        arrays = (self.probes, self.weights, self.units, self.bias)
        return Regression(float(self.frame_size), *(np.array(each, order="C") for each in arrays))


@kernel
def polish(
    regression: Regression, level: Level, sign: float, points: np.ndarray, pixel: complex, origin: complex
) -> np.ndarray:
    """The corrected points. Frame pixel z lies at ``z * pixel + origin`` in the view."""
    clues = read_clues(regression.probes, level, sign, points, pixel, origin)
    weights, moves = regression.weights, np.empty(len(regression.units), np.float64)
    for m in range(len(moves)):
        total = float32(0)
        for c in range(len(clues)):
            total += float32(weights[m, c]) * clues[c]
        moves[m] = total * regression.units[m] + regression.bias[m]
    corrected = np.empty(len(points), np.complex128)
    for p in range(len(points)):
        corrected[p] = points[p] + complex(moves[2 * p], moves[2 * p + 1]) * pixel
    return corrected


@kernel
def read_clues(
    probes: np.ndarray, level: Level, sign: float, points: np.ndarray, pixel: complex, origin: complex
) -> np.ndarray:
    """Prepare a frame about the points, and read their probes between its pixels."""
    count, margin = len(points), 3
    for n in range(len(probes)):
        margin = max(margin, abs(probes[n, 1]) + 3, abs(probes[n, 2]) + 3)
    inverse, places = pixel.conjugate() * (1 / abs(pixel) ** 2), np.empty(count, np.complex128)
    left = top = right = bottom = 0.0
    for p in range(count):
        place = (points[p] - origin) * inverse
        places[p] = place if abs(place.real) + abs(place.imag) < _LARGEST_SIDE / 2 else 0j
        left, right = min(left, places[p].real), max(right, places[p].real)
        top, bottom = min(top, places[p].imag), max(bottom, places[p].imag)
    # The frame grows by whole blocks, so that contrast is measured alike in a video's next frame.
    first = complex(np.floor((left - margin) / BLOCK), np.floor((top - margin) / BLOCK)) * BLOCK
    columns = (int(right - first.real) + margin) // BLOCK * BLOCK + BLOCK
    rows = (int(bottom - first.imag) + margin) // BLOCK * BLOCK + BLOCK
    frame, planes = np.empty((rows, columns), np.float32), np.empty((PLANE_COUNT, rows * columns), np.uint8)
    resample(level, sign, first * pixel + origin, pixel, pixel * 1j, frame)
    fill_planes(frame, np.bool_(True), planes)
    clues, pixels = np.empty(count * (len(probes) + 2), np.float32), planes.reshape(-1)
    for p in range(count):
        x, y = places[p].real - first.real, places[p].imag - first.imag
        across, down = float32(x - int(x)), float32(y - int(y))
        for n in range(len(probes)):
            at = (probes[n, 0] * rows + int(y) + probes[n, 2]) * columns + int(x) + probes[n, 1]
            upper, lower = float32(pixels[uint64(at)]), float32(pixels[uint64(at + columns)])
            upper += across * (float32(pixels[uint64(at + 1)]) - upper)
            lower += across * (float32(pixels[uint64(at + columns + 1)]) - lower)
            clues[uint64(p * len(probes) + n)] = upper + down * (lower - upper)
        own = count * len(probes) + 2 * p
        clues[own], clues[own + 1] = 4 * places[p].real, 4 * places[p].imag
    return clues
