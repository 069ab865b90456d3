"""labelme's JSON: the shapes drawn on one image. Coordinates are taken as they stand."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.landmark_formats.base import Context, check_stated_size, read_json
from shapevote.io.landmark_formats.named_points import Clicked, line_up
from shapevote.outlines.masks import smooth_outlines

# labelme puts the image itself in the file unless it is told not to.
MAX_FILE_MB = 200
# Enough to look smooth, and few enough to correct by hand.
_VERTICES_PER_SPAN = 2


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


def encode_outlines(
    image_path: str, image_shape: tuple[int, int], objects: Sequence[Landmarks], recipe: Recipe
) -> bytes:
    """A file with each object's outlines, and its other points. It names the image, and does not embed it."""
    sliding = {number for indices, _ in recipe.sliding_curves for number in indices}
    shapes = []
    for number, each in enumerate(objects):
        group = number if len(objects) > 1 else None
        for outline in smooth_outlines(each.points, recipe, image_shape, _VERTICES_PER_SPAN):
            kind = "polygon" if outline.closed else "linestrip"
            shapes.append(Shape(outline.name, outline.vertices.round(2).tolist(), kind, group))
        shapes += [
            Shape(name, [xy.round(2).tolist()], "point", group)
            for at, (name, xy) in enumerate(zip(recipe.point_names, each.points, strict=True))
            if at not in sliding and np.isfinite(xy).all()
        ]
    content = msgspec.to_builtins(LabelmeFile(shapes, image_path, *image_shape))
    return msgspec.json.encode({"version": "5.0.1", "flags": {}, **content, "imageData": None})
