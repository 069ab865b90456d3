"""Finding people's labels for image files, and preferring them to any other points."""

import os
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.point_order import point_places
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import atomic_path
from shapevote.io.label_store import (
    DECIDED,
    STORE_NAME,
    Labels,
    LabelStore,
    Mark,
    ObjectLabel,
    file_sample,
    pixel_key,
)
from shapevote.io.recipe_file import load_recipe

DATABASE = "progress.sqlite"
"""`annotate` keeps this file beside its tables."""
_SOURCE_FILE = "image-folder.json"
_MAX_FILES_TO_DECODE = 500


@dataclass(frozen=True, eq=False)
class Preferred:
    """One object's points, with people's decisions laid over them.

    `origins` holds each point's `Mark.how`, or "model". `reader` rejected it, or else made the last change.
    """

    points: np.ndarray
    origins: tuple[str, ...]
    rejection: str = ""
    reader: str = ""

    @property
    def by_person(self) -> np.ndarray:
        return np.isin(self.origins, DECIDED)

    @property
    def complete(self) -> bool:
        return all(origin in DECIDED for origin in self.origins)


def split_frame(image_name: str) -> tuple[str, int | None]:
    """Part ``scan.dcm#3`` into the file's name and the frame."""
    match = re.fullmatch(r"(.+)#(\d+)", image_name)
    return (match[1], int(match[2])) if match else (image_name, None)


def matching_object(name: str, label: ObjectLabel, found: Mapping[str, np.ndarray]) -> str:
    """Which of the found objects a stored label is about, or a name that none of them has.

    Numbers follow the order of the scores, which changes with the model, so numbered objects match by place.
    """
    if name in SIDES or (name == "" and "" in found) or label.box is None:
        return name
    low, high = np.reshape(label.box, (2, 2))
    distances = {
        other: np.linalg.norm(np.nanmin(points, 0) + np.nanmax(points, 0) - low - high) / 2
        for other, points in found.items()
        if np.isfinite(points).any()
    }
    nearest = min(distances, key=distances.__getitem__, default=None)
    if nearest is not None and distances[nearest] <= np.linalg.norm(high - low) / 3:
        return nearest
    if not distances and len(found) == 1:
        return next(iter(found)) if name == "" else name
    return f"own-{name}" if name in found else name


def lay_over(
    labels: Sequence[Labels], found: Mapping[str, np.ndarray], point_names: Sequence[str]
) -> dict[str, Preferred]:
    """Merge the readers' labels of one image: the latest change wins, and anyone's rejection stands."""
    marks: dict[str, list[tuple[Mark, int, str]]] = {}
    rejections: dict[str, tuple[str, str]] = {}
    for each in labels:
        keys = each.keys_for(point_names)
        for stored_name, label in each.objects.items():
            own = [(label.marks[key], n, each.reader) for n, key in enumerate(keys) if key in label.marks]
            if own or label.rejection:
                name = matching_object(stored_name, label, found)
                marks.setdefault(name, []).extend(own)
                if label.rejection:
                    rejections[name] = label.rejection, each.reader
    merged = {}
    for name, changes in marks.items():
        points = np.array(found.get(name, np.full((len(point_names), 2), np.nan)), float)
        origins, reader = ["model"] * len(point_names), ""
        changes.sort(key=lambda change: (change[0].how in DECIDED, change[0].time_s))
        for mark, number, reader in changes:  # noqa: B007 (the last reader is the one reported)
            agrees = origins[number] == "placed" and mark.xy == tuple(points[number])
            points[number], origins[number] = mark.xy or np.nan, "placed" if agrees else mark.how
        merged[name] = Preferred(points, tuple(origins), *rejections.get(name, ("", reader)))
    return merged


class _Index:
    """One store in memory, with the clues that lead from a file to its pixel hash."""

    def __init__(self, store: LabelStore) -> None:
        self.store = store
        self.labels: dict[str, list[Labels]] = {}
        self.by_name: dict[tuple[str, int | None], dict[tuple[int, int], str]] = {}
        self.samples: dict[int, set[tuple[str, int | None]]] = {}
        for key, labels in store.read_all():
            self.labels.setdefault(key, []).append(labels)
            for seen in labels.sightings:
                name = os.path.normpath(store.image_folder / seen.name)
                self.by_name.setdefault((name, seen.frame), {})[seen.size, seen.modified_ns] = key
                self.samples.setdefault(seen.size, set()).add((seen.sample, seen.frame))


class OwnLabels:
    """People's labels for the images under a folder, as they were when first asked for.

    The stores in an image's own folder and in every folder above it count. An image is decoded only if it
    looks like one that was labelled and has since been renamed, copied or rewritten.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self._indexes: dict[str, tuple[_Index, ...]] = {}
        self._lock = threading.RLock()

    def prefer(
        self, image_name: str, found: Mapping[str, np.ndarray], point_names: Sequence[str]
    ) -> dict[str, Preferred]:
        """The objects of one image that a person has touched, with `found` filling in the other points."""
        return lay_over(self.labels(image_name), found, point_names)

    def labels(self, image_name: str, decode: bool = False) -> list[Labels]:
        """Every reader's labels of an image. With `decode`, it is hashed even if no clue points to it."""
        name, frame = split_frame(image_name)
        path = os.path.normpath(os.path.join(self.folder, name))  # noqa: PTH118 - pathlib is too slow for 100,000
        indexes = self.indexes(os.path.dirname(path))  # noqa: PTH120
        key = self._key(path, frame, indexes, decode) if any(index.labels for index in indexes) else None
        return [labels for index in indexes for labels in index.labels.get(key or "", ())]

    def indexes(self, directory: str) -> tuple[_Index, ...]:
        with self._lock:
            if directory not in self._indexes:
                store = LabelStore(Path(directory))
                parent = str(store.image_folder.parent)
                above = self.indexes(parent) if parent != directory else ()
                self._indexes[directory] = (*above, _Index(store)) if os.path.isdir(store.path) else above  # noqa: PTH112
            return self._indexes[directory]

    def _key(self, path: str, frame: int | None, indexes: Sequence[_Index], decode: bool) -> str | None:
        known = {
            stamp: key for index in indexes for stamp, key in index.by_name.get((path, frame), {}).items()
        }
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            return next(reversed(known.values()), None)  # An old table may name a file that has been renamed.
        if (status.st_size, status.st_mtime_ns) in known:
            return known[status.st_size, status.st_mtime_ns]
        samples = {sample for index in indexes for sample in index.samples.get(status.st_size, ())}
        with suppress(OSError, ShapevoteError):
            if decode or known or (samples and (file_sample(Path(path), status.st_size), frame) in samples):
                return pixel_key(_read(Path(path), None, frame).pixels)
        return None


def _read(path: Path, spacing_mm: float | None, frame: int | None) -> Image:
    from shapevote.io.image import read_image

    return read_image(path, spacing_mm, frame or 0)


def _labelled_images(own: OwnLabels) -> Iterator[tuple[str, list[Labels]]]:
    """Each image under the folder that has labels. Copies of an image count once."""
    names, wanted = [], {}
    for directory, folders, files in os.walk(own.folder):
        folders[:] = sorted(name for name in folders if name != STORE_NAME and not name.startswith("."))
        if indexes := own.indexes(directory):
            prefix = Path(directory).relative_to(own.folder)
            names += [(prefix / name).as_posix() for name in sorted(files) if not name.startswith(".")]
            wanted.update({id(index): index for index in indexes})
    every = [labels for index in wanted.values() for readers in index.labels.values() for labels in readers]
    frames = {seen.frame for labels in every for seen in labels.sightings} - {None}
    suffixes = ["", *(f"#{frame}" for frame in sorted(frames))]  # type: ignore[type-var]
    inside = [index for index in wanted.values() if index.store.image_folder.is_relative_to(own.folder)]
    lost = {id(labels) for index in inside for readers in index.labels.values() for labels in readers}
    seen_labels, seen_names = set(), set()
    for decode in (False, True):
        # The second pass finds files that were both renamed and rewritten, as by an anonymiser.
        if decode and (not lost or len(names) * len(suffixes) > _MAX_FILES_TO_DECODE):
            return
        for name in (name + suffix for name in names for suffix in suffixes):
            labels = [] if name in seen_names else own.labels(name, decode)
            if labels and id(labels[0]) not in seen_labels:
                seen_labels.add(id(labels[0]))
                seen_names.add(name)
                lost -= {id(each) for each in labels}
                yield name, labels


def _point_names(dataset: Dataset, own: OwnLabels, labels: Sequence[Labels]) -> tuple[str, ...]:
    """What the workbench calls the data set's points: as the folder's recipe does, if there is one."""
    paths = [index.store.recipe_path for index in own.indexes(str(own.folder))]
    recipe = next((load_recipe(path) for path in reversed(paths) if path.is_file()), Recipe())
    names = recipe.point_names
    if dataset.examples:
        in_files = dataset.point_names or ("",) * len(dataset.examples[0].points)
        with suppress(ShapevoteError):
            if names:
                return tuple(names[place] for place in point_places(in_files, recipe))
        return tuple(name or str(number) for number, name in enumerate(in_files))
    keys = max(Counter(each.point_keys for each in labels).items(), key=lambda item: item[1])[0]
    return names or tuple(re.sub(rf"^(\d+)/{len(keys)}$", r"\1", key) for key in keys)


def prefer_own_labels(dataset: Dataset, folder: str | Path, spacing_mm: float | None = None) -> Dataset:
    """Lay people's labels over a data set, add the images that only they label, and drop rejected objects."""
    own = OwnLabels(folder)
    labelled = dict(_labelled_images(own))
    if not labelled:
        return dataset
    point_names = _point_names(dataset, own, [each for labels in labelled.values() for each in labels])
    images: dict[str, dict[str, Example]] = {}
    for example in dataset:
        images.setdefault(example.name, {})[example.object] = example
    for name in dict.fromkeys([*images, *labelled]):
        objects = images.setdefault(name, {})
        found = {key: example.points for key, example in objects.items()}
        file, frame = split_frame(name)
        for key, preferred in lay_over(labelled.get(name) or own.labels(name), found, point_names).items():
            points = np.where(preferred.by_person[:, None], preferred.points, found.get(key, np.nan))
            if preferred.rejection or np.isnan(points).all():
                objects.pop(key, None)
            elif key in objects:
                objects[key] = replace(objects[key], points=points)
            elif preferred.by_person.mean() > 0.5:
                load = partial(_read, own.folder / file, spacing_mm, frame)
                objects[key] = Example(name, points, load, key)
    examples = tuple(example for objects in images.values() for example in objects.values())
    named = point_names != tuple(map(str, range(len(point_names))))
    return replace(
        dataset, examples=examples, point_names=dataset.point_names or (point_names if named else None)
    )


class _Source(msgspec.Struct):
    version: int
    relative: str
    absolute: str


def remember_image_folder(output: str | Path, folder: str | Path) -> None:
    """Note, beside a batch's tables, which folder their image names start from."""
    output, folder = Path(output).resolve(), Path(folder).resolve()
    relative = os.path.relpath(folder, output) if folder.anchor == output.anchor else str(folder)
    with atomic_path(output / _SOURCE_FILE) as temporary:
        temporary.write_bytes(msgspec.json.encode(_Source(1, Path(relative).as_posix(), str(folder))))


def image_folder(table_folder: str | Path) -> Path:
    """The folder that the image names in a table start from: as remembered, or else the table's own."""
    path = Path(table_folder).resolve() / _SOURCE_FILE
    if not path.is_file():
        return path.parent
    try:
        source = msgspec.json.decode(path.read_bytes(), type=_Source)
    except (OSError, msgspec.DecodeError) as error:
        raise ShapevoteError(f"{path}: cannot be read: {error}") from error
    # Images and results that were moved together keep their relative path; results moved alone do not.
    beside, absolute = (path.parent / source.relative).resolve(), Path(source.absolute)
    moved_together = beside.is_dir() and (beside.name == absolute.name or not absolute.is_dir())
    return beside if moved_together else absolute
