"""A run's progress and results, in SQLite.

A file's rows are saved in one transaction, so a kill at any moment loses or doubles none. The journal is
SQLite's plain one, since its write-ahead log fails on network drives. Under a key, paths are held only in a
temporary table, which lives outside the output folder and goes when the process does.
"""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from shapevote.batch.discovery import Source
from shapevote.batch.job import Found, Outcome, image_name
from shapevote.core.errors import ShapevoteError
from shapevote.io.own_labels import DATABASE

FORMAT_VERSION = 1
_COMMIT_EVERY_S = 0.5
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
CREATE TABLE files (
    file TEXT PRIMARY KEY, path BLOB, stamp BLOB, skipped TEXT, failed INT, instance BLOB, listed INT,
    exported TEXT
) WITHOUT ROWID;
CREATE INDEX copies ON files (instance, listed, file);
CREATE TABLE objects (file TEXT, position INT, {", ".join(Found._fields)}, PRIMARY KEY (file, position));
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FIRST_COPY = """(
    SELECT min(other.file) FROM files other
    WHERE other.instance = files.instance AND other.listed = 1 AND other.file < files.file
)"""
"""SQL for the first file that holds the same instance as a row of `files`; NULL for the first itself."""


class Record(NamedTuple):
    """A row of images.csv, with its file's name in the tables and its path from the run's root."""

    file: str
    relative: str
    first_copy: str | None
    found: Found

    @property
    def image(self) -> str:
        return image_name(self.file, self.found.frame)


@contextmanager
def connect(folder: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a folder's database. Whatever is not committed when the block ends is dropped."""
    path = folder / DATABASE
    if not (create or path.is_file()):
        raise ShapevoteError(f"{folder}: is not an output folder of `shapevote annotate`")
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                database.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise ShapevoteError(f"{path}: is in format {version}; this version reads {FORMAT_VERSION}")
            yield database
    except sqlite3.DatabaseError as error:
        passing = isinstance(error, sqlite3.OperationalError)
        advice = "; check the disk's free space, then run the same command again" if passing else ""
        raise ShapevoteError(f"{path}: {error}{advice}") from error


def stored_rows(database: sqlite3.Connection, fields: Iterable[str]) -> sqlite3.Cursor:
    """The latest run's rows in the tables' order: file, path (None under a key), first copy, `fields`."""
    return database.execute(
        f"""SELECT file, path, {_FIRST_COPY}, {", ".join(fields)}
        FROM files CROSS JOIN objects USING (file) WHERE listed ORDER BY files.file, position"""
    )


def read_fact(database: sqlite3.Connection, name: str) -> Any:
    row = database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return row and row[0]


class Store:
    """The writing side. `files.listed` marks the files of the latest command; the rest are only kept."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed_at = time.monotonic()
        database.execute("PRAGMA temp_store = FILE")

    def fact(self, name: str) -> Any:
        return read_fact(self._database, name)

    def set_fact(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def commit(self, when_due: bool = False) -> None:
        if not when_due or time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()

    def has_results(self) -> bool:
        return bool(self._one("SELECT EXISTS (SELECT 1 FROM objects WHERE status != 'error')"))

    def forget_files(self) -> None:
        """Start afresh, leaving no old path in the file's free pages."""
        self._database.executescript("BEGIN; DELETE FROM files; DELETE FROM objects; COMMIT; VACUUM;")

    def take_listing(self, sources: Iterable[tuple[str, Source]]) -> None:
        """Note this command's files, each with its name in the tables."""
        self._database.execute(
            "CREATE TEMP TABLE listing (file TEXT PRIMARY KEY, path BLOB, stamp BLOB) WITHOUT ROWID"
        )
        self._database.executemany(
            "INSERT OR IGNORE INTO listing VALUES (?, ?, ?)",
            ((file, os.fsencode(source.relative), source.stamp) for file, source in sources),
        )

    def knows_a_listed_image(self) -> bool:
        return bool(self._one("SELECT EXISTS (SELECT 1 FROM listing JOIN objects USING (file))"))

    def plan(self) -> int:
        """Choose and count the files to do: new, changed, or failed before, perhaps for a passing reason."""
        self._database.execute(
            """CREATE TEMP TABLE todo AS
            SELECT file, listing.path, listing.stamp FROM listing LEFT JOIN files USING (file)
            WHERE files.stamp IS NOT listing.stamp OR failed ORDER BY listing.path"""
        )
        return self._one("SELECT count(*) FROM todo")

    def outdated_images(self) -> Iterator[str]:
        for file, frame in self._database.execute("SELECT file, frame FROM todo JOIN objects USING (file)"):
            yield image_name(file, frame)

    def drop_outdated(self) -> None:
        self._database.executescript(
            """BEGIN;
            DELETE FROM objects WHERE file IN (SELECT file FROM todo);
            DELETE FROM files WHERE file IN (SELECT file FROM todo);
            UPDATE files SET listed = NOT listed WHERE listed != (file IN (SELECT file FROM listing));
            COMMIT;"""
        )

    def todo(self) -> Iterator[tuple[str, Source]]:
        for file, path, stamp in self._database.execute("SELECT * FROM todo ORDER BY rowid"):
            yield file, Source(os.fsdecode(path), stamp)

    def save(self, file: str, source: Source, outcome: Outcome, with_path: bool) -> None:
        failed = any(row.status == "error" for row in outcome.rows)
        path = os.fsencode(source.relative) if with_path else None
        self._database.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, 1, NULL)",
            (file, path, source.stamp, outcome.skipped, failed, outcome.instance),
        )
        self._database.executemany(
            f"INSERT INTO objects VALUES (?, ?{', ?' * len(Found._fields)})",
            ((file, position, *row) for position, row in enumerate(outcome.rows)),
        )

    def records(self) -> Iterator[Record]:
        """Every row of the listed files, in the order of the tables."""
        query = f"""SELECT file, listing.path, {_FIRST_COPY}, {", ".join(Found._fields)}
            FROM listing CROSS JOIN files USING (file) CROSS JOIN objects USING (file)
            ORDER BY listing.file, position"""
        for file, path, first_copy, *found in self._database.execute(query):
            yield Record(file, os.fsdecode(path), first_copy, Found(*found))

    def skipped(self) -> Iterator[tuple[str, str]]:
        return self._database.execute(
            "SELECT file, skipped FROM files WHERE listed AND skipped IS NOT NULL ORDER BY file"
        )

    def start_exports(self) -> None:
        self._database.execute("CREATE TEMP TABLE wanted (file TEXT PRIMARY KEY) WITHOUT ROWID")

    def keep_export(self, file: str, content: str) -> bool:
        """Note that a file should have DICOM results, and say whether the last written had this digest."""
        self._database.execute("INSERT INTO wanted VALUES (?)", (file,))
        return bool(self._one("SELECT exported IS ? FROM files WHERE file = ?", content, file))

    def save_export(self, file: str, content: str) -> None:
        self._database.execute("UPDATE files SET exported = ? WHERE file = ?", (content, file))

    def unwanted_exports(self) -> Iterator[str]:
        query = "SELECT path FROM listing WHERE file NOT IN (SELECT file FROM wanted)"
        return (os.fsdecode(path) for (path,) in self._database.execute(query))

    def count_rows(self) -> int:
        return self._one("SELECT count(*) FROM listing JOIN objects USING (file)")

    def count_unlisted(self) -> int:
        return self._one("SELECT count(*) FROM files WHERE NOT (listed OR failed) AND skipped IS NULL")

    def _one(self, query: str, *values: str) -> int:
        return self._database.execute(query, values).fetchone()[0]
