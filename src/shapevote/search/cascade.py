"""Stages that run one after another from a rough start (Lindner 2015, sections 4.1.1 and 4.2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View
from shapevote.core.shape import ShapeModel
from shapevote.search.confidence import Confidence, score_ceiling
from shapevote.search.stage import Estimate, Searcher, Stage

# A rival is searched further only while its mean strength is this close to the leader's.
_BEAM = 0.2


class Trace(NamedTuple):
    """One candidate's way through the stages so far."""

    view: View
    start: Pose
    start_points: np.ndarray
    estimates: tuple[Estimate, ...] = ()
    strengths: tuple[float, ...] = ()

    @property
    def points(self) -> np.ndarray:
        return self.estimates[-1].points if self.estimates else self.start_points

    @property
    def zoom(self) -> complex:
        return self.estimates[-1].zoom if self.estimates else self.start.zoom

    def through(self, *searchers: Searcher) -> "Trace":
        """Run more stages."""
        trace = self
        for searcher in searchers:
            estimate = searcher.run(
                self.view, trace.points, trace.zoom, trace.estimates[-1] if trace.estimates else None
            )
            trace = Trace(*self[:3], (*trace.estimates, estimate), (*trace.strengths, estimate.strength))
        return trace

    def distance_to(self, other: "Trace") -> float:
        """The distance between two fits' centres, in object sizes."""
        first, second = (trace.points.mean() for trace in (self, other))
        if self.view.mirrored != other.view.mirrored:
            second = -second.conjugate()
        return float(abs(first - second) / max(abs(self.zoom), abs(other.zoom)))


@dataclass(frozen=True, eq=False)
class Cascade:
    """A shape model, its stages from coarse to fine, and their calibration."""

    shape: ShapeModel
    stages: tuple[Stage, ...]
    confidence: Confidence

    def __post_init__(self) -> None:
        count = len(self.shape.mean)
        if not self.stages or any(stage.members.max() >= count for stage in self.stages):
            raise ValueError("a stage votes for a point that the shape lacks")
        sizes = len(self.stages[-1].voted), len(self.confidence.radius_terms), len(self.confidence.usual)
        if sizes != (count, count, len(self.stages)):
            raise ValueError("the stages and their calibration do not match")

    @cached_property
    def searchers(self) -> list[Searcher]:
        return [Searcher(stage, self.shape) for stage in self.stages]

    def quality(self, trace: Trace) -> float:
        """0 for the best fit to background and 1 for a typical object, by the last two stages that ran."""
        return self.confidence.quality(trace.strengths)

    def score(self, trace: Trace) -> float:
        """From 0 to 1, and 0.5 where `ok` ends."""
        return min(self.confidence.score(trace.estimates), score_ceiling(self.quality(trace)))

    def is_object(self, trace: Trace) -> bool:
        return len(trace.estimates) == len(self.stages) and self.quality(trace) >= self.confidence.absent

    def refine(self, traces: Sequence[Trace], give_up: bool = True) -> Trace | None:
        """Run rival starts through the stages, dropping those that fall behind, and return the best."""
        for searcher, hopeless in zip(self.searchers, self.confidence.hopeless, strict=True):
            ranked = sorted(
                (trace.through(searcher) for trace in traces), key=lambda each: -sum(each.strengths)
            )
            if not ranked or (give_up and ranked[0].strengths[-1] < hopeless):
                return None
            least, traces = fmean(ranked[0].strengths) - _BEAM, ranked[:1]
            for rival in ranked[1:3]:
                if fmean(rival.strengths) > least and not any(_same_fit(rival, kept) for kept in traces):
                    traces = [*traces, rival]
        return traces[0]


def _same_fit(first: Trace, second: Trace) -> bool:
    gap = abs(first.points - second.points).max()
    return first.view.mirrored == second.view.mirrored and gap < 3 * abs(first.estimates[-1].frame.zoom)
