"""A forest that votes for the line along which repeated parts lie, however it bends and wherever it ends."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import DetectorSettings
from shapevote.forest.jit import kernel
from shapevote.forest.planes import PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest, Trees
from shapevote.forest.vote import sweep
from shapevote.search.detector import ZOOM_UNITS
from shapevote.search.view import View

# No frame is longer or wider than this many pixels.
_MOST_PIXELS = 1024
# The line goes on while its votes have this share of the usual strength.
_FAINT = 0.45
# From one row of cells to the next, it may move this many cells aside, at a cost for each one squared.
_MOST_ASIDE, _BENDING_COST = 2, 0.06
# Neighbouring sweeps overlap: each covers this share of the sizes that the trees learned.
_COVER = 0.8
# What a cell gains on a rough line, and loses for each part's width that it lies from it.
_PULL, _PULL_SLOPE = 0.1, 0.03


class Line(NamedTuple):
    """The poses that parts would have along a line. `strength` is 1 for training's usual votes."""

    view: View
    path: list[Pose]
    strength: float


@dataclass(frozen=True, eq=False)
class LineForest:
    """Each patch votes for the nearest place on the line, and for the size and angle of a part there.

    Attributes
    ----------
    sizes : the least and greatest size of a typical part, as shares of the image's longer side
    usual : the strength of the votes on training's lines
    """

    settings: DetectorSettings
    forest: Forest
    sizes: tuple[float, float]
    usual: float

    def __post_init__(self) -> None:
        if len(self.forest.sizes) != 1 or self.forest.leaves.shape[1] != 1 or len(self.forest.units) != 4:
            raise ValueError("the line forest has the wrong shape")
        if not (0.002 <= self.sizes[0] <= self.sizes[1] <= 10 and self.usual > 0):
            raise ValueError("the line forest's sizes are out of range")

    def at_any_size(self, view: View, gap: complex) -> list[Line]:
        """The best line at each size. `gap` leads from one part to the next, in a part's own units."""
        # Parts of a few pixels cannot be told from noise.
        low, high = (math.log(max(share * view.longer_side, 6)) for share in self.sizes)
        count = max(math.ceil((high - low) / (2 * _COVER * self.settings.scale)), 1)
        sizes = np.exp(low + (np.arange(count) + 0.5) * (high - low) / count).tolist()
        return list(filter(None, (self._follow(view, size, gap) for size in sizes)))

    def near(self, view: View, rough: list[Pose], gap: complex) -> Line | None:
        """The best line from end to end of a rough one."""
        zooms, centres = np.array(rough).T
        return self._follow(view, float(np.exp(np.log(abs(zooms)).mean())), gap, centres)

    def _follow(self, view: View, size: float, gap: complex, rough: np.ndarray | None = None) -> Line | None:
        cells, frame = self.votes(view, size, gap)
        strengths = self.strengths(cells) / np.float32(self.usual)
        gains = strengths - _FAINT
        if rough is not None:
            gains = strengths + _pull(frame.remove(rough), strengths.shape, size / abs(frame.zoom))
        columns, first = _best_path(gains.astype(np.float32))
        rows = first + np.arange(len(columns))
        # The votes of half a gap's length make one pose.
        count = int(2 * len(rows) * abs(frame.zoom) / abs(size * gap))
        if count < 4:
            return None
        starts = np.arange(count) * len(rows) // count
        weights, growth, turn = cells[:, rows, columns]
        weights += 1e-3
        total, places, zooms = (
            np.add.reduceat(each, starts)
            for each in (weights, weights * (columns + 1j * rows), growth + 1j * turn)
        )
        zooms = size * np.exp(zooms / total * float(self.forest.units[0]) / ZOOM_UNITS)
        path = list(map(Pose, zooms.tolist(), frame.place(places / total).tolist()))
        return Line(view, path, float(strengths[rows, columns].mean()))

    def votes(self, view: View, size: float, gap: complex) -> tuple[np.ndarray, Pose]:
        """The cells of `sweep` over the whole picture, with the row running down, and where they lie."""
        settings, margin = self.settings, max(self.forest.reach, self.settings.patch // 2)
        pixel = size / settings.frame_size * gap / abs(gap) / 1j
        rising, falling = view.size / pixel, view.size.conjugate() / pixel
        columns, rows = (
            min(whole_blocks(max(abs(one), abs(other)) + 2 * margin), _MOST_PIXELS)
            for one, other in ((rising.real, falling.real), (rising.imag, falling.imag))
        )
        if columns not in self._trees_by_stride:
            self._trees_by_stride[columns] = self.forest.trees(
                settings.depth, _MOST_PIXELS * columns, columns
            )
        first = view.centre - pixel * complex(columns - 1, rows - 1) / 2
        planes = np.empty((PLANE_COUNT, _MOST_PIXELS * columns), np.uint8)
        fill_planes(view.resample(first, pixel, pixel * 1j, rows, columns), self.forest.binomial, planes)
        trees, unit = self._trees_by_stride[columns], float(self.forest.units[0])
        cells = sweep(planes.ravel(), rows, columns, margin, settings.step, trees, unit)
        return cells, Pose(pixel * settings.step, first)

    def strengths(self, cells: np.ndarray) -> np.ndarray:
        """The root keeps one clear stretch from outweighing a long, fainter one."""
        return np.sqrt(cells[0] * np.float32(self.settings.step / 255 / self.forest.sizes.size))

    @cached_property
    def _trees_by_stride(self) -> dict[int, Trees]:
        return {}


def _pull(places: np.ndarray, shape: tuple[int, ...], size: float) -> np.ndarray:
    """What each cell gains from lying near a rough line, which rules out the rows beyond its ends."""
    places, rows = places[np.argsort(places.imag)], np.arange(shape[0])
    aside = abs(np.arange(shape[1]) - np.interp(rows, places.imag, places.real)[:, None]) / size
    beyond = (rows < places[0].imag - size) | (rows > places[-1].imag + size / 2)
    return _PULL * np.exp(-2 * aside**2) - _PULL_SLOPE * aside - 10 * beyond[:, None]


@kernel
def _best_path(gains: np.ndarray) -> tuple[np.ndarray, int]:
    """The path down some rows, a cell in each, that gains the most: its columns, and its first row."""
    rows, columns = gains.shape
    totals, came_from = np.zeros((rows, columns), np.float32), np.empty((rows, columns), np.int64)
    most, last, end = 0.0, -1, 0
    for row in range(rows):
        for column in range(columns):
            best, source = 0.0, -1
            for other in range(max(column - _MOST_ASIDE, 0), min(column + _MOST_ASIDE + 1, columns)):
                total = totals[row - 1, other] - _BENDING_COST * (other - column) ** 2 if row else 0.0
                if total > best:
                    best, source = total, other
            totals[row, column], came_from[row, column] = best + gains[row, column], source
            if totals[row, column] > most:
                most, last, end = totals[row, column], row, column
    path, first = np.empty(rows, np.int64), last + 1
    while first > 0 and end >= 0:
        first -= 1
        path[first], end = end, came_from[first, end]
    return path[first : last + 1], first
