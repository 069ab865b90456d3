"""Fitting one object in one frame, from a good guess."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from shapevote.core.image import as_image
from shapevote.core.pose import Pose, to_pairs
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate
from shapevote.search.polish import Polish
from shapevote.search.stage import Estimate, Stage
from shapevote.search.trace import Trace
from shapevote.search.view import View
from shapevote.search.voting import Voters
from shapevote.tracking.frame_kernel import Judge, Plan, follow, held
from shapevote.tracking.likeness import THUMBNAIL_STEP, thumbnail
from shapevote.tracking.region import overlap, region_view, unmirrored, upright_half

# A fit of this quality begins a track at once, and one of this keeps it: see Chain.quality.
_BEGIN, _KEEP = 0.42, 0.1
# A stage with this many trees in all casts enough votes from a 2 x 2 grid. Others get 3 x 3.
_MANY_TREES = 80
# A view holds at least the thumbnail of an object that has jumped, in its sizes.
_LEAST_REACH = 1.2


class Sighting(NamedTuple):
    """A fit that passed for the object.

    `evidence` is 0 where a still would only just count it as found, and 1 where it may begin a track alone.
    `whole` gives the fit with each stage's votes, which few frames need.
    """

    view: View
    points: np.ndarray
    pose: Pose
    radius: np.ndarray
    whole: Callable[[], Trace]
    thumbnail: np.ndarray
    evidence: float
    score: float

    @property
    def mirrored(self) -> bool:
        return self.view.mirrored

    @property
    def frame_pose(self) -> Pose:
        """The size and place in the frame itself."""
        return Pose(self.pose.zoom, unmirrored(self.pose.centre, self.mirrored))

    def overlaps(self, pose: Pose, mirrored: bool) -> bool:
        return overlap(self.pose, Pose(pose.zoom, unmirrored(pose.centre, mirrored != self.mirrored)))


class Follower:
    """Runs every stage of a chain on just the pixels about an object."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        settings = [stage.settings for stage in chain.stages]
        calibration, shape = chain.calibration, chain.shape
        directions, scales = shape.explained
        judge = Judge(
            calibration.pooling,
            shape.mean,
            directions,
            calibration.misfit_cost * scales,
            calibration.norms,
            chain.confidence.weights[5:].copy(),
            calibration.radius_terms,
            calibration.radius_slopes,
        )
        plan = Plan(
            tuple(map(_sparse_voters, chain.stages)),
            tuple(searcher.prior for searcher in chain.searchers),
            np.array([each.frame_size for each in settings], float),
            np.array([each.fuse for each in settings]),
            shape.pose_weights,
            _stacked(chain.stages[-1].polish),
            judge,
        )
        self._plan = held(plan)
        self._sizes, self._unfused = [each.frame_size for each in settings], np.zeros(len(chain.shape.mean))
        self._absent = max(chain.calibration.absent, _KEEP)
        self._clear = max(_BEGIN, self._absent + 0.15)
        self._finest = max(self._sizes + [each.frame_size for each in chain.stages[-1].polish])
        reaches = [
            abs(to_pairs(shape.mean[stage.voted])).max(axis=0) + stage.margin / stage.settings.frame_size
            for stage in chain.stages
        ]
        self._half = complex(*np.max(reaches, axis=0).clip(_LEAST_REACH))

    def follow(self, frame: np.ndarray, points: np.ndarray, pose: Pose, mirrored: bool) -> Sighting | None:
        """Search once, narrowly, with each stage."""
        view = self._view(frame, pose, mirrored)
        fitted, zoom, centre, radius, strengths, picture, worst, _ = follow(
            self._plan, view.levels[0], view.sign, points, pose.zoom, False
        )
        result = Trace(view, Pose(zoom, centre), fitted, (), tuple(strengths.tolist()))
        score = self._chain.confidence.score_of(self._chain.whole_doubts(result) + worst)
        return self._judged(
            result, result.start, radius, partial(self._whole, view, points, pose), picture, score
        )

    def _whole(self, view: View, points: np.ndarray, pose: Pose) -> Trace:
        """The same search again, keeping its votes."""
        trace = Trace(view, pose, points)
        stages = follow(self._plan, view.levels[0], view.sign, points, pose.zoom, True)[-1]
        for size, stage in zip(self._sizes, stages, strict=True):
            fitted, (support, spread), votes, corners, pixel, origin, likeness = stage
            cast = votes, corners, Pose(pixel, origin)
            trace = trace.then(
                Estimate(fitted, pixel * size, support, spread, *cast, fitted, self._unfused, likeness)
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
        return self._sighting(self._chain.winner(self._chain.refine(rivals)))

    def search(self, frame: np.ndarray) -> Sighting | None:
        """Search the whole frame, as a still is searched."""
        return self._sighting(self._chain.search(self._chain.sides(View.of(as_image(frame))))[0])

    def _sighting(self, best: Trace | None) -> Sighting | None:
        if best is None or self._chain.quality(best) < _KEEP:
            return None
        pose = self._chain.shape.pose(best.points, best.zoom)
        picture = thumbnail(best.view.level(abs(pose.zoom) * THUMBNAIL_STEP), best.view.sign, *pose)
        radius = self._chain.calibration.radius(best.estimates[-1])
        score = self._chain.confidence.score(self._chain.doubts(best))
        return self._judged(best, pose, radius, lambda: best, picture, score)

    def _view(self, frame: np.ndarray, pose: Pose, mirrored: bool, room: float = 1.0) -> View:
        half = upright_half(room * self._half, pose.zoom)
        return region_view(frame, pose.centre, half, abs(pose.zoom) / self._finest, mirrored)

    def _judged(
        self,
        trace: Trace,
        pose: Pose,
        radius: np.ndarray,
        whole: Callable[[], Trace],
        picture: np.ndarray,
        score: float,
    ) -> Sighting | None:
        quality = self._chain.quality(trace)
        if quality < _KEEP:
            return None
        offset, half = pose.centre - trace.view.centre, trace.view.size / 2
        if abs(offset.real) > half.real or abs(offset.imag) > half.imag:
            return None
        evidence = (quality - self._absent) / (self._clear - self._absent)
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
