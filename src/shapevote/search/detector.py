"""The Hough forest that finds the object, swept over position, size and angle."""

import cmath
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import DetectorSettings
from shapevote.forest.planes import PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest, Trees
from shapevote.forest.vote import strongest_peaks, sweep
from shapevote.search.screen import Screen, judge
from shapevote.search.view import View

TILE = 256
"""A large image is swept in frames of at most this many pixels a side."""
ZOOM_UNITS = 12.0
"""A leaf's third and fourth outputs are the log of the zoom, times this, to weigh about as much as pixels."""
# Neighbouring sweeps overlap: each covers this share of the sizes and angles that the trees learned.
_COVER = 0.8
_LEAST_GREYS = 16


class Candidate(NamedTuple):
    """A place where the object may be. A screen also says which `aspect` it shows."""

    strength: float
    pose: Pose
    mirrored: bool
    aspect: int | None = None


class Tile(NamedTuple):
    """One frame of a sweep, for objects of about `zoom`. Its first pixel lies at `first` in the view."""

    zoom: complex
    first: complex
    rows: int
    columns: int


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained detector. Sizes are the object's longer side as a share of the image's."""

    settings: DetectorSettings
    forest: Forest
    sizes: tuple[float, float]
    usual_sizes: tuple[float, float]
    screen: Screen | None = None

    def __post_init__(self) -> None:
        if len(self.forest.sizes) != 1 or self.forest.leaves.shape[1] != 1 or len(self.forest.units) != 4:
            raise ValueError("the detector's forest has the wrong shape")
        if not all(0.002 <= low <= high <= 10 for low, high in (self.sizes, self.usual_sizes)):
            raise ValueError("the detector's sizes are out of range")

    @cached_property
    def _trees_by_stride(self) -> dict[int, Trees]:
        return {}

    @property
    def angles(self) -> np.ndarray:
        """The angles to sweep, in radians, upright first."""
        half = _COVER * self.settings.angle
        count = int(np.ceil(max(self.settings.max_angle - self.settings.angle, 0) / (2 * half)))
        turns = np.arange(1, count + 1) * (self.settings.max_angle - half) / max(count, 1)
        return np.radians([0, *np.outer(turns, [1, -1]).ravel()])

    def sweep_sizes(self, view: View, sizes: tuple[float, float]) -> np.ndarray:
        """The object sizes to sweep, in pixels and largest first, so as to cover a range of shares."""
        # Below half the frame's size, or a few pixels, there is too little of the object to see.
        least = max(self.settings.frame_size / 2, min(self.settings.frame_size, 18))
        low, high = (np.log(max(share * view.longer_side, least)) for share in sizes)
        count = max(int(np.ceil((high - low) / (2 * _COVER * self.settings.scale))), 1)
        return np.exp(high - (np.arange(count) + 0.5) * (high - low) / count)

    def tiles(self, view: View, zoom: complex, side: int = TILE) -> Iterator[Tile]:
        """Cover the image with overlapping frames of at most `side` pixels."""
        pixel = zoom / self.settings.frame_size
        margin = self._margin + self.settings.displacement // 2
        side = min(max(side, whole_blocks(2 * margin + 24)), TILE)
        rising, falling = view.size / complex(pixel), view.size.conjugate() / complex(pixel)
        spans = max(abs(rising.real), abs(falling.real)), max(abs(rising.imag), abs(falling.imag))
        across, down = (math.ceil(span / (side - 2 * margin)) for span in spans)
        width, height = spans[0] / across, spans[1] / down
        columns, rows = (min(whole_blocks(length + 2 * margin), side) for length in (width, height))
        for row in range(down):
            for column in range(across):
                middle = complex((column + 0.5 - across / 2) * width, (row + 0.5 - down / 2) * height)
                yield Tile(
                    zoom, view.centre + (middle - complex(columns - 1, rows - 1) / 2) * pixel, rows, columns
                )

    def part_about(self, tile: Tile, centres: Sequence[complex]) -> Tile:
        """The part of a tile that is needed to find objects whose centres lie among these."""
        pixel, margin = tile.zoom / self.settings.frame_size, self._margin + self.settings.displacement
        places = [(centre - tile.first) / pixel for centre in centres]
        left, columns = _within([place.real for place in places], margin, tile.columns)
        top, rows = _within([place.imag for place in places], margin, tile.rows)
        return Tile(tile.zoom, tile.first + complex(left, top) * pixel, rows, columns)

    def sweep(self, view: View, zooms: Sequence[complex], most: int) -> list[Candidate]:
        """The strongest candidates of each frame, over the whole image, for objects of about these zooms."""
        tiles = (tile for zoom in zooms for tile in self.tiles(view, zoom))
        return [each for tile in tiles for each in self.scan(view, tile, most)]

    def scan(
        self, view: View, tile: Tile, most: int, wanted: Callable[[Pose], bool] | None = None
    ) -> list[Candidate]:
        """The strongest peaks of one frame's votes. A strength near 1 means that every patch agrees."""
        settings, pixel = self.settings, tile.zoom / self.settings.frame_size
        if tile.columns not in self._trees_by_stride:
            self._trees_by_stride[tile.columns] = self.forest.trees(
                settings.depth, TILE * tile.columns, tile.columns
            )
        trees, unit = self._trees_by_stride[tile.columns], float(self.forest.units[0])
        planes = np.empty((PLANE_COUNT, TILE * tile.columns), np.uint8)
        frame = view.resample(tile.first, pixel, pixel * 1j, tile.rows, tile.columns)
        fill_planes(frame, self.forest.binomial, planes)
        cells = sweep(planes.ravel(), tile.rows, tile.columns, self._margin, settings.step, trees, unit)
        full = 255 * len(trees.roots) * ((2 * settings.displacement + 1) / settings.step) ** 2 / 4
        found = []
        for weight, column, row, growth, turn in strongest_peaks(cells, most).tolist():
            centre = tile.first + complex(column, row) * settings.step * pixel
            zoom = tile.zoom * cmath.exp(complex(growth, turn) * unit / ZOOM_UNITS)
            pose = Pose(complex(zoom), centre)
            if not wanted or wanted(pose):
                found.append(Candidate(weight / full, pose, view.mirrored))
        if not self.screen:
            return found
        return [
            each
            for each in _screened(self.screen, view, found)
            if settings.only_object or not _is_blank(view, each.pose)
        ]

    @cached_property
    def _margin(self) -> int:
        return max(self.forest.reach, self.settings.patch // 2)


def _within(places: list[float], margin: int, whole: int) -> tuple[float, int]:
    """The start and the length, along one side of a tile, that hold some places with a margin."""
    length = min(whole_blocks(max(places) - min(places) + 2 * margin), whole)
    return min(max(min(places) - margin, 0), whole - length), length


def _screened(screen: Screen, view: View, candidates: list[Candidate]) -> list[Candidate]:
    kept = []
    for each in candidates:
        level = view.level(abs(each.pose.zoom) / screen.frame_size)
        strength, zoom, centre, aspect = judge(
            screen.probes, screen.weights, screen.frame_size, level, view.sign, *each.pose
        )
        if strength:
            kept.append(Candidate(strength, Pose(zoom, centre), each.mirrored, aspect))
    return distinct(kept, len(kept))


def _is_blank(view: View, pose: Pose) -> bool:
    """Contrast is evened out, so the few steps of grey on a bare wall can look like anything."""
    centre = -pose.centre.conjugate() if view.mirrored else pose.centre
    return len(np.unique(view.levels[0].cropped(centre, abs(pose.zoom) / 2).pixels)) < _LEAST_GREYS


def distinct(candidates: list[Candidate], most: int) -> list[Candidate]:
    """The strongest candidates, less those that a stronger one nearly repeats."""
    kept: list[Candidate] = []
    for new in sorted(candidates, key=lambda each: -each.strength):
        if len(kept) == most:
            break
        if not any(_repeats(old, new) for old in kept):
            kept.append(new)
    return kept


def _repeats(old: Candidate, new: Candidate) -> bool:
    size = abs(old.pose.zoom)
    close = (
        abs(old.pose.centre - new.pose.centre) < 0.12 * size
        and abs(old.pose.zoom - new.pose.zoom) < 0.15 * size
    )
    return close and old.mirrored == new.mirrored
