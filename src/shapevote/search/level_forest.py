"""Reading the forest by which an older model names its repeated parts."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import SequenceSettings
from shapevote.forest.planes import BOX_WIDTHS, PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest
from shapevote.forest.vote import walk
from shapevote.search.view import View

# The mean of many trees' odds is too flat, so it is raised to this power.
_SHARPNESS = 2.0


def forest_odds(forest: Forest, settings: SequenceSettings, view: View, poses: list[Pose]) -> np.ndarray:
    """(poses, names): its leaves hold the odds of before the first part, each part, and after the last."""
    reach, bank = settings.displacement // 2, forest.bank
    extents = (abs(bank[..., 1:]) + np.array(BOX_WIDTHS)[bank[..., :1]] // 2).max(axis=(0, 1)).tolist()
    columns, rows = (whole_blocks(2 * (extent + reach) + 2) for extent in extents)
    xs, ys = (length // 2 + np.array([-reach, 0, reach]) for length in (columns, rows))
    trees, grid = forest.trees(settings.depth, rows * columns, columns), (ys[:, None] * columns + xs).ravel()
    planes = np.empty((PLANE_COUNT, rows * columns), np.uint8)
    reached, totals = np.empty((len(trees.roots), len(grid)), np.uint32), []
    for zoom, centre in poses:
        pixel = zoom / settings.frame_size
        first = centre - pixel * complex(columns // 2, rows // 2)
        fill_planes(view.resample(first, pixel, pixel * 1j, rows, columns), forest.binomial, planes)
        walk(planes.ravel(), trees, 0, np.zeros(1, np.int64), grid, reached)
        totals.append(trees.leaves[reached.ravel(), 0, 1:].sum(axis=0))
    odds = np.maximum(totals, 0) ** _SHARPNESS
    return odds / (odds.sum(axis=1, keepdims=True) + 1e-12)
