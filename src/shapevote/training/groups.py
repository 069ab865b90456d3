"""Which points each voter covers, and their small shape models (Bromiley 2016, section 2.4)."""

import numpy as np

from shapevote.core.pose import to_pairs
from shapevote.core.recipe import Recipe
from shapevote.core.settings import StageSettings

# A mode is kept if one standard deviation moves some point this many frame pixels.
_LEAST_MOVE = 0.5
_MAX_MODES = 8


def choose_groups(recipe: Recipe, stage: StageSettings, mean: np.ndarray) -> list[list[int]]:
    """The listed groups, or else half-overlapping runs along the curves, and the rest by nearness."""
    points, size = recipe.indices(stage.points) or list(range(len(mean))), stage.group_size
    groups = [recipe.indices(group) for group in stage.groups]
    if size > 1 and not groups:
        for curve in recipe.curves:
            along = [point for point in recipe.indices(curve.points) if point in points]
            groups += _along_curve(along, size, curve.closed) if len(along) >= size else []
    grouped = {point for group in groups for point in group}
    return groups + _by_nearness([point for point in points if point not in grouped], points, size, mean)


def _along_curve(points: list[int], size: int, closed: bool) -> list[list[int]]:
    stride = size - size // 2
    if closed and len(points) > size:
        return [
            [points[(start + k) % len(points)] for k in range(size)]
            for start in range(0, len(points), stride)
        ]
    starts = [*range(0, len(points) - size, stride), len(points) - size]
    return [points[start : start + size] for start in starts]


def _by_nearness(waiting: list[int], points: list[int], size: int, mean: np.ndarray) -> list[list[int]]:
    """Give the outermost point that has no group its nearest neighbours, until half overlap is reached."""
    groups, pool = [], np.array(points)
    covered = np.full(len(mean), 2)
    covered[waiting] = 0
    while not covered.all() or (size > 1 and covered[waiting].sum() < 2 * len(waiting) - size):
        least = np.flatnonzero(covered == covered.min())
        seed = least[abs(mean[least]).argmax()]
        distance = abs(mean[pool] - mean[seed]) * (1 + 0.3 * covered[pool]) - (pool == seed)
        groups.append(pool[np.argsort(distance, kind="stable")[:size]].tolist())
        covered[groups[-1]] += 1
    return sorted(groups)


def group_modes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Model the (S, K) frame points of one group.

    Returns (D, K) complex modes, of which the first two are translation, and the other modes' standard
    deviations. A unit step along any mode moves the points by one pixel, root mean square.
    """
    count, size = shapes.shape
    offsets = shapes - shapes.mean(axis=1, keepdims=True)
    offsets = to_pairs(offsets - offsets.mean(axis=0)).reshape(count, -1)
    _, deviations, directions = np.linalg.svd(offsets / np.sqrt(count * size), full_matrices=False)
    modes = np.ascontiguousarray(directions * np.sqrt(size)).view(np.complex128)
    kept = np.flatnonzero(deviations * abs(modes).max(axis=1) >= _LEAST_MOVE)[:_MAX_MODES]
    return np.concatenate([np.outer([1, 1j], np.ones(size)), modes[kept]]), deviations[kept]
