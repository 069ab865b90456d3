"""Label Studio's JSON and JSON-MIN exports: key points as percentages of the image's size."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.image import IMAGE_SUFFIXES
from shapevote.io.landmark_formats.base import Context, check_stated_size, read_json
from shapevote.io.landmark_formats.named_points import Clicked, line_up

MAX_FILE_MB = 500
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-")
_SAME_SHAPE = 0.01


class _KeyPoint(msgspec.Struct):
    x: float
    y: float
    keypointlabels: list[str] = []
    original_width: float = 0
    original_height: float = 0
    parent: str | None = msgspec.field(name="parentID", default=None)


class _Annotation(msgspec.Struct):
    result: list[dict[str, Any]] = []
    was_cancelled: bool = False
    ground_truth: bool = False


def read(path: Path, context: Context) -> list[Landmarks]:
    """Of several people's annotations, take the one marked as ground truth, or else the first."""
    tasks: Any = read_json(path, list[dict[str, Any]] | dict[str, Any], MAX_FILE_MB)  # type: ignore[arg-type]
    objects = []
    for task in tasks if isinstance(tasks, list) else [tasks]:
        try:
            points = msgspec.convert(_key_points(task), list[_KeyPoint])
            data = msgspec.convert(task.get("data", task), dict[str, Any])
        except (msgspec.ValidationError, TypeError) as error:
            raise ShapevoteError(f"is not as Label Studio exports it: {error}") from error
        if points:
            name = _image_name(data, context)
            width, height = _size(points[0], name, context)
            groups = defaultdict(list)
            for each in points:
                xy = each.x / 100 * width - 0.5, each.y / 100 * height - 0.5
                groups[each.parent].append(("".join(each.keypointlabels[:1]), xy))
            objects += [Clicked(name, group) for group in groups.values()]
    return line_up(objects)


def _key_points(task: dict[str, Any]) -> list[dict[str, Any]]:
    if "annotations" not in task:  # JSON-MIN has them under the name of the control that made them
        regions = [each for value in task.values() if isinstance(value, list) for each in value]
        return [each for each in regions if isinstance(each, dict) and "keypointlabels" in each]
    kept = [
        each for each in msgspec.convert(task["annotations"], list[_Annotation]) if not each.was_cancelled
    ]
    results = max(kept, key=lambda each: each.ground_truth).result if kept else []
    return [each | each.get("value", {}) for each in results if each.get("type") == "keypointlabels"]


def _image_name(data: dict[str, Any], context: Context) -> str:
    """The address may be a URL, and an uploaded file's name gains a prefix."""
    addresses = [unquote(value) for value in data.values() if isinstance(value, str)]
    paths = [address.partition("?d=")[2] or address.partition("?")[0] for address in addresses]
    path = next((each for each in paths if each.lower().endswith(IMAGE_SUFFIXES)), None)
    if path is None:
        raise ShapevoteError("has a task whose data names no image")
    if "/data/upload/" not in path or context.find(path):
        return path
    name = path.rpartition("/")[2]
    return name[9:] if _UPLOAD_PREFIX.match(name) else name


def _size(point: _KeyPoint, name: str, context: Context) -> tuple[float, float]:
    """Percentages suit a copy of any resolution, but not one of another shape."""
    width, height, source = point.original_width, point.original_height, context.source(name)
    if source is None:
        if not (width and height):
            raise ShapevoteError(f"gives no size for {name}, and there is no such image")
        return width, height
    if abs(width * source.rows - height * source.columns) > _SAME_SHAPE * width * source.rows:
        check_stated_size(source, width, height)
    return source.columns, source.rows
