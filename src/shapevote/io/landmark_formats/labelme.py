"""labelme's JSON: the shapes drawn on one image. Coordinates are taken as they stand."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

from shapevote.core.landmarks import Landmarks
from shapevote.io.landmark_formats.base import Context, check_stated_size, read_json
from shapevote.io.landmark_formats.named_points import Clicked, line_up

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


def read(path: Path, context: Context) -> list[Landmarks]:
    """Read the point shapes. Each group is an object."""
    file = read_labelme(path)
    groups: dict[object, list[tuple[str, tuple[float, float]]]] = defaultdict(list)
    for shape in file.shapes:
        if shape.shape_type in ("point", "points"):
            groups[shape.group_id] += [(shape.label, xy) for xy in shape.points]
    # labelme names its file after the image, and people rename the two together.
    image = "" if context.find("") else file.image_path
    if groups:
        check_stated_size(context.source(image), file.image_width, file.image_height)
    return line_up([Clicked(image, points) for points in groups.values()])


def encode_labelme(image_path: str, image_shape: tuple[int, int], shapes: Iterable[Shape]) -> bytes:
    """The bytes of a file. `image_path` leads from the file's folder to the image, which is not embedded."""
    content = msgspec.to_builtins(LabelmeFile(list(shapes), image_path, *image_shape))
    return msgspec.json.encode({"version": "5.0.1", "flags": {}, **content, "imageData": None})
