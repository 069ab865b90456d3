"""From votes to a score, a status and a radius for each point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.search.stage import Estimate


def pooled_support(estimates: Sequence[Estimate]) -> np.ndarray:
    """Each point's mean log support over the stages, leaving out any that skip some points.

    The coarser stages are the steadier, and so the quicker to show that part of the object is hidden.
    """
    whole = [each.log_support for each in estimates if len(each.corners) == len(each.points)]
    return sum(whole[1:], whole[0]) / len(whole)


def score_ceiling(quality: float) -> float:
    """A fit that is little better than background's best cannot be `ok`, however much examples vary."""
    return min(max(0.2 + quality, 0.01), 1.0)


@dataclass(frozen=True, eq=False)
class Confidence:
    """What the votes looked like on examples that the trees had not seen, and on background.

    A stage's *strength* is the mean log support of its points.

    Attributes
    ----------
    usual, chance : (stages,) the typical strength on the object, and of the best fit to background
    hopeless : (stages,) a strength so poor that later stages will not rescue the fit
    absent, sure : the qualities below which there is no object, and above which the search may stop
    regions : (R, N) weights that average over all the points, or over one point's neighbourhood
    region_usual, region_scatter : (R,) the centre and scatter of each region's log support
    doubt_limit : the greatest doubt that is still `ok`
    radius_terms : (N,) and `radius_slopes` (2,): log radius against log spread and log support
    calibrated : whether there were enough people to trust the limit
    """

    usual: np.ndarray
    chance: np.ndarray
    hopeless: np.ndarray
    absent: float
    sure: float
    regions: np.ndarray
    region_usual: np.ndarray
    region_scatter: np.ndarray
    doubt_limit: float
    radius_terms: np.ndarray
    radius_slopes: np.ndarray
    calibrated: bool

    def __post_init__(self) -> None:
        check_array("usual strengths", self.usual, np.float64, (None,))
        check_array("chance strengths", self.chance, np.float64, self.usual.shape)
        check_array("hopeless strengths", self.hopeless, np.float64, self.usual.shape)
        check_array("radius terms", self.radius_terms, np.float64, (None,))
        check_array("radius slopes", self.radius_slopes, np.float64, (2,))
        check_array("regions", self.regions, np.float64, (None, len(self.radius_terms)))
        check_array("region centres", self.region_usual, np.float64, (max(len(self.regions), 1),))
        check_array("region scatter", self.region_scatter, np.float64, (len(self.regions),), (1e-6, np.inf))
        if not (self.usual > self.chance).all():
            raise ValueError("the calibration is inconsistent")

    def quality(self, strengths: Sequence[float]) -> float:
        """Rescale the last two strengths so far: 0 is background's best, 1 a typical object."""
        recent = slice(max(len(strengths) - 2, 0), len(strengths))
        usual, chance = (sum(each.tolist()[recent]) for each in (self.usual, self.chance))
        return (sum(strengths[recent]) - chance) / (usual - chance)

    def doubt(self, estimates: Sequence[Estimate]) -> float:
        """By how many standard deviations the worst region's support falls short."""
        return float(
            ((self.region_usual - self.regions @ pooled_support(estimates)) / self.region_scatter).max()
        )

    def score(self, estimates: Sequence[Estimate]) -> float:
        """From 0 to 1, and 0.5 where `ok` ends."""
        return 0.5 - 0.5 * math.tanh((self.doubt(estimates) - self.doubt_limit) / 2.5)

    def radius(self, estimate: Estimate) -> np.ndarray:
        """The distance, in the view's units, within which each point lies nine times in ten."""
        return np.exp(self.radius_terms + radius_clues(estimate) @ self.radius_slopes) * abs(
            estimate.frame.zoom
        )


def radius_clues(estimate: Estimate) -> np.ndarray:
    return np.column_stack([np.log(estimate.spread), estimate.log_support])
