"""A run's progress and results, in SQLite.

A file's rows are saved in one transaction, so a kill at any moment loses or doubles none. The journal is
SQLite's plain one, since its write-ahead log fails on network drives. Under a key, paths are held only in a
temporary table, which lives outside the output folder and goes when the process does.
"""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from shapevote.batch.discovery import printable
from shapevote.batch.job import Outcome, Source
from shapevote.batch.options import Options
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.study.folders import DATABASE
from shapevote.study.tables import RUN_COLUMNS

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
    "ALTER TABLE objects ADD read_as; ALTER TABLE objects ADD sure;"
    "ALTER TABLE files ADD image_id; ALTER TABLE files ADD tags; ALTER TABLE files ADD cells;"
    "ALTER TABLE files ADD export_failure; CREATE INDEX ids ON files (image_id);",
)
_ROWS = """
    SELECT files.*, coalesce(listing.path, files.path) AS location, objects.*, (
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
            PRAGMA secure_delete = ON;
            CREATE TEMP TABLE listing (file TEXT PRIMARY KEY, path BLOB, stamp BLOB, spacing, cells, twice)
                WITHOUT ROWID;
            CREATE TEMP TABLE wanted (file TEXT PRIMARY KEY) WITHOUT ROWID;"""
        )

    def fact(self, name: str) -> Any:
        return self._one("SELECT (SELECT value FROM facts WHERE name = ?)", name)

    def set_fact(self, name: str, value: Any) -> None:
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    @cached_property
    def point_names(self) -> tuple[str, ...]:
        return tuple(json.loads(self.fact("point names") or "[]"))

    @cached_property
    def options(self) -> Options:
        return msgspec.json.decode(self.fact("options") or "{}", type=Options)

    def set_options(self, options: Options) -> None:
        """Other tags are read afresh, and those no longer wanted are not kept."""
        if options.tags != self.options.tags:
            self._database.execute("UPDATE files SET tags = NULL")
        self.set_fact("options", msgspec.json.encode(options))
        self.options = options

    @cached_property
    def model_cells(self) -> dict[str, str]:
        model_digest = hashlib.sha256(self.fact("model") or b"").hexdigest()[:12]
        return {"model": self.fact("model name") or "", "model_digest": model_digest}

    @property
    def columns(self) -> tuple[str, ...]:
        """The headings of every object's `cells`."""
        return (*RUN_COLUMNS, *self.options.columns, *self.options.tags)

    def commit(self, when_due: bool = False) -> None:
        if not when_due or time.monotonic() - self._committed_at > _COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()

    def has_results(self) -> bool:
        return bool(self._one("SELECT EXISTS (SELECT 1 FROM objects WHERE status != 'error')"))

    def is_keyed(self) -> bool:
        return bool(self._one("SELECT EXISTS (SELECT 1 FROM files WHERE path IS NULL)"))

    def forget_files(self) -> None:
        """Start afresh, leaving no old path in the file's free pages."""
        self._database.executescript("BEGIN; DELETE FROM files; DELETE FROM objects; COMMIT; VACUUM;")

    def take_listing(self, sources: Iterable[tuple[str, Source]]) -> None:
        """Note this command's files, each with its name in the tables."""
        self._database.executemany(
            """INSERT INTO listing VALUES (?, ?, ?, ?, ?, 0) ON CONFLICT DO UPDATE
            SET twice = twice OR (excluded.cells NOT NULL
                AND (cells, spacing) IS NOT (excluded.cells, excluded.spacing))""",
            (
                (file, os.fsencode(each.relative), each.stamp, _json(each.spacing_mm), _json(each.cells))
                for file, each in sources
            ),
        )

    def listed_twice(self) -> str:
        """A file of which two rows of a list say different things."""
        return os.fsdecode(self._one("SELECT (SELECT path FROM listing WHERE twice)") or "")

    def knows_a_listed_image(self, prefix: str) -> bool:
        """Whether any result, with `prefix` before its name, is for one of this command's files."""
        query = "SELECT EXISTS (SELECT 1 FROM objects CROSS JOIN listing ON listing.file = ? || objects.file)"
        return bool(self._one(query, prefix))

    def plan(self) -> int:
        """Choose and count the files to do: new, changed, or failed before, perhaps for a passing reason."""
        self._database.execute(
            """CREATE TEMP TABLE todo AS
            SELECT file, listing.path, listing.stamp, spacing, listing.cells
            FROM listing LEFT JOIN files USING (file)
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
            UPDATE files SET cells = (SELECT cells FROM listing WHERE listing.file = files.file)
            WHERE cells IS NOT (SELECT cells FROM listing WHERE listing.file = files.file);
            COMMIT;"""
        )

    def todo(self) -> Iterator[tuple[str, Source]]:
        for file, path, stamp, *listed in self._database.execute("SELECT * FROM todo ORDER BY rowid"):
            yield file, Source(os.fsdecode(path), stamp, *map(_from_json, listed))

    def save(self, file: str, source: Source, outcome: Outcome, with_path: bool) -> None:
        failed = any(each.status == "error" for each in outcome.objects)
        path = os.fsencode(source.relative) if with_path else None
        self._database.execute(
            "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, 1, NULL, ?, ?, ?, NULL)",
            (
                *(file, path, source.stamp, outcome.skipped, failed, outcome.instance),
                *(outcome.image_id, _json(outcome.tags), _json(source.cells)),
            ),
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

    def without_ids(self) -> Iterator[tuple[str, Source]]:
        """The files that failed, or that release 0.1.0 annotated."""
        self._database.execute(
            """CREATE TEMP TABLE nameless AS SELECT file, listing.path, listing.stamp
            FROM files JOIN listing USING (file) WHERE image_id IS NULL AND skipped IS NULL"""
        )
        for file, path, stamp in self._database.execute("SELECT * FROM nameless"):
            yield file, Source(os.fsdecode(path), stamp)

    def set_id(self, file: str, image_id: str) -> None:
        self._database.execute("UPDATE files SET image_id = ? WHERE file = ?", (image_id, file))

    def plan_tags(self) -> int:
        """Choose and count the files whose tags have yet to be read."""
        self._database.execute(
            """CREATE TEMP TABLE tagless AS SELECT file, listing.path FROM files JOIN listing USING (file)
            WHERE ? AND tags IS NULL AND skipped IS NULL ORDER BY listing.path""",
            [bool(self.options.tags)],
        )
        return self._one("SELECT count(*) FROM tagless")

    def without_tags(self) -> Iterator[tuple[str, str]]:
        return ((file, os.fsdecode(path)) for file, path in self._database.execute("SELECT * FROM tagless"))

    def set_tags(self, file: str, tags: Sequence[str]) -> None:
        self._database.execute("UPDATE files SET tags = ? WHERE file = ?", (_json(tags), file))

    def stored_images(self) -> Iterator[str]:
        for file, frame in self._database.execute("SELECT DISTINCT file, frame FROM objects"):
            yield frame_name(file, None if frame < 0 else frame)

    def stored_paths(self) -> Iterator[str]:
        return (os.fsdecode(path) for (path,) in self._database.execute("SELECT path FROM files"))

    def move_down(self, prefix: str) -> None:
        """Put a folder before every name. A leading slash, which no name has, keeps old and new apart."""
        for table in ("files", "objects"):
            self._database.execute(f"UPDATE {table} SET file = '/' || file")
            self._database.execute(f"UPDATE {table} SET file = ? || file", [printable(prefix)])
        self._database.execute("UPDATE files SET path = CAST(? || path AS BLOB)", [os.fsencode(f"{prefix}/")])

    def take_in(self, folder: Path, prefix: str, facts: Sequence[str]) -> str | None:
        """Copy another folder's results and some facts, or else name a file that both have."""
        run, names = self._database.execute, {"name": printable(prefix), "path": os.fsencode(prefix)}
        self.commit()
        run("ATTACH ? AS other", [os.fsencode(folder / DATABASE)])
        (twice,) = run(
            """SELECT min(file) FROM other.files
            WHERE listed AND :name || file IN (SELECT file FROM main.files)""",
            names,
        ).fetchone()
        if twice is None:
            columns = {
                table: ", ".join(row[1] for row in run(f"PRAGMA main.table_info({table})"))
                .replace("file,", ":name || file,")
                .replace("path,", "CAST(:path || path AS BLOB),")
                for table in ("files", "objects")
            }
            listed = "WHERE file IN (SELECT file FROM other.files WHERE listed)"
            for table, selected in columns.items():
                run(f"INSERT INTO main.{table} SELECT {selected} FROM other.{table} {listed}", names)
            for name in facts:
                run("REPLACE INTO main.facts SELECT * FROM other.facts WHERE name = ?", [name])
        self.commit()
        run("DETACH other")
        return twice

    def take_paths(self, paths: Iterable[tuple[str, str]]) -> None:
        """Note, for as long as the store is open, where a keyed run's files are."""
        self.take_listing((file, Source(relative, b"")) for file, relative in paths)

    def without_path(self) -> str | None:
        return self._one("SELECT min(file) FROM objects WHERE file NOT IN (SELECT file FROM listing)")

    def object_names(self, file_or_id: str, frame: int | None) -> set[str]:
        query = """SELECT object FROM files JOIN objects USING (file)
            WHERE (files.file = :name OR image_id = :name) AND listed AND frame = coalesce(:frame, frame)"""
        return {name for (name,) in self._database.execute(query, {"name": file_or_id, "frame": frame})}

    def has_both_units(self) -> bool:
        return (
            self._one("SELECT count(DISTINCT row_spacing_mm IS NULL) FROM objects WHERE status != 'error'")
            > 1
        )

    def rows(self, file: str | None = None) -> Iterator[sqlite3.Row]:
        """The listed files' objects, or one file's, in the order of the tables."""
        cursor = self._database.cursor()
        cursor.row_factory = sqlite3.Row  # type: ignore[assignment]
        return cursor.execute(_ROWS.format("AND files.file = ?" if file else ""), [file] if file else [])

    def images(self, file: str | None = None) -> Iterator[Stored]:
        for (name, path, frame), rows in groupby(
            self.rows(file), lambda row: (row["file"], row["location"], row["frame"])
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
            cells={
                "image_id": frame_name(row.get("image_id") or "", frame),
                **self.model_cells,
                **dict(zip(self.options.columns, _from_json(row.get("cells")) or (), strict=False)),
                **dict(zip(self.options.tags, _from_json(row.get("tags")) or (), strict=False)),
            },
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

    def save_export_failure(self, file: str, cause: str) -> None:
        self._database.execute("UPDATE files SET export_failure = ? WHERE file = ?", (cause, file))

    def forget_export_failures(self) -> None:
        self._database.execute("UPDATE files SET export_failure = NULL WHERE export_failure NOT NULL")

    def export_failures(self) -> Iterator[tuple[str, str, str]]:
        """Each file, with its id and the cause."""
        return self._database.execute(
            "SELECT file, image_id, export_failure FROM files WHERE export_failure NOT NULL ORDER BY file"
        )

    def unwanted_exports(self) -> Iterator[str]:
        query = "SELECT path FROM listing WHERE file NOT IN (SELECT file FROM wanted)"
        return (os.fsdecode(path) for (path,) in self._database.execute(query))

    def count_rows(self) -> int:
        return self._one("SELECT count(*) FROM files JOIN objects USING (file) WHERE listed")

    def count_unlisted(self) -> int:
        return self._one("SELECT count(*) FROM files WHERE NOT (listed OR failed) AND skipped IS NULL")

    def _one(self, query: str, *values: str) -> Any:
        return self._database.execute(query, values).fetchone()[0]


def _json(value: Any) -> bytes | None:
    return None if value is None else msgspec.json.encode(value)


def _from_json(data: bytes | None) -> Any:
    value = None if data is None else msgspec.json.decode(data)
    return tuple(value) if isinstance(value, list) else value
