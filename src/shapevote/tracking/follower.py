"""Fitting one object in one frame, from a good guess."""

from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View
from shapevote.core.shape import ShapeModel
from shapevote.search.cascade import Trace
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate
from shapevote.search.stage import Estimate, Searcher, Stage
from shapevote.tracking.likeness import thumbnail
from shapevote.tracking.region import region_view, unmirrored

# A fit of this quality begins a track at once, and one of this keeps it: see Chain.quality.
_BEGIN, _KEEP = 0.42, 0.1
# A stage with this many trees in all casts enough votes from a 2 x 2 grid. Others get 3 x 3.
_MANY_TREES = 80


class Sighting(NamedTuple):
    """A fit that passed for the object.

    `evidence` is 0 where a still would only just count it as found, and 1 where it may begin a track alone.
    """

    trace: Trace
    pose: Pose
    thumbnail: np.ndarray
    evidence: float

    @property
    def mirrored(self) -> bool:
        return self.trace.view.mirrored

    @property
    def frame_pose(self) -> Pose:
        """The size and place in the frame itself."""
        return Pose(self.pose.zoom, unmirrored(self.pose.centre, self.mirrored))

    def overlaps(self, pose: Pose, mirrored: bool) -> bool:
        centre = unmirrored(pose.centre, mirrored != self.mirrored)
        return abs(centre - self.pose.centre) < 0.4 * (abs(pose.zoom) + abs(self.pose.zoom))


class Follower:
    """Runs every stage of a chain on just the pixels about an object."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._quick = [_QuickSearcher(stage, chain.shape) for stage in chain.stages]
        self._absent = max(chain.confidence.absent, _KEEP)
        self._clear = max(_BEGIN, self._absent + 0.1)
        self._finest = max(stage.settings.frame_size for stage in chain.stages)
        self._reach = max(
            float(abs(chain.shape.mean[stage.voted]).max()) + stage.geometry[2] / stage.settings.frame_size
            for stage in chain.stages
        )

    def follow(self, frame: np.ndarray, points: np.ndarray, pose: Pose, mirrored: bool) -> Sighting | None:
        """Search once, narrowly, with each stage."""
        trace = Trace(self._view(frame, pose, mirrored), pose, points)
        for searcher in self._quick:
            before, trace = trace.points, trace.through(searcher)
            voted = searcher.stage.voted
            if len(voted) < len(points):
                # A few points say where the object went, but the last frame knows its shape better.
                moved = before + complex((trace.points - before)[voted].sum()) / len(voted)
                trace = trace._replace(
                    estimates=(*trace.estimates[:-1], trace.estimates[-1]._replace(points=moved))
                )
        return self._judged(trace)

    def confirm(self, frame: np.ndarray, candidate: Candidate) -> Sighting | None:
        """Search from one of the detector's candidates, as on a still."""
        # The detector may be well out, so the view leaves room for that.
        pose = candidate.pose
        view = self._view(frame, pose, candidate.mirrored, room=1.5)
        rivals = [self._chain.begin(view, candidate)]
        if self._chain.mirrors:
            # The mirror image of an object can pass for it, so that is tried as well.
            opposite = Pose(pose.zoom.conjugate(), unmirrored(pose.centre, True))
            rivals.append(Trace(view.flipped(), opposite, opposite.place(self._chain.shape.mean)))
        best = self._chain.refine(rivals)
        return self._judged(best) if best else None

    def _view(self, frame: np.ndarray, pose: Pose, mirrored: bool, room: float = 1.0) -> View:
        size = abs(pose.zoom)
        return region_view(frame, pose.centre, room * self._reach * size, size / self._finest, mirrored)

    def _judged(self, trace: Trace) -> Sighting | None:
        quality = self._chain.quality(trace)
        if quality < _KEEP:
            return None
        pose = self._chain.shape.pose(trace.points, trace.zoom)
        offset, half = pose.centre - trace.view.centre, trace.view.size / 2
        if abs(offset.real) > half.real or abs(offset.imag) > half.imag:
            return None
        evidence = (quality - self._absent) / (self._clear - self._absent)
        return Sighting(trace, pose, thumbnail(trace.view, pose), evidence)


class _QuickSearcher(Searcher):
    """One search from a sparse grid. It spreads as widely as the stage's own, so its votes are as strong."""

    def __init__(self, stage: Stage, shape: ShapeModel) -> None:
        search, step = stage.settings.search, stage.settings.step
        count = 2 * search // step + 1
        side = 2 if len(stage.voted) * stage.settings.trees >= _MANY_TREES else 3
        if count > side:
            step = min(round(step * ((count**2 - 1) / (side**2 - 1)) ** 0.5), 2 * search // (side - 1))
            search = min(search, step if side == 3 else step - 1)
        super().__init__(stage, shape, search=search, step=step)

    def run(self, view: View, points: np.ndarray, zoom: complex, earlier: Estimate | None = None) -> Estimate:
        return self.search(view, points, zoom, earlier=earlier)
