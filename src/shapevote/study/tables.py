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
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import atomic_path
from shapevote.io.image_table import IMAGE_COLUMNS, image_row
from shapevote.io.table import Table, table_writer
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


class MeasurementTable:
    """The layout of a table with a row for each value, or if `wide` for each object."""

    def __init__(self, recipe: Recipe, wide: bool) -> None:
        steps, self._wide = measured_steps(recipe), wide
        self._members = [number for number, step in enumerate(steps) if names_a_member(step)]
        wide_columns = (
            *_WIDE_COLUMNS,
            *(step.name for step in steps),
            *(f"{steps[number].name}.note" for number in self._members),
            *(f"{step.name}.{field}" for field in _BESIDE_A_VALUE for step in steps),
            *("review", "note"),
        )
        self.columns = wide_columns if wide else _LONG_COLUMNS

    def rows(self, each: Landmarks, values: Sequence[Value]) -> list[Sequence[Any]]:
        if self._wide:
            return [self._wide_row(each, values)] if values else []
        image, name, source, review = each.image, each.object, each.spacing_source, each.review
        return [
            (image, name, measure, value, unit, status, radius, source, note, low, high, review)
            for measure, value, unit, radius, note, low, high, status in values
        ]

    def _wide_row(self, each: Landmarks, values: Sequence[Value]) -> list[Any]:
        notes = [value.note for value in values if math.isnan(value.value)]
        notes += ["lengths are at the detector"] * each.at_detector
        return [
            *(each.image, each.object, each.status, each.spacing_source, "mm" if each.spacing else "px"),
            *(value.value for value in values),
            *(values[number].note for number in self._members),
            *(getattr(value, field) for field in _BESIDE_A_VALUE for value in values),
            *(each.review, "; ".join(dict.fromkeys(notes))),
        ]


def is_measurement_table(path: Path) -> bool:
    """Whether a file is such a table, by any recipe, with no title or column that somebody has added."""

    def is_header(columns: list[str]) -> bool:
        measures = [name.removesuffix(".radius") for name in columns if name.endswith(".radius")]
        beside = (f"{name}.{field}" for name in measures for field in (*_BESIDE_A_VALUE, "note"))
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
) -> None:
    """Write the three tables, each whole or not at all. `with_model` keeps the model's own points."""
    measurements, names = MeasurementTable(recipe, wide), recipe.point_names
    with ExitStack() as stack:

        def begin(name: str, columns: Sequence[str]) -> Callable[[Iterable[Any]], None]:
            return stack.enter_context(table_writer(stack.enter_context(publish(folder / name)), columns))

        add_point = begin(LANDMARKS, LANDMARK_COLUMNS + _MODEL_COLUMNS * with_model)
        add_image, add_values = begin(IMAGES, IMAGE_COLUMNS), begin(MEASUREMENTS, measurements.columns)
        for each, values in measured:
            add_image(image_row(each))
            for row in landmark_rows(each, names, with_model):
                add_point(row)
            for cells in measurements.rows(each, values):
                add_values(cells)
