"""The one probability that a fit is right, from a few named reasons to doubt it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shapevote.core.arrays import check_array

OK_SCORE = 0.5
# Among several points, one falls short by this many scatters as a matter of course.
_ORDINARY, _EXTREME = 2.5, 12.0


def rival_doubt(margin: float) -> float:
    """From a margin in merit. A near tie counts twice."""
    return min(math.exp(-max(margin, -1) / 0.5) + math.exp(-max(margin, 0) / 0.1), 3.0)


def vague_doubt(excess: float) -> float:
    """From how far a strength exceeds that of background's best."""
    return math.exp(-max(excess, 0) / 0.5)


def beyond_ordinary(scatters: Any) -> Any:
    """How much of a point's shortfall counts against the fit. A kernel asks for one at a time."""
    return np.maximum(np.minimum(scatters, _EXTREME) - _ORDINARY, 0.0)


class Doubts(NamedTuple):
    """Each is about 0 for a fit like training's, and grows as the fit is less like them.

    Attributes
    ----------
    weak : how far the finest stages' votes fall short, where 1 is background's best
    vague : 1 if all the stages' votes are no better than background's best, and less the better they are
    rival : 2 if a different fit is as strong, and less the further it is behind
    place, size : how unlike training's they are, in the image
    weak_point, weak_region, flat_point : for each point, the scatters by which its own votes and fit to the
        shape fall short, by which its neighbours' votes do, and by which the image about it is too flat or
        too glaring
    """

    weak: float
    vague: float
    rival: float
    place: float
    size: float
    weak_point: np.ndarray
    weak_region: np.ndarray
    flat_point: np.ndarray

    def at_points(self) -> np.ndarray:
        """(3, N): the last three doubts, as far as they are out of the ordinary."""
        return beyond_ordinary(self[5:])

    def worst(self, weights: np.ndarray) -> np.ndarray:
        """One number for each doubt, at the point where they cost the most."""
        own = self.at_points()
        return np.concatenate([self[:5], own[:, weights[5:].dot(own).argmax()]])


@dataclass(frozen=True, eq=False)
class Confidence:
    """A logistic regression. The log odds of being right are `start`, less each doubt times its weight."""

    start: float
    weights: np.ndarray

    def __post_init__(self) -> None:
        check_array("weights of the doubts", self.weights, np.float64, (len(Doubts._fields),), (0, np.inf))

    def score(self, doubts: Doubts) -> float:
        return self.score_of(doubts.worst(self.weights).tolist())

    def score_of(self, worst: Sequence[float]) -> float:
        """From one number for each doubt."""
        cost = sum(weight * doubt for weight, doubt in zip(self.weights.tolist(), worst, strict=True))
        return 0.5 + 0.5 * math.tanh((self.start - cost) / 2)

    def point_costs(self, doubts: Doubts) -> np.ndarray:
        """What each point's own doubts take from the log odds."""
        return self.weights[5:].dot(doubts.at_points())

    def sure_points(self, doubts: Doubts) -> np.ndarray:
        """Which points would be `ok` on their own."""
        return self.point_costs(doubts) <= self.start - self.weights[:5].dot(doubts[:5])

    def chief(self, doubts: Doubts) -> list[str]:
        """The names of the doubts that cost the most, greatest first."""
        costs = self.weights * doubts.worst(self.weights)
        return [Doubts._fields[n] for n in np.argsort(-costs) if costs[n] >= 0.5 * costs.max()]


DEFAULT_CONFIDENCE = Confidence(5.0, np.array([1.5, 8.5, 2.3, 1.2, 1.2, 2.2, 0.3, 1.2]))
"""Where training starts from, and what a model has if it was stored with none."""
