"""Outlines as labels: labelme's shapes, COCO's polygons and masks, joined to any landmarks beside them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapevote.core.dataset import Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.io.image import open_image
from shapevote.io.image_finder import FoundImage, ImageFinder
from shapevote.io.landmark_formats import coco, labelme
from shapevote.io.landmark_formats.base import check_stated_size
from shapevote.io.landmark_formats.detect import detect_format
from shapevote.io.mask_files import read_masks
from shapevote.io.reading import naming

_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64)

Drawn = tuple[FoundImage, str, Outline]
"""An outline with its image and the name of its object."""


def read_outlines(source: Path, images: ImageFinder, holds_results: Callable[[Path], bool]) -> list[Drawn]:
    """The outlines in one JSON file, or in a folder's JSON files and masks. A batch's own are no labels."""
    if not source.is_dir():
        return _read_json(source, source.name, images) if source.suffix.lower() == ".json" else []
    drawn = [(image, "", each) for image, each in read_masks(source, images, holds_results(source))]
    origins = {(image.name, each.name): source for image, _, each in drawn}
    for path in _json_files(source, holds_results):
        # A set often comes in two forms, such as labelme's files and the COCO file made from them.
        for image, object_name, outline in _read_json(path, path.relative_to(source).as_posix(), images):
            if origins.setdefault((image.name, outline.name), path) == path:
                drawn.append((image, object_name, outline))
    return drawn


def with_outlines(
    examples: Sequence[Example], drawn: Sequence[Drawn], loader: Callable[[FoundImage], Callable[[], Image]]
) -> list[Example]:
    """Give each outline to its object's landmarks, or to the nearest in its image, or to a new example."""
    blank = np.full((len(examples[0].points) if examples else 0, 2), np.nan)
    by_image: dict[str, dict[str, Example]] = defaultdict(dict)
    for example in examples:
        by_image[example.name][example.object] = example
    with_landmarks = set(by_image)
    for image, object_name, outline in drawn:
        objects = by_image[image.name]
        if object_name not in objects and image.name in with_landmarks and (not object_name or "" in objects):
            object_name = min(objects.values(), key=lambda each: _apart(each, outline)).object
        owner = objects.get(object_name) or Example(image.name, blank, loader(image), object_name)
        objects[object_name] = replace(owner, outlines=(*owner.outlines, outline))
    return [example for objects in by_image.values() for example in objects.values()]


def _apart(example: Example, outline: Outline) -> float:
    return float(np.linalg.norm(np.nanmean(example.points, axis=0) - outline.vertices.mean(axis=0)))


def _json_files(source: Path, holds_results: Callable[[Path], bool]) -> Iterator[Path]:
    for directory, folders, files in os.walk(source):
        results = holds_results(Path(directory))
        if results and Path(directory) != source:
            folders.clear()
            continue
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not (results and name == "labelme")
        )
        for name in sorted(files):
            if name.lower().endswith(".json") and not name.lower().endswith(".mrk.json") and name[0] != ".":
                yield Path(directory, name)


def _read_json(path: Path, relative: str, images: ImageFinder) -> list[Drawn]:
    with naming(path):
        reader = {"labelme": _read_labelme, "coco": _read_coco}.get(detect_format(path) or "")
        return reader(path, relative, images) if reader else []


def _read_labelme(path: Path, relative: str, images: ImageFinder) -> list[Drawn]:
    file = labelme.read_labelme(path)
    shapes = [shape for shape in file.shapes if shape.shape_type not in ("point", "points")]
    if not shapes:
        return []
    image = images.find_for(relative)[0] or _find(images, file.image_path, relative)
    size = _checked_size(image, file.image_height, file.image_width)
    # A group's number means an object only if it parts two outlines of one name.
    groups = {shape.group_id for shape in shapes}
    grouped = len({(each.label, each.group_id) for each in shapes}) > len({each.label for each in shapes})
    drawn = []
    for shape in shapes:
        vertices = _vertices(shape)
        # Boxes and single strokes beside polygons are notes: a crop, a ruler.
        if vertices is not None:
            outline = Outline(shape.label.strip(), vertices, size, shape.shape_type != "linestrip")
            drawn.append((image, str(shape.group_id) if grouped and None not in groups else "", outline))
    return drawn


def _vertices(shape: labelme.Shape) -> np.ndarray | None:
    if shape.shape_type == "circle" and len(shape.points) == 2:
        centre, rim = (complex(*point) for point in shape.points)
        circle = centre + abs(rim - centre) * _CIRCLE
        return np.column_stack([circle.real, circle.imag])
    if shape.shape_type == "mask":
        raise ShapevoteError(
            f"{shape.label!r} is a painted mask; export it as a mask image, or draw a polygon"
        )
    return np.array(shape.points) if shape.shape_type in ("polygon", "linestrip", None) else None


def _read_coco(path: Path, relative: str, images: ImageFinder) -> list[Drawn]:
    file = coco.read_coco(path)
    entries, names = {each.id: each for each in file.images}, {each.id: each.name for each in file.categories}
    drawn = []
    for each in file.annotations:
        if not each.segmentation or (each.keypoints and isinstance(each.segmentation, dict)):
            continue
        if (entry := entries.get(each.image_id)) is None:
            raise ShapevoteError(f"an annotation has the image_id {each.image_id!r}, which names no image")
        if isinstance(each.segmentation, dict):
            raise ShapevoteError(f"{entry.file_name} has a run-length mask; export polygons or mask images")
        image = _find(images, entry.file_name, relative)
        size = _checked_size(image, entry.height, entry.width)
        name = names.get(each.category_id, "").strip() or f"label_{each.category_id}"
        for polygon in each.segmentation if isinstance(each.segmentation[0], list) else [each.segmentation]:
            if np.size(polygon) % 2:
                raise ShapevoteError(f"{entry.file_name} has a polygon with an x but no y")
            # Keypoint tools fill the field with the object's box.
            if not (each.keypoints and np.size(polygon) <= 8):
                drawn.append((image, each.object or "", Outline(name, np.reshape(polygon, (-1, 2)), size)))
    return drawn


def _find(images: ImageFinder, name: str, beside: str) -> FoundImage:
    if image := images.search(name, beside):
        return image
    raise ShapevoteError(f"has outlines for {name}, but there is no such image in {images.folder}")


def _checked_size(image: FoundImage, rows: int | None, columns: int | None) -> tuple[int, int]:
    source = open_image(image.path)
    check_stated_size(source, columns, rows)
    return source.rows, source.columns
