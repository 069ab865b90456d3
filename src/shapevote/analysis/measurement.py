"""Computing a recipe's measurements, for many objects at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from shapevote.analysis.geometry import physical
from shapevote.analysis.sheet import Sheet, Value, measured_steps, plan_for
from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe

Spacing = tuple[float, float]

_OBJECTS_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class MeasuredObject:
    """One object's (N, 2) points, all NaN if it was not found, and what its rows say of them."""

    image: str
    object: str
    points: np.ndarray
    radius: np.ndarray | None = None
    status: str = ""
    spacing: Spacing | None = None
    spacing_source: str | None = ""
    pixel_aspect: float = 1.0


def measure(
    points: np.ndarray,
    recipe: Recipe,
    spacing: Spacing | float | None = None,
    pixel_aspect: float = 1.0,
    radius: np.ndarray | None = None,
) -> list[Value]:
    """Measure one object from its (N, 2) points.

    `spacing` is (row, column) in millimetres, or a pixel's width. Without it lengths are in pixel widths, and
    `pixel_aspect`, a pixel's height over its width, keeps angles and ratios right.
    """
    pair = (spacing * pixel_aspect, spacing) if isinstance(spacing, int | float) else spacing
    radii = None if radius is None else np.asarray(radius)[None]
    return measure_many(np.asarray(points)[None], recipe, [pair], [pixel_aspect], radii)[0]


def measure_many(
    points: np.ndarray,
    recipe: Recipe,
    spacings: Sequence[Spacing | None],
    pixel_aspects: Sequence[float],
    radius: np.ndarray | None = None,
) -> list[list[Value]]:
    """Do as `measure` for (objects, N, 2) points, many times faster than one by one."""
    if not recipe.measures or not len(points):
        return [[] for _ in points]
    plan = plan_for(recipe)
    points = np.asarray(points, float)
    if points.shape[1:] != (len(plan.point_names), 2):
        raise ShapevoteError(f"expected {len(plan.point_names)} points of (x, y), not {points.shape[1:]}")
    sizes = np.array([each or (aspect, 1.0) for each, aspect in zip(spacings, pixel_aspects, strict=True)])
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ShapevoteError("spacing and pixel aspect must be above zero")
    positions = physical(points.transpose(1, 0, 2), sizes[:, 1], sizes[:, 0] / sizes[:, 1])
    positions[~np.isfinite(positions)] = np.nan
    sheet = Sheet(plan, positions, np.array([each is not None for each in spacings]))
    return sheet.values(np.full(positions.shape, np.nan) if radius is None else np.asarray(radius, float).T)


def measure_objects(
    objects: Iterable[MeasuredObject], recipe: Recipe
) -> Iterator[tuple[MeasuredObject, list[Value]]]:
    """Measure any number of objects, holding only a few at a time."""
    objects = iter(objects)
    while chunk := list(islice(objects, _OBJECTS_AT_ONCE)):
        unknown = np.full(len(chunk[0].points), np.nan)
        values = measure_many(
            np.array([each.points for each in chunk]),
            recipe,
            [each.spacing for each in chunk],
            [each.pixel_aspect for each in chunk],
            np.array([unknown if each.radius is None else each.radius for each in chunk]),
        )
        yield from zip(chunk, values, strict=True)


def measure_names(recipe: Recipe) -> list[str]:
    return [step.name for step in measured_steps(recipe)]
