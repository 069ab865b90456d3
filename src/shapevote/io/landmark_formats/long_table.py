"""The long table: one row for each point, with the columns image, point, x and y."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import MAX_POINTS
from shapevote.io.image_finder import loosely
from shapevote.io.landmark_formats.base import Context, Landmarks, check_count
from shapevote.io.table import Row, Table, write_table

IMAGE_COLUMNS = ("image", "image_name", "file", "filename", "file_name")
_SUMMARY_ROWS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
_POINT_COLUMNS = ("point", "landmark", "name")
# Points left out are padded, so a few rows with high numbers could otherwise ask for gigabytes.
_MAX_PADDING_RATIO = 50
_FREE_PADDING = 1_000_000


def first_of(choices: Sequence[str], columns: Sequence[str]) -> str:
    return next((choice for choice in choices if choice in columns), "")


def is_long(columns: list[str]) -> bool:
    return bool(
        {"x", "y"} <= set(columns) and first_of(IMAGE_COLUMNS, columns) and first_of(_POINT_COLUMNS, columns)
    )


def read(table: Table, context: Context) -> list[Landmarks]:
    """Points are numbers from 0, or else names in order of first appearance. One left out is missing."""
    image_column, point_column = (
        first_of(IMAGE_COLUMNS, table.columns),
        first_of(_POINT_COLUMNS, table.columns),
    )
    objects: dict[tuple[str, str], int] = {}
    people: dict[int, str] = {}
    numbering = Numbering(point_column)
    places, lines, coordinates = array("q"), array("q"), array("d")
    for row in table:
        if not (image := image_name(row, image_column, context.find)):
            continue
        number = objects.setdefault((image, object_name(row)), len(objects))
        if (person := row[context.person_column]) and people.setdefault(number, person) != person:
            raise row.error(f"gives {image} a second {context.person_column}")
        places.append(number * MAX_POINTS + numbering.number(row))
        lines.append(row.line)
        coordinates.extend(row.point("x", "y"))
    if not objects:
        return []
    names = numbering.names()
    if len(objects) * len(names) > _MAX_PADDING_RATIO * len(places) + _FREE_PADDING:
        raise ShapevoteError(
            f"numbers its points up to {len(names) - 1}, but has rows for almost none of them"
        )
    order = np.argsort(places, kind="stable")
    if len(repeats := order[1:][np.diff(np.asarray(places)[order]) == 0]):
        raise ShapevoteError(
            f"line {lines[repeats.min()]}: repeats a point of its image; two objects need an `object` column"
        )
    points = np.full((len(objects), len(names), 2), np.nan)
    points[np.divmod(places, MAX_POINTS)] = np.reshape(coordinates, (-1, 2))
    return [
        Landmarks(image, points[n], name, names, people.get(n, "")) for (image, name), n in objects.items()
    ]


def write(path: Path, objects: Sequence[Landmarks], context: Context) -> None:
    person = ["person"] if any(each.person for each in objects) else []

    def rows() -> Iterator[list[Any]]:
        for each in objects:
            for number, (x, y) in enumerate(each.points.tolist()):
                name = each.names[number] if each.names else ""
                yield [each.image, each.object, number, name, x, y, *[each.person] * len(person)]

    write_table(path, ["image", "object", "point", "name", "x", "y", *person], rows())


def image_name(row: Row, column: str, find: Callable[[str], object]) -> str:
    """The image that a row is about, or "" for a spreadsheet's row of totals."""
    name = row[column]
    if not name:
        raise row.error("names no image")
    return "" if name.lower().rstrip(":") in _SUMMARY_ROWS and not find(name) else name


def object_name(row: Row) -> str:
    """The `object` cell, with the sides of a pair in their one spelling."""
    name = row["object"]
    return {"l": "left", "left": "left", "r": "right", "right": "right"}.get(name.lower(), name)


class Numbering:
    """Works out each row's point number, and the name of each number."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.numbers: dict[str, int] = {}
        self.named: dict[int, str] = {}
        self.by_name: bool | None = None

    def number(self, row: Row) -> int:
        cell = row[self.column]
        if cell not in self.numbers:
            if not cell:
                raise row.error(f"has an empty {self.column}")
            is_name = any(map(str.isalpha, cell))
            if self.by_name not in (None, is_name):
                raise row.error(f"{self.column} is {cell[:40]!r}, so the column mixes numbers and names")
            self.by_name = is_name
            self.numbers[cell] = len(self.numbers) if is_name else row.whole_number(self.column)
            check_count(self.numbers[cell] + 1)
        number = self.numbers[cell]
        name = cell if self.by_name else row["name"]
        if (
            name
            and (known := self.named.setdefault(number, name)) != name
            and loosely(known) != loosely(name)
        ):
            raise row.error(f"calls point {number} {name[:40]!r}, but an earlier row calls it {known[:40]!r}")
        return number

    def names(self) -> tuple[str, ...]:
        if min(self.numbers.values()) == 1:
            raise ShapevoteError(
                "its points start at 1, but must count from 0; "
                "if point 0 is missing everywhere, give it one row with empty x and y"
            )
        return tuple(self.named.get(number, "") for number in range(max(self.numbers.values()) + 1))
