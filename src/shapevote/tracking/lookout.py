"""Looking for new objects, a little on each frame."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View
from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate, Tile
from shapevote.tracking.region import region_view

# Sizes at which the whole frame is at most this many of the detector's pixels long are swept often.
_NEAR_SIDE = 150
_FAR_TILE, _LOCAL_TILE = 96, 64
_PEAKS = 8

_Scan = tuple[Tile, bool]


class Lookout:
    """Sweeps the detector over frames of one size.

    Large upright objects are the likeliest and the cheapest to look for, so each round covers all of those,
    and then one tile's worth of the small or tilted ones.
    """

    def __init__(self, chain: Chain, rows: int, columns: int) -> None:
        self._detector = detector = chain.detector
        views = [View({}, columns, rows, 1.0, mirrored) for mirrored in (False, True)[: 1 + chain.mirrors]]
        least, greatest = detector.sizes
        divide = min(max(detector.settings.frame_size / _NEAR_SIDE / 1.15, least), detector.usual_sizes[0])
        large = detector.sweep_sizes(views[0], (divide, greatest))
        small = detector.sweep_sizes(views[0], (least, divide)) if least < divide else large[:0]
        turns = np.exp(1j * detector.angles[1:])

        def scans(zooms: np.ndarray, side: int) -> list[_Scan]:
            distinct = dict.fromkeys(zooms.ravel().tolist())
            return [
                (tile, view.mirrored)
                for zoom in distinct
                for view in views
                for tile in detector.tiles(view, zoom, side)
            ]

        self._near = scans(large, 2 * _NEAR_SIDE)
        self._far = cycle(
            scans(np.concatenate([np.outer(large, turns).ravel(), small]), _FAR_TILE) or self._near
        )
        self._rounds = self._endless_rounds()
        self._fresh = True

    def look(self, frame: np.ndarray, idle: bool) -> list[Candidate]:
        """Do one frame's share of the sweep: more when `idle`, and a whole round on the first frame."""
        length = len(self._near) + 1
        count = length if self._fresh else -(-length // (2 if idle else 8))
        self._fresh = False
        scans = [next(self._rounds) for _ in range(count)] + [next(self._far) for _ in range(2 * idle)]
        return [candidate for scan in scans for candidate in self._scan(frame, *scan)]

    def look_near(self, frame: np.ndarray, pose: Pose, mirrored: bool) -> list[Candidate]:
        """Look about the place where an object was last seen, at its size and angle."""
        settings = self._detector.settings
        side = max(_LOCAL_TILE, (settings.patch + 2 * settings.frame_size) // 8 * 8 + 8)
        first = pose.centre - pose.zoom / settings.frame_size * (1 + 1j) * (side - 1) / 2
        return self._scan(frame, Tile(pose.zoom, first, side, side), mirrored)

    def _endless_rounds(self) -> Iterator[_Scan]:
        while True:
            yield from self._near
            yield next(self._far)

    def _scan(self, frame: np.ndarray, tile: Tile, mirrored: bool) -> list[Candidate]:
        pixel = tile.zoom / self._detector.settings.frame_size
        half = complex(tile.columns, tile.rows) / 2
        view = region_view(frame, tile.first + half * pixel, abs(half * pixel), abs(pixel), mirrored)
        return self._detector.scan(view, tile, _PEAKS)
