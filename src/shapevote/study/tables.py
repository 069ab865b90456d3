"""The tables of landmarks, images and measurements, written in one pass over any number of objects."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.analysis.measurement import Measured
from shapevote.analysis.sheet import Value, measured_steps, names_a_member
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import AREA, LENGTH
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import atomic_path
from shapevote.io.image_table import IMAGE_COLUMNS, image_row
from shapevote.io.table import Table, column_name, table_writer
from shapevote.study.folders import IMAGES, LANDMARKS, MEASUREMENTS

LANDMARK_COLUMNS = (
    "image",
    "object",
    "point",
    "name",
    "x",
    "y",
    "x_mm",
    "y_mm",
    "radius",
    "origin",
    "review",
    "sure",
)
_MODEL_COLUMNS = ("model_x", "model_y")
_LONG_COLUMNS = (
    *("image", "object", "measure", "value", "unit", "status", "radius", "spacing_source", "note"),
    *("low", "high", "review"),
)
_WIDE_COLUMNS = ("image", "object", "status", "spacing_source", "length_unit")
_BESIDE_A_VALUE = ("radius", "low", "high", "status")
_OF_THE_OBJECT = ("score", "mirrored", "duplicate_of")
RUN_COLUMNS = ("image_id", "model", "model_digest")
"""What every batch adds to images.csv and the measurements."""


class MeasurementTable:
    """The layout of a table with a row for each value, or if `wide` for each object.

    `added` are the headings of the objects' `cells`. With `both_units`, a wide table gives lengths in pixels
    columns of their own, so that no column mixes them with millimetres.
    """

    def __init__(
        self, recipe: Recipe, wide: bool, added: Sequence[str] = (), both_units: bool = False
    ) -> None:
        steps, self._wide = measured_steps(recipe), wide
        self._members = [number for number, step in enumerate(steps) if names_a_member(step)]
        self._lengths = [
            number for number, step in enumerate(steps) if both_units and step.kind in (LENGTH, AREA)
        ]
        wide_columns = (
            *_WIDE_COLUMNS,
            *(step.name for step in steps),
            *(f"{steps[number].name}.note" for number in self._members),
            *(f"{step.name}.{field}" for field in _BESIDE_A_VALUE for step in steps),
            *(f"{steps[number].name}.px{end}" for end in ("", ".low", ".high") for number in self._lengths),
            *("review", "note"),
        )
        own = (*(wide_columns if wide else _LONG_COLUMNS), *_OF_THE_OBJECT)
        taken = set(map(column_name, own))
        self._added = [heading for heading in added if column_name(heading) not in taken]
        self.columns = (*own, *self._added)

    def rows(self, each: Landmarks, values: Sequence[Value]) -> list[Sequence[Any]]:
        ending = each.score, each.mirrored, each.duplicate_of, *map(each.cells.get, self._added)
        if self._wide:
            return [(*self._wide_row(each, values), *ending)] if values else []
        image, name, source, review = each.image, each.object, each.spacing_source, each.review
        return [
            (image, name, measure, value, unit, status, radius, source, note, low, high, review, *ending)
            for measure, value, unit, radius, note, low, high, status in values
        ]

    def _wide_row(self, each: Landmarks, values: Sequence[Value]) -> list[Any]:
        notes = [value.note for value in values if math.isnan(value.value)]
        notes += ["lengths are at the detector"] * each.at_detector
        values, in_pixels = list(values), []
        for number in self._lengths:
            empty = values[number]._replace(value=math.nan, low=math.nan, high=math.nan)
            in_pixels.append(empty if each.spacing else values[number])
            values[number] = values[number] if each.spacing else empty
        return [
            *(each.image, each.object, each.status, each.spacing_source, "mm" if each.spacing else "px"),
            *(value.value for value in values),
            *(values[number].note for number in self._members),
            *(getattr(value, field) for field in _BESIDE_A_VALUE for value in values),
            *(getattr(value, field) for field in ("value", "low", "high") for value in in_pixels),
            *(each.review, "; ".join(dict.fromkeys(notes))),
        ]


def has_both_units(objects: Iterable[Landmarks]) -> bool:
    """Whether some of the objects that have points have a spacing, and others have none."""
    kinds = set()
    for each in objects:
        kinds |= {bool(each.spacing)} if each.has_points else set()
        if len(kinds) > 1:
            return True
    return False


def check_columns(recipe: Recipe, added: Sequence[str]) -> None:
    """Refuse a heading for a batch's tables that they would then have twice."""
    wide = MeasurementTable(recipe, True, RUN_COLUMNS, both_units=True).columns
    taken = set(map(column_name, (*IMAGE_COLUMNS, *_LONG_COLUMNS, *wide)))
    for heading in added:
        if column_name(heading) in taken:
            raise ShapevoteError(
                f"the results already have a column {heading!r}; rename it in the list of files"
            )
        taken.add(column_name(heading))


def is_measurement_table(path: Path, added: Sequence[str] = ()) -> bool:
    """Whether a file is such a table, by any recipe, with no title or column that somebody has added.

    `added` are the columns that its replacement will have too.
    """
    known = {*_OF_THE_OBJECT, *RUN_COLUMNS, *map(column_name, added)}

    def is_header(columns: list[str]) -> bool:
        columns = [name for name in columns if name not in known]
        measures = [name.removesuffix(".radius") for name in columns if name.endswith(".radius")]
        beside = (
            f"{name}.{field}"
            for name in measures
            for field in (*_BESIDE_A_VALUE, "note", "px", "px.low", "px.high")
        )
        wide = {*_WIDE_COLUMNS, *measures, *beside, "review", "note"}
        is_long = set(_LONG_COLUMNS[:4]) <= set(columns) <= set(_LONG_COLUMNS)
        return is_long or set(_WIDE_COLUMNS) <= set(columns) <= wide

    return Table(path, is_header, "measurements").header_line == 1


def landmark_rows(
    each: Landmarks, names: Sequence[str], with_model: bool = False
) -> Iterator[tuple[Any, ...]]:
    """An object has rows if it has points, or had until a person took them away."""
    if not (each.has_points or each.reader):
        return iter(())
    x, y = each.points.T.tolist()
    x_mm, y_mm = (each.points * (each.spacing or (np.nan, np.nan))[::-1]).round(4).T.tolist()
    origins = [
        "" if how in ("model", "file") and math.isnan(at) else how
        for how, at in zip(each.origins, x, strict=True)
    ]
    model = repeat(None), repeat(None)
    return zip(
        *(repeat(each.image), repeat(each.object), range(len(names)), names),
        *(
            x,
            y,
            x_mm,
            y_mm,
            each.radius.tolist(),
            origins,
            repeat(each.review),
            (each.sure | each.by_person).tolist(),
        ),
        *(() if not with_model else model if each.model_points is None else each.model_points.T.tolist()),
        strict=False,
    )


def write_tables(
    folder: Path,
    measured: Iterable[Measured],
    recipe: Recipe,
    wide: bool = False,
    with_model: bool = False,
    publish: Callable[[Path], AbstractContextManager[Path]] = atomic_path,
    added: Sequence[str] = (),
    both_units: bool = False,
) -> None:
    """Write the three tables, each whole or not at all. `with_model` keeps the model's own points."""
    measurements, names = MeasurementTable(recipe, wide, added, both_units), recipe.point_names
    with ExitStack() as stack:

        def begin(name: str, columns: Sequence[str]) -> Callable[[Iterable[Any]], None]:
            return stack.enter_context(table_writer(stack.enter_context(publish(folder / name)), columns))

        add_point = begin(LANDMARKS, LANDMARK_COLUMNS + _MODEL_COLUMNS * with_model)
        add_image, add_values = (
            begin(IMAGES, (*IMAGE_COLUMNS, *added)),
            begin(MEASUREMENTS, measurements.columns),
        )
        for each, values in measured:
            add_image((*image_row(each), *map(each.cells.get, added)))
            for row in landmark_rows(each, names, with_model):
                add_point(row)
            for cells in measurements.rows(each, values):
                add_values(cells)
