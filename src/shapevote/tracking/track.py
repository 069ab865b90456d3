"""What is remembered of one object between frames."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.tracking.follower import Sighting
from shapevote.tracking.likeness import likeness
from shapevote.tracking.smoothing import Smoother

# A lost object is sought where it was for this many frames, and may have its id back for this long.
_SEARCH_FRAMES, _MEMORY_S = 10, 3.0
# The share of the last frame's move that is expected to go on, and for how many of its intervals at most.
# A change of size or angle is measured less surely, and goes on half as far.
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
        self._move, self._turn, self._motion_s = 0j, 1 + 0j, 1.0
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
        share = _MOMENTUM * min(self._unseen_s / self._motion_s, _MAX_INTERVALS)
        zoom, centre = self.last.pose
        turn, ahead = self._turn ** (share / 2), centre + self._move * share
        return (
            self.last.trace.points * turn + (ahead - centre * turn),
            Pose(zoom * turn, ahead),
            self.last.mirrored,
        )

    def likeness(self, sighting: Sighting) -> float:
        """How like this object a sighting looks: 0 if that is too far away, or this one is in view."""
        zoom, centre = self.last.pose
        near = sighting.mirrored == self.last.mirrored and abs(sighting.pose.centre - centre) < _STRAY * abs(
            zoom
        )
        return likeness(self.last.thumbnail, sighting.thumbnail) if near and not self.is_in_view else 0.0

    def advance(self, sighting: Sighting) -> None:
        if not self.was_in_view:
            self._restart(sighting)
            return
        self.smoothed = self._smoother(sighting.trace.points, sighting.pose, self._unseen_s)
        self._move, self._turn = (
            sighting.pose.centre - self.last.pose.centre,
            sighting.pose.zoom / self.last.pose.zoom,
        )
        self._motion_s = self._unseen_s
        self.last, self._unseen_frames, self._unseen_s = sighting, 0, 0.0
