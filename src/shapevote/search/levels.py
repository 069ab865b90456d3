"""A forest that looks widely about a repeated part, and says which one it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import SequenceSettings
from shapevote.forest.planes import BOX_WIDTHS, PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest, Trees
from shapevote.forest.vote import walk
from shapevote.search.column import STEPS, Column
from shapevote.search.view import View

# The mean of many trees' odds is too flat, so it is raised to this power. None counts as far below chance.
_SHARPNESS, _LEAST_ODDS = 2.0, 0.1
_END_PARTS = 2.7


@dataclass(frozen=True, eq=False)
class LevelForest:
    """Its leaves hold the odds of: before the first part, each part, and after the last."""

    settings: SequenceSettings
    forest: Forest

    def __post_init__(self) -> None:
        if len(self.forest.sizes) != 1:
            raise ValueError("the level forest has the wrong shape")

    @cached_property
    def _tables(self) -> tuple[int, int, Trees, np.ndarray]:
        reach = self.settings.displacement // 2
        columns, rows = frame_shape(self.forest.bank, reach)
        xs, ys = (length // 2 + np.array([-reach, 0, reach]) for length in (columns, rows))
        trees = self.forest.trees(self.settings.depth, rows * columns, columns)
        return rows, columns, trees, (ys[:, None] * columns + xs).ravel()

    def along(self, view: View, column: Column, in_view: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (names, positions) log odds against chance, and how far to trust each position's."""
        positions, zooms = np.arange(len(in_view)), column.zooms
        probes = positions[in_view][:: STEPS // 2]
        if not self.settings.tilts:
            zooms = abs(zooms) * np.exp(1j * np.angle(zooms[in_view].sum()))
        odds = np.array([self.odds(view, Pose(zooms[n], column.centres[n])) for n in probes]).T ** _SHARPNESS
        odds /= odds.sum(axis=0) + 1e-12
        # The ends are told by bones. What lies about the middle, such as a diaphragm, moves between people.
        from_end = np.minimum(np.arange(len(odds)), np.arange(len(odds))[::-1])
        trust = np.maximum(np.exp(-((from_end / _END_PARTS) ** 2)), self.settings.middle_weight) @ odds
        *logs, trust = (
            np.interp(positions, probes, each) for each in (*np.log(odds * len(odds) + _LEAST_ODDS), trust)
        )
        return np.array(logs), trust * in_view

    def odds(self, view: View, pose: Pose) -> np.ndarray:
        """The odds, summing to 1, for a part with this pose."""
        rows, columns, trees, grid = self._tables
        pixel, planes = (
            pose.zoom / self.settings.frame_size,
            np.empty((PLANE_COUNT, rows * columns), np.uint8),
        )
        first = pose.centre - pixel * complex(columns // 2, rows // 2)
        fill_planes(view.resample(first, pixel, pixel * 1j, rows, columns), self.forest.binomial, planes)
        reached = np.empty((len(trees.roots), len(grid)), np.uint32)
        walk(planes.ravel(), trees, 0, np.zeros(1, np.int64), grid, reached)
        total = np.maximum(trees.leaves[reached.ravel(), 0, 1:].sum(axis=0), 0)
        return total / max(total.sum(), 1)


def frame_shape(bank: np.ndarray, displacement: int) -> tuple[int, int]:
    """The columns and rows of a frame that holds all that the features read."""
    reaches = abs(bank[..., 1:]) + np.array(BOX_WIDTHS)[bank[..., :1]] // 2
    across, down = reaches.max(axis=(0, 1)).tolist()
    return whole_blocks(2 * (across + displacement) + 2), whole_blocks(2 * (down + displacement) + 2)
