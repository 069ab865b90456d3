"""A study: a folder of images, and the labels that people have made of them."""

# Unlike pathlib, os.path is quick enough for 100,000 files.
# ruff: noqa: PTH112, PTH116, PTH118, PTH120

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, split_frame
from shapevote.io.archive import file_stat, is_archive
from shapevote.io.label_store import STORE_NAME, Labels, LabelStore, file_sample, pixel_key, same_reader
from shapevote.study.merge import MEAN, merge

# How many files are decoded in search of labelled images that were both renamed and rewritten, by whether
# the file has changed since those were labelled.
_MOST_SEARCHED = {True: 5000, False: 500}


def stores_around(folder: Path) -> list[LabelStore]:
    """The stores of a folder and of the studies that it is part of, nearest first."""
    return [store for store in map(LabelStore, (folder, *folder.parents)) if store.path.is_dir()]


def made_elsewhere(labels: Labels, store: LabelStore, folder: Path) -> bool:
    """Whether labels in a store above `folder` are those of another folder's copy of the image."""
    present = store.files_of(labels) if store.image_folder in folder.parents else []
    return bool(present) and not any(path.is_relative_to(folder) for path in present)


class _Index:
    """One store in memory, with the clues that lead from a file to its pixel hash."""

    def __init__(self, store: LabelStore, folder: Path) -> None:
        self.store, self.primary = store, store.read_settings().primary_reader
        self.labels: dict[str, list[Labels]] = {}
        self.damaged: dict[str, str] = {}
        self.by_name: dict[tuple[str, int | None], dict[tuple[int, int], str]] = {}
        self.samples: dict[int, set[tuple[str, int | None]]] = {}
        self.lost_since_s: dict[str, float] = {}
        for key in store.image_keys():
            try:
                self._add(key, [each for each in store.read(key) if not made_elsewhere(each, store, folder)])
            except ShapevoteError as error:
                self.damaged[key], self.lost_since_s[key] = str(error), 0.0

    def _add(self, key: str, labels: list[Labels]) -> None:
        if not labels:
            return
        self.labels[key] = labels
        for seen in (seen for each in labels for seen in each.sightings):
            name = os.path.normpath(self.store.image_folder / seen.name)
            self.by_name.setdefault((name, seen.frame), {})[seen.size, seen.modified_ns] = key
            self.samples.setdefault(seen.size, set()).add((seen.sample, seen.frame))
        if not any(map(self.store.files_of, labels)):
            self.lost_since_s[key] = min(each.start_s() for each in labels)


class Study:
    """The labels of the images under a folder, as they were when first asked for.

    The stores in the folder and below it count, and unless `alone` so do those of a study that the folder is
    part of. An image is decoded only if it may be one that was labelled and has since been renamed, copied or
    rewritten. `primary` overrules the study's own choice of the reader who counts.
    """

    def __init__(self, folder: str | Path, primary: str | None = None, alone: bool = False) -> None:
        self.folder, self._primary, self._alone = Path(folder).resolve(), primary, alone
        self._indexes: dict[str, _Index] = {}
        self._searched: Counter[bool] = Counter()
        self._around = lru_cache(maxsize=1024)(self._find_indexes)

    @property
    def problems(self) -> list[str]:
        """One line for each damaged label file in the stores that have been read."""
        return [line for index in self._indexes.values() for line in index.damaged.values()]

    def labels(self, image_name: str) -> list[Labels]:
        """Every reader's labels of an image. Raises `ShapevoteError` if any of them is damaged."""
        key, indexes = self._locate(image_name)
        if any(key in index.damaged for index in indexes):
            raise ShapevoteError(f"its labels are damaged: see {STORE_NAME}/{key}")
        return [labels for index in indexes for labels in index.labels.get(key, ())]

    def merge_image(
        self, image_name: str, found: Sequence[Landmarks], point_names: Sequence[str]
    ) -> list[Landmarks]:
        """One image's objects under its labels. Damaged labels give errors, as they may hold corrections."""
        try:
            labels = self.labels(image_name)
        except ShapevoteError as error:
            return [replace(each.emptied("error"), message=str(error)) for each in found]
        if not labels:
            return list(found)
        chosen = (index.primary for index in reversed(self._locate(image_name)[1]) if index.primary)
        return merge(found, labels, point_names, self._primary or next(chosen, ""))

    def merged(self, objects: Iterable[Landmarks], point_names: Sequence[str]) -> Iterator[Landmarks]:
        """Do as `merge_image` for objects that come image by image."""
        for image, found in groupby(objects, key=lambda each: each.image):
            yield from self.merge_image(image, list(found), point_names)
        stored = (labels for index in self._indexes.values() for labels in index.labels.values())
        readers = sorted({each.reader for labels in stored for each in labels})
        if self._primary and not any(same_reader(self._primary, each) for each in (MEAN, *readers)):
            known = f"; its readers are {', '.join(readers)}" * bool(readers)
            raise ShapevoteError(f"{self.folder}: has no labels by {self._primary!r}{known}")

    def labelled_images(self) -> dict[str, list[Labels]]:
        """The labels of each image under the folder that has any. Copies of an image count once."""
        images: dict[str, tuple[str, list[Labels]]] = {}
        for directory, folders, files in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name != STORE_NAME and not name.startswith("."))
            if not (indexes := self._around(directory)):
                continue
            frames = {frame for index in indexes for _, frame in index.by_name if frame is not None}
            suffixes = ["", *(f"#{frame}" for frame in sorted(frames))]
            prefix = Path(directory).relative_to(self.folder)
            files += self._labelled_members(directory, set(filter(is_archive, files)))
            for name in (file + suffix for file in sorted(files) if file[0] != "." for suffix in suffixes):
                with suppress(ShapevoteError):
                    if labels := self.labels(name := (prefix / name).as_posix()):
                        images.setdefault(self._locate(name)[0], (name, labels))
        return dict(images.values())

    def _labelled_members(self, directory: str, archives: set[str]) -> list[str]:
        """Those in a directory's zip archives, which are found by the names that they were labelled under."""
        start, indexes = os.path.join(directory, ""), self._around(directory) if archives else ()
        paths = {path for index in indexes for path, _ in index.by_name if path.startswith(start)}
        names = (path[len(start) :].replace(os.sep, "/") for path in paths)
        return [name for name in names if name.partition("/")[0] in archives]

    def _find_indexes(self, directory: str) -> tuple[_Index, ...]:
        """The stores that an image in this directory may have labels in, nearest last."""
        parent = os.path.dirname(directory)
        at_top = parent == directory or (self._alone and directory == str(self.folder))
        above = () if at_top else self._around(parent)
        if not os.path.isdir(os.path.join(directory, STORE_NAME)):
            return above
        if directory not in self._indexes:
            self._indexes[directory] = _Index(LabelStore(Path(directory)), self.folder)
        return (*above, self._indexes[directory])

    def _locate(self, image_name: str) -> tuple[str, tuple[_Index, ...]]:
        """An image's pixel hash, or nothing if no store can know it, and the stores to look in."""
        name, frame = split_frame(image_name)
        path = os.path.normpath(os.path.join(self.folder, name))
        indexes = self._around(os.path.dirname(path))
        if not any(index.labels or index.damaged for index in indexes):
            return "", ()
        known = {at: key for index in indexes for at, key in index.by_name.get((path, frame), {}).items()}
        try:
            stamp = file_stat(Path(path))
        except (OSError, ShapevoteError):  # An old table may name a file that has been renamed.
            return next(reversed(known.values()), ""), indexes
        with suppress(OSError, ShapevoteError):
            if stamp not in known and (known or self._is_suspect(path, frame, stamp, indexes)):
                known[stamp] = self._decode(path, frame, stamp, indexes)
        return known.get(stamp, ""), indexes

    def _is_suspect(
        self, path: str, frame: int | None, stamp: tuple[int, int], indexes: Sequence[_Index]
    ) -> bool:
        """Whether a file looks like a labelled one, or might be one that has gone from its place."""
        samples = {sample for index in indexes for sample in index.samples.get(stamp[0], ())}
        if samples and (file_sample(Path(path), stamp[0]), frame) in samples:
            return True
        if not (times_s := [time_s for index in indexes for time_s in index.lost_since_s.values()]):
            return False
        changed = max(stamp[1] / 1e9, os.stat(path).st_ctime) >= min(times_s)
        self._searched[changed] += 1
        return self._searched[changed] <= _MOST_SEARCHED[changed]

    def _decode(self, path: str, frame: int | None, stamp: tuple[int, int], indexes: Sequence[_Index]) -> str:
        from shapevote.io.image import read_image

        key = pixel_key(read_image(path, None, frame or 0))
        for index in indexes:
            if key in index.labels or key in index.damaged:
                index.by_name.setdefault((path, frame), {})[stamp] = key
                index.lost_since_s.pop(key, None)
        return key
