"""Gathering the labels in a folder, or in one file, into a set that agrees with itself."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.image_finder import LANDMARK_SUFFIXES, ImageFinder, loosely
from shapevote.io.label_store import STORE_NAME
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmarks import holds_labels, read_with
from shapevote.io.reading import file_error, naming
from shapevote.study.folders import IMAGES, LANDMARKS, image_folder, is_batch_folder

_SAME_POINT_PX = 0.01
# The first lines that napari, shapevote and ImageJ give to a table of points.
_VIEWER_HEADER = re.compile(rb"index,axis-0|N,X,Y,Unit| ?[,\t](.*[,\t])?X[,\t]Y\b")

Sourced = tuple[Path, Landmarks]


def gather_labels(source: Path, images: ImageFinder, options: Context, need_images: bool) -> list[Sourced]:
    """Give each labelled object once, with the file that it came from. All have the same points."""
    found: dict[tuple[str, str], Sourced] = {}
    for path, relative in _label_files(source, images):
        # Predictions are no labels. Only `convert`, which needs no images, may want them.
        predicted = path != source and path.name == LANDMARKS and is_batch_folder(path.parent)
        if predicted and (need_images or path.parent != source):
            continue
        for each in _read(path, relative, images, options, need_images):
            other_path, other = found.setdefault((each.image, each.object), (path, each))
            if other is not each:
                if other.points.shape != each.points.shape or not np.allclose(
                    other.points, each.points, rtol=0, atol=_SAME_POINT_PX, equal_nan=True
                ):
                    raise file_error(
                        path, f"labels {each.image} differently from {other_path}; keep one of them"
                    )
                merged = replace(other, names=other.names or each.names, person=other.person or each.person)
                found[each.image, each.object] = other_path, merged
    return _in_one_order(list(found.values()))


def _label_files(source: Path, images: ImageFinder) -> Iterator[tuple[Path, str]]:
    if not source.is_dir():
        yield source, source.name
        return

    def refuse(error: OSError) -> None:
        raise file_error(error.filename, f"cannot be read: {error.strerror}")

    for directory, folders, files in os.walk(source, onerror=refuse):
        folders[:] = sorted(
            name
            for name in folders
            if name != STORE_NAME and name[0] != "." and not _holds_results(Path(directory, name))
        )
        # An archive is nearly all images, and making a Path for each would be most of the work.
        for name in sorted(name for name in files if name.lower().endswith(LANDMARK_SUFFIXES)):
            path = Path(directory, name)
            if name[0] != "." and _holds_labels(path, source, images):
                yield path, path.relative_to(source).as_posix()


def _holds_results(folder: Path) -> bool:
    """A model's own results are no labels, even if they were saved among the images."""
    tables = (folder / IMAGES).exists() and (folder / LANDMARKS).exists()
    return tables and not _annotated_in_place(folder)


def _annotated_in_place(folder: Path) -> bool:
    return is_batch_folder(folder) and image_folder(folder).resolve() == folder.resolve()


def _holds_labels(path: Path, source: Path, images: ImageFinder) -> bool:
    name = path.name.lower()
    if name.endswith((".pts", ".mrk.json")) or name == LANDMARKS:
        return True
    relative = path.relative_to(source).as_posix()
    with naming(path):
        if not name.endswith((".csv", ".tsv")) or name.startswith("collecteddata"):
            return holds_labels(path, relative, images)
        named_after_image = images.find_for(relative)[0] is not None
        with path.open("rb") as file:
            return named_after_image or bool(_VIEWER_HEADER.match(file.readline(1000)))


def _read(
    path: Path, relative: str, images: ImageFinder, options: Context, need_images: bool
) -> Iterator[Landmarks]:
    # Names in a table start from the table's own folder.
    prefix = relative[: -len(path.name)] if path.name.lower() == LANDMARKS else ""
    for each in read_with(path, relative, images, options):
        if not each.has_points:
            continue
        with naming(path):
            image = images.find(prefix + each.image)
            if image is None and need_images:
                raise ShapevoteError(
                    f"has labels for {each.image}, but there is no such image in {images.folder}"
                )
        yield replace(each, image=image.name if image else prefix + each.image)


def _in_one_order(labels: list[Sourced]) -> list[Sourced]:
    """Check the counts. Where files name the same points in another order, the names decide."""
    if not labels:
        return []
    labels = _with_absent_points(labels)
    usual = Counter(len(each.points) for _, each in labels).most_common(1)[0][0]
    for path, each in labels:
        if len(each.points) != usual:
            raise file_error(
                path, f"has {len(each.points)} points for {each.image}, but most labels have {usual}"
            )
    namings = Counter(each.names for _, each in labels if each.names)
    names = namings.most_common(1)[0][0] if namings else ()
    orders = {}
    for other, path in {each.names: path for path, each in labels if each.names}.items():
        if (order := _order_of(names, other)) is not None:
            orders[other] = order
        elif not (_are_counted(names) and _are_counted(other)):
            odd, lacking = min(set(other) - set(names)), min(set(names) - set(other))
            raise file_error(path, f"has a point {odd[:40]!r}, and lacks the {lacking[:40]!r} of most labels")
    shared = names if len(orders) == len(namings) else ()
    return [
        (
            path,
            replace(
                each.moved(np.argsort(orders.get(each.names, range(usual))), shared, usual),
                ordered=each.ordered or not shared,
            ),
        )
        for path, each in labels
    ]


def _with_absent_points(labels: list[Sourced]) -> list[Sourced]:
    """A tool that labels each click leaves out a point that is missing. The fullest file names them all."""
    fullest = max((each.names for _, each in labels), key=len)
    places = {name: place for place, name in enumerate(fullest)}

    def filled(each: Landmarks) -> Landmarks:
        if each.ordered or not (each.names and places.keys() >= set(each.names)):
            return each
        return replace(
            each.moved([places[name] for name in each.names], fullest, len(fullest)), ordered=False
        )

    return [(path, filled(each)) for path, each in labels]


def _order_of(names: tuple[str, ...], other: tuple[str, ...]) -> list[int] | None:
    """Where each of the names is among the others, which may differ in case unless that is ambiguous."""
    for spelt in (str, loosely):
        position = {spelt(name): number for number, name in enumerate(other)}
        if len(position) == len(other) and position.keys() == set(map(spelt, names)):
            return [position[spelt(name)] for name in names]
    return None


def _are_counted(names: tuple[str, ...]) -> bool:
    """Slicer calls points F-1, F-2 and so on, with a prefix that may differ from file to file."""
    prefix = names[0].removesuffix("1")
    return all(name == f"{prefix}{number}" for number, name in enumerate(names, 1))
