"""Reading and writing a landmark file of any format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.atomic import atomic_path
from shapevote.io.image_finder import LANDMARK_SUFFIXES, ImageFinder, split_object, without_suffix
from shapevote.io.image_source import Spacing
from shapevote.io.landmark_formats import coco, long_table, pts, slicer, viewer_tables, wide_table
from shapevote.io.landmark_formats.base import Context
from shapevote.io.reading import naming
from shapevote.io.table import Table

__all__ = ["LANDMARK_SUFFIXES", "Landmarks", "find_image", "read_landmarks", "write_landmarks"]

ONE_OBJECT_FORMATS = {
    "pts": (".pts", pts.write),
    "slicer": (".mrk.json", slicer.write),
    "napari": (".csv", viewer_tables.write_napari),
    "imagej": (".csv", viewer_tables.write_imagej),
}
MANY_OBJECT_FORMATS = {
    "csv": (".csv", long_table.write),
    "wide": (".csv", wide_table.write),
    "coco": (".json", coco.write),
}
_BY_SUFFIX = {".pts": "pts", ".mrk.json": "slicer", ".json": "coco", ".csv": "csv"}
_FILE_READERS = {"pts": pts.read, "slicer": slicer.read, "coco": coco.read}
_TABLE_READERS: dict[Callable[[list[str]], bool], Callable[[Table, Context], Iterable[Landmarks]]] = {
    long_table.is_long: long_table.read,
    viewer_tables.is_napari: viewer_tables.read_napari,
    wide_table.is_wide: wide_table.read,
    viewer_tables.is_imagej: viewer_tables.read_imagej,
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
        context = replace(options, find=find)
        with np.errstate(all="ignore"):  # absurd coordinates overflow on conversion, and are then refused
            objects = _FILE_READERS.get(format_for(path) or "", _read_table)(path, context)
        for each in map(Landmarks.checked, objects):
            # A file of one image's points does not name the image, or gives only the frame.
            unnamed = _is_unnamed(each.image)
            yield replace(each, image=own_name + each.image, object=own_object) if unnamed else each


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
    place = path.parent if image is None else Path(image)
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


def _read_table(path: Path, context: Context) -> Iterable[Landmarks]:
    table = Table(
        path,
        lambda columns: any(accepts(columns) for accepts in _TABLE_READERS),
        "the columns image, point, x and y, nor that of a wide, napari or ImageJ table",
        context.progress,
    )
    return next(read for accepts, read in _TABLE_READERS.items() if accepts(table.columns))(table, context)
