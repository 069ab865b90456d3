"""A forest that looks widely about a repeated part, and says which one it is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import SequenceSettings
from shapevote.forest.planes import PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest, Trees
from shapevote.forest.vote import walk
from shapevote.search.view import View


@dataclass(frozen=True, eq=False)
class LevelForest:
    """Its leaves hold the odds of: before the first part, each part, and after the last."""

    settings: SequenceSettings
    forest: Forest

    def __post_init__(self) -> None:
        if len(self.forest.sizes) != 1:
            raise ValueError("the level forest has the wrong shape")

    @cached_property
    def _tables(self) -> tuple[int, Trees, np.ndarray]:
        reach = self.settings.displacement // 2
        side = whole_blocks(2 * (max(self.forest.reach, self.settings.patch // 2) + reach) + 2)
        line = side // 2 + np.array([-reach, 0, reach])
        trees = self.forest.trees(self.settings.depth, side * side, side)
        return side, trees, (line[:, None] * side + line).ravel()

    def odds(self, view: View, pose: Pose) -> np.ndarray:
        """The odds, summing to 1, for a part with this pose."""
        side, trees, grid = self._tables
        pixel, planes = pose.zoom / self.settings.frame_size, np.empty((PLANE_COUNT, side * side), np.uint8)
        first = pose.centre - pixel * complex(side // 2, side // 2)
        fill_planes(view.resample(first, pixel, pixel * 1j, side, side), self.forest.binomial, planes)
        reached = np.empty((len(trees.roots), len(grid)), np.uint32)
        walk(planes.ravel(), trees, 0, np.zeros(1, np.int64), grid, reached)
        total = np.maximum(trees.leaves[reached.ravel(), 0, 1:].sum(axis=0), 0)
        return total / max(total.sum(), 1)
