"""The long table: one row for each point, with the columns image, point, x and y."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import BY_MODEL, BY_PERSON, MAX_COORDINATE, Landmarks, check_count
from shapevote.core.recipe import MAX_POINTS
from shapevote.io.image_finder import loosely
from shapevote.io.landmark_formats.base import Context
from shapevote.io.spool import open_spool
from shapevote.io.table import Block, Row, Table, unescape, write_table

IMAGE_COLUMNS = ("image", "image_name", "file", "filename", "file_name")
_SUMMARY_ROWS = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
_POINT_COLUMNS = ("point", "landmark", "name")
# Points left out are padded, so a few rows with high numbers could otherwise ask for gigabytes.
_MAX_PADDING_RATIO = 50
_FREE_PADDING = 1_000_000
_NUMBER_COLUMNS = ("x", "y", "model_x", "model_y", "radius")
_ASPECT_ROUNDING = 0.003
READER_COLUMNS = ("reader", "choices")
"""What a table of one reader's own points adds to each row."""


class _Run(NamedTuple):
    """Rows that follow each other and are about one object. `values` packs `_NUMBER_COLUMNS`."""

    object: str
    line: int
    people: set[str]
    pixel_aspect: float
    numbers: list[int]
    values: bytes
    origins: list[str]
    sure: list[bool]
    reader: str
    choices: dict[str, str]


def first_of(choices: Sequence[str], columns: Sequence[str]) -> str:
    return next((choice for choice in choices if choice in columns), "")


def is_long(columns: list[str]) -> bool:
    return bool(
        {"x", "y"} <= set(columns) and first_of(IMAGE_COLUMNS, columns) and first_of(_POINT_COLUMNS, columns)
    )


def read(table: Table, context: Context) -> Iterator[Landmarks]:
    """Points are numbers from 0, or else names in order of first appearance. One left out is missing.

    Rows may come in any order. They pass through a temporary file, so memory stays flat.
    """
    image_column = first_of(IMAGE_COLUMNS, table.columns)
    numbering, row_count = Numbering(first_of(_POINT_COLUMNS, table.columns)), 0

    def runs_by_image() -> Iterator[tuple[str, _Run]]:
        nonlocal row_count
        for rows in table.blocks(image_column, "object", MAX_POINTS + 1):
            if image := image_name(rows[0], image_column, context.find):
                row_count += len(rows)
                yield image, _run(rows, numbering, context.person_column)

    with open_spool() as images:
        images.extend(runs_by_image())
        names, count, padded = numbering.names() if row_count else (), len(images), 0
        for done, (image, own) in enumerate(images.items()):
            context.progress(done, count, "working through the images")
            objects: dict[str, list[_Run]] = {}
            for run in own:
                objects.setdefault(run.object, []).append(run)
            padded += len(objects) * len(names)
            if padded > _MAX_PADDING_RATIO * row_count + _FREE_PADDING:
                raise ShapevoteError(
                    f"numbers its points up to {len(names) - 1}, but has rows for almost none of them"
                )
            yield from (
                _object(image, runs, names, not numbering.by_name, "model_x" in table.positions)
                for runs in objects.values()
            )


def _run(rows: Block, numbering: "Numbering", person_column: str) -> _Run:
    table, values = rows.table, _numbers(rows)
    sure = {cell: cell.strip().lower() == "true" for cell in set(rows.column("sure"))}
    by_reader = all(column in table.positions for column in READER_COLUMNS)
    return _Run(
        object_name(rows[0]),
        rows[0].line,
        set(map(unescape, set(rows.column(person_column)))) - {""},
        _pixel_aspect(rows, values) if "x_mm" in table.positions else 1.0,
        numbering.numbers_of(rows),
        values.tobytes(),
        _origins(rows),
        list(map(sure.__getitem__, rows.column("sure"))),
        rows[0]["reader"] if by_reader else "",
        read_choices(rows[0]) if by_reader else {},
    )


def _origins(rows: Block) -> list[str]:
    meanings = {cell: cell.strip().lower() for cell in set(rows.column("origin"))}
    stated = set(meanings.values()).intersection((*BY_MODEL, *BY_PERSON))
    # Where none is stated, radii tell a model's results from labels.
    by_model = not stated.isdisjoint(BY_MODEL) if stated else "radius" in rows.table.positions
    # In an unfinished object, a point with no origin is one that nobody has decided.
    by_model = by_model or bool(stated and rows[0]["review"].lower() == "partly reviewed")
    meanings = {
        cell: how if how in stated else "model" if by_model else "file" for cell, how in meanings.items()
    }
    return list(map(meanings.__getitem__, rows.column("origin")))


def _numbers(rows: Block) -> np.ndarray:
    """Plain numbers, as `annotate` writes them, are converted a column at a time."""
    if rows.table.delimiter == "," and rows.is_even:
        with suppress(ValueError):
            values = np.full((len(rows), len(_NUMBER_COLUMNS)), np.nan)
            for position, cells in enumerate(map(rows.column, _NUMBER_COLUMNS)):
                if any(cells):
                    values[:, position] = [float(cell or "nan") for cell in cells]
            missing = np.isnan(values)
            if not (
                (abs(values) > MAX_COORDINATE).any() or -1 in values or (missing[:, 0] ^ missing[:, 1]).any()
            ):
                return values
    values = np.array([(*row.point("x", "y"), *map(row.number, _NUMBER_COLUMNS[2:])) for row in rows])
    if len(far := np.flatnonzero((np.abs(values) > MAX_COORDINATE).any(1))):
        raise rows[far[0]].error(f"has a number over the limit of {MAX_COORDINATE:.0f} pixels")
    return values


def _pixel_aspect(rows: Block, values: np.ndarray) -> float:
    """A table that was copied away from its images.csv still shows the pixels' shape, in x_mm and y_mm."""
    farthest = np.fmax(abs(values[:, :2]).min(1), 0).argmax()
    (x, y), row = values[farthest, :2].tolist(), rows[farthest]
    aspect = row.number("y_mm") * x / (row.number("x_mm") * y or np.nan)
    return aspect if aspect > 0 and abs(aspect - 1) > _ASPECT_ROUNDING else 1.0


def _object(
    image: str, runs: list[_Run], names: tuple[str, ...], ordered: bool, from_batch: bool
) -> Landmarks:
    seen, people = set[int](), set[str]()
    for run in runs:
        if len(set(run.numbers) - seen) < len(run.numbers):
            row = next(
                n for n, number in enumerate(run.numbers) if number in seen or number in run.numbers[:n]
            )
            raise ShapevoteError(
                f"line {run.line + row}: repeats point {run.numbers[row]} of {image}; "
                "two objects need an `object` column"
            )
        seen.update(run.numbers)
        people |= run.people
        if len(people) > 1:
            raise ShapevoteError(f"line {run.line}: gives {image} a second person")
    values, sure = np.full((len(names), len(_NUMBER_COLUMNS)), np.nan), np.zeros(len(names), bool)
    origins = np.full(len(names), runs[0].origins[0], object)
    for run in runs:
        places = np.array(run.numbers)
        values[places] = np.frombuffer(run.values).reshape(len(places), -1)
        origins[places], sure[places] = run.origins, run.sure
    reviewed = np.isfinite(values[:, 2]).any() or (from_batch and set(origins) != {"model"})
    return Landmarks(
        image,
        values[:, :2],
        runs[0].object,
        names,
        "".join(people),
        tuple(origins),
        values[:, 4],
        sure,
        values[:, 2:4] if reviewed else None,
        reader=runs[0].reader,
        pixel_aspect=runs[0].pixel_aspect,
        ordered=ordered,
        choices=runs[0].choices,
    )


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


def choices_cell(each: Landmarks) -> str:
    return msgspec.json.encode(each.choices).decode() if each.choices else ""


def read_choices(row: Row) -> dict[str, str]:
    """A reader's own end vertebrae and grades, from the `choices` cell."""
    try:
        return msgspec.json.decode(row["choices"], type=dict[str, str]) if row["choices"] else {}
    except msgspec.DecodeError:
        raise row.error('choices must be empty, or such as {"L1.grade": "2"}') from None


class Numbering:
    """Works out each row's point number, and the name of each number."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.numbers: dict[str, int] = {}
        self.named: dict[int, str] = {}
        self.by_name: bool | None = None
        self._last: tuple[Any, list[int]] = None, []

    def numbers_of(self, rows: Block) -> list[int]:
        """Most objects spell their points just as the one before did."""
        spelling = [rows.column(column) for column in (self.column, "name")]
        if spelling != self._last[0]:
            self._last = spelling, [self.number(row) for row in rows]
        return self._last[1]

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
