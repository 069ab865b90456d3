"""Fitting one object in one frame, from a good guess."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View
from shapevote.search.chain import Chain, Trace
from shapevote.search.detector import Candidate
from shapevote.search.stage import Searcher, Stage
from shapevote.tracking.region import region_view

# It takes a better quality to begin a track than to keep one: see Chain.quality.
_BEGIN, _KEEP = 0.6, 0.3
_THUMBNAIL_SIDE, _THUMBNAIL_SIZES = 24, 1.3
_LIGHT_BOX = (5, 5)


class Sighting(NamedTuple):
    """A fit that passed for the object. The dot product of two `appearance`s is near 1 if they look alike."""

    trace: Trace
    pose: Pose
    appearance: np.ndarray

    @property
    def mirrored(self) -> bool:
        return self.trace.view.mirrored

    def overlaps(self, pose: Pose, mirrored: bool) -> bool:
        centre = pose.centre if mirrored == self.mirrored else -pose.centre.conjugate()
        return abs(centre - self.pose.centre) < 0.4 * (abs(pose.zoom) + abs(self.pose.zoom))


class Follower:
    """Runs every stage of a chain on just the pixels about an object."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._narrow = [_narrowed(stage, chain) for stage in chain.stages]
        self._finest = max(stage.settings.frame_size for stage in chain.stages)
        self._reach = float(abs(chain.shape.mean).max()) + max(
            stage.geometry[2] / stage.settings.frame_size for stage in chain.stages
        )

    def follow(self, frame: np.ndarray, points: np.ndarray, pose: Pose, mirrored: bool) -> Sighting | None:
        """Search once, narrowly, with each stage."""
        trace = Trace(self._view(frame, pose, mirrored), pose, points)
        for searcher in self._narrow:
            trace = trace.through(searcher)
        return self._judged(trace, _KEEP)

    def confirm(self, frame: np.ndarray, candidate: Candidate) -> Sighting | None:
        """Search from one of the detector's candidates, as on a still."""
        view = self._view(frame, candidate.pose, candidate.mirrored)
        trace = self._chain.refine([self._chain.begin(view, candidate)])
        return self._judged(trace, _BEGIN) if trace else None

    def _view(self, frame: np.ndarray, pose: Pose, mirrored: bool) -> View:
        size = abs(pose.zoom)
        return region_view(frame, pose.centre, self._reach * size, size / self._finest, mirrored)

    def _judged(self, trace: Trace, least_quality: float) -> Sighting | None:
        if self._chain.quality(trace) < max(least_quality, self._chain.confidence.absent):
            return None
        pose = self._chain.shape.pose(trace.points, trace.zoom)
        offset, half = pose.centre - trace.view.centre, trace.view.size / 2
        if abs(offset.real) > half.real or abs(offset.imag) > half.imag:
            return None
        return Sighting(trace, pose, _appearance(trace.view, pose))


def _narrowed(stage: Stage, chain: Chain) -> Searcher:
    """One search from a 3 x 3 grid. It spreads as widely as the stage's own, so its votes are as strong."""
    settings = stage.settings
    once = stage if settings.iterations == 1 else replace(stage, settings=amend(settings, iterations=1))
    count = 2 * settings.search // settings.step + 1
    if count <= 3:
        return Searcher(once, chain.shape)
    step = round(settings.step * ((count**2 - 1) / 8) ** 0.5)
    return Searcher(once, chain.shape, search=step, step=step)


def _appearance(view: View, pose: Pose) -> np.ndarray:
    """An upright thumbnail, less its lighting, as a unit vector."""
    side = _THUMBNAIL_SIDE
    pixel = pose.zoom * _THUMBNAIL_SIZES / side
    thumbnail = view.resample(pose.centre - pixel * (1 + 1j) * (side - 1) / 2, pixel, pixel * 1j, side, side)
    detail = (thumbnail - cv2.blur(thumbnail, _LIGHT_BOX)).ravel()
    return detail / (float(detail @ detail) ** 0.5 + 1e-12)
