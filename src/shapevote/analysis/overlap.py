"""Found outlines set against drawn ones: Dice overlap and surface distance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.recipe import Recipe, region_of
from shapevote.outlines.curves import arc_lengths, evenly
from shapevote.outlines.masks import fill, smooth_outlines

_MOST_SAMPLES = 4000


class Overlap(NamedTuple):
    """How well one outline was found. One that was not found has a Dice of 0 and infinite distances.

    Attributes
    ----------
    dice : twice the shared area over the sum of the two; NaN for an open line
    distance, distance_95 : the mean and the 95th percentile of the distances, in pixel widths, from each
        outline to the other
    """

    name: str
    dice: float
    distance: float
    distance_95: float


def overlaps(
    points: np.ndarray, recipe: Recipe, drawn: Sequence[Outline], pixel_aspect: float = 1.0
) -> list[Overlap]:
    """Compare the smooth outlines through (N, 2) points with each of the drawn ones that the recipe has."""
    if not drawn:
        return []
    shape, results = drawn[0].image_shape, []
    found = smooth_outlines(points, recipe, shape)
    for name in dict.fromkeys(region_of(name) for name, _, _ in recipe.named_curves):
        ours, theirs = ([one for one in each if region_of(one.name) == name] for each in (found, drawn))
        if theirs:
            dice = _dice(fill(ours, shape), fill(theirs, shape)) if theirs[0].closed else np.nan
            results.append(Overlap(name, dice, *_distances(ours, theirs, pixel_aspect)))
    return results


def overlap_statistics(results: Sequence[Overlap]) -> dict[str, float]:
    """Sum up one outline over many objects. Failures count in the Dice, and are left out of the distances."""
    dice = [each.dice for each in results]
    found = [each for each in results if np.isfinite(each.distance)]
    return {
        "count": len(results),
        "failed": len(results) - len(found),
        "dice": float(np.mean(dice)),
        "median_dice": float(np.median(dice)),
        "least_dice": float(np.min(dice)),
        "surface_distance": float(np.mean([each.distance for each in found] or np.nan)),
        "surface_distance_95": float(np.mean([each.distance_95 for each in found] or np.nan)),
    }


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return 2 * int((first & second).sum()) / max(int(first.sum() + second.sum()), 1)


def _distances(ours: list[Outline], theirs: list[Outline], pixel_aspect: float) -> tuple[float, float]:
    from scipy.spatial import KDTree

    if not ours:
        return np.inf, np.inf
    first, second = (
        np.vstack([_samples(one) for one in each]) * (1, pixel_aspect) for each in (ours, theirs)
    )
    distances = np.append(KDTree(first).query(second)[0], KDTree(second).query(first)[0])
    return float(distances.mean()), float(np.percentile(distances, 95))


def _samples(outline: Outline) -> np.ndarray:
    """Places a quarter of a pixel apart. What lies outside the image is moved to its edge, as in a mask."""
    line = to_complex(outline.vertices)
    count = int(np.clip(4 * arc_lengths(line, outline.closed)[-1], 8, _MOST_SAMPLES))
    return to_pairs(evenly(line, outline.closed, count)).clip(
        -0.5, np.subtract(outline.image_shape[::-1], 0.5)
    )
