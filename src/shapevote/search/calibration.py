"""What votes are like on people whom the trees have not seen, and on background."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.shape import ShapeModel
from shapevote.search.shortfall import Norms
from shapevote.search.stage import Estimate
from shapevote.search.trace import Trace

# Where background is nearly as strong as the object, quality is measured against this gap instead.
_LEAST_GAP = 0.8


@dataclass(frozen=True, eq=False)
class Norm:
    """The usual value and the scatter of each of some quantities."""

    usual: np.ndarray
    scatter: np.ndarray

    def __post_init__(self) -> None:
        check_array("usual values", self.usual, np.float64, (None,))
        check_array("scatter", self.scatter, np.float64, self.usual.shape, (1e-6, np.inf))


@dataclass(frozen=True, eq=False)
class Calibration:
    """A stage's *strength* is the mean log support of its points.

    Attributes
    ----------
    usual, chance : (stages,) the typical strength on the object, and of the best fit to background
    hopeless : (stages,) a strength so poor that later stages will not rescue the fit
    absent, sure : the qualities below which there is no object, and above which the search may stop
    pooling : (stages,) weights, with which a point's log supports become one
    misfit_cost : what is taken from that for each standard deviation by which the point spoils the shape
    regions : (R, N) weights that average over all the points, or over one point's neighbourhood
    support, region_support : of each point and each region, pooled
    texture, calm : of the image about each point; see `log_contrast`
    placing : the object's x and y from the image's centre, as shares of its sides, and its log size
    radius_terms : (N,) and `radius_slopes` (2,): log radius against log spread and log support
    """

    usual: np.ndarray
    chance: np.ndarray
    hopeless: np.ndarray
    absent: float
    sure: float
    pooling: np.ndarray
    misfit_cost: float
    regions: np.ndarray
    support: Norm
    region_support: Norm
    texture: Norm
    calm: Norm
    placing: Norm
    radius_terms: np.ndarray
    radius_slopes: np.ndarray

    def __post_init__(self) -> None:
        check_array("usual strengths", self.usual, np.float64, (None,))
        for array in (self.chance, self.hopeless, self.pooling):
            check_array("stage calibration", array, np.float64, self.usual.shape)
        check_array("radius terms", self.radius_terms, np.float64, (None,))
        check_array("radius slopes", self.radius_slopes, np.float64, (2,), (-20, 20))
        count = len(self.radius_terms)
        check_array("regions", self.regions, np.float64, (len(self.region_support.usual), count))
        sizes = [len(each.usual) for each in (self.support, self.texture, self.calm, self.placing)]
        if sizes != [count, count, count, 3] or not (len(self.regions) and (self.usual > self.chance).all()):
            raise ValueError("the calibration is inconsistent")

    @cached_property
    def norms(self) -> Norms:
        pairs = (
            (each.usual, each.scatter)
            for each in (self.support, self.region_support, self.texture, self.calm)
        )
        return Norms(self.regions, *pairs)

    @cached_property
    def _strengths(self) -> tuple[list[float], list[float]]:
        return self.usual.tolist(), self.chance.tolist()

    def quality(self, strengths: Sequence[float], stages: int = 2) -> float:
        """Rescale the strengths of the last few stages so far: 0 is background's best, 1 a typical object."""
        recent = slice(max(len(strengths) - stages, 0), len(strengths))
        usual, chance = (sum(each[recent]) for each in self._strengths)
        gap = max(usual - chance, _LEAST_GAP * (recent.stop - recent.start))
        return 1 - (usual - sum(strengths[recent])) / gap

    def radius(self, estimate: Estimate) -> np.ndarray:
        """The distance, in the view's units, within which each point lies nine times in ten."""
        pixel = abs(estimate.frame.zoom)
        return point_radius(
            self.radius_terms, self.radius_slopes, estimate.log_support, estimate.spread, pixel
        )


def point_radius(term: Any, slopes: np.ndarray, log_support: Any, spread: Any, pixel: float) -> Any:
    """Of one point, as a kernel asks, or of arrays of them."""
    return np.exp(term + slopes[1] * log_support) * spread ** slopes[0] * pixel ** (1 - slopes[0])


def pooled_support(shape: ShapeModel, trace: Trace, pooling: np.ndarray, misfit_cost: float) -> np.ndarray:
    """One number for how well each point is found. A point that nothing holds drifts out of shape."""
    support = pooling.dot([each.log_support for each in trace.estimates])
    return support - misfit_cost * shape.misfits(trace.points, trace.zoom) if misfit_cost else support


def radius_clues(estimate: Estimate) -> np.ndarray:
    return np.array([np.log(estimate.spread / abs(estimate.frame.zoom)), estimate.log_support])
