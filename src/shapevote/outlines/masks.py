"""From a mask to outlines, and from a recipe's points to outlines and masks."""

from collections.abc import Iterable

import numpy as np

from shapevote.core.outline import Outline
from shapevote.core.pose import extent, to_complex, to_pairs
from shapevote.core.recipe import Recipe, region_of
from shapevote.outlines.curves import SAMPLES_PER_SPAN, signed_area, smooth

# A piece of a mask is a speck if it has less than this share of the largest piece's area.
_SPECK = 0.15
_LEAST_AREA_PX = 4
# An end is carried on to the image's edge only if that is within this share of the curve's size.
_REACH = 0.75


def trace_mask(name: str, mask: np.ndarray) -> list[Outline]:
    """The border of each piece of a boolean mask, without its specks and holes."""
    from contourpy import contour_generator

    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return []
    boxed = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    borders = [np.asarray(line)[:-1] for line in contour_generator(z=boxed).lines(0.5)]
    # The border of a hole runs the other way, so its area is negative.
    areas = np.array([signed_area(to_complex(border)) for border in borders])
    corner = np.array([columns[0], rows[0]]) - 1
    return [
        Outline(name, border + corner, (mask.shape[0], mask.shape[1]))
        for border, area in zip(borders, areas, strict=True)
        if area >= max(_SPECK * areas.max(), _LEAST_AREA_PX)
    ]


def fill(outlines: Iterable[Outline], image_shape: tuple[int, int]) -> np.ndarray:
    """A boolean mask of the pixels whose centres lie inside any of the closed outlines."""
    mask = np.zeros(image_shape, bool)
    for outline in outlines:
        if outline.closed:
            _fill_polygon(mask, outline.vertices)
    return mask


def _fill_polygon(mask: np.ndarray, starts: np.ndarray) -> None:
    # OpenCV and Pillow also fill every pixel that the border touches, which widens a thin bone by a pixel.
    ends = np.roll(starts, -1, axis=0)
    first, last = np.ceil(np.sort([starts[:, 1], ends[:, 1]], axis=0)).clip(0, len(mask)).astype(int)
    counts = last - first
    sides = np.repeat(np.arange(len(starts)), counts)
    if not len(sides):
        return
    rows = first[sides] + np.arange(len(sides)) - (counts.cumsum() - counts)[sides]
    (x, y), (run, rise) = starts[sides].T, (ends - starts)[sides].T
    columns = np.ceil(x + (rows - y) * run / rise).clip(0, mask.shape[1]).astype(int)
    top, left = rows.min(), columns.min()
    crossings = np.zeros((rows.max() + 1 - top, columns.max() + 1 - left), np.int8)
    np.add.at(crossings, (rows - top, columns - left), np.sign(rise).astype(np.int8))
    mask[top : rows.max() + 1, left : columns.max()] |= crossings.cumsum(axis=1, dtype=np.int8)[:, :-1] != 0


def smooth_outlines(
    points: np.ndarray, recipe: Recipe, image_shape: tuple[int, int], samples: int = SAMPLES_PER_SPAN
) -> list[Outline]:
    """A smooth outline through each of the recipe's curves that has enough of its points.

    Parameters
    ----------
    points : (N, 2) array of (x, y), such as a fit's
    image_shape : the image's (rows, columns); a curve that runs to the image's edge is closed along it
    samples : how many vertices each span between two points gets
    """
    places, outlines = to_complex(np.asarray(points, float)), []
    for name, indices, curve in recipe.named_curves:
        known = places[indices][np.isfinite(places[indices])]
        if len(known) < max(len(indices) / 2, 3 if curve.encloses else 2) or not extent(known):
            continue
        line = smooth(known, curve.closed, samples)
        if curve.to_edge:
            line = closed_along_edge(line, known, image_shape)
        outlines.append(Outline(region_of(name), to_pairs(line), image_shape, curve.encloses))
    return outlines


def masks(points: np.ndarray, recipe: Recipe, image_shape: tuple[int, int]) -> dict[str, np.ndarray]:
    """A boolean mask, by name, for each of the recipe's outlines that encloses a region.

    An outline that was not found has an empty mask.

    Examples
    --------
    >>> from shapevote.core.recipe import Curve
    >>> recipe = Recipe(points=("a", "b", "c", "d"), curves=(Curve((0, 1, 2, 3), "box", closed=True),))
    >>> int(masks([(0.5, 0.5), (3.5, 0.5), (3.5, 2.5), (0.5, 2.5)], recipe, (5, 5))["box"].sum())
    6
    """
    outlines = smooth_outlines(points, recipe, image_shape)
    return {
        name: fill((each for each in outlines if each.name == name), image_shape) for name in recipe.regions
    }


def closed_along_edge(line: np.ndarray, points: np.ndarray, image_shape: tuple[int, int]) -> np.ndarray:
    """Carry both ends straight on to the image's edge, and go round its corner if they meet two edges."""
    back = min(2, len(points) - 1)
    limits = np.array([[-0.5, -0.5], [image_shape[1] - 0.5, image_shape[0] - 0.5]])
    exits, axes = [], []
    for end, inner in ((points[-1], points[-1 - back]), (points[0], points[back])):
        heading = (end - inner) / max(abs(end - inner), 1e-12)
        with np.errstate(divide="ignore", invalid="ignore"):
            distances = np.fmax(*((limits - (end.real, end.imag)) / (heading.real, heading.imag)))
        if not distances.min() <= _REACH * extent(points):
            return line
        exits.append(end + heading * max(distances.min(), 0))
        axes.append(int(distances.argmin()))
    if axes[0] != axes[1]:
        exits.insert(1, complex(exits[axes.index(0)].real, exits[axes.index(1)].imag))
    return np.append(line, exits)
