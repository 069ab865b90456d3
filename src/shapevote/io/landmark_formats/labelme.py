"""labelme's JSON: the shapes drawn on one image. Coordinates are taken as they stand."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from shapevote.io.landmark_formats.base import read_json

# labelme puts the image itself in the file unless it is told not to.
MAX_FILE_MB = 200


class Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = "polygon"
    group_id: int | str | None = None
    flags: dict[str, bool] | None = {}


class LabelmeFile(msgspec.Struct, rename="camel"):
    shapes: list[Shape]
    image_path: str = ""
    image_height: int | None = None
    image_width: int | None = None


def read_labelme(path: Path) -> LabelmeFile:
    return read_json(path, LabelmeFile, MAX_FILE_MB)


def encode_labelme(image_path: str, image_shape: tuple[int, int], shapes: Iterable[Shape]) -> bytes:
    """The bytes of a file. `image_path` leads from the file's folder to the image, which is not embedded."""
    content = msgspec.to_builtins(LabelmeFile(list(shapes), image_path, *image_shape))
    return msgspec.json.encode({"version": "5.0.1", "flags": {}, **content, "imageData": None})
