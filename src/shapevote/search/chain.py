"""The whole search for one object: the detector's candidates, then each stage (Lindner 2015, section 4.2.2)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose, align
from shapevote.core.pyramid import View
from shapevote.core.shape import ShapeModel
from shapevote.search.confidence import Confidence, log_support
from shapevote.search.detector import Candidate, Detector, distinct
from shapevote.search.stage import Estimate, Searcher, Stage

MAX_OBJECTS = 200
# A rival is searched further only while its mean strength is this close to the leader's.
_BEAM = 0.2
# A coarse stage this poor will not be rescued by the fine ones.
_HOPELESS = -0.4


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

    def through(self, searcher: Searcher) -> "Trace":
        """Run one more stage."""
        estimate = searcher.run(self.view, self.points, self.zoom, self.estimates[-1] if self.estimates else None)
        voted = searcher.stage.voted
        strength = float(log_support(estimate)[voted].sum()) / len(voted)
        return Trace(*self[:3], (*self.estimates, estimate), (*self.strengths, strength))

    def distance_to(self, other: "Trace") -> float:
        """The distance between two fits' centres, in object sizes."""
        first, second = (trace.points.mean() for trace in (self, other))
        if self.view.mirrored != other.view.mirrored:
            second = -second.conjugate()
        return float(abs(first - second) / max(abs(self.zoom), abs(other.zoom)))


@dataclass(frozen=True, eq=False)
class Chain:
    """A shape model, a detector and stages. `mirrors` says whether the mirror image is searched too."""

    shape: ShapeModel
    detector: Detector
    stages: tuple[Stage, ...]
    confidence: Confidence
    mirrors: bool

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
        recent = list(enumerate(trace.strengths))[-2:]
        return sum(self.confidence.quality(*each) for each in recent) / len(recent)

    def is_object(self, trace: Trace) -> bool:
        return len(trace.estimates) == len(self.stages) and self.quality(trace) >= self.confidence.absent

    def begin(self, view: View, candidate: Candidate) -> Trace:
        return Trace(view._replace(mirrored=candidate.mirrored), candidate.pose, candidate.pose.place(self.shape.mean))

    def refine(self, traces: Sequence[Trace], give_up: bool = True) -> Trace | None:
        """Run rival starts through the stages, dropping those that fall behind, and return the best."""
        for searcher in self.searchers:
            ranked = sorted((trace.through(searcher) for trace in traces), key=lambda each: -sum(each.strengths))
            if not ranked or (give_up and self.quality(ranked[0]) < _HOPELESS):
                return None
            least, traces = np.mean(ranked[0].strengths) - _BEAM, ranked[:1]
            for rival in ranked[1:3]:
                if np.mean(rival.strengths) > least and not any(_same_fit(rival, kept) for kept in traces):
                    traces = [*traces, rival]
        return traces[0]

    def sweep(self, view: View, zooms: Sequence[complex], most: int) -> list[Candidate]:
        detector = self.detector
        return [each for zoom in zooms for tile in detector.tiles(view, zoom) for each in detector.scan(view, tile, most)]

    def find(self, view: View) -> Trace | None:
        """The best object. The likeliest sizes and angles go first, and a sure fit ends the search."""
        best, most = None, self.detector.settings.shortlist
        for views, zooms in self._rounds(view):
            found = distinct([each for side in views for each in self.sweep(side, zooms, most)], most)
            found = [each for each in found if each.strength > 0.4 * found[0].strength]
            trace = self.refine([self.begin(view, candidate) for candidate in found])
            if trace and (best is None or self.quality(trace) > self.quality(best)):
                best = trace
            if best and self.quality(best) >= self.confidence.sure:
                break
        return best if best and self.is_object(best) else None

    def find_all(self, view: View) -> list[Trace]:
        """Every object, best first."""
        zooms = np.outer(self.detector.sweep_sizes(view, self.detector.sizes), np.exp(1j * self.detector.angles)).ravel()
        waiting = [each for side in self._sides(view) for each in self.sweep(side, zooms.tolist(), 40)]
        found: list[Trace] = []
        misses = 0
        for candidate in sorted(waiting, key=lambda each: -each.strength):
            start = self.begin(view, candidate)
            rivals = [old for old in found if start.distance_to(old) < 0.5]
            if any(self.quality(old) >= self.confidence.sure for old in rivals):
                continue
            trace = self.refine([start])
            misses += 1
            if trace and self.is_object(trace):
                rivals = [old for old in found if trace.distance_to(old) < 0.5]
                if all(self.quality(trace) > self.quality(old) for old in rivals):
                    found = [*(old for old in found if trace.distance_to(old) >= 0.5), trace]
                    misses = misses if rivals else 0
            if misses >= 3 * self.detector.settings.shortlist or len(found) == MAX_OBJECTS:
                break
        return sorted(found, key=lambda trace: -self.quality(trace))

    def starts_from(self, view: View, given: np.ndarray) -> list[Trace]:
        """Rival starts that pass through some given (N, 2) stored points."""
        starts = []
        for side in self._sides(view):
            points = side.from_stored(given)
            known = ~np.isnan(points)
            fixes_pose = not self.shape.anchored and np.ptp(abs(points[known] - points[known][0])) > 0
            sizes = self.detector.sweep_sizes(view, self.detector.sizes)
            for zoom in [None] if fixes_pose else sizes.tolist():
                pose = align(self.shape.mean, points, zoom)
                if abs(np.angle(pose.zoom)) < np.pi / 2 or not side.mirrored:
                    starts.append(Trace(side, pose, self.shape.complete(points, zoom)))
        return starts

    def _sides(self, view: View) -> list[View]:
        return [view, view.flipped()] if self.mirrors else [view]

    def _rounds(self, view: View) -> Iterator[tuple[list[View], list[complex]]]:
        detector = self.detector
        usual = detector.sweep_sizes(view, detector.usual_sizes).tolist()
        yield from (([side], usual) for side in self._sides(view))
        sizes = detector.sweep_sizes(view, detector.sizes)
        # Small objects cost the most to look for, so they come after the large ones.
        for part in np.array_split(sizes, 2 if len(sizes) > 3 else 1):
            yield self._sides(view), part.tolist()
        if len(detector.angles) > 1:
            yield self._sides(view), np.outer(sizes, np.exp(1j * detector.angles[1:])).ravel().tolist()


def _same_fit(first: Trace, second: Trace) -> bool:
    gap = abs(first.points - second.points).max()
    return first.view.mirrored == second.view.mirrored and gap < 3 * abs(first.estimates[-1].frame.zoom)
