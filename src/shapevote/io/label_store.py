"""People's labels, kept beside the images and apart from every model's results.

A store is a folder that holds ``<hash of an image's pixels>/by-<reader>.json``. A change reads that
file, alters only the points concerned and replaces it, all under a lock, so two windows can share a store.
"""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from shapevote.core.errors import ShapevoteError
from shapevote.io.atomic import atomic_path

STORE_NAME = "shapevote-labels"
FORMAT_VERSION = 1
DECIDED = ("placed", "accepted", "missing")
MAX_READER_BYTES = 60
_LOCK_WAIT_S = 5
_SAMPLE_BYTES = 4096


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """A person's decision about one point, made at `time_s` since 1970.

    A "refitted" point only followed their edit of another. It is exported as seen, but never trained on.
    """

    how: Literal["placed", "accepted", "missing", "refitted"]
    xy: tuple[float, float] | None = None
    time_s: float = 0.0


class ObjectLabel(msgspec.Struct, omit_defaults=True):
    """`box` is (left, top, right, bottom). It finds the object again when a rerun numbers it differently."""

    marks: dict[str, Mark] = {}
    rejection: str = ""
    box: tuple[float, float, float, float] | None = None


class Sighting(msgspec.Struct, frozen=True):
    """A file that held these pixels, so that they can be found again without decoding every image."""

    name: str
    frame: int | None
    size: int
    modified_ns: int
    sample: str


class Labels(msgspec.Struct):
    """All that one reader has said about one image."""

    version: int
    reader: str
    point_keys: tuple[str, ...] = ()
    sightings: list[Sighting] = []
    objects: dict[str, ObjectLabel] = {}

    def keys_for(self, point_names: Sequence[str]) -> tuple[str, ...]:
        """The keys in `marks` of these points: their names, or their order where either side has no names."""
        count = len(point_names)
        numbered = tuple(f"{number}/{count}" for number in range(count))
        unnamed = all(name == str(number) for number, name in enumerate(point_names))
        if len(self.point_keys) == count and (unnamed or self.point_keys == numbered):
            return self.point_keys
        return numbered if unnamed else tuple(point_names)


class _Versioned(msgspec.Struct):
    version: int


def pixel_key(pixels: np.ndarray) -> str:
    digest = hashlib.sha256(f"{pixels.shape}{pixels.dtype.str}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]


def file_sample(path: Path, size: int) -> str:
    """A hash of a little of the file's start and middle, which tells most files of one size apart."""
    with path.open("rb") as file:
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

    def check_writable(self) -> None:
        try:
            with tempfile.TemporaryFile(dir=self.path if self.path.is_dir() else self.image_folder):
                pass
        except OSError as error:
            raise ShapevoteError(
                f"{self.image_folder}: labels cannot be saved here ({error.strerror}); "
                "copy the images to a folder that you can write to"
            ) from error

    def read(self, key: str) -> list[Labels]:
        """Every reader's labels of one image."""
        return [_read_labels(path) for path in sorted((self.path / key).glob("by-*.json"))]

    def read_all(self) -> Iterator[tuple[str, Labels]]:
        for path in sorted(self.path.glob("*/by-*.json")):
            yield path.parent.name, _read_labels(path)

    def sighting(self, path: Path, frame: int | None) -> Sighting:
        status = path.stat()
        name = path.relative_to(self.image_folder).as_posix()
        return Sighting(name, frame, status.st_size, status.st_mtime_ns, file_sample(path, status.st_size))

    def copy_point(self, old: str, new: str) -> None:
        """Give a renamed point its labels. Those under the old name stay, so a crash loses nothing."""
        for key, reader in [(key, labels.reader) for key, labels in self.read_all()]:
            with self.edit(key, reader) as labels:
                labels.point_keys = tuple(new if name == old else name for name in labels.point_keys)
                for label in labels.objects.values():
                    if old in label.marks:
                        label.marks[new] = label.marks[old]

    @contextmanager
    def edit(self, key: str, reader: str) -> Iterator[Labels]:
        """Yield a reader's labels as they are on disk now, and save them when the block ends."""
        reader = check_reader(reader)
        path = self.path / key / f"by-{quote(reader.casefold(), safe='')}.json"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock"), timeout=_LOCK_WAIT_S):
                labels = _read_labels(path) if path.exists() else Labels(FORMAT_VERSION, reader)
                yield labels
                with atomic_path(path) as temporary:
                    temporary.write_bytes(msgspec.json.encode(labels))
        except Timeout as error:
            raise ShapevoteError(f"{path}: not saved, because another window holds it") from error
        except OSError as error:
            raise ShapevoteError(f"{path}: cannot be written: {error.strerror or error}") from error


def stores_above(folder: Path) -> list[LabelStore]:
    """The stores that exist in a folder and in those above it, nearest first."""
    return [store for store in map(LabelStore, (folder, *folder.parents)) if store.path.is_dir()]


def _read_labels(path: Path) -> Labels:
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=_Versioned).version
        if version != FORMAT_VERSION:
            raise ShapevoteError(f"{path}: labels of format {version}; this shapevote reads {FORMAT_VERSION}")
        return msgspec.json.decode(data, type=Labels)
    except (OSError, msgspec.DecodeError) as error:
        raise ShapevoteError(f"{path}: these labels cannot be read: {error}") from error
