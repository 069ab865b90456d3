"""What is remembered of one object between frames."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.tracking.follower import Sighting
from shapevote.tracking.smoothing import Smoother

# A lost object is sought where it was for this many frames, and may have its id back for this long.
_SEARCH_FRAMES, _MEMORY_S = 10, 1.0
_SAME_LIKENESS = 0.6
# The share of the last frame's motion that is expected to go on, and the most intervals that it goes on for.
_MOMENTUM, _MAX_INTERVALS = 0.8, 3.0
# How far a lost object may have gone, in its own sizes.
_STRAY = 2.0


class Track:
    """An id, with its object's last sighting, motion and smoothed points."""

    def __init__(self, id: int, sighting: Sighting) -> None:
        self.id = id
        self._restart(sighting)

    def _restart(self, sighting: Sighting) -> None:
        self.smoothed, self._smoother = sighting.trace.points, Smoother(sighting.trace.points, sighting.pose)
        self._move, self._move_s = 0j, 1.0
        self.last, self._unseen_frames, self._unseen_s = sighting, 0, 0.0

    @property
    def is_in_view(self) -> bool:
        return self._unseen_frames == 0

    @property
    def was_in_view(self) -> bool:
        return self._unseen_frames == 1

    @property
    def is_missed(self) -> bool:
        return 0 < self._unseen_frames <= _SEARCH_FRAMES

    @property
    def is_forgotten(self) -> bool:
        return self._unseen_s > _MEMORY_S or self._unseen_frames > 30 * _SEARCH_FRAMES

    def wait(self, interval_s: float) -> None:
        """Begin a new frame."""
        self._unseen_frames += 1
        self._unseen_s += interval_s

    def expected(self) -> tuple[np.ndarray, Pose, bool]:
        """The last points and pose, moved on by their recent motion, and whether they are mirrored."""
        move = self._move * _MOMENTUM * min(self._unseen_s / self._move_s, _MAX_INTERVALS)
        zoom, centre = self.last.pose
        return self.last.trace.points + move, Pose(zoom, centre + move), self.last.mirrored

    def likeness(self, sighting: Sighting) -> float:
        return float(self.last.appearance @ sighting.appearance)

    def recognises(self, sighting: Sighting) -> bool:
        """Whether a sighting can be this object, by its place and looks."""
        zoom, centre = self.last.pose
        near = sighting.mirrored == self.last.mirrored and abs(sighting.pose.centre - centre) < _STRAY * abs(
            zoom
        )
        return not self.is_in_view and near and self.likeness(sighting) >= _SAME_LIKENESS

    def advance(self, sighting: Sighting) -> None:
        if not self.was_in_view:
            self._restart(sighting)
            return
        self.smoothed = self._smoother(sighting.trace.points, sighting.pose, self._unseen_s)
        self._move, self._move_s = sighting.pose.centre - self.last.pose.centre, self._unseen_s
        self.last, self._unseen_frames, self._unseen_s = sighting, 0, 0.0
