"""Following objects from frame to frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from operator import itemgetter
from pathlib import Path

import numpy as np

from shapevote.core.arguments import as_model
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import grey_pixels
from shapevote.core.pose import Pose, extent, to_complex, to_pairs
from shapevote.search.detector import Candidate
from shapevote.search.fit import Fit
from shapevote.search.model import Model
from shapevote.search.others import MAX_OBJECTS
from shapevote.tracking.dismissed import Dismissed
from shapevote.tracking.follower import Follower, Sighting
from shapevote.tracking.head_pose import HeadPose, head_pose
from shapevote.tracking.likeness import SAME
from shapevote.tracking.lookout import Lookout
from shapevote.tracking.probation import Probation
from shapevote.tracking.smoothing import Smoother
from shapevote.tracking.track import Track

DEFAULT_INTERVAL_S = 1 / 30
# Frames this far apart, twice running, were timed in milliseconds: that is from 250 down to 1 a second.
_MILLISECONDS = (3.9, 1001.0)
MAX_SMOOTHING = 100.0
# While something is being followed, a candidate is worth a fit if it is this much stronger than clutter.
_STANDS_OUT = 1.3


@dataclass(frozen=True, eq=False)
class Face:
    """One object in one frame.

    Attributes
    ----------
    id : counts from 0, and is never given to another object
    points, raw_points : (N, 2) arrays of (x, y), smoothed over frames and as fitted to this one
    score : from 0 to 1, as for a still
    radius : (N,) the distance in pixels within which each point lies nine times in ten
    """

    id: int
    points: np.ndarray
    raw_points: np.ndarray
    score: float
    point_names: tuple[str, ...] = field(repr=False)
    radius: np.ndarray = field(repr=False)

    @property
    def head_pose(self) -> HeadPose | None:
        """Yaw, pitch and roll in degrees, or None if the points are not those of a bundled face model."""
        return head_pose(self.points, self.point_names)


class Tracker:
    """Follows every object that a model finds in the frames of one video. Use it from one thread at a time.

    Parameters
    ----------
    max_faces : follow at most this many at once, and give only this many ids
    smoothing : 0 leaves the points as they were fitted, and more than 1 steadies them further

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> tracker = Tracker("face")
    >>> [face.id for face in tracker.update(astronaut()[..., ::-1], time_s=0.0)]
    [0]
    """

    def __init__(
        self, model: Model | str | Path, max_faces: int | None = None, smoothing: float = 1.0
    ) -> None:
        if not (
            max_faces is None or (isinstance(max_faces, int | np.integer) and 1 <= max_faces <= MAX_OBJECTS)
        ):
            raise ShapevoteError(f"the most faces must be a whole number from 1 to {MAX_OBJECTS}")
        if not (isinstance(smoothing, int | float) and 0 <= smoothing <= MAX_SMOOTHING):
            raise ShapevoteError(f"the smoothing must be from 0 to {MAX_SMOOTHING:g}")
        self.model: Model = as_model(model)
        self.smoothing = smoothing
        kind = _WholeFrames if self.model.recipe.parts else _Tracks
        self._objects = kind(self.model, max_faces, smoothing)
        self._time_s, self._was_slow = -math.inf, False
        self._checked: object = None

    def update(self, frame: np.ndarray, time_s: float | None = None, check_time: bool = True) -> list[Face]:
        """Fit the next grey or BGR frame, and return the objects now in view, by rising id.

        Without `time_s`, or where it has not advanced, frames are taken to be a thirtieth of a second apart.
        Times that look like milliseconds are refused, unless `check_time` is False, as for a time-lapse.
        """
        frame = np.asarray(frame)
        if (frame.shape, frame.dtype) != self._checked:
            grey_pixels(frame)
            self._checked = frame.shape, frame.dtype
        if time_s is None:
            time_s = self._time_s + DEFAULT_INTERVAL_S
        interval_s, self._time_s = time_s - self._time_s, time_s
        is_slow = check_time and _MILLISECONDS[0] < interval_s < _MILLISECONDS[1]
        if is_slow and self._was_slow:
            raise ShapevoteError(
                f"`time_s` is in seconds, but frames are {interval_s:g} apart: divide milliseconds by 1000, "
                "or for a time-lapse pass check_time=False"
            )
        self._was_slow = is_slow
        return self._objects.update(frame, interval_s if 1e-6 < interval_s < math.inf else DEFAULT_INTERVAL_S)

    def fits(self) -> dict[int, Fit]:
        """The last frame's unsmoothed fits by id, with their radii, status and votes."""
        return self._objects.fits()


class _Tracks:
    """The objects in view, and those lately lost."""

    def __init__(self, model: Model, max_faces: int | None, smoothing: float) -> None:
        self._model, self._follower, self._smoothing = model, Follower(model.chain), smoothing
        self._ids, self._is_cast_fixed, self._most = count(), bool(max_faces), max_faces or MAX_OBJECTS
        self._tracks: list[Track] = []
        self._size = (0, 0)
        self._glimpse: Sighting | None = None
        self._clutter = 0.0  # the usual strength of a scan's best false candidate

    def update(self, frame: np.ndarray, interval_s: float) -> list[Face]:
        if frame.shape[:2] != self._size:
            self._size, self._tracks = frame.shape[:2], []
            self._ids = count() if self._is_cast_fixed else self._ids
            self._lookout = Lookout(self._model.chain, *self._size)
            self._probation, self._dismissed = Probation(self._follower), Dismissed()
        self._dismissed.wait()
        followed = []
        for track in self._tracks:
            track.wait(interval_s)
            sighting = self._follower.follow(frame, *track.expected()) if track.was_in_view else None
            if sighting:
                followed.append((track.likeness(sighting), track, sighting))
        # Where two tracks meet on one object, it belongs to the one that it is most like.
        for likeness, track, sighting in sorted(followed, key=itemgetter(0), reverse=True):
            if likeness >= SAME and not self._is_taken(sighting.pose, sighting.mirrored):
                track.advance(sighting)
        # What is unlike its track may be another object, and the detector might be slow to find it.
        unlike = [sighting for likeness, _, sighting in followed if likeness < SAME]
        for sighting in [*unlike, *self._probation.review(frame)]:
            self._admit(sighting)
        for track in self._tracks:
            if track.is_missed:
                self._try(frame, self._lookout.look_near(frame, track.last.pose, track.last.mirrored), 0.0)
        known = [track.last.frame_pose for track in self._in_view()]
        for candidates in self._lookout.look(frame, known) if len(known) < self._most else ():
            self._try(frame, candidates, self._clutter * (_STANDS_OUT if known else 1))
        if not self._in_view():
            self._search_at_rest(frame)
        if not self._is_cast_fixed:
            self._tracks = [track for track in self._tracks if not track.is_forgotten]
        return [self._face(track) for track in self._in_view()]

    def fits(self) -> dict[int, Fit]:
        return {track.id: self._model.report(track.last.whole()) for track in self._in_view()}

    def _search_at_rest(self, frame: np.ndarray) -> None:
        """A moving object gets many chances to be found, and a motionless one gets a still's search.

        A doubtful fit is believed if the next frame gives it again.
        """
        glimpse, self._glimpse = self._glimpse, None
        if not (glimpse or self._lookout.has_come_to_rest()) or not (found := self._follower.search(frame)):
            return
        if found.evidence >= 1 or (glimpse and glimpse.overlaps(found.pose, found.mirrored)):
            self._admit(found._replace(evidence=1.0))
        elif not glimpse:
            self._glimpse = found

    def _in_view(self) -> list[Track]:
        return [track for track in self._tracks if track.is_in_view]

    def _is_taken(self, pose: Pose, mirrored: bool) -> bool:
        return any(track.is_in_view and track.last.overlaps(pose, mirrored) for track in self._tracks)

    def _try(self, frame: np.ndarray, candidates: Iterable[Candidate], least_strength: float) -> None:
        """Fit one scan's candidates, strongest first, until they grow too weak or two come to nothing."""
        misses = 0
        for candidate in candidates:
            if len(self._in_view()) >= self._most or self._is_taken(candidate.pose, candidate.mirrored):
                continue
            is_strong = candidate.strength > least_strength
            if is_strong and least_strength and self._dismissed.holds(candidate):
                continue
            sighting = self._follower.confirm(frame, candidate) if is_strong else None
            if not (sighting and self._admit(sighting)):
                if is_strong and not sighting:
                    self._dismissed.add(candidate)
                if not misses:
                    self._clutter += (0.1 if self._clutter else 0.7) * (candidate.strength - self._clutter)
                misses += 1
                if misses == 2 or not is_strong:
                    return

    def _admit(self, sighting: Sighting) -> bool:
        """Give a sighting to the lost track that it most resembles, or else, if it is clear, to a new one."""
        if self._is_taken(sighting.pose, sighting.mirrored):
            return False
        likeness, owner = max(
            ((track.likeness(sighting), track) for track in self._tracks),
            key=itemgetter(0),
            default=(0, None),
        )
        if owner and likeness >= SAME:
            owner.advance(sighting)
        elif sighting.evidence < 1:
            self._probation.add(sighting)
            return False
        elif len(self._tracks) < self._most:
            self._tracks.append(Track(next(self._ids), sighting, self._smoothing))
        elif self._is_cast_fixed and (lost := [track for track in self._tracks if not track.is_in_view]):
            # Every id has been given, so this is the subject who was last seen nearest.
            centre = sighting.frame_pose.centre
            min(lost, key=lambda track: abs(track.last.frame_pose.centre - centre)).restart(sighting)
        else:
            return False
        return True

    def _face(self, track: Track) -> Face:
        last = track.last
        points, raw_points = last.view.to_stored(track.smoothed), last.view.to_stored(last.points)
        return Face(track.id, points, raw_points, last.score, self._model.point_names, last.radius)


class _WholeFrames:
    """A model of parts must count them along the whole object, so it searches each frame afresh."""

    def __init__(self, model: Model, max_faces: int | None, smoothing: float) -> None:
        self._model, self._id, self._last_id, self._smoothing = (
            model,
            -1,
            0 if max_faces else math.inf,
            smoothing,
        )
        self._fit = Fit.not_found(len(model.point_names))

    def update(self, frame: np.ndarray, interval_s: float) -> list[Face]:
        before, fit = self._fit, self._model.locate(frame)
        self._fit = fit
        if fit.status == "not_found":
            return []
        self._id += before.status == "not_found" and self._id < self._last_id
        points = to_complex(fit.points)
        pose = Pose(complex(extent(points)), complex(np.nanmean(points)))
        if np.array_equal(np.isnan(before.points), np.isnan(fit.points)):
            points = self._smoother(points, pose, interval_s)
        else:
            self._smoother: Smoother = Smoother(points, pose, self._smoothing)
        return [
            Face(
                self._id, to_pairs(points), fit.points.copy(), fit.score, self._model.point_names, fit.radius
            )
        ]

    def fits(self) -> dict[int, Fit]:
        return {} if self._fit.status == "not_found" else {self._id: self._fit}
