"""Mask images: `masks/OUTLINE/STEM.png` for each outline, or one `masks/STEM.png` of label values."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.outline import Outline
from shapevote.io.image import IMAGE_SUFFIXES, open_image, read_image
from shapevote.io.image_finder import FoundImage, ImageFinder, loosely, without_suffix
from shapevote.io.reading import naming
from shapevote.outlines.masks import trace_mask

MASKS_FOLDER = "masks"
ONLY_MASK = "outline"
"""The name of the outline in masks that have one value and no folder of their own."""

_MOST_LABELS = 100
_MASK_TAG = re.compile(r"[-_. ](masks?|seg|segmentation|labels?|gt)$", re.IGNORECASE)


def read_masks(
    folder: Path, images: ImageFinder, stems_only: bool = False
) -> list[tuple[FoundImage, Outline]]:
    """Every outline in a data folder's masks, with its image.

    With `stems_only`, a mask named after the image's whole name, as results are, is passed over.
    """
    root, found = _child(folder, MASKS_FOLDER), []
    for path in _mask_files(root) if root else ():
        relative = path.relative_to(root or folder)
        region, *inner = relative.parts if len(relative.parts) > 1 else ("", relative.name)
        stem = without_suffix("/".join(inner), IMAGE_SUFFIXES)
        if stems_only and stem.partition("#")[0].lower().endswith(IMAGE_SUFFIXES):
            continue
        with naming(path):
            image = _image_of(stem, folder, images)
            found += [(image, outline) for outline in _read_mask(path, region, image)]
    values = {outline.name for _, outline in found}
    if len(values) == 1 and re.fullmatch(r"label_\d+", min(values)):
        return [(image, replace(outline, name=ONLY_MASK)) for image, outline in found]
    return found


def encode_mask(mask: np.ndarray) -> bytes:
    """A boolean mask as a PNG file of 0 and 255."""
    return cv2.imencode(".png", mask * np.uint8(255))[1].tobytes()


def folder_name(region: str) -> str:
    """An outline's name as that of one folder, on any system."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.+$', "_", region)


def _child(folder: Path, name: str) -> Path | None:
    return next(
        (each for each in sorted(folder.iterdir()) if loosely(each.name) == name and each.is_dir()), None
    )


def _mask_files(root: Path) -> Iterator[Path]:
    for path in sorted(root.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _mask_files(path)
        elif path.name.lower().endswith(IMAGE_SUFFIXES):
            yield path


def _image_of(stem: str, folder: Path, images: ImageFinder) -> FoundImage:
    own = _child(folder, "images")
    for name in (stem, _MASK_TAG.sub("", stem)):
        if image := (own and images.find(f"{own.name}/{name}")) or images.find(name):
            return image
    raise ShapevoteError(f"is the mask of no image: there is no {stem} in {own or images.folder}")


def _read_mask(path: Path, region: str, image: FoundImage) -> list[Outline]:
    pixels, source = read_image(path).pixels, open_image(image.path)
    if pixels.shape != (source.rows, source.columns):
        raise ShapevoteError(
            f"is {pixels.shape[1]} x {pixels.shape[0]} pixels, but {image.name} is {source.columns} x "
            f"{source.rows}; a mask must be the size of its image"
        )
    masks = _regions(pixels, region)
    if any(mask[[0, 0, -1, -1], [0, -1, 0, -1]].all() for mask in masks.values()):
        raise ShapevoteError("fills all four corners; a mask's background must be 0, or black")
    return [outline for name, mask in masks.items() for outline in trace_mask(name, mask)]


def _regions(pixels: np.ndarray, region: str) -> dict[str, np.ndarray]:
    values = np.unique(pixels[pixels > 0])
    flat = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    # A label covers an area. Values that do not are a soft edge, or the noise of compression.
    if len(values) > min(2 * len(np.unique(pixels[flat])), _MOST_LABELS):
        between = (pixels > 0.2 * values[-1]) & (pixels < 0.8 * values[-1])
        if between.mean() > 0.1 or (between & flat).mean() > 0.001:
            raise ShapevoteError(
                f"is no mask: its {len(values)} grey values are neither one region nor up to "
                f"{_MOST_LABELS} labels with sharp edges"
            )
        return {region or "label_255": pixels > values[-1] / 2}
    return {region: pixels > 0} if region else {f"label_{value:g}": pixels == value for value in values}
