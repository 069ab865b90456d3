"""A run's progress and results, in SQLite.

A file's rows are saved in one transaction, so a kill at any moment loses or doubles none. The journal is
SQLite's plain one, since its write-ahead log fails on network drives. Under a key, paths are held only in a
temporary table, which lives outside the output folder and goes when the process does.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapevote.batch.discovery import Source
from shapevote.batch.job import Outcome
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.study.folders import DATABASE

_COMMIT_EVERY_S = 0.5
# Each leads from one format to the next, so the last format's number is their count.
_UPGRADES = (
    """CREATE TABLE facts (name TEXT PRIMARY KEY, value);
    CREATE TABLE files (
        file TEXT PRIMARY KEY, path BLOB, stamp BLOB, skipped TEXT, failed INT, instance BLOB, listed INT,
        exported TEXT
    ) WITHOUT ROWID;
    CREATE INDEX copies ON files (instance, listed, file);
    CREATE TABLE objects (
        file TEXT, position INT, frame, object, status, message, score, mirrored, row_spacing_mm,
        column_spacing_mm, spacing_source, pixel_aspect, points, PRIMARY KEY (file, position)
    );""",
    "ALTER TABLE objects ADD read_as; ALTER TABLE objects ADD sure;",
)
_ROWS = """
    SELECT coalesce(listing.path, files.path) AS path, objects.*, (
        SELECT min(other.file) FROM files other
        WHERE other.instance = files.instance AND other.listed = 1 AND other.file < files.file
    ) AS first_copy
    FROM files CROSS JOIN objects USING (file) LEFT JOIN listing USING (file)
    WHERE listed {} ORDER BY files.file, position
"""


class Stored(NamedTuple):
    """One image's objects. `file` is its file's name in the tables, and `relative` its path from the root."""

    file: str
    relative: str
    frame: int | None
    objects: list[Landmarks]


@contextmanager
def open_store(folder: Path, create: bool = False) -> Iterator["Store"]:
    """Open a folder's database; only `create` upgrades it. What is not committed at the end is dropped."""
    path = folder / DATABASE
    if not (create or path.is_file()):
        raise ShapevoteError(f"{folder}: is not an output folder of `shapevote annotate`")
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(_UPGRADES):
                raise ShapevoteError(f"{path}: is in format {version}; this version reads {len(_UPGRADES)}")
            if create and (steps := "".join(_UPGRADES[version:])):
                database.executescript(f"BEGIN; {steps} PRAGMA user_version = {len(_UPGRADES)}; COMMIT;")
            yield Store(database)
    except sqlite3.DatabaseError as error:
        passing = isinstance(error, sqlite3.OperationalError)
        advice = "; check the disk's free space, then run the same command again" if passing else ""
        raise ShapevoteError(f"{path}: {error}{advice}") from error


class Store:
    """`files.listed` marks the files of the latest command; the rest are only kept."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._committed_at = time.monotonic()
        database.executescript(
            """PRAGMA temp_store = FILE;
            CREATE TEMP TABLE listing (file TEXT PRIMARY KEY, path BLOB, stamp BLOB) WITHOUT ROWID;
            CREATE TEMP TABLE wanted (file TEXT PRIMARY KEY) WITHOUT ROWID;"""
        )

    def fact(self, name: str) -> Any:
        return self._one("SELECT (SELECT value FROM facts WHERE name = ?)", name)

    def set_fact(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    @cached_property
    def point_names(self) -> tuple[str, ...]:
        return tuple(json.loads(self.fact("point names") or "[]"))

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
            yield frame_name(file, None if frame < 0 else frame)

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
        failed = any(each.status == "error" for each in outcome.objects)
        path = os.fsencode(source.relative) if with_path else None
        self._database.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, 1, NULL)",
            (file, path, source.stamp, outcome.skipped, failed, outcome.instance),
        )
        for position, each in enumerate(outcome.objects):
            frame = int(each.image[len(file) + 1 :] or -1)
            packed = np.column_stack([each.points, each.radius]).astype("<f8").round(3).tobytes()
            self._database.execute(
                f"INSERT INTO objects VALUES (?{', ?' * 14})",
                (
                    *(file, position, frame, each.object, each.status, each.message, round(each.score, 4)),
                    *(each.mirrored, *(each.spacing or (None, None)), each.spacing_source, each.pixel_aspect),
                    *(packed if each.has_points else None, each.read_as, each.sure.tobytes()),
                ),
            )

    def rows(self, file: str | None = None) -> Iterator[sqlite3.Row]:
        """The listed files' objects, or one file's, in the order of the tables."""
        cursor = self._database.cursor()
        cursor.row_factory = sqlite3.Row  # type: ignore[assignment]
        return cursor.execute(_ROWS.format("AND files.file = ?" if file else ""), [file] if file else [])

    def images(self, file: str | None = None) -> Iterator[Stored]:
        for (name, path, frame), rows in groupby(
            self.rows(file), lambda row: (row["file"], row["path"], row["frame"])
        ):
            frame = None if frame < 0 else frame
            yield Stored(
                name, os.fsdecode(path or ""), frame, [self._object(dict(row), frame) for row in rows]
            )

    def _object(self, row: dict[str, Any], frame: int | None) -> Landmarks:
        values = np.full((len(self.point_names), 3), np.nan)
        if row["points"]:
            values[:] = np.frombuffer(row["points"], "<f8").reshape(-1, 3)
        return Landmarks(
            frame_name(row["file"], frame),
            values[:, :2],
            row["object"],
            self.point_names,
            radius=values[:, 2],
            sure=np.frombuffer(row["sure"], bool)
            if row.get("sure")
            else np.full(len(values), row["status"] == "ok"),
            status=row["status"],
            score=np.nan if row["score"] is None else row["score"],
            mirrored=None if row["mirrored"] is None else bool(row["mirrored"]),
            message=row["message"],
            read_as=row.get("read_as") or "",
            spacing=(row["row_spacing_mm"], row["column_spacing_mm"]) if row["row_spacing_mm"] else None,
            spacing_source=row["spacing_source"],
            pixel_aspect=row["pixel_aspect"] or 1.0,
            duplicate_of=frame_name(row["first_copy"], frame) if row["first_copy"] else "",
        )

    def skipped(self) -> Iterator[tuple[str, str]]:
        return self._database.execute(
            "SELECT file, skipped FROM files WHERE listed AND skipped IS NOT NULL ORDER BY file"
        )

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
        return self._one("SELECT count(*) FROM files JOIN objects USING (file) WHERE listed")

    def count_unlisted(self) -> int:
        return self._one("SELECT count(*) FROM files WHERE NOT (listed OR failed) AND skipped IS NULL")

    def _one(self, query: str, *values: str) -> Any:
        return self._database.execute(query, values).fetchone()[0]
