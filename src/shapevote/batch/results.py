"""Reading a run's output folder, finished or not, as for a review of its most doubtful images."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapevote.batch.store import open_store
from shapevote.batch.summary import doubt_order
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.io.model_file import describe_model, model_from_bytes
from shapevote.io.table import read_table
from shapevote.study.folders import image_folder

if TYPE_CHECKING:
    from shapevote.search.model import Model


class Row(NamedTuple):
    """A row of images.csv, as the model left it. `frame` is the one to give `read_image`."""

    image: str
    object: str
    status: str
    score: float | None
    mirrored: bool
    message: str
    duplicate_of: str
    frame: int
    location: str | None
    file: str

    @property
    def path(self) -> Path | None:
        """The source file, or None for a keyed run that was opened without its key."""
        return Path(self.location) if self.location else None


class Results:
    """The model's own results. No file is held open."""

    def __init__(self, folder: Path, key: str | Path | None) -> None:
        self.folder, self._key = folder, key
        with open_store(folder) as store:
            self.model_bytes, self.spacing_mm = store.fact("model"), store.fact("spacing")
            self.point_names, self.count = store.point_names, store.count_rows()
        if not self.model_bytes:
            raise ShapevoteError(f"{folder}: holds no results yet")
        self.recipe, self.residuals = describe_model(self.model_bytes)

    @cached_property
    def rows(self) -> list[Row]:
        """The most doubtful first."""
        paths = (
            {row["image"]: row["path"] for row in read_table(self._key, ["image", "path"])}
            if self._key
            else {}
        )
        root, rows = image_folder(self.folder).resolve(), []
        with open_store(self.folder) as store:
            for each in store.rows():
                frame, file = None if each["frame"] < 0 else each["frame"], each["file"]
                image, original = (
                    frame_name(file, frame),
                    each["first_copy"] and frame_name(each["first_copy"], frame),
                )
                location = f"{root}{os.sep}{os.fsdecode(each['path'])}" if each["path"] else paths.get(image)
                facts = each["object"], each["status"], each["score"], bool(each["mirrored"]), each["message"]
                rows.append(Row(image, *facts, original or "", frame or 0, location, file))
        return sorted(rows, key=lambda row: doubt_order(row.status, row.score))

    def objects(self, row: Row | None = None) -> Iterator[Landmarks]:
        """Every object in the order of the tables, or those of one row's image."""
        with open_store(self.folder) as store:
            for image in store.images(row.file if row else None):
                yield from (each for each in image.objects if row is None or each.image == row.image)

    def points(self, row: Row) -> tuple[np.ndarray, np.ndarray]:
        """The row's (N, 2) points and (N,) radius, all NaN if nothing was found."""
        found = {each.object: each for each in self.objects(row)}
        each = found.get(row.object) or Landmarks.blank(row.image, len(self.point_names))
        return each.points, each.radius

    def load_model(self) -> "Model":
        """The model that made these results, of which the folder keeps a copy."""
        return model_from_bytes(self.model_bytes)


def read_results(folder: str | Path, key: str | Path | None = None) -> Results:
    """Open the output of `annotate`. A run made with a key needs it to find its images."""
    return Results(Path(folder), key)
