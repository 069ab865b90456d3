"""The one probability that a fit is right, from a few named reasons to doubt it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array

OK_SCORE = 0.5
# Among several points, one falls short by this many scatters as a matter of course.
_ORDINARY, _EXTREME = 2.0, 10.0


def rival_doubt(margin: float) -> float:
    """From a margin in merit. A near tie counts twice."""
    return min(math.exp(-max(margin, -1) / 0.5) + math.exp(-max(margin, 0) / 0.1), 3.0)


def vague_doubt(excess: float) -> float:
    """From how far a strength exceeds that of background's best."""
    return math.exp(-max(excess, 0) / 0.5)


class Doubts(NamedTuple):
    """Each is about 0 for a fit like training's, and grows as the fit is less like them.

    Attributes
    ----------
    weak : how far the finest stages' votes fall short, where 1 is background's best
    vague : 1 if all the stages' votes are no better than background's best, and less the better they are
    rival : 2 if a different fit is as strong, and less the further it is behind
    place, size : how unlike training's they are, in the image
    weak_point, weak_region, flat_point : for each point, the scatters by which its own votes, its neighbours'
        votes, fall short, and by which the image about it is too flat or too glaring
    """

    weak: float
    vague: float
    rival: float
    place: float
    size: float
    weak_point: np.ndarray
    weak_region: np.ndarray
    flat_point: np.ndarray

    def worst(self) -> np.ndarray:
        """One number for each doubt, taken at the point where it is greatest."""
        at_points = [min(max(*each.tolist(), _ORDINARY), _EXTREME) - _ORDINARY for each in self[5:]]
        return np.array([*self[:5], *at_points])

    def by_point(self) -> np.ndarray:
        """(N, doubts): the same, were each point the only one."""
        own = np.transpose(self[5:]).clip(_ORDINARY, _EXTREME) - _ORDINARY
        return np.column_stack([np.tile(self[:5], (len(own), 1)), own])


@dataclass(frozen=True, eq=False)
class Confidence:
    """A logistic regression. The log odds of being right are `start`, less each doubt times its weight."""

    start: float
    weights: np.ndarray

    def __post_init__(self) -> None:
        check_array("weights of the doubts", self.weights, np.float64, (len(Doubts._fields),), (0, np.inf))

    def score(self, doubts: Doubts) -> float:
        return 0.5 + 0.5 * math.tanh((self.start - self.weights.dot(doubts.worst())) / 2)

    def sure_points(self, doubts: Doubts) -> np.ndarray:
        """Which points would be `ok` on their own."""
        return doubts.by_point() @ self.weights <= self.start

    def chief(self, doubts: Doubts) -> list[str]:
        """The names of the doubts that cost the most, greatest first."""
        costs = self.weights * doubts.worst()
        return [Doubts._fields[n] for n in np.argsort(-costs) if costs[n] >= 0.5 * costs.max()]


DEFAULT_CONFIDENCE = Confidence(5.0, np.array([1.5, 8.5, 2.3, 1.2, 1.2, 1.0, 0.3, 0.8]))
"""Where training starts from, and what a model has if it was stored with none."""
