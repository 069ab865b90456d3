"""Grouping more rows than memory should hold."""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from shapevote.core.errors import ShapevoteError

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE items (key, value);
    CREATE INDEX items_by_key ON items (key);
"""


class Spool:
    """Lists of values by key, kept in a temporary file. Keys come in the order in which they were added."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, key: str, value: Any) -> None:
        self._database.execute("INSERT INTO items VALUES (?, ?)", (key, pickle.dumps(value)))

    def __getitem__(self, key: str) -> list[Any]:
        rows = self._database.execute("SELECT value FROM items WHERE key = ? ORDER BY rowid", (key,))
        return [pickle.loads(value) for (value,) in rows]

    def __iter__(self) -> Iterator[str]:
        return (
            key for (key,) in self._database.execute("SELECT key FROM items GROUP BY key ORDER BY min(rowid)")
        )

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
