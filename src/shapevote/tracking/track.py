"""What is remembered of one object between frames."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.tracking.follower import Sighting
from shapevote.tracking.likeness import SAME, THUMBNAIL_STEP, likeness, thumbnail
from shapevote.tracking.smoothing import Smoother

# A lost object is sought where it was for this many frames, and may have its id back for this long.
_SEARCH_FRAMES, _MEMORY_S = 10, 3.0
# The share of the last frame's move that is expected to go on, and for how many of its intervals at most.
# A change of size or angle is measured less surely, and goes on half as far.
_MOMENTUM, _MAX_INTERVALS = 0.8, 3.0
# How far a lost object may have gone, in its own sizes.
_STRAY = 2.0
# A cut changes the picture far more than the object has lately changed by itself. So the least likeness of
# recent frames, where it is under the first of these, excuses as much again, up to the second.
_CALM, _MOST_EXCUSED, _CALMING_A_FRAME = 0.92, 0.2, 0.004


class Track:
    """An id, with its object's last sighting, motion and smoothed points."""

    def __init__(self, id: int, sighting: Sighting, smoothing: float) -> None:
        self.id, self._smoothing, self._excused = id, smoothing, 0.0
        self.restart(sighting)

    def restart(self, sighting: Sighting) -> None:
        self.smoothed = sighting.points
        self._smoother = Smoother(self.smoothed, sighting.pose, self._smoothing)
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
            self.last.points * turn + (ahead - centre * turn),
            Pose(zoom * turn, ahead),
            self.last.mirrored,
        )

    def likeness(self, sighting: Sighting) -> float:
        """How like this object a sighting looks: 0 if that is too far away, or this one is in view."""
        zoom, centre = self.last.pose
        is_near = abs(sighting.pose.centre - centre) < _STRAY * abs(zoom)
        if self.is_in_view or not is_near or sighting.mirrored != self.last.mirrored:
            return 0.0
        aligned = likeness(self.last.thumbnail, sighting.thumbnail)
        if not (self.is_missed and sighting.overlaps(self.last.pose, sighting.mirrored)):
            return aligned
        if aligned < SAME:
            # It may be the fit that has jumped. Then the picture is still the same where the object was.
            view = sighting.view
            unmoved = thumbnail(view.level(abs(zoom) * THUMBNAIL_STEP), view.sign, zoom, centre)
            aligned = max(aligned, likeness(self.last.thumbnail, unmoved))
        return aligned + self._excused

    def advance(self, sighting: Sighting) -> None:
        if not self.was_in_view:
            self.restart(sighting)
            return
        unrest = min(_CALM - likeness(self.last.thumbnail, sighting.thumbnail), _MOST_EXCUSED)
        self._excused = max(unrest, self._excused - _CALMING_A_FRAME, 0.0)
        self.smoothed = self._smoother(sighting.points, sighting.pose, self._unseen_s)
        self._move, self._turn = (
            sighting.pose.centre - self.last.pose.centre,
            sighting.pose.zoom / self.last.pose.zoom,
        )
        self._motion_s = self._unseen_s
        self.last, self._unseen_frames, self._unseen_s = sighting, 0, 0.0
