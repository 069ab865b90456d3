"""People's labels, kept beside the images and apart from every model's results.

A store is a folder that holds ``<hash of an image's pixels>/by-<reader>.json``, and a further file for each
other set of points. A change reads that file, alters only the points concerned and replaces it, all under a
lock, so two windows can share a store.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.recipe import Recipe
from shapevote.io.archive import file_stat, open_file
from shapevote.io.atomic import check_writable, write_file
from shapevote.io.reading import file_error, read_record
from shapevote.io.recipe_file import load_recipe

STORE_NAME = "shapevote-labels"
FORMAT_VERSION = 1
DECIDED = ("placed", "accepted", "missing")
MAX_READER_BYTES = 60
_LOCK_WAIT_S = 5
_SAMPLE_BYTES = 4096
_Size = Annotated[float, msgspec.Meta(gt=0)]


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """A person's decision about one point, made at `time_s` since 1970.

    A "refitted" point only followed their edit of another. It is neither measured nor trained on.
    """

    how: Literal["placed", "accepted", "missing", "refitted"]
    xy: tuple[float, float] | None = None
    time_s: float = 0.0


class ObjectLabel(msgspec.Struct, omit_defaults=True):
    """`box` is (left, top, right, bottom). It finds the object again when a rerun numbers it differently.

    `suggested` is the middle of the model's points at the last edit, and tells a later model's apart.
    `choices` are the reader's own end vertebrae and grades. An empty one asks for the computed result.
    `ruler` is the (row, column) spacing in millimetres that they took from a ruler in the film.
    """

    marks: dict[str, Mark] = {}
    rejection: str = ""
    box: tuple[float, float, float, float] | None = None
    suggested: tuple[float, float] | None = None
    choices: dict[str, str] = {}
    ruler: tuple[_Size, _Size] | None = None


class Sighting(msgspec.Struct, frozen=True):
    """A file that held these pixels, so that they can be found again without decoding every image."""

    name: str
    frame: int | None
    size: int
    modified_ns: int
    sample: str


class Labels(msgspec.Struct):
    """All that one reader has said about one set of points on one image.

    `renamed` leads from a point's former names, which an older model may use, to its present one.
    """

    version: int
    reader: str
    point_keys: tuple[str, ...] = ()
    sightings: list[Sighting] = []
    objects: dict[str, ObjectLabel] = {}
    started_s: float | None = None
    blind: bool = False
    renamed: dict[str, str] = {}

    def keys_for(self, point_names: Sequence[str]) -> tuple[str, ...]:
        """The keys in `marks` of these points: their names, or their order where either side has no names."""
        count = len(point_names)
        numbered = tuple(f"{number}/{count}" for number in range(count))
        unnamed = all(name == str(number) for number, name in enumerate(point_names))
        if len(self.point_keys) == count and (unnamed or self.point_keys == numbered):
            return self.point_keys
        present = set(self.point_keys)
        named = tuple(name if name in present else self.renamed.get(name, name) for name in point_names)
        return numbered if unnamed else named

    def is_about(self, point_names: Sequence[str]) -> bool:
        """Whether these are its points, though some may have been added or removed since."""
        shared = set(self.keys_for(point_names)).intersection(self.point_keys)
        return not self.point_keys or 2 * len(shared) > min(len(point_names), len(self.point_keys))

    def start_s(self) -> float:
        """When the reader began. Release 0.1.0 noted only the time of each mark."""
        times_s = (mark.time_s for label in self.objects.values() for mark in label.marks.values())
        return min(times_s, default=0.0) if self.started_s is None else self.started_s


class Seat(msgspec.Struct):
    reader: str
    blind: bool = False


class Settings(msgspec.Struct):
    """`model` and `results` are relative to the folder where they can be. `seats` is by login name."""

    version: int = 1
    model: str = ""
    results: str = ""
    results_key: str = ""
    spacing_mm: float | None = None
    pts_convention: str | None = None
    seats: dict[str, Seat] = {}
    primary_reader: str = ""
    renamed: dict[str, str] = {}


class _Versioned(msgspec.Struct):
    version: int


def pixel_key(image: Image) -> str:
    pixels = image.key_pixels
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype.str}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]


def file_sample(path: Path, size: int) -> str:
    """A hash of a little of the file's start and middle, which tells most files of one size apart."""
    with open_file(path) as file:
        start = file.read(_SAMPLE_BYTES)
        file.seek(size // 2)
        return hashlib.sha256(start + file.read(_SAMPLE_BYTES)).hexdigest()[:16]


def check_reader(reader: str) -> str:
    if not 0 < len(reader.strip().encode()) <= MAX_READER_BYTES:
        raise ShapevoteError(f"a reader needs a name, of at most {MAX_READER_BYTES} characters")
    return reader.strip()


def same_reader(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


class LabelStore:
    """The store in one folder of images. Nothing is created until something is saved."""

    def __init__(self, image_folder: Path) -> None:
        self.image_folder = image_folder
        self.path = image_folder / STORE_NAME
        self.recipe_path = self.path / "recipe.toml"
        self.model_path = self.path / "model.shapevote"
        self._settings_path = self.path / "workbench.json"

    def why_read_only(self) -> str:
        """Empty if labels can be saved."""
        try:
            check_writable(self._settings_path)
        except ShapevoteError as error:
            return (
                f"{self.image_folder}: labels cannot be saved here ({str(error).rpartition(': ')[2]}); "
                "copy the images to a folder that you can write to"
            )
        return ""

    def read_recipe(self) -> Recipe:
        return load_recipe(self.recipe_path) if self.recipe_path.is_file() else Recipe()

    def read_settings(self) -> Settings:
        return read_record(self._settings_path, Settings) if self._settings_path.is_file() else Settings()

    def save_settings(self, settings: Settings) -> None:
        write_file(self._settings_path, msgspec.json.encode(settings))

    def image_keys(self) -> list[str]:
        return sorted({path.parent.name for path in self.path.glob("*/by-*.json")})

    def read(self, key: str) -> list[Labels]:
        """Every reader's labels of one image."""
        return [_read_labels(path) for path in sorted((self.path / key).glob("by-*.json"))]

    def read_all(self) -> Iterator[tuple[str, Labels]]:
        """All the labels that can be read."""
        for key in self.image_keys():
            with suppress(ShapevoteError):
                yield from ((key, labels) for labels in self.read(key))

    def sighting(self, path: Path, frame: int | None) -> Sighting:
        size, modified_ns = file_stat(path)
        name = path.relative_to(self.image_folder).as_posix()
        return Sighting(name, frame, size, modified_ns, file_sample(path, size))

    def files_of(self, labels: Labels) -> list[Path]:
        """The files that these labels were made on, and that seem to be there still."""
        paths = []
        for seen in labels.sightings:
            with suppress(OSError, ShapevoteError):
                size, modified_ns = file_stat(path := self.image_folder / seen.name)
                if size == seen.size and (
                    modified_ns == seen.modified_ns or file_sample(path, size) == seen.sample
                ):
                    paths.append(path)
        return paths

    def rename_point(self, point_names: Sequence[str], old: str, new: str) -> None:
        """Give a renamed point its labels. Those under the old name stay, so a crash loses nothing."""
        settings = self.read_settings()
        renamed = {former: new if now == old else now for former, now in settings.renamed.items()}
        self.save_settings(msgspec.structs.replace(settings, renamed=renamed | {old: new}))
        for key, found in [each for each in self.read_all() if each[1].is_about(point_names)]:
            with self.edit(key, found.reader, found.point_keys) as labels:
                labels.point_keys = tuple(new if name == old else name for name in labels.point_keys)
                for label in labels.objects.values():
                    if old in label.marks:
                        label.marks[new] = label.marks[old]

    @contextmanager
    def edit(self, key: str, reader: str, point_names: Sequence[str]) -> Iterator[Labels]:
        """Yield a reader's labels of these points as they are on disk, and save them when the block ends."""
        from filelock import FileLock, Timeout

        reader = check_reader(reader)
        stem = f"by-{quote(reader.casefold(), safe='')}"
        path = self.path / key / f"{stem}.json"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), timeout=_LOCK_WAIT_S):
                for number in count(2):
                    labels = _read_labels(path) if path.exists() else Labels(FORMAT_VERSION, reader)
                    if labels.is_about(point_names):
                        break
                    path = path.with_name(f"{stem}+{number}.json")
                is_blank = not any(
                    label.marks or label.rejection or label.choices or label.ruler
                    for label in labels.objects.values()
                )
                labels.started_s = time.time() if is_blank else labels.start_s()
                labels.point_keys, labels.renamed = labels.keys_for(point_names), self.read_settings().renamed
                yield labels
                write_file(path, msgspec.json.encode(labels))
        except Timeout as error:
            raise file_error(path, "not saved, because another window holds it") from error
        except OSError as error:
            raise file_error(path, f"cannot be written: {error.strerror or error}") from error


def _read_labels(path: Path) -> Labels:
    if (version := read_record(path, _Versioned).version) != FORMAT_VERSION:
        raise file_error(path, f"labels of format {version}; this shapevote reads {FORMAT_VERSION}")
    return read_record(path, Labels)
