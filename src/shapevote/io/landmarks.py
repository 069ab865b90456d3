"""Reading and writing a landmark file of any format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.atomic import atomic_path
from shapevote.io.image_finder import (
    LANDMARK_SUFFIXES,
    FoundImage,
    ImageFinder,
    exported_images,
    split_object,
    without_suffix,
)
from shapevote.io.image_source import Spacing
from shapevote.io.landmark_formats import (
    coco,
    deeplabcut,
    imagej,
    label_studio,
    labelme,
    long_table,
    napari_table,
    plain_text,
    pts,
    slicer,
    tps,
    wide_table,
    xml_files,
)
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmark_formats.detect import KNOWN, detect_format
from shapevote.io.reading import naming
from shapevote.io.table import Table

__all__ = ["LANDMARK_SUFFIXES", "Landmarks", "find_image", "read_landmarks", "write_landmarks"]

ONE_OBJECT_FORMATS = {
    "pts": (".pts", pts.write),
    "slicer": (".mrk.json", slicer.write),
    "napari": (".csv", napari_table.write),
    "imagej": (".csv", imagej.write),
}
MANY_OBJECT_FORMATS = {
    "csv": (".csv", long_table.write),
    "wide": (".csv", wide_table.write),
    "coco": (".json", coco.write),
    "tps": (".tps", tps.write),
}
_BY_SUFFIX = {".pts": "pts", ".mrk.json": "slicer", ".json": "coco", ".csv": "csv", ".tps": "tps"}
_FILE_READERS = {
    "pts": pts.read,
    "slicer": slicer.read,
    "fcsv": slicer.read_fcsv,
    "xy": plain_text.read_xy,
    "yolo": plain_text.read_yolo,
}
# These name their images as the tool that wrote them knew them.
_EXPORT_READERS = {
    "coco": coco.read,
    "labelme": labelme.read,
    "cvat": xml_files.read_cvat,
    "dlib": xml_files.read_dlib,
    "label-studio": label_studio.read,
    "tps": tps.read,
}
_TABLE_READERS: dict[Callable[[list[str]], bool], Callable[[Table, Context], Iterable[Landmarks]]] = {
    long_table.is_long: long_table.read,
    napari_table.is_napari: napari_table.read,
    wide_table.is_wide: wide_table.read,
    imagej.is_imagej: imagej.read,
}


def format_for(path: str | Path) -> str | None:
    """The format that a file's suffix stands for."""
    return next((name for suffix, name in _BY_SUFFIX.items() if str(path).lower().endswith(suffix)), None)


def find_image(path: str | Path) -> Path | None:
    """The image beside a landmark file that the file is named after."""
    with naming(path):
        found, _ = ImageFinder(Path(path).parent).find_for(Path(path).name)
    return found.path if found else None


def read_landmarks(
    path: str | Path,
    image: str | Path | None = None,
    *,
    pts_convention: str | None = None,
    spacing_mm: float | Spacing | None = None,
    imagej_units: str | None = None,
) -> list[Landmarks]:
    """Read every object in a file, in the file's order and in our coordinates.

    `image` is the image file, or the folder of images; by default they are looked for beside the file. Only
    their headers are read, and only by the formats that can be in millimetres.
    """
    options = Context(spacing_mm, pts_convention, imagej_units)
    return list(read_with(Path(path), Path(path).name, _images(Path(path), image), options))


def read_with(
    path: Path, relative_name: str, images: ImageFinder | Path, options: Context
) -> Iterator[Landmarks]:
    """Read one of many files. Its image is found under `relative_name`, unless `images` is that image."""
    with naming(path):
        own_name, own_object, find = _own_image(relative_name, images)
        format = detect_format(path)
        if format is None:
            raise ShapevoteError(f"is none of the landmark files that are read: {KNOWN}")
        table = _open_table(path, options) if format == "table" else None
        is_deeplabcut = table is not None and deeplabcut.is_deeplabcut(table.headings)
        search = _searcher(relative_name, images) if format in _EXPORT_READERS or is_deeplabcut else None

        def find_exported(name: str) -> Path | None:
            found = search(name) if search and name else None
            return found.path if found else find(name)

        context = replace(options, find=find_exported)
        with np.errstate(all="ignore"):  # absurd coordinates overflow on conversion, and are then refused
            if table is None:
                objects: Iterable[Landmarks] = (_FILE_READERS | _EXPORT_READERS)[format](path, context)
            else:
                readers = (read for accepts, read in _TABLE_READERS.items() if accepts(table.columns))
                objects = next(readers, deeplabcut.read)(table, context)
        for each in map(Landmarks.checked, objects):
            # A file of one image's points does not name the image, or gives only the frame.
            if _is_unnamed(each.image):
                each = replace(each, image=own_name + each.image, object=each.object or own_object)
            elif search and (found := search(each.image)):
                each = replace(each, image=found.name)
            yield each


def holds_labels(path: Path, relative_name: str, images: ImageFinder) -> bool:
    """Whether a file that lies among images is another tool's labels, and no note or setting of it."""
    format = detect_format(path)
    if format == "table":
        return path.name.lower().startswith("collecteddata")
    if format in ("xy", "yolo"):
        return images.find_for(relative_name)[0] is not None
    return format is not None


def write_landmarks(
    path: str | Path,
    objects: Sequence[Landmarks],
    format: str | None = None,
    image: str | Path | None = None,
    *,
    pts_convention: str | None = None,
    spacing_mm: float | Spacing | None = None,
    overwrite: bool = False,
) -> None:
    """Write a file whole or not at all, in the format named or else the one that its suffix stands for.

    `image` is as for `read_landmarks`. A file that exists is left alone, unless `overwrite` is set.
    """
    options = Context(spacing_mm, pts_convention)
    write_with(
        Path(path), objects, format or format_for(path), _images(Path(path), image), options, overwrite
    )


def write_with(
    path: Path,
    objects: Sequence[Landmarks],
    format: str | None,
    images: ImageFinder | Path,
    options: Context,
    overwrite: bool = False,
) -> None:
    """Write one of many files."""
    with naming(path):
        if format not in ONE_OBJECT_FORMATS | MANY_OBJECT_FORMATS:
            raise ShapevoteError(f"choose a format: {', '.join(ONE_OBJECT_FORMATS | MANY_OBJECT_FORMATS)}")
        if format in ONE_OBJECT_FORMATS and len(objects) != 1:
            raise ShapevoteError(f"a {format} file holds one object, not {len(objects)}")
        if path.exists() and not overwrite:
            raise ShapevoteError("already exists, and labels are never overwritten")
        objects = [each.checked() for each in objects]
    find = _own_image(path.name, images)[2]
    with atomic_path(path) as temporary, naming(path):
        if format in MANY_OBJECT_FORMATS:
            MANY_OBJECT_FORMATS[format][1](temporary, objects, replace(options, find=find))
        else:
            context = replace(options, find=lambda _: find(objects[0].image))
            ONE_OBJECT_FORMATS[str(format)][1](temporary, objects[0], context)


def _images(path: Path, image: str | Path | None) -> ImageFinder | Path:
    place = exported_images(path) or path.parent if image is None else Path(image)
    return ImageFinder(place) if image is None or place.is_dir() else place


def _own_image(
    relative_name: str, images: ImageFinder | Path
) -> tuple[str, str, Callable[[str], Path | None]]:
    """The image and the object that a file is named after, and the way from a name in it to an image file."""
    stem = without_suffix(relative_name, LANDMARK_SUFFIXES)
    if isinstance(images, Path):
        return images.name, "" if images.name.startswith(stem) else split_object(stem)[1], lambda _: images
    own, own_object = images.find_for(relative_name)

    def find(name: str) -> Path | None:
        found = images.find(name) if name else own
        return found.path if found else None

    return own.name if own else split_object(stem)[0], own_object, find


def _is_unnamed(image: str) -> bool:
    return not image or (image[0] == "#" and image[1:].isdigit())


def _searcher(relative_name: str, images: ImageFinder | Path) -> Callable[[str], FoundImage | None] | None:
    return None if isinstance(images, Path) else cache(partial(images.search, beside=relative_name))


def _open_table(path: Path, context: Context) -> Table:
    return Table(
        path,
        lambda columns: any(accepts(columns) for accepts in (*_TABLE_READERS, deeplabcut.is_deeplabcut)),
        f"the columns image, point, x and y, and is none of the landmark files that are read: {KNOWN}",
        context.progress,
        by_position=deeplabcut.is_deeplabcut,
    )
