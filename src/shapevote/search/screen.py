"""A second look at the detector's candidates, which puts each in its place and drops those that are clutter.

Where images may hold anything, a few small trees find the object among many false peaks. A linear template of
the whole object tells them apart far better, but is too slow to try everywhere.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import float32

from shapevote.core.arrays import check_array
from shapevote.forest.allocate import empty
from shapevote.forest.features import check_probes
from shapevote.forest.jit import helper, kernel
from shapevote.forest.sampling import Level
from shapevote.search.polish import read_clues

OUTPUTS = 5
"""A template gives a score, 1 for an object and -1 for clutter, then a move and a log change of zoom."""
# A candidate is dropped if it scores under the first of these on the way, or the second at the end.
HOPELESS, LEAST_SCORE = -1.0, -0.4


@dataclass(frozen=True, eq=False)
class Screen:
    """At each step, the template that scores best moves the candidate. There is one for each aspect.

    Attributes
    ----------
    frame_size : the object's size in the frame that is read
    probes : (P, 3) int8, the plane, x and y of each byte that is read about the object's centre
    weights : (steps, aspects, OUTPUTS, P + 1) float32, of which the last is a constant
    shapes : (aspects, N) complex, each aspect's mean shape, from which the stages start
    """

    frame_size: int
    probes: np.ndarray
    weights: np.ndarray
    shapes: np.ndarray

    def __post_init__(self) -> None:
        check_probes(self.probes)
        check_array("screen weights", self.weights, np.float32, (None, None, OUTPUTS, len(self.probes) + 1))
        check_array("screen shapes", self.shapes, np.complex128, (self.weights.shape[1], None))
        if not (1 <= self.frame_size <= 2000 and self.weights.size):
            raise ValueError("a screen is out of range")


@kernel
def judge(
    probes: np.ndarray,
    weights: np.ndarray,
    frame_size: int,
    level: Level,
    sign: float,
    zoom: complex,
    centre: complex,
) -> tuple[float, complex, complex, int]:
    """A candidate's strength up to 1, or 0 if it is dropped; its better zoom and centre; and its aspect."""
    point, score, best = empty(1, np.complex128), 0.0, 0
    for step in range(len(weights)):
        point[0], score = centre, -np.inf
        clues = read_clues(probes, level, sign, point, zoom * (1 / frame_size), centre)
        for aspect in range(weights.shape[1]):
            own = _output(weights[step, aspect, 0], clues)
            if own > score:
                score, best = own, aspect
        if not score > (LEAST_SCORE if step == len(weights) - 1 else HOPELESS):
            return 0.0, zoom, centre, best
        rows = weights[step, best]
        centre += zoom * complex(_output(rows[1], clues), _output(rows[2], clues))
        zoom *= np.exp(complex(min(max(_output(rows[3], clues), -1.0), 1.0), _output(rows[4], clues)))
    return 1 / (1 + math.exp(-2.5 * score)), zoom, centre, best


@helper
def _output(row: np.ndarray, clues: np.ndarray) -> float:
    total = float32(0)
    for c in range(len(row) - 1):
        total += row[c] * clues[c]
    return np.float64(total + row[-1])
