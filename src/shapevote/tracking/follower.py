"""Fitting one object in one frame, from a good guess."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate
from shapevote.search.polish import Polish
from shapevote.search.stage import Estimate, Stage
from shapevote.search.trace import Trace
from shapevote.search.view import View
from shapevote.search.voting import Voters
from shapevote.tracking.frame_kernel import Plan, follow
from shapevote.tracking.likeness import THUMBNAIL_STEP, thumbnail
from shapevote.tracking.region import region_view, unmirrored

# A fit of this quality begins a track at once, and one of this keeps it: see Chain.quality.
_BEGIN, _KEEP = 0.42, 0.1
# What passes a screen already looks like the object, so its votes must be stronger to begin a track at once.
# A candidate also gains or loses quality as its strength is over or under the usual.
_SCREENED_ABSENT, _SCREENED_BEGIN = 0.15, 0.7
_USUAL_STRENGTH, _STRENGTH_WEIGHT = 0.9, 0.5
# A stage with this many trees in all casts enough votes from a 2 x 2 grid. Others get 3 x 3.
_MANY_TREES = 80


class Sighting(NamedTuple):
    """A fit that passed for the object.

    `evidence` is 0 where a still would only just count it as found, and 1 where it may begin a track alone.
    `whole` gives the fit with each stage's votes, which few frames need. `backing` is the part of the
    evidence that came from the detector.
    """

    view: View
    points: np.ndarray
    pose: Pose
    radius: np.ndarray
    whole: Callable[[], Trace]
    thumbnail: np.ndarray
    evidence: float
    score: float
    backing: float = 0.0

    @property
    def mirrored(self) -> bool:
        return self.view.mirrored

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
        settings = [stage.settings for stage in chain.stages]
        self._plan = Plan(
            tuple(map(_sparse_voters, chain.stages)),
            tuple(searcher.prior for searcher in chain.searchers),
            np.array([each.frame_size for each in settings], float),
            np.array([each.fuse for each in settings]),
            chain.calibration.pooling,
            chain.shape.pose_weights,
            chain.calibration.norms,
            _stacked(chain.stages[-1].polish),
        )
        self._sizes, self._unfused = [each.frame_size for each in settings], np.zeros(len(chain.shape.mean))
        self._absent = max(chain.calibration.absent, _KEEP)
        self._clear = max(_BEGIN, self._absent + 0.1)
        if chain.detector.screen:
            self._absent, self._clear = _SCREENED_ABSENT, _SCREENED_BEGIN
        self._finest = max(self._sizes + [each.frame_size for each in chain.stages[-1].polish])
        self._reach = max(
            float(abs(chain.shape.mean[stage.voted]).max()) + stage.margin / stage.settings.frame_size
            for stage in chain.stages
        )

    def follow(self, frame: np.ndarray, points: np.ndarray, pose: Pose, mirrored: bool) -> Sighting | None:
        """Search once, narrowly, with each stage."""
        view = self._view(frame, pose, mirrored)
        fitted, zoom, centre, strengths, evidence, pixel, picture, worst, _ = follow(
            self._plan, view.levels[0], view.sign, points, pose.zoom, False
        )
        result = Trace(view, Pose(zoom, centre), fitted, (), tuple(strengths.tolist()))
        radius = self._chain.calibration.radius_from(evidence[0], evidence[1], pixel)
        return self._judged(
            result, result.start, radius, partial(self._whole, view, points, pose), picture, worst
        )

    def _whole(self, view: View, points: np.ndarray, pose: Pose) -> Trace:
        """The same search again, keeping its votes."""
        trace, stages = (
            Trace(view, pose, points),
            follow(self._plan, view.levels[0], view.sign, points, pose.zoom, True)[-1],
        )
        for size, (fitted, evidence, votes, corners, pixel, origin) in zip(self._sizes, stages, strict=True):
            cast = votes, corners, Pose(pixel, origin)
            trace = trace.then(
                Estimate(fitted, pixel * size, evidence[0], evidence[1], *cast, fitted, self._unfused)
            )
        return trace

    def confirm(self, frame: np.ndarray, candidate: Candidate) -> Sighting | None:
        """Search from one of the detector's candidates, as on a still."""
        # The detector may be well out, so the view leaves room for that.
        pose = candidate.pose
        view = self._view(frame, pose, candidate.mirrored, room=1.5)
        rivals = [self._chain.begin(view, candidate)]
        if self._chain.mirrors:
            # The mirror image of an object can pass for it, so that is tried as well.
            opposite = Pose(pose.zoom.conjugate(), unmirrored(pose.centre, True))
            rivals.append(
                Trace(
                    view.flipped(),
                    opposite,
                    opposite.place(self._chain.shape.mean),
                    backing=rivals[0].backing,
                )
            )
        best = self._chain.winner(self._chain.refine(rivals))
        if best is None:
            return None
        pose = self._chain.shape.pose(best.points, best.zoom)
        picture = thumbnail(view.level(abs(pose.zoom) * THUMBNAIL_STEP), best.view.sign, *pose)
        radius = self._chain.calibration.radius(best.estimates[-1])
        sighting = self._judged(best, pose, radius, lambda: best, picture)
        if not (sighting and self._chain.detector.screen):
            return sighting
        backing = _STRENGTH_WEIGHT * (candidate.strength - _USUAL_STRENGTH) / (self._clear - self._absent)
        return sighting._replace(evidence=sighting.evidence + backing, backing=backing)

    def _view(self, frame: np.ndarray, pose: Pose, mirrored: bool, room: float = 1.0) -> View:
        size = abs(pose.zoom)
        return region_view(frame, pose.centre, room * self._reach * size, size / self._finest, mirrored)

    def _judged(
        self,
        trace: Trace,
        pose: Pose,
        radius: np.ndarray,
        whole: Callable[[], Trace],
        picture: np.ndarray,
        at_points: np.ndarray | None = None,
    ) -> Sighting | None:
        quality = self._chain.quality(trace)
        if quality < _KEEP:
            return None
        offset, half = pose.centre - trace.view.centre, trace.view.size / 2
        if abs(offset.real) > half.real or abs(offset.imag) > half.imag:
            return None
        evidence = (quality - self._absent) / (self._clear - self._absent)
        score = self._chain.confidence.score(self._chain.doubts(trace, at_points))
        return Sighting(trace.view, trace.points, pose, radius, whole, picture, evidence, score)


def _stacked(polish: tuple[Polish, ...]) -> tuple[np.ndarray, ...]:
    kinds = (1, np.float64), (3, np.int8), (3, np.int8), (2, np.float32), (2, np.float32)
    return tuple(
        np.array([each.regression[field] for each in polish], kind, ndmin=axes)
        for field, (axes, kind) in enumerate(kinds)
    )


def _sparse_voters(stage: Stage) -> Voters:
    """A sparse grid. It spreads as widely as the stage's own, so its votes are as strong."""
    search, step = stage.settings.search, stage.settings.step
    count = 2 * search // step + 1
    side = 2 if len(stage.voted) * stage.settings.trees >= _MANY_TREES else 3
    if count > side:
        step = min(round(step * ((count**2 - 1) / (side**2 - 1)) ** 0.5), 2 * search // (side - 1))
        search = min(search, step if side == 3 else step - 1)
    return stage.voters(search, step)
