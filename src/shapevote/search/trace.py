"""One start's way through the stages."""

import math
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.search.accumulator import support_at
from shapevote.search.confidence import Doubts
from shapevote.search.match import LEAST_SUPPORT
from shapevote.search.stage import Estimate, Searcher
from shapevote.search.view import View


class Trace(NamedTuple):
    """A start, and what each stage so far has made of it.

    Attributes
    ----------
    strengths : each stage's. One that looks at the surroundings is asked again wherever the object moves to
    surroundings : for each such stage, which are the first, the point that it voted for
    held : a person gave the start, so the surroundings judge it but do not move it
    backing : the log of the detector's votes for the start
    margin : in a finished search, by how much its merit beats that of the best different fit
    doubts : kept by the search that judged it
    """

    view: View
    start: Pose
    start_points: np.ndarray
    estimates: tuple[Estimate, ...] = ()
    strengths: tuple[float, ...] = ()
    surroundings: tuple[int, ...] = ()
    held: bool = False
    backing: float = 0.0
    margin: float = math.inf
    doubts: Doubts | None = None

    @property
    def points(self) -> np.ndarray:
        return self.estimates[-1].points if self.estimates else self.start_points

    @property
    def zoom(self) -> complex:
        return self.estimates[-1].zoom if self.estimates else self.start.zoom

    @property
    def centre(self) -> complex:
        return sum(self.points.tolist()) / len(self.points)

    def through(self, *searchers: Searcher) -> "Trace":
        """Run more stages."""
        trace = self
        for searcher in searchers:
            earlier = trace.estimates[-1] if trace.estimates else None
            estimate = searcher.run(self.view, trace.points, trace.zoom, earlier)
            if searcher.stage.settings.surroundings:
                estimate = estimate._replace(points=trace.points) if self.held else estimate
                trace = trace._replace(surroundings=(*trace.surroundings, int(searcher.stage.voted[0])))
            trace = trace.then(estimate)
        return trace

    def then(self, estimate: Estimate) -> "Trace":
        """Add the next stage's result."""
        estimates, strengths = (*self.estimates, estimate), [*self.strengths, estimate.strength]
        for point, (number, asked) in zip(self.surroundings, enumerate(estimates), strict=False):
            cell = asked.frame.remove(estimate.points[point]) - asked.corners[0]
            strengths[number] = math.log(support_at(asked.votes[0], cell) + LEAST_SUPPORT)
        return self._replace(estimates=estimates, strengths=tuple(strengths))

    def moved(self, shift: complex, gain: float) -> "Trace":
        """The same, had its last stage chosen a place whose log support is greater by `gain`."""
        last, shorter = (
            self.estimates[-1],
            self._replace(estimates=self.estimates[:-1], strengths=self.strengths[:-1]),
        )
        log_support = last.log_support + gain * (last.spread > 0)
        return shorter.then(last._replace(points=last.points + shift, log_support=log_support))

    def ending_at(self, points: np.ndarray) -> "Trace":
        """The same votes, with other final points."""
        return self._replace(estimates=(*self.estimates[:-1], self.estimates[-1]._replace(points=points)))

    def offset_to(self, other: "Trace") -> complex:
        """From this fit's centre to another's on the same image, whichever side that was fitted on."""
        same_side = self.view.mirrored == other.view.mirrored
        return (other.centre if same_side else -other.centre.conjugate()) - self.centre

    def distance_to(self, other: "Trace") -> float:
        """The distance between two fits' centres, in object sizes."""
        return abs(self.offset_to(other)) / max(abs(self.zoom), abs(other.zoom))

    def gaps_to(self, other: "Trace") -> np.ndarray:
        """How far each point lies from its namesake in another fit to the same image."""
        same_side = self.view.mirrored == other.view.mirrored
        return abs(self.points - (other.points if same_side else -other.points.conj()))

    def without_pixels(self) -> "Trace":
        return self._replace(view=self.view._replace(levels={}))
