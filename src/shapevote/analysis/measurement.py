"""Computing a recipe's measurements, for many objects at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shapevote.analysis.choices import chosen_options
from shapevote.analysis.geometry import physical
from shapevote.analysis.sheet import Plan, Sheet, Value, plan_for
from shapevote.core.arguments import checked, measured_by
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.core.residuals import Residuals

if TYPE_CHECKING:
    from shapevote.search.model import Model

Spacing = tuple[float, float]
Measured = tuple[Landmarks, list[Value]]

_OBJECTS_AT_ONCE = 128
_DRAWN_POINTS_AT_ONCE = 100_000
_INTERVAL = (0.05, 0.95)


def measure(
    points: Any,
    recipe: "Model | Recipe | str | Path",
    spacing: Image | Spacing | float | None = None,
    pixel_aspect: float = 1.0,
    radius: np.ndarray | None = None,
) -> list[Value]:
    """Measure one object.

    Parameters
    ----------
    points : a `Fit`, which gives each value a radius and a status, or an (N, 2) array of (x, y)
    recipe : a `Model`, which gives each value an interval, or a `Recipe`, or the name of either
    spacing : the `Image`, or (row, column) in millimetres, or a pixel's width; else lengths are in pixels
    pixel_aspect : a pixel's height over its width, which keeps angles and ratios right without a spacing
    radius : (N,) each point's 90% radius in pixels, for an array of points

    Examples
    --------
    >>> import shapevote
    >>> image = shapevote.read_image("sample_data/spines/spine-000-0.dcm")
    >>> model = shapevote.load_model("spine-dxa")
    >>> first = shapevote.measure(model.locate(image), model, image)[0]
    >>> first.name, first.unit
    ('T4.anterior_height', 'mm')
    """
    if isinstance(points, Landmarks):
        each = points
    elif hasattr(points, "points"):
        each = Landmarks.from_fit("", points)
    else:
        each = _bare(points, pixel_aspect, radius)
    each = each.on(spacing) if isinstance(spacing, Image) else each.with_spacing(spacing)
    return next(measure_objects([each], *measured_by(recipe)))[1]


@checked
def measure_many(
    points: np.ndarray,
    recipe: Recipe,
    spacings: Sequence[Spacing | None],
    pixel_aspects: Sequence[float],
    radius: np.ndarray | None = None,
) -> list[list[Value]]:
    """Do as `measure` for (objects, N, 2) points, many times faster than one by one."""
    objects = (
        _bare(points[n], pixel_aspects[n], None if radius is None else radius[n]).with_spacing(spacing)
        for n, spacing in enumerate(spacings)
    )
    return [values for _, values in measure_objects(objects, recipe)]


def measure_objects(
    objects: Iterable[Landmarks], recipe: Recipe, residuals: Residuals | None = None
) -> Iterator[Measured]:
    """Measure any number of objects, holding only a few at a time. A model's `residuals` give intervals."""
    if not recipe.measures:
        yield from ((each, []) for each in objects)
        return
    plan, objects = plan_for(recipe), iter(objects)
    size = max(_DRAWN_POINTS_AT_ONCE // residuals.steps.size, 1) if residuals else _OBJECTS_AT_ONCE
    while chunk := list(islice(objects, _OBJECTS_AT_ONCE)):
        if wrong := [each.points.shape for each in chunk if len(each.points) != len(plan.point_names)]:
            raise ShapevoteError(f"expected {len(plan.point_names)} points of (x, y), not {wrong[0]}")
        bounds = np.full((2, len(plan.outputs), len(chunk)), np.nan)
        if residuals and plan.outputs:
            uncertain = np.flatnonzero([np.isfinite(each.radius).any() for each in chunk])
            for some in (uncertain[start : start + size] for start in range(0, len(uncertain), size)):
                bounds[..., some] = _bounds(plan, [chunk[number] for number in some], residuals)
        sheet = sheet_of(plan, chunk, np.array([each.points for each in chunk])[:, None])
        yield from zip(chunk, sheet.values(chunk, bounds), strict=True)


def _bare(points: Any, pixel_aspect: float, radius: Any) -> Landmarks:
    try:
        points, radius = np.asarray(points, float), None if radius is None else np.asarray(radius, float)
    except (TypeError, ValueError):
        raise ShapevoteError("expected a Fit, or points and radii as arrays of numbers") from None
    if points.shape[1:] != (2,) or (radius is not None and radius.shape != points.shape[:1]):
        raise ShapevoteError(f"expected points of (x, y), and a radius for each or none, not {points.shape}")
    if not 0 < pixel_aspect < np.inf:
        raise ShapevoteError("spacing and pixel aspect must be above zero")
    return Landmarks("", points, radius=radius, pixel_aspect=pixel_aspect)


def sheet_of(plan: Plan, objects: Sequence[Landmarks], points: np.ndarray) -> Sheet:
    """Compute on (objects, versions of each, N, 2) points."""
    sizes = np.repeat([each.spacing or (each.pixel_aspect, 1.0) for each in objects], points.shape[1], axis=0)
    by_point = points.reshape(-1, *points.shape[2:]).transpose(1, 0, 2)
    positions = physical(by_point, sizes[:, 1], sizes[:, 0] / sizes[:, 1])
    positions[~np.isfinite(positions)] = np.nan
    chosen = chosen_options(plan.steps, plan.parts, [each.choices for each in objects], points.shape[1])
    return Sheet(
        plan, positions, np.repeat([bool(each.spacing) for each in objects], points.shape[1]), chosen
    )


def _bounds(plan: Plan, objects: Sequence[Landmarks], residuals: Residuals) -> np.ndarray:
    """The (2, values, objects) limits of each value over the places where its points may truly lie."""
    draws = np.array([residuals.draws(each.points, each.radius, each.pixel_aspect) for each in objects])
    values = np.sort(sheet_of(plan, objects, draws).numbers().reshape(-1, *draws.shape[:2]))
    last = np.maximum(np.isfinite(values).sum(-1, keepdims=True) - 1, 0)  # NaN is sorted to the end
    return np.array(
        [np.take_along_axis(values, np.rint(share * last).astype(int), -1)[..., 0] for share in _INTERVAL]
    )
