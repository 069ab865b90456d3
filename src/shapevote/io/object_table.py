"""Reading a landmark table of any size and row order as objects, with what images.csv says of each.

The rows pass through a temporary SQLite file, so memory stays flat and a fault is found before any output.
"""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from pathlib import Path

import numpy as np

from shapevote.analysis.measurement import MeasuredObject
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import MAX_COORDINATE
from shapevote.core.point_order import point_places
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import MAX_POINTS, Recipe
from shapevote.io.image import choose_spacing, open_image
from shapevote.io.image_finder import ImageFinder
from shapevote.io.landmark_formats.base import shared_names
from shapevote.io.landmark_formats.long_table import Numbering, image_name, object_name
from shapevote.io.landmarks import read_landmarks
from shapevote.io.reading import file_error, naming
from shapevote.io.table import Row, Table, read_table

IMAGES_TABLE = "images.csv"
_COLUMNS = ("image", "point", "x", "y")
_OPTIONAL = ("object", "name", "radius")
_ROUNDING = 0.003
_POINT = np.dtype([("number", "u2"), ("xy", "f8", 2), ("radius", "f8")])
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE runs (image, object, points);
    CREATE INDEX runs_by_object ON runs (image, object);
    CREATE TABLE facts (image, object, status, row_mm, column_mm, source, aspect, UNIQUE (image, object));
    CREATE TABLE images (image UNIQUE);
"""


def read_objects(
    path: str | Path, recipe: Recipe, spacing_mm: float | None = None, progress: Progress = ignore_progress
) -> Iterator[MeasuredObject]:
    """Give the objects image by image, with the recipe's points. Those that were not found have NaN.

    `spacing_mm` is a pixel's width, for the images to which an images.csv beside the table gives none.
    """
    path = Path(path)
    if spacing_mm is not None and not 0 < spacing_mm < math.inf:
        raise ShapevoteError(f"spacing must be above zero, not {spacing_mm}")
    try:
        with closing(sqlite3.connect("")) as spool, naming(path):
            spool.executescript(_SCHEMA)
            if (path.parent / IMAGES_TABLE).is_file():
                _spool_facts(spool, read_table(path.parent / IMAGES_TABLE, ["image"]))
            lines = _count_lines(path)
            names, ordered = _spool_points(
                spool, path, spacing_mm, lambda line: progress(min(line, lines), 2 * lines, "reading")
            )
            places = point_places(names, recipe, ordered)
            _check_names_meet(spool)
            spool.execute("INSERT OR IGNORE INTO images SELECT image FROM runs ORDER BY rowid")
            (count,) = spool.execute("SELECT count(*) FROM images").fetchone()
            for done, (image,) in enumerate(spool.execute("SELECT image FROM images ORDER BY rowid"), 1):
                yield from _objects(spool, image, places, len(recipe.point_names or names), spacing_mm)
                progress(lines + lines * done // count, 2 * lines, "measuring")
    except sqlite3.OperationalError as error:
        raise file_error(path, f"cannot be sorted in the temporary folder: {error}") from error


def with_image_geometry(each: MeasuredObject, images: ImageFinder) -> MeasuredObject:
    """Take the image's full name, pixel aspect and own spacing from its file, if that can be found."""
    with naming(images.folder):
        found = images.find(each.image)
    if found is None:
        return each
    if each.spacing and each.spacing_source != "given":
        return replace(each, image=found.name)
    header = open_image(found.path)
    spacing, source = choose_spacing(header, each.spacing[1] if each.spacing else None)
    aspect = spacing[0] / spacing[1] if spacing else header.pixel_aspect
    return replace(each, image=found.name, spacing=spacing, spacing_source=source, pixel_aspect=aspect)


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return 1 + sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


def _spool_facts(spool: sqlite3.Connection, table: Table) -> None:
    for row in table:
        row_mm, column_mm, aspect = map(row.number, ("row_spacing_mm", "column_spacing_mm", "pixel_aspect"))
        if (row_mm > 0) != (column_mm > 0) or row_mm < 0 or column_mm < 0 or aspect <= 0:
            raise row.error("needs both spacings or neither, and they and pixel_aspect must be above zero")
        source = (row["spacing_source"] or IMAGES_TABLE) if row_mm > 0 else ""
        facts = row["image"], object_name(row), row["status"].lower(), row_mm, column_mm, source, aspect
        try:
            spool.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)", facts)
        except sqlite3.IntegrityError:
            raise row.error(f"repeats the image {row['image']!r}") from None
        spool.execute("INSERT OR IGNORE INTO images VALUES (?)", facts[:1])


def _check_names_meet(spool: sqlite3.Connection) -> None:
    """Refuse what looks like one image spelled two ways, which would silently lose its spacing."""
    only_points, only_facts = (
        spool.execute(f"SELECT image FROM {query} LIMIT 1").fetchone()
        for query in (
            "runs EXCEPT SELECT image FROM facts",
            "facts WHERE status NOT IN ('not_found', 'error') EXCEPT SELECT image FROM runs",
        )
    )
    if only_points and only_facts:
        raise ShapevoteError(
            f"has {only_points[0]!a}, which {IMAGES_TABLE} beside it lacks, though that lists "
            f"{only_facts[0]!a}; name the images alike, or move it away"
        )


def _spool_points(
    spool: sqlite3.Connection, path: Path, spacing_mm: float | None, reached: Callable[[int], None]
) -> tuple[Sequence[str], bool]:
    """Store each run of rows about one object, and give the points' names and whether they have an order."""

    def store(image: str, name: str, *columns: np.ndarray) -> None:
        points = np.empty(len(columns[0]), _POINT)
        points["number"], points["xy"], points["radius"] = columns
        spool.execute("INSERT INTO runs VALUES (?, ?, ?)", (image, name, points.tobytes()))

    try:
        table = read_table(path, _COLUMNS)
    except ShapevoteError:
        objects = read_landmarks(path, spacing_mm=spacing_mm)
        for each in objects:
            store(each.image, each.object, np.arange(len(each.points)), each.points, np.array(np.nan))
        return (shared_names(objects) or [""] * len(objects[0].points) if objects else ()), True
    numbering, numbers, spelling = Numbering("point"), np.empty(0), None
    images = ImageFinder(path.parent)
    shows_aspect = {"x_mm", "y_mm"} <= set(table.columns) and not (path.parent / IMAGES_TABLE).is_file()
    used = {name: table.positions[name] for name in (*_COLUMNS, *_OPTIONAL) if name in table.positions}
    width, owner = max(used.values()) + 1, itemgetter(used["image"], used.get("object", used["image"]))

    def owner_of(row: Row) -> tuple[str, str]:
        if len(row.cells) < width:
            row.cells += [""] * (width - len(row.cells))
        return owner(row.cells)

    for _, run in groupby(table, owner_of):
        rows = list(islice(run, MAX_POINTS + 1))
        if not image_name(rows[0], "image", images.find):
            continue
        cells = list(zip(*map(attrgetter("cells"), rows), strict=False))
        columns = {name: cells[position] for name, position in used.items()}
        if spelling != (spelling := (columns["point"], columns.get("name"))):
            numbers = np.array([numbering.number(row) for row in rows])
        image, name, (xy, radius) = rows[0]["image"], object_name(rows[0]), _coordinates(rows, columns)
        store(image, name, numbers, xy, radius)
        if shows_aspect:
            facts = image, name, _pixel_aspect(rows, xy)
            spool.execute("INSERT OR IGNORE INTO facts VALUES (?, ?, '', NULL, NULL, '', ?)", facts)
        reached(rows[-1].line)
    return numbering.names() if spelling else (), not numbering.by_name


def _pixel_aspect(rows: list[Row], xy: np.ndarray) -> float:
    """A table that was copied away from its images.csv still shows the pixels' shape, in x_mm and y_mm."""
    some = slice(None, None, len(rows) // 16 + 1)
    with np.errstate(all="ignore"):
        pixel_mm = np.array([(row.number("x_mm"), row.number("y_mm")) for row in rows[some]]) / xy[some]
        aspects = pixel_mm[:, 1] / pixel_mm[:, 0]
    aspects = aspects[np.isfinite(aspects) & (aspects > 0)]
    aspect = float(np.median(aspects)) if len(aspects) else 1.0
    return aspect if abs(aspect - 1) > _ROUNDING else 1.0


def _coordinates(rows: list[Row], columns: dict[str, tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Give (x, y) and radius. Plain numbers, as `annotate` writes them, are converted a column at a time."""
    if rows[0].table.delimiter == ",":
        with suppress(ValueError):
            cells = (columns.get(name, [""] * len(rows)) for name in ("x", "y", "radius"))
            values = np.array([[float(cell or "nan") for cell in column] for column in cells])
            is_odd = (np.abs(values) > MAX_COORDINATE) | (values == -1)
            if not is_odd.any() and np.array_equal(*np.isnan(values[:2])):
                return values[:2].T, values[2]
    values = np.array([(*row.point("x", "y"), row.number("radius")) for row in rows])
    if len(far := np.flatnonzero((np.abs(values) > MAX_COORDINATE).any(1))):
        raise rows[far[0]].error(f"has a number over the limit of {MAX_COORDINATE:.0f} pixels")
    return values[:, :2], values[:, 2]


def _objects(
    spool: sqlite3.Connection, image: str, places: np.ndarray, count: int, spacing_mm: float | None
) -> Iterator[MeasuredObject]:
    facts = {name: rest for _, name, *rest in spool.execute("SELECT * FROM facts WHERE image = ?", (image,))}
    runs = {name: bytearray() for name, (status, *_) in facts.items() if status in ("not_found", "error")}
    for name, points in spool.execute("SELECT object, points FROM runs WHERE image = ?", (image,)):
        runs.setdefault(name, bytearray()).extend(points)
    # An object that images.csv does not list has no status, but it has its image's pixels.
    unlisted = ["", *next(iter(facts.values()), ["", None, None, "", None])[1:]]
    for name in sorted(runs, key=lambda name: (len(name), name)):
        rows = np.frombuffer(runs[name], _POINT)
        if len(repeats := np.flatnonzero(np.bincount(rows["number"]) > 1)):
            raise ShapevoteError(
                f"has point {repeats[0]} of {image} twice; several objects need an `object` column"
            )
        points, radius = np.full((count, 2), np.nan), np.full(count, np.nan)
        points[places[rows["number"]]], radius[places[rows["number"]]] = rows["xy"], rows["radius"]
        status, row_mm, column_mm, source, aspect = facts.get(name, unlisted)
        spacing, aspect = (row_mm, column_mm) if row_mm else None, aspect or 1.0
        if spacing_mm and (not spacing or source == "given"):
            spacing, source = (spacing_mm * aspect, spacing_mm), "given"
        yield MeasuredObject(image, name, points, radius, status, spacing, source, aspect)
