"""CSV: read as spreadsheets save it, and written so that text stays text."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.atomic import atomic_path
from shapevote.io.reading import file_error, naming

_DELIMITERS = ",;\t|"
_MAX_LINES_ABOVE_HEADER = 50
_MAX_LINE_LENGTH = 1_000_000
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_NEEDS_APOSTROPHE = re.compile(r"'*[=+\-@\s]|.*\s\Z", re.DOTALL)
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_EITHER_MEANING = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = r"[1-9]\d{{0,2}}(?P<gap>[{}'\u2019\s])\d{{3}}((?P=gap)\d{{3}})*"  # one separator throughout
_WITH_DECIMAL_MARK = {
    mark: re.compile(rf"[+-]?(\d*|{_GROUPED.format(other)})([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}
_LINES_PER_REPORT = 5000


@lru_cache(maxsize=2048)
def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, or that reading would trim."""
    return f"'{text}" if _NEEDS_APOSTROPHE.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape(cell: str) -> str:
    """Undo `escape`, and trim any other cell."""
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell, 1) else cell.strip()


def format_cell(value: Any) -> str:
    """Spell a value: None and NaN as nothing, truth as true or false, fractions to six decimals."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.6f}".rstrip("0").rstrip(".")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return "" if value is None else escape(str(value))


def row_writer(file: TextIO) -> Callable[[Iterable[Any]], None]:
    """Give a function that adds one row to a text file opened with ``newline=""``."""
    writer = csv.writer(file)
    return lambda row: writer.writerow(map(format_cell, row))


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[Any]], None]]:
    """Begin a UTF-8 table, and give the function that adds a row. `path` comes from `atomic_path`."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_row = row_writer(file)
        write_row(columns)
        yield write_row


def write_table(path: str | Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table whole or not at all, taking `rows` one at a time."""
    with atomic_path(path) as temporary, table_writer(temporary, columns) as write_row:
        for row in rows:
            write_row(row)


def read_table(path: str | Path, required: Sequence[str]) -> "Table":
    """Open the table whose header has the `required` columns."""
    return Table(path, set(required).issubset, f"the columns {', '.join(required)}")


class Table:
    """A table on disk, whose rows are read one at a time.

    The header is the first row that `is_header` accepts, under any usual separator. `headings` are as typed;
    `columns` are the same in lower case, with underscores for spaces. Under a header that `by_position`
    accepts, such as one that repeats itself, the columns are "0", "1" and so on.
    """

    def __init__(
        self,
        path: str | Path,
        is_header: Callable[[list[str]], bool],
        wanted: str,
        progress: Progress = ignore_progress,
        by_position: Callable[[list[str]], bool] = lambda columns: False,
    ) -> None:
        self.path, self._progress = Path(path), progress
        with naming(self.path):
            self.delimiter, self.header_line, self.headings = self._find_header(is_header, wanted)
            self.columns = _column_names(self.headings)
            if by_position(self.columns):
                self.columns = [str(position) for position in range(len(self.headings))]
            self.positions: dict[str, int] = {}
            for position, column in enumerate(self.columns):
                if column and self.positions.setdefault(column, position) != position:
                    raise ShapevoteError(f"has two columns named {column!r}")

    def __iter__(self) -> Iterator["Row"]:
        width = len(self.columns)
        with naming(self.path), self._lines() as lines:
            reader = csv.reader(islice(lines, self.header_line, None), delimiter=self.delimiter, strict=True)
            try:
                for cells in reader:
                    row = Row(self, self.header_line + reader.line_num, cells)
                    if len(cells) > width and "".join(cells[width:]).strip():
                        raise row.error(f"has {len(cells)} cells, but the header has {width}")
                    if "".join(cells).strip() and cells != self.headings:
                        yield row
            except csv.Error as error:
                raise ShapevoteError(f"line {self.header_line + reader.line_num}: {error}") from error

    def cells(self, rows: Sequence["Row"], column: str) -> list[str]:
        """One column of some rows, as typed."""
        if (position := self.positions.get(column)) is None:
            return [""] * len(rows)
        return [row.cells[position] if position < len(row.cells) else "" for row in rows]

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        def bounded(file: TextIO) -> Iterator[str]:
            for number, line in zip(count(1), iter(lambda: file.readline(_MAX_LINE_LENGTH), "")):
                if number % _LINES_PER_REPORT == 0:
                    self._progress(file.buffer.tell(), self.path.stat().st_size, "reading")
                if len(line) == _MAX_LINE_LENGTH:
                    raise ShapevoteError(f"has a line over the limit of {_MAX_LINE_LENGTH} characters")
                yield line

        with self.path.open(encoding="utf-8-sig", newline="") as file:
            yield bounded(file)

    def _find_header(self, is_header: Callable[[list[str]], bool], wanted: str) -> tuple[str, int, list[str]]:
        number = 0
        with self._lines() as lines:
            for number, line in enumerate(islice(lines, _MAX_LINES_ABOVE_HEADER), 1):
                for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                    try:
                        cells = next(csv.reader([line], delimiter=delimiter))
                    except csv.Error:
                        continue
                    if is_header(_column_names(cells)):
                        return delimiter, number, cells
        raise ShapevoteError(f"has no header row with {wanted}" if number else "the file is empty")

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks seen in numbers that can be read only one way, such as 12,5. They settle 1,234."""
        marks: set[str] = set()
        for row in self:
            for cell in map(str.strip, row.cells):
                if not _EITHER_MEANING.fullmatch(cell):
                    marks.update(m for m in ".," if m in cell[:-1] and _WITH_DECIMAL_MARK[m].fullmatch(cell))
        return marks


class Row:
    """One row. A column that the table lacks reads as empty."""

    __slots__ = ("cells", "line", "table")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self.table, self.line, self.cells = table, line, cells

    def __getitem__(self, column: str) -> str:
        return unescape(self.raw(column))

    def raw(self, column: str) -> str:
        position = self.table.positions.get(column)
        return "" if position is None or position >= len(self.cells) else self.cells[position]

    def number(self, column: str) -> float:
        """Read a finite number, with a decimal point or comma, or NaN from an empty cell."""
        text = self[column]
        if self.table.delimiter == "," or not _EITHER_MEANING.fullmatch(text):
            try:
                if math.isfinite(value := float(text)) and "_" not in text:
                    return value
            except ValueError:
                pass
        return (
            math.nan if text.lower() in _MISSING else self._local_number(column, text.replace("\u2212", "-"))
        )

    def whole_number(self, column: str) -> int:
        """Read a count or an index, which may be spelled 3 or 3.0."""
        value = self.number(column)
        if not (value >= 0 and value.is_integer()):
            raise self.error(f"{column} is {self[column][:40]!r}, which is not a whole number from 0 up")
        return int(value)

    def point(self, x_column: str, y_column: str) -> tuple[float, float]:
        """Read a pair of coordinates, of which both or neither may be missing. (-1, -1) means missing."""
        x, y = self.number(x_column), self.number(y_column)
        if math.isnan(x) and len(self.cells) <= self.table.positions[x_column]:
            raise self.error(f"is cut short: it ends before {x_column}")
        if math.isnan(x) != math.isnan(y):
            raise self.error(f"has only one of {x_column} and {y_column}")
        return (math.nan, math.nan) if x == y == -1 else (x, y)

    def error(self, cause: str) -> ShapevoteError:
        """Make the error for a fault in this row."""
        return file_error(self.table.path, f"line {self.line}: {cause}")

    def _local_number(self, column: str, text: str) -> float:
        marks = [mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(text)]
        if _EITHER_MEANING.fullmatch(text):
            used = text[-4]
            marks = list(
                self.table.decimal_marks or ([used] if used == "." or self.table.delimiter == ";" else [])
            )
            if len(marks) != 1:
                raise self.error(
                    f"{column} is {text!r}, whose {used!r} may mark decimals or thousands; "
                    "save the table with one decimal mark and no thousands separator"
                )
        try:
            value = float(re.sub(rf"[^\deE+\-{marks[0]}]", "", text).replace(",", "."))
        except (IndexError, ValueError):
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text[:40]!r}, which is not a number")
        return value


def column_name(heading: str) -> str:
    """The name by which a row gives the column with this heading."""
    return "_".join(heading.lower().split())


def _column_names(headings: list[str]) -> list[str]:
    """Fold case and spaces, unless that would merge two columns, as with the points Pog and pog."""
    typed = [unescape(heading) for heading in headings]
    folded = [column_name(heading) for heading in typed]
    counts = Counter(folded)
    return [name if counts[name] == 1 else heading for name, heading in zip(folded, typed, strict=True)]
