"""Correcting a fit by linear regression from the image about all its points (Xiong and De la Torre, 2013).

A voter sees one patch, and where that is ambiguous it votes for what is usual. A regression sees every patch
at once, so a lip is placed by the corners of the mouth, the teeth and the chin together. For the same
reason it knows far better than the votes whether the whole is an object at all.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from shapevote.core.arrays import check_array
from shapevote.forest.allocate import empty
from shapevote.forest.features import check_probes
from shapevote.forest.jit import kernel
from shapevote.forest.planes import BLOCK, PLANE_COUNT, fill_planes
from shapevote.forest.sampling import Level, resample
from shapevote.forest.vectors import as_bytes

_LARGEST_SIDE, _SHARES = 4096, 256
# Beyond these, a fit is plainly clutter or plainly the object.
_LEAST_LIKENESS, _MOST_LIKENESS = -1.5, 1.0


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
    weights : (outputs, clues) int8, for each point's move in x and then in y, in frame pixels. One more
        output, if there is one, is the fit's *likeness*: 1 for the object and -1 for clutter
    units, bias : (outputs,) float32; an output is its weighted clues times its unit, plus its bias
    """

    frame_size: int
    probes: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        check_probes(self.probes)
        check_array("polish units", self.units, np.float32, (None,))
        check_array("polish bias", self.bias, np.float32, self.units.shape)
        clues = len(self.units) // 2 * (len(self.probes) + 2)
        check_array("polish weights", self.weights, np.int8, (len(self.units), clues))
        if not (1 <= self.frame_size <= 2000 and len(self.probes)):
            raise ValueError("a polish is out of range")

    @cached_property
    def regression(self) -> Regression:
        """It always has a likeness, which is 0 if none was learnt."""
        rows = (0, 1 - len(self.units) % 2)
        outputs = np.pad(self.weights, (rows, (0, 0))), np.pad(self.units, rows), np.pad(self.bias, rows)
        return Regression(float(self.frame_size), np.array(self.probes, order="C"), *outputs)


@kernel
def polish(
    regression: Regression, level: Level, sign: float, points: np.ndarray, pixel: complex, origin: complex
) -> tuple[np.ndarray, float]:
    """The corrected points, and their likeness. Frame pixel z lies at ``z * pixel + origin``."""
    clues = read_clues(regression.probes, level, sign, points, pixel, origin)
    weights, moves = regression.weights, empty(len(regression.units), np.float64)
    for m in range(len(moves)):
        total = float32(0)
        for c in range(len(clues)):
            total += float32(weights[m, c]) * clues[c]
        moves[m] = total * regression.units[m] + regression.bias[m]
    corrected = empty(len(points), np.complex128)
    for p in range(len(points)):
        corrected[p] = points[p] + complex(moves[2 * p], moves[2 * p + 1]) * pixel
    return corrected, min(max(moves[-1], _LEAST_LIKENESS), _MOST_LIKENESS)


@kernel
def read_clues(
    probes: np.ndarray, level: Level, sign: float, points: np.ndarray, pixel: complex, origin: complex
) -> np.ndarray:
    """Prepare a frame about the points, and read their probes between its pixels."""
    count, margin = len(points), 3
    for n in range(len(probes)):
        margin = max(margin, abs(probes[n, 1]) + 3, abs(probes[n, 2]) + 3)
    inverse, places = pixel.conjugate() * (1 / abs(pixel) ** 2), empty(count, np.complex128)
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
    frame, planes = empty((rows, columns), np.float32), empty((PLANE_COUNT, rows * columns), np.uint8)
    resample(level, sign, first * pixel + origin, pixel, pixel * 1j, frame)
    fill_planes(frame, np.bool_(True), planes)
    clues, offsets = empty(count * (len(probes) + 2), np.float32), empty(len(probes), np.int32)
    for n in range(len(probes)):
        offsets[n] = (probes[n, 0] * rows + probes[n, 2]) * columns + probes[n, 1]
    pixels = as_bytes(planes)
    for p in range(count):
        x, y = places[p].real - first.real, places[p].imag - first.imag
        # The shares of the four nearest pixels are whole numbers, so that only their sum need become a float.
        across, down = int(_SHARES * (x - int(x))), int(_SHARES * (y - int(y)))
        start = int(y) * columns + int(x)
        for n in range(len(probes)):
            at = start + offsets[n]
            upper = pixels[uint64(at)] * (_SHARES - across) + pixels[uint64(at + 1)] * across
            lower = (
                pixels[uint64(at + columns)] * (_SHARES - across) + pixels[uint64(at + columns + 1)] * across
            )
            clues[uint64(p * len(probes) + n)] = float32(upper * (_SHARES - down) + lower * down) * float32(
                1 / _SHARES**2
            )
        own = count * len(probes) + 2 * p
        clues[own], clues[own + 1] = 4 * places[p].real, 4 * places[p].imag
    return clues
