"""The XML of CVAT ("CVAT for images 1.1") and of dlib's imglab. Both count in pixels."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.landmark_formats.base import Context, check_stated_size, number
from shapevote.io.landmark_formats.named_points import Clicked, line_up
from shapevote.io.photo_turn import to_upright

MAX_FILE_MB = 200


def read_cvat(path: Path, context: Context) -> list[Landmarks]:
    root = _root(path)
    if root.find("track") is not None:
        raise ShapevoteError('holds tracks; export the task as "CVAT for images"')
    objects = []
    for image in root.iterfind("image"):
        name = image.get("name", "")
        if found := [Clicked(name, points) for points in _cvat_objects(image)]:
            check_stated_size(
                context.source(name), *(number(image.get(side, "0")) for side in ("width", "height"))
            )
            objects += found
    return line_up(objects)


def read_dlib(path: Path, context: Context) -> list[Landmarks]:
    objects = []
    for image in _root(path).iterfind("images/image"):
        name = image.get("file", "")
        source = context.source(name)
        for box in image.iterfind("box"):
            if box.get("ignore") != "1":
                parts = box.findall("part")
                places = np.reshape([number(part.get(axis, "")) for part in parts for axis in "xy"], (-1, 2))
                labels = [part.get("name", "") for part in parts]
                objects.append(Clicked(name, list(zip(labels, to_upright(places, source), strict=True))))
    return line_up(objects)


def _cvat_objects(image: Element) -> Iterator[list[tuple[str, list[float]]]]:
    """A skeleton is an object, and so are the loose points of one group."""
    for skeleton in image.iterfind("skeleton"):
        yield [point for shape in skeleton.iterfind("points") for point in _cvat_points(shape)]
    groups = defaultdict(list)
    for shape in image.iterfind("points"):
        groups[shape.get("group_id", "0")].append(_cvat_points(shape))
    for shapes in groups.values():
        if len({shape[0][0] for shape in shapes}) == 1 and min(map(len, shapes)) > 1:
            yield from shapes  # each is a whole object, clicked in one go
        elif len(shapes) > 1 and max(map(len, shapes)) > 1:
            yield [
                (f"{label}.{turn}" if len(shape) > 1 else label, xy)
                for shape in shapes
                for turn, (label, xy) in enumerate(shape, 1)
            ]
        else:
            yield [point for shape in shapes for point in shape]


def _cvat_points(shape: Element) -> list[tuple[str, list[float]]]:
    pairs = [pair.partition(",")[::2] for pair in shape.get("points", "").split(";")]
    absent = shape.get("outside") == "1"
    return [(shape.get("label", ""), [np.nan if absent else number(each) for each in pair]) for pair in pairs]


def _root(path: Path) -> Element:
    if path.stat().st_size > MAX_FILE_MB * 10**6:
        raise ShapevoteError(f"is over the limit of {MAX_FILE_MB} MB for its format")
    try:
        return parse(path).getroot()
    except (ParseError, LookupError, ValueError) as error:
        raise ShapevoteError(f"its XML is damaged or cut short: {error}") from error
