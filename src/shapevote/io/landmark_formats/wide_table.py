"""The wide table: one row for each object, with two columns for each point, such as sella_x or x0."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats.base import Context, shared_names
from shapevote.io.landmark_formats.long_table import IMAGE_COLUMNS, first_of, image_name, object_name
from shapevote.io.table import Table, unescape, write_table

# A separator or a digit must set the axis apart, so that `index` and `year` are no coordinates.
_LAYOUTS = (
    re.compile(r"(?P<name>.+)[_. -](?P<axis>[xy])", re.IGNORECASE | re.DOTALL),
    re.compile(r"(?P<name>.*\d)(?P<axis>[xy])", re.IGNORECASE),
    re.compile(r"(?P<axis>[xy])(?:[_. -]|(?=\d))(?P<name>.+)", re.IGNORECASE),
)


_IMAGE_COLUMNS = (*IMAGE_COLUMNS, "id", "specimen")


def is_wide(columns: list[str]) -> bool:
    return bool(first_of(_IMAGE_COLUMNS, columns)) and "x" not in columns and any(map(_coordinate, columns))


def read(table: Table, context: Context) -> list[Landmarks]:
    """Numbered points go in the order of their numbers, and named ones in the order of their columns."""
    columns: dict[str, dict[str, str]] = {}
    for heading, column in zip(table.headings, table.columns, strict=True):
        match = _coordinate(unescape(heading))
        if (
            match
            and columns.setdefault(match["name"], {}).setdefault(match["axis"].lower(), column) != column
        ):
            raise ShapevoteError(f"has two columns for the {match['axis']} of {match['name']!r}")
    check_count(len(columns))
    for name, axes in columns.items():
        if len(axes) < 2:
            raise ShapevoteError(f"has only one of the x and y columns of {name!r}")
    numbered = all(re.fullmatch(r"[0-9]{1,9}", name) for name in columns)
    order = sorted(columns, key=int) if numbered else list(columns)
    if numbered:
        _check_no_gaps([int(name) for name in order])
    names, pairs = (
        () if numbered else tuple(order),
        [(columns[name]["x"], columns[name]["y"]) for name in order],
    )
    image_column = first_of(_IMAGE_COLUMNS, table.columns)
    objects: dict[tuple[str, str], Landmarks] = {}
    for row in table:
        image, name = key = image_name(row, image_column, context.find), object_name(row)
        if not image:
            continue
        if key in objects:
            raise row.error(f"repeats {image}; two objects need an `object` column")
        objects[key] = Landmarks(
            image, np.array([row.point(*pair) for pair in pairs]), name, names, row[context.person_column]
        )
    return list(objects.values())


def write(path: Path, objects: Sequence[Landmarks], context: Context) -> None:
    names = shared_names(objects) or [str(n) for each in objects[:1] for n in range(len(each.points))]
    keys = ["image", "object", *(["person"] if any(each.person for each in objects) else [])]
    rows = ([*(getattr(each, key) for key in keys), *each.points.ravel().tolist()] for each in objects)
    write_table(path, [*keys, *(f"{name}_{axis}" for name in names for axis in "xy")], rows)


def _check_no_gaps(numbers: list[int]) -> None:
    for expected, number in enumerate(numbers, min(numbers[0], 1)):
        if number != expected:
            raise ShapevoteError(
                f"has columns for point {number} but none for the point before; add empty ones"
            )


def _coordinate(heading: str) -> re.Match[str] | None:
    return next(filter(None, (layout.fullmatch(heading) for layout in _LAYOUTS)), None)
