"""Reading a run's output folder, finished or not, as for a review of its most doubtful images."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapevote.batch.data_frames import read_frame
from shapevote.batch.discovery import common_root
from shapevote.batch.places import folder_with
from shapevote.batch.store import open_store
from shapevote.batch.summary import doubt_order
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name, split_frame
from shapevote.io.model_file import describe_model, model_from_bytes
from shapevote.io.table import read_table
from shapevote.study.folders import image_folder

if TYPE_CHECKING:
    import pandas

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
            self.keyed, self._root_digest, self.columns = store.is_keyed(), store.fact("root"), store.columns
            self.point_names, self.count = store.point_names, store.count_rows()
        if not self.model_bytes:
            raise ShapevoteError(f"{folder}: holds no results yet")
        self.recipe, self.residuals = describe_model(self.model_bytes)

    @cached_property
    def _keyed_paths(self) -> dict[str, str]:
        return (
            {row["image"]: row["path"] for row in read_table(self._key, ["image", "path"])}
            if self._key
            else {}
        )

    @cached_property
    def root(self) -> Path:
        """The folder of images. A keyed run needs its key to find that."""
        if not self.keyed:
            return image_folder(self.folder).resolve()
        if not self._key:
            raise ShapevoteError(f"{self.folder}: names its images by id; give its key with --key KEY.csv")
        paths = [Path(self._keyed_paths[row.image]) for row in self.rows if row.image in self._keyed_paths]
        if not paths:
            raise ShapevoteError(f"{self._key}: is not the key of {self.folder}")
        return folder_with(self._root_digest, paths[0].parents) or common_root(paths)

    def table(self, name: str = "measurements") -> "pandas.DataFrame":
        """The run's "measurements", "images", "landmarks" or "skipped", as last written."""
        return read_frame(self.folder, name)

    @cached_property
    def rows(self) -> list[Row]:
        """The most doubtful first."""
        paths, rows = self._keyed_paths, []
        with open_store(self.folder) as store:
            for each in store.rows():
                frame, file = None if each["frame"] < 0 else each["frame"], each["file"]
                image, original = (
                    frame_name(file, frame),
                    each["first_copy"] and frame_name(each["first_copy"], frame),
                )
                location = (
                    f"{self.root}{os.sep}{os.fsdecode(each['path'])}" if each["path"] else paths.get(image)
                )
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


class UnkeyedResults(Results):
    """A keyed run as the holder of its key reviews it: with paths for names, as labels have."""

    def __init__(self, folder: Path, key: str | Path) -> None:
        super().__init__(folder, key)
        by_id = Results(folder, key)
        self.root, self._names = by_id.root, {}
        for row in by_id.rows:
            relative = Path(os.path.relpath(row.path, self.root)).as_posix() if row.path else row.file
            self._names[row.image] = frame_name(relative, split_frame(row.image)[1])
        self.rows = [row._replace(image=self._names[row.image]) for row in by_id.rows]

    def objects(self, row: Row | None = None) -> Iterator[Landmarks]:
        with open_store(self.folder) as store:
            for each in (each for image in store.images(row.file if row else None) for each in image.objects):
                name, original = self._names[each.image], self._names.get(each.duplicate_of, "")
                if row is None or name == row.image:
                    yield replace(each, image=name, duplicate_of=original)


def read_results(folder: str | Path, key: str | Path | None = None) -> Results:
    """Open the output of `annotate`. A run made with a key needs it to find its images."""
    return Results(Path(folder), key)
