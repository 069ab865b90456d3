"""Looking for new objects: a little on each frame, and mostly where the picture has changed."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate, Tile
from shapevote.tracking.changes import Changes
from shapevote.tracking.region import frame_view, region_view, unmirrored

# An object is large if the frame is at most this many of the detector's pixels long, at its size.
_LARGE_SIDE = 270
_TILE_SIDE, _LOCAL_SIDE = 168, 64
_PEAKS = 6
# Even with no change, a tile is scanned after this many frames for each tile of its kind.
_OVERDUE_FRAMES = 20
_NEVER = -1000
# While an object is followed, this many scans are earned on each frame. They can be saved up, so that a
# sudden change is looked at straight away, and only lasting commotion is looked at more slowly.
_SCANS_A_FRAME = 0.5


class _Pace(NamedTuple):
    frames: int  # from one turn of looking to the next
    turns: int  # in which every tile for large, upright objects is considered
    rest_frames: int  # the least between two scans of a tile
    rare_tiles: int  # of those for small or tilted objects, how many are considered...
    rare_frames: int  # ...and how often


_IDLE, _BUSY = _Pace(1, 3, 3, 2, 1), _Pace(2, 2, 8, 1, 6)


@dataclass
class _Beat:
    """A tile, with the frames on which it was last scanned, and scanned before that."""

    tile: Tile
    mirrored: bool
    cells: tuple[slice, slice]
    last: int = _NEVER
    before: int = _NEVER


class Lookout:
    """Sweeps the detector over frames of one size.

    Large upright objects are the likeliest and the cheapest to look for, so their tiles come round often.
    """

    def __init__(self, chain: Chain, rows: int, columns: int) -> None:
        self._detector = detector = chain.detector
        self._changes, self._views = Changes(rows, columns), chain.sides(frame_view(rows, columns, {}))
        least, greatest = detector.sizes
        divide = min(max(detector.settings.frame_size / _LARGE_SIDE, least), detector.usual_sizes[0])
        large = detector.sweep_sizes(self._views[0], (divide, greatest)).tolist()
        small = detector.sweep_sizes(self._views[0], (least, divide)).tolist() if least < divide else []
        tilted = np.outer(large, np.exp(1j * detector.angles[1:])).ravel().tolist()
        self._frames = 0
        self._common = deque(self._beats(large))
        self._rare = deque(self._beats([*tilted, *small]))
        self._savings = self._most_savings = 3.0 * len(self._common)

    def look(self, frame: np.ndarray, followed: list[Pose]) -> Iterator[Iterable[Candidate]]:
        """Do one frame's share of the sweep, and give each tile's candidates, strongest first."""
        self._frames += 1
        self._savings = (
            min(self._savings + _SCANS_A_FRAME, self._most_savings) if followed else self._most_savings
        )
        if followed and (self._frames % _BUSY.frames or self._savings < 1):
            return
        self._changes.watch(frame, self._frames, followed)
        now, pace = self._frames, _BUSY if followed else _IDLE
        common = len(self._common) if now == 1 else math.ceil(len(self._common) / pace.turns)
        rare = pace.rare_tiles if now % pace.rare_frames == 0 else 0
        beats = self._due(self._common, common, pace.rest_frames) + self._due(
            self._rare, rare, pace.rest_frames
        )
        scans = [(beat, self._scan(frame, beat.tile, beat.mirrored)) for beat in beats]
        for beat, found in sorted(
            scans, key=lambda scan: -max((each.strength for each in scan[1]), default=0)
        ):
            yield filter(partial(self._is_new, since=beat.before), found)
            beat.before, beat.last = beat.last, now

    def look_near(self, frame: np.ndarray, pose: Pose, mirrored: bool) -> list[Candidate]:
        """Look about the place where an object was last seen, at its size and angle."""
        settings = self._detector.settings
        side = max(_LOCAL_SIDE, (settings.patch + 3 * settings.frame_size) // 8 * 8)
        first = pose.centre - pose.zoom / settings.frame_size * (1 + 1j) * (side - 1) / 2
        return self._scan(frame, Tile(pose.zoom, first, min(side, 256), min(side, 256)), mirrored)

    def _beats(self, zooms: Iterable[complex]) -> Iterator[_Beat]:
        for zoom in zooms:
            for view in self._views:
                for tile in self._detector.tiles(view, zoom, _TILE_SIDE):
                    centre, half = self._box(tile)
                    yield _Beat(
                        tile, view.mirrored, self._changes.cells(unmirrored(centre, view.mirrored), half)
                    )

    def _due(self, beats: deque[_Beat], count: int, rest_frames: int) -> list[_Beat]:
        """Those of the next `count` beats that are worth a scan."""
        due = []
        for _ in range(min(len(beats), count)):
            if self._savings < 1:
                break
            beats.rotate(-1)
            beat = beats[-1]
            waited = self._frames - beat.last
            if waited > _OVERDUE_FRAMES * len(beats):
                beat.before = _NEVER
            # A change counts for two scans, since the end of it may be too slight to count by itself.
            if waited >= rest_frames and self._changes.could_hide(
                beat.cells, abs(beat.tile.zoom), beat.before
            ):
                due.append(beat)
                self._savings -= 1
        return due

    def _is_new(self, candidate: Candidate, since: int) -> bool:
        zoom, centre = candidate.pose
        cells = self._changes.cells(unmirrored(centre, candidate.mirrored), abs(zoom) * (1 + 1j))
        return self._changes.could_hide(cells, abs(zoom), since)

    def _box(self, tile: Tile) -> tuple[complex, complex]:
        """A tile's centre, and half the width and height of the upright box about it."""
        pixel = tile.zoom / self._detector.settings.frame_size
        cos, sin = abs(pixel.real), abs(pixel.imag)
        half = complex(tile.columns * cos + tile.rows * sin, tile.columns * sin + tile.rows * cos) / 2
        return tile.first + complex(tile.columns, tile.rows) / 2 * pixel, half

    def _scan(self, frame: np.ndarray, tile: Tile, mirrored: bool) -> list[Candidate]:
        centre, half = self._box(tile)
        step_px = abs(tile.zoom) / self._detector.settings.frame_size
        return self._detector.scan(
            region_view(frame, centre, max(half.real, half.imag), step_px, mirrored), tile, _PEAKS
        )
