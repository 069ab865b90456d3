"""Text files of bare numbers: a point on each line, or YOLO pose's object on each line."""

import re
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats import imagej, pts
from shapevote.io.landmark_formats.base import MAX_FILE_MB, Context, number
from shapevote.io.reading import read_text

_YOLO_BOX = 5
_KEYPOINT_SHAPE = re.compile(r"^kpt_shape:[\s\[-]*(\d+)[\s,-]*([23])\b", re.MULTILINE)
# A labelling tool lets a point stray a little past the edge.
_YOLO_RANGE = (-0.5, 1.5)


def fields(line: str) -> list[str]:
    """Split a line at the separator that cannot be part of a number. A comma comes last, since it can."""
    line = line.replace('"', "").strip(" \t;,|")
    for separator in (r"\s*[;|]\s*", r",?\s+", ","):
        if len(parts := re.split(separator, line)) > 1:
            return parts
    return [line] if line else []


def read_xy(path: Path, context: Context) -> list[Landmarks]:
    """Pixels, unless a convention is given or they could be in the units that ImageJ gives the image."""
    rows = _rows(path)
    check_count(len(rows))
    for line, values in rows:
        if len(values) != 2:
            raise ShapevoteError(f"line {line}: expected two numbers, x and y, not {len(values)}")
    points = np.array([values for _, values in rows])
    points[(points == -1).all(axis=1)] = np.nan
    if context.pts_convention:
        return [Landmarks("", pts.to_pixels(points, context.pts_convention, context))]
    return [Landmarks("", imagej.to_pixels(points, context.imagej_units, context))]


def read_yolo(path: Path, context: Context) -> list[Landmarks]:
    """Each line has a class, a box, and then the points, as fractions of the image's size."""
    rows = [(line, np.array(values[_YOLO_BOX:])) for line, values in _rows(path) if len(values) != _YOLO_BOX]
    objects = []
    for turn, (line, values) in enumerate(rows):
        with_visibility = len(values) % 3 == 0 and np.isin(values[2::3], (0, 1, 2)).all()
        count, width = _stated_shape(path) or (len(values) // 3 if with_visibility else 0, 3)
        if not count or len(values) != count * width:
            raise ShapevoteError(
                f"line {line}: is no YOLO pose of x, y and visibility; "
                "if it has no visibility, its data.yaml must give the right kpt_shape"
            )
        table = values.reshape(count, width)
        seen = table[:, 2:] > 0 if width == 3 else table.any(axis=1, keepdims=True)
        fractions = np.where(seen, table[:, :2], np.nan)
        if (fractions < _YOLO_RANGE[0]).any() or (fractions > _YOLO_RANGE[1]).any():
            raise ShapevoteError(
                f"line {line}: its points are not fractions of the image's size, as YOLO's are"
            )
        source = context.required_source("gives fractions of its image's size")
        points = fractions * (source.columns, source.rows) - 0.5
        objects.append(Landmarks("", points, str(turn) if len(rows) > 1 else ""))
    return objects


def _rows(path: Path) -> list[tuple[int, list[float]]]:
    rows = []
    for line, text in enumerate(read_text(path, MAX_FILE_MB).splitlines(), 1):
        words = fields(text)
        if words and not text.lstrip().startswith("# ") and [each.lower() for each in words] != ["x", "y"]:
            rows.append((line, [number(word, line) for word in words]))
    return rows


def _stated_shape(path: Path) -> tuple[int, int] | None:
    """An export's settings lie up to two folders above its labels, as for labels/train/a.txt."""
    for folder in path.absolute().parents[:3]:
        for settings in sorted(folder.glob("*.y*ml")):
            if settings.stat().st_size and (
                match := _KEYPOINT_SHAPE.search(read_text(settings, MAX_FILE_MB))
            ):
                return int(match[1]), int(match[2])
    return None
