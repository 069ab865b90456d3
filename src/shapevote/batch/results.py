"""Reading a run's output folder, finished or not, as for a review of its most doubtful images."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapevote.batch.folder import is_batch_folder
from shapevote.batch.job import image_name
from shapevote.batch.store import connect, read_fact, stored_rows
from shapevote.batch.summary import doubt_order
from shapevote.batch.tables import KEY_COLUMNS, unpack_points
from shapevote.core.errors import ShapevoteError
from shapevote.io.own_labels import image_folder
from shapevote.io.table import read_table

if TYPE_CHECKING:
    from shapevote.search.model import Model

__all__ = ["Results", "Row", "is_batch_folder", "read_results"]


class Row(NamedTuple):
    """A row of images.csv. `frame` is the one to give `read_image`."""

    image: str
    object: str
    status: str
    score: float | None
    mirrored: bool
    message: str
    duplicate_of: str
    frame: int
    location: str | None
    address: tuple[str, int]

    @property
    def path(self) -> Path | None:
        """The source file, or None for a keyed run that was opened without its key."""
        return Path(self.location) if self.location else None


@dataclass(frozen=True)
class Results:
    """The model's own results, most doubtful first. No file is held open."""

    folder: Path
    rows: list[Row]
    point_names: tuple[str, ...]
    spacing_mm: float | None

    def points(self, row: Row) -> tuple[np.ndarray, np.ndarray]:
        """The row's (N, 2) points and (N,) radius, all NaN if nothing was found."""
        with connect(self.folder) as database:
            query = "SELECT points FROM objects WHERE file = ? AND position = ?"
            (packed,) = database.execute(query, row.address).fetchone() or (None,)
        values = unpack_points(packed, len(self.point_names))
        return values[:, :2].copy(), values[:, 2].copy()

    def load_model(self) -> "Model":
        """The model that made these results, of which the folder keeps a copy."""
        from shapevote.io.model_file import model_from_bytes

        with connect(self.folder) as database:
            data = read_fact(database, "model")
        if not data:
            raise ShapevoteError(f"{self.folder}: holds no results yet")
        return model_from_bytes(data)


def read_results(folder: str | Path, key: str | Path | None = None) -> Results:
    """Open the output of `annotate`. A run made with a key needs it to find its images."""
    folder = Path(folder)
    paths = {row["image"]: row["path"] for row in read_table(key, KEY_COLUMNS[:2])} if key else {}
    fields = "position", "frame", "object", "status", "score", "mirrored", "message"
    with connect(folder) as database:
        stored = stored_rows(database, fields).fetchall()
        names, spacing_mm = read_fact(database, "point names"), read_fact(database, "spacing")
    root, rows = str(image_folder(folder)), []
    for file, path, first_copy, position, frame, name, status, score, mirrored, message in stored:
        image, original = image_name(file, frame), image_name(first_copy, frame) if first_copy else ""
        location = f"{root}{os.sep}{os.fsdecode(path)}" if path else paths.get(image)
        facts = image, name, status, score, bool(mirrored), message, original
        rows.append(Row(*facts, max(frame, 0), location, (file, position)))
    rows.sort(key=lambda row: doubt_order(row.status, row.score))
    return Results(folder, rows, tuple(json.loads(names or "[]")), spacing_mm)
