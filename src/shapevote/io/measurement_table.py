"""Tables of measurements, long or wide, written a few objects at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.analysis.measurement import MeasuredObject, measure_objects
from shapevote.analysis.sheet import Value, measured_steps, names_a_member
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.io.image_finder import ImageFinder
from shapevote.io.label_folder import TABLE_NAME
from shapevote.io.object_table import IMAGES_TABLE, read_objects, with_image_geometry
from shapevote.io.own_labels import OwnLabels, image_folder
from shapevote.io.table import Table, write_table

LONG_COLUMNS = ("image", "object", "measure", "value", "unit", "status", "radius", "spacing_source", "note")
_WIDE_COLUMNS = ("image", "object", "status", "spacing_source", "length_unit")


def measure_table(
    landmarks: str | Path,
    recipe: Recipe,
    output: str | Path,
    spacing_mm: float | None = None,
    wide: bool = False,
    progress: Progress = ignore_progress,
) -> None:
    """Measure a landmark table, using an images.csv beside it and any corrections that people have made."""
    if not (recipe.measures and recipe.points):
        raise ShapevoteError(f"{recipe.name or 'the recipe'}: needs `points` and `measures` to measure by")
    table = Path(landmarks, TABLE_NAME if Path(landmarks).is_dir() else "")
    objects = read_objects(table, recipe, spacing_mm, progress)
    if not (table.parent / IMAGES_TABLE).is_file():
        objects = _shaped_by_images(objects, ImageFinder(table.parent))
    corrected = with_own_labels(objects, image_folder(table.parent), recipe.point_names)
    write_measurements(output, recipe, corrected, wide)


def write_measurements(
    path: str | Path, recipe: Recipe, objects: Iterable[MeasuredObject], wide: bool = False
) -> None:
    """Measure the objects and write a row for each value, or with `wide` for each object."""
    check_replaceable(Path(path))
    measured = measure_objects(objects, recipe)
    if not wide:
        write_table(path, LONG_COLUMNS, (row for each in measured for row in _long_rows(*each)))
        return
    steps = measured_steps(recipe)
    members = [number for number, step in enumerate(steps) if names_a_member(step)]
    columns = [
        *_WIDE_COLUMNS,
        *(step.name for step in steps),
        *(f"{steps[number].name}.note" for number in members),
        *(f"{step.name}.radius" for step in steps),
        "note",
    ]
    write_table(path, columns, (_wide_row(each, values, members) for each, values in measured))


def check_replaceable(path: Path) -> None:
    """Refuse to write over anything but an earlier table of measurements, since it may hold labels."""

    def is_header(columns: list[str]) -> bool:
        return set(LONG_COLUMNS[:4]) <= set(columns) or set(_WIDE_COLUMNS) <= set(columns)

    if path.is_dir():
        raise ShapevoteError(f"{path}: is a folder; name a CSV file to write")
    if path.exists() and path.stat().st_size:
        try:
            Table(path, is_header, "measurements")
        except ShapevoteError:
            raise ShapevoteError(
                f"{path}: exists and is no table of measurements; choose another name"
            ) from None


def with_own_labels(
    objects: Iterable[MeasuredObject], folder: str | Path, point_names: Sequence[str]
) -> Iterator[MeasuredObject]:
    """Lay people's corrections over objects that come image by image, and leave out those they rejected.

    `folder` is where the image names start from.
    """
    own = OwnLabels(folder)
    for image, group in groupby(objects, key=lambda each: each.image):
        found = {each.object: each for each in group}
        first = next(iter(found.values()))
        changes = own.prefer(image, {name: each.points for name, each in found.items()}, point_names)
        for name, change in changes.items():
            each = found.get(name) or replace(first, object=name, radius=None, status="review")
            if change.rejection:
                found.pop(name, None)
                continue
            status = "review" if each.status in ("not_found", "error") else each.status
            radius = None if each.radius is None else np.where(change.by_person, np.nan, each.radius)
            status = "ok" if change.complete else status
            found[name] = replace(each, points=change.points, radius=radius, status=status)
        yield from found.values()


def _shaped_by_images(objects: Iterable[MeasuredObject], images: ImageFinder) -> Iterator[MeasuredObject]:
    """Keep angles right on the non-square pixels of images beside a table. Lengths in pixels stay so."""
    for each in objects:
        sized = replace(with_image_geometry(each, images), image=each.image)
        yield sized if each.spacing else replace(each, pixel_aspect=sized.pixel_aspect)


def _long_rows(each: MeasuredObject, values: list[Value]) -> Iterator[tuple[Any, ...]]:
    for name, value, unit, radius, note in values:
        yield each.image, each.object, name, value, unit, each.status, radius, each.spacing_source, note


def _wide_row(each: MeasuredObject, values: list[Value], members: list[int]) -> list[Any]:
    reasons = dict.fromkeys(value.note for value in values if math.isnan(value.value))
    return [
        each.image,
        each.object,
        each.status,
        each.spacing_source,
        "mm" if each.spacing else "px",
        *(value.value for value in values),
        *(values[number].note for number in members),
        *(value.radius for value in values),
        "; ".join(reasons),
    ]
