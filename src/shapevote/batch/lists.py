"""The lists that a run may be given: of the files to annotate, and of the results to exclude."""

import math
import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import is_file
from shapevote.io.image_source import Spacing
from shapevote.io.landmark_formats.long_table import first_of, object_name
from shapevote.io.reading import file_error, naming
from shapevote.io.table import Row, Table, unescape

MAX_EXCLUSIONS = 1_000_000
_PATH_COLUMNS = ("path", "file", "filename", "file_name", "image")
_WIDTH_COLUMNS = (
    "spacing_mm",
    "spacing",
    "spacing_(mm)",
    "pixel_spacing",
    "pixel_spacing_mm",
    "pixel_size_mm",
)
_PAIR_COLUMNS = ("row_spacing_mm", "column_spacing_mm")
_EXCLUDED_COLUMNS = ("image", "image_id", "path", "file")
_LONGEST_PATH = 32_768

Exclusions = dict[str, dict[str, str]]
"""By an image's name or id, the reason for each of its objects. The object "" stands for all of them."""


class Listed(NamedTuple):
    """A file, folder or archive, with what its row says of every image in it."""

    path: Path
    spacing_mm: float | Spacing | None = None
    cells: tuple[str, ...] | None = None


def absolute(path: str | Path) -> Path:
    """Keep links as they are named, so that images under them get the names that their user knows."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


class FileList:
    """A table with a `path` column, or else a path on each line. It is read a row at a time."""

    def __init__(self, path: str | Path) -> None:
        self.path = absolute(path)
        self._table = _table_or_lines(self.path, _PATH_COLUMNS, lambda line: self._base_of(line) is not None)
        columns = self._table.columns if self._table else []
        self._path_column = first_of(_PATH_COLUMNS, columns)
        used = {"", "image", self._path_column, *_WIDTH_COLUMNS, *_PAIR_COLUMNS}
        self._extra = [column for column in columns if column not in used]
        headings = dict(zip(columns, self._table.headings if self._table else [], strict=True))
        self.columns = tuple(unescape(headings[column]) for column in self._extra)
        bases = (self._base_of(name) for name, _ in self._names())
        self._base = next(filter(None, bases), self.path.parent)

    def __iter__(self) -> Iterator[Listed]:
        for name, row in self._names():
            path = absolute(self._base / name)
            yield (
                Listed(path, _spacing(row), tuple(row[each] for each in self._extra)) if row else Listed(path)
            )

    def _names(self) -> Iterator[tuple[str, Row | None]]:
        rows = ((row[self._path_column], row) for row in self._table or ())
        for name, row in chain(rows, ((line, None) for line in (() if self._table else _lines(self.path)))):
            if not name or "\0" in name or "\n" in name:
                raise row.error("names no file") if row else file_error(self.path, "is not a list of paths")
            if name.lower().rstrip(":") != "total":
                yield name.replace("\\", "/") if "\\" in name and not self._base_of(name) else name, row

    def _base_of(self, name: str) -> Path | None:
        """Relative paths start from the list's folder, or failing that from where the command was run."""
        places = (self.path.parent, Path.cwd()) if "\0" not in name else ()
        return next((each for each in places if os.path.lexists(each / name) or is_file(each / name)), None)


def read_exclusions(path: str | Path, ids_only: bool = False) -> Exclusions:
    """Read a table with the column `image`, and perhaps `object` and `reason`, or a name on each line."""
    table = _table_or_lines(Path(path), _EXCLUDED_COLUMNS, lambda line: not set(line) & set(",;\t|"))
    column = first_of(_EXCLUDED_COLUMNS, table.columns) if table else ""
    rows = ((row[column], object_name(row), row["reason"]) for row in table or ())
    exclusions: Exclusions = {}
    for image, name, reason in rows if table else ((line, "", "") for line in _lines(Path(path))):
        if not image:
            raise file_error(path, "has a row that names no image")
        if ids_only and not image.startswith(
            "id-"
        ):  # The output folder keeps the list, and must hold no path.
            raise file_error(
                path, f"names {image[:60]!r}, but under a key it must give the ids of images.csv"
            )
        exclusions.setdefault(image, {})[name] = reason or "excluded"
        if len(exclusions) > MAX_EXCLUSIONS:
            raise file_error(path, f"is over the limit of {MAX_EXCLUSIONS:,} images")
    return exclusions


def _table_or_lines(path: Path, columns: tuple[str, ...], is_entry: Callable[[str], bool]) -> Table | None:
    """Open a table, or give None for a bare list, which is told by its first line."""
    try:
        return Table(path, lambda header: bool(first_of(columns, header)), f"the column {columns[0]}")
    except ShapevoteError as error:
        if "has no header row" in str(error) and is_entry(next(_lines(path), "\0,")):
            return None
        raise


def _lines(path: Path) -> Iterator[str]:
    with naming(path), path.open(encoding="utf-8-sig") as file:
        yield from filter(None, (line.strip() for line in iter(lambda: file.readline(_LONGEST_PATH), "")))


def _spacing(row: Row) -> float | Spacing | None:
    width = row.number(first_of(_WIDTH_COLUMNS, row.table.columns) or "spacing_mm")
    height, pair_width = map(row.number, _PAIR_COLUMNS)
    if math.isnan(height) != math.isnan(pair_width):
        raise row.error("needs both row_spacing_mm and column_spacing_mm, or neither")
    if any(each <= 0 for each in (width, height, pair_width)):
        raise row.error("has a spacing that is not above zero; leave it empty to use the file's own")
    return (height, pair_width) if height > 0 else width if width > 0 else None
