"""CSV: read as spreadsheets save it, and written so that text stays text."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from io import StringIO
from itertools import chain, groupby, islice, zip_longest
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
_LINES_AT_ONCE = 100
_FRACTIONS, _TRUTHS = (float, np.floating), (bool, np.bool_)


@lru_cache(maxsize=2048)
def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, or that reading would trim."""
    return f"'{text}" if _NEEDS_APOSTROPHE.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape(cell: str) -> str:
    """Undo `escape`, and trim any other cell."""
    return cell[1:] if cell.startswith("'") and _NEEDS_APOSTROPHE.match(cell, 1) else cell.strip()


def format_cell(value: Any) -> str:
    """Spell a value: None and NaN as nothing, truth as true or false, fractions to six decimals."""
    if isinstance(value, str):
        return escape(value)
    if isinstance(value, _FRACTIONS):
        return "" if value != value else f"{value:.6f}".rstrip("0").rstrip(".")
    if isinstance(value, _TRUTHS):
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


def write_numbers(
    path: Path,
    columns: Sequence[str],
    outer: Iterable[Sequence[Any]],
    inner: Sequence[Sequence[Any]],
    numbers: np.ndarray,
) -> None:
    """Write (outer, inner, values) numbers to eight digits, in rows that start with their two keys' cells.

    A whole block of rows is formatted at once, since there may be millions.
    """

    def start_of_row(cells: Sequence[Any]) -> str:
        row_writer(text := StringIO())([*cells, "", ""])
        return text.getvalue().removesuffix(",\r\n").replace("%", "%%") * bool(cells)

    ends = ["", *(start_of_row(cells) + ",".join(["%.8g"] * numbers.shape[2]) + "\r\n" for cells in inner)]
    with (
        atomic_path(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        row_writer(file)(columns)
        for cells, block in zip(outer, numbers, strict=True):
            file.write(start_of_row(cells).join(ends) % tuple(block.ravel().tolist()))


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
        with self._reader() as reader:
            rows = (Row(self, self.header_line + reader.line_num, cells) for cells in reader)
            yield from filter(self._holds_data, rows)

    def blocks(self, first: str, second: str, most: int) -> Iterator["Block"]:
        """Each run of rows that agree in two columns, up to its first `most`. The second may be absent."""
        one = self.positions[first]
        other = self.positions.get(second, one)
        with self._reader() as reader:
            for (key, _), group in groupby(reader, lambda row: (row[one : one + 1], row[other : other + 1])):
                line, rows = self.header_line + reader.line_num, list(islice(group, most))
                block = Block(self, range(line, line + len(rows)), rows)
                if not (block.is_even and key[0].strip() and key[0] != self.headings[one]):
                    kept = list(filter(self._holds_data, block))
                    block = Block(self, [row.line for row in kept], [row.cells for row in kept])
                if len(block):
                    yield block

    def _holds_data(self, row: "Row") -> bool:
        width = len(self.columns)
        if len(row.cells) > width and "".join(row.cells[width:]).strip():
            raise row.error(f"has {len(row.cells)} cells, but the header has {width}")
        return bool("".join(row.cells).strip()) and row.cells != self.headings

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        with naming(self.path), self._lines() as lines:
            reader = csv.reader(islice(lines, self.header_line, None), delimiter=self.delimiter, strict=True)
            try:
                yield reader
            except csv.Error as error:
                raise ShapevoteError(f"line {self.header_line + reader.line_num}: {error}") from error

    @contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        def batches(file: TextIO) -> Iterator[list[str]]:
            lines = iter(partial(file.readline, _MAX_LINE_LENGTH), "")
            for number, batch in enumerate(iter(lambda: list(islice(lines, _LINES_AT_ONCE)), [])):
                if max(map(len, batch)) == _MAX_LINE_LENGTH:
                    raise ShapevoteError(f"has a line over the limit of {_MAX_LINE_LENGTH} characters")
                if number % 50 == 49:
                    self._progress(file.buffer.tell(), self.path.stat().st_size, "reading")
                yield batch

        with self.path.open(encoding="utf-8-sig", newline="") as file:
            yield chain.from_iterable(batches(file))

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


class Block:
    """Some rows, which can be had a column at a time. That is several times as fast as row by row."""

    def __init__(self, table: Table, lines: Sequence[int], rows: list[list[str]]) -> None:
        self.table, self._lines, self._rows = table, lines, rows
        self.is_even = set(map(len, rows)) == {len(table.columns)}
        self._columns = dict(zip(table.columns, zip_longest(*rows, fillvalue=""), strict=False))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> "Row":
        return Row(self.table, self._lines[number], self._rows[number])

    def __iter__(self) -> Iterator["Row"]:
        return map(self.__getitem__, range(len(self)))

    def column(self, name: str) -> tuple[str, ...]:
        """The cells as typed."""
        return self._columns.get(name) or ("",) * len(self._rows)


class Row:
    """One row. A column that the table lacks reads as empty."""

    __slots__ = ("cells", "line", "table")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self.table, self.line, self.cells = table, line, cells

    def __getitem__(self, column: str) -> str:
        position = self.table.positions.get(column)
        return "" if position is None or position >= len(self.cells) else unescape(self.cells[position])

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
