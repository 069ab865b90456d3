"""Looking for new objects: a little on each frame, and only where the picture has changed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate, Detector, Tile
from shapevote.search.view import View
from shapevote.tracking.changes import Changes
from shapevote.tracking.region import frame_view, overlap, region_view, unmirrored, upright_half

# An object is large if the frame is at most this many of the detector's pixels long, at its size.
_LARGE_SIDE = 270
_TILE_SIDE, _LOCAL_SIDE = 168, 64
# Even with no change, a tile is scanned after this many frames for each tile of its kind.
_OVERDUE_FRAMES = 20
_NEVER, _RESTING_FRAMES = -1000, 3
# A scan costs its pixels, and as much again as this many.
_OVERHEAD = 9000


class _Pace(NamedTuple):
    frames: int  # from one turn of looking to the next
    rest_frames: int  # the least between two scans of a tile
    peaks: int  # of each scan that are looked at
    income: int  # the pixels earned on each frame


# For large, upright objects, and then for small or tilted ones.
_IDLE = _Pace(1, 3, 16, 80_000), _Pace(1, 3, 8, 60_000)
_BUSY = _Pace(2, 6, 3, 3000), _Pace(7, 14, 3, 1500)
# So many sweeps for large, upright objects can be saved up.
_MOST_SAVED = 2.5


class _Scan(NamedTuple):
    tile: Tile
    mirrored: bool


class _Round:
    """The tiles for some sizes and angles, with the pixels that have been earned to scan them.

    Those can be saved up, so that a sudden change is looked at straight away, and only lasting commotion is
    looked at more slowly.
    """

    def __init__(self, detector: Detector, views: list[View], zooms: Sequence[complex]) -> None:
        self._detector = detector
        self._scans = [
            _Scan(tile, view.mirrored)
            for zoom in zooms
            for view in views
            for tile in detector.tiles(view, zoom, _TILE_SIDE)
        ]
        self._boxes, self._sizes = np.empty((len(self._scans), 4)), np.empty(len(self._scans))
        for number, (tile, mirrored) in enumerate(self._scans):
            centre, half = _box(detector, tile)
            low, high = unmirrored(centre, mirrored) - half, unmirrored(centre, mirrored) + half
            self._boxes[number], self._sizes[number] = (
                (low.real, low.imag, high.real, high.imag),
                abs(tile.zoom),
            )
        # A change counts for two scans, since the end of it may be too slight to count by itself.
        self._last, self._before = [_NEVER] * len(self._scans), [_NEVER] * len(self._scans)
        self._costs = [_cost(each.tile) for each in self._scans]
        self.whole_cost, self.savings, self.most_saved = sum(self._costs), 0.0, 0.0

    def is_ready(self, now: int, pace: _Pace) -> bool:
        """Begin a new frame."""
        self.savings = min(self.savings + pace.income, self.most_saved)
        return self.savings > 0 and (now - 1) % pace.frames == 0

    def due(self, changes: Changes, now: int, pace: _Pace) -> Iterator[_Scan]:
        """The changed parts of the tiles that have waited longest for their cost, while savings last."""
        waits = [now - last for last in self._last]
        since = [
            each if wait >= pace.rest_frames else now for each, wait in zip(self._before, waits, strict=True)
        ]
        places = changes.hiding_places(self._boxes, self._sizes, np.array(since, int)).tolist()
        for number in sorted(range(len(waits)), key=lambda each: -waits[each] / self._costs[each]):
            scan, last = self._scans[number], self._last[number]
            is_overdue = last == _NEVER or waits[number] > _OVERDUE_FRAMES * len(waits)
            if self.savings > 0 and (is_overdue or not math.isnan(places[number][0])):
                scan = scan if is_overdue else self._part(scan, *places[number])
                self.savings -= _cost(scan.tile)
                self._before[number], self._last[number] = max(last, 1), now
                yield scan

    def _part(self, scan: _Scan, left: float, top: float, right: float, bottom: float) -> _Scan:
        centres = [unmirrored(complex(x, y), scan.mirrored) for x in (left, right) for y in (top, bottom)]
        return _Scan(self._detector.part_about(scan.tile, centres), scan.mirrored)


class Lookout:
    """Sweeps the detector over frames of one size.

    Large upright objects are the likeliest and the cheapest to look for, so their tiles come round often.
    """

    def __init__(self, chain: Chain, rows: int, columns: int) -> None:
        self._detector = detector = chain.detector
        self._changes, views = Changes(rows, columns), chain.sides(frame_view(rows, columns, {}))
        least, greatest = detector.sizes
        divide = min(max(detector.settings.frame_size / _LARGE_SIDE, least), detector.usual_sizes[0])
        large = detector.sweep_sizes(views[0], (divide, greatest)).tolist()
        small = detector.sweep_sizes(views[0], (least, divide)).tolist() if least < divide else []
        tilted = np.outer(large, np.exp(1j * detector.angles[1:])).ravel().tolist()
        common, rare = self._rounds = (
            _Round(detector, views, large),
            _Round(detector, views, [*tilted, *small]),
        )
        # The first frame is swept whole for large, upright objects.
        common.savings = common.most_saved = _MOST_SAVED * common.whole_cost
        rare.savings, rare.most_saved = -_IDLE[1].income, _IDLE[1].income
        self._frames = self._rested_at = 0
        self._whole = (
            np.array([[-1.0, -1, columns, rows]]),
            np.array([detector.usual_sizes[0] * max(rows, columns)]),
        )

    def look(self, frame: np.ndarray, followed: list[Pose]) -> list[list[Candidate]]:
        """Do one frame's share of the sweep, and give each tile's candidates, strongest first."""
        self._frames += 1
        now, paces = self._frames, _BUSY if followed else _IDLE
        ready = [
            (each, pace) for each, pace in zip(self._rounds, paces, strict=True) if each.is_ready(now, pace)
        ]
        if not ready:
            return []
        self._changes.watch(frame, now, followed)
        found = [
            self._scan(frame, scan, pace.peaks, followed)
            for each, pace in ready
            for scan in each.due(self._changes, now, pace)
        ]
        if not followed and any(found):
            # The next object must not wait because this one was costly to find.
            self._rounds[0].savings = self._rounds[0].most_saved
        return sorted(filter(None, found), key=lambda candidates: -candidates[0].strength)

    def has_come_to_rest(self) -> bool:
        """Whether the picture has just stopped changing. No scan will look at it again until it moves."""
        if self._has_changed(self._frames - _RESTING_FRAMES) or not self._has_changed(self._rested_at):
            return False
        self._rested_at = self._frames
        return True

    def _has_changed(self, since: int) -> bool:
        return not math.isnan(self._changes.hiding_places(*self._whole, np.array([since]))[0, 0])

    def look_near(self, frame: np.ndarray, pose: Pose, mirrored: bool) -> list[Candidate]:
        """Look about the place where an object was last seen, at its size and angle."""
        settings = self._detector.settings
        side = max(_LOCAL_SIDE, (settings.patch + 3 * settings.frame_size) // 8 * 8)
        first = pose.centre - pose.zoom / settings.frame_size * (1 + 1j) * (side - 1) / 2
        tile = Tile(pose.zoom, first, min(side, 256), min(side, 256))
        return self._scan(frame, _Scan(tile, mirrored), _IDLE[1].peaks, [])

    def _scan(self, frame: np.ndarray, scan: _Scan, peaks: int, followed: list[Pose]) -> list[Candidate]:
        def is_elsewhere(pose: Pose) -> bool:
            return not any(
                overlap(Pose(pose.zoom, unmirrored(pose.centre, scan.mirrored)), each) for each in followed
            )

        centre, half = _box(self._detector, scan.tile)
        step_px = abs(scan.tile.zoom) / self._detector.settings.frame_size
        view = region_view(frame, centre, half, step_px, scan.mirrored)
        return self._detector.scan(view, scan.tile, peaks, is_elsewhere)


def _cost(tile: Tile) -> int:
    return tile.rows * tile.columns + _OVERHEAD


def _box(detector: Detector, tile: Tile) -> tuple[complex, complex]:
    """A tile's centre, and half the width and height of the upright box about it."""
    pixel = tile.zoom / detector.settings.frame_size
    centre = tile.first + complex(tile.columns, tile.rows) / 2 * pixel
    return centre, upright_half(complex(tile.columns, tile.rows) / 2, pixel)
