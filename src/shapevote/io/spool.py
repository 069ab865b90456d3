"""Grouping more rows than memory should hold."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from shapevote.core.errors import ShapevoteError

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE items (key, value);
    CREATE INDEX items_by_key ON items (key);
"""
_IN_ORDER = """
    SELECT key, value FROM (SELECT key, min(rowid) AS first FROM items GROUP BY key) JOIN items USING (key)
    ORDER BY first, items.rowid
"""
# Python runs one step on many values in a row far faster than many steps on each value in turn.
_AT_ONCE = 64


class Spool:
    """Lists of values by key, kept in a temporary file. Keys come in the order in which they were added."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def extend(self, pairs: Iterable[tuple[str, Any]]) -> None:
        """Add (key, value) pairs."""
        pairs = iter(pairs)
        while some := list(islice(pairs, _AT_ONCE)):
            rows = [(key, pickle.dumps(value, pickle.HIGHEST_PROTOCOL)) for key, value in some]
            self._database.executemany("INSERT INTO items VALUES (?, ?)", rows)

    def __getitem__(self, key: str) -> list[Any]:
        rows = self._database.execute("SELECT value FROM items WHERE key = ? ORDER BY rowid", (key,))
        return [pickle.loads(value) for (value,) in rows]

    def items(self) -> Iterator[tuple[str, list[Any]]]:
        for key, pairs in groupby(self._pairs(), itemgetter(0)):
            yield key, [value for _, value in pairs]

    def _pairs(self) -> Iterator[tuple[str, Any]]:
        cursor = self._database.execute(_IN_ORDER)
        while some := cursor.fetchmany(_AT_ONCE):
            yield from [(key, pickle.loads(value)) for key, value in some]

    def __len__(self) -> int:
        return self._database.execute("SELECT count(DISTINCT key) FROM items").fetchone()[0]


@contextmanager
def open_spool() -> Iterator[Spool]:
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.executescript(_SCHEMA)
            yield Spool(database)
    except sqlite3.OperationalError as error:
        raise ShapevoteError(f"cannot be sorted in the temporary folder: {error}") from error
