"""TPS files, as tpsDig writes them: pixels, with y counted up from the image's last row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats.base import Context, number
from shapevote.io.landmark_formats.named_points import numbered
from shapevote.io.landmark_formats.plain_text import fields
from shapevote.io.reading import read_text

MAX_FILE_MB = 200
_OBJECT_COMMENT = "object "


@dataclass
class _Specimen:
    line: int
    count: float
    points: list[list[float]] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)


def read(path: Path, context: Context) -> list[Landmarks]:
    """Read the fixed landmarks. Curves and outlines, whose points do not correspond, are passed over."""
    specimens = [each for each in _specimens(path) if each.count]
    images = [each.keys.get("IMAGE") or each.keys.get("ID", "") for each in specimens]
    objects = []
    for each, image, name in zip(specimens, images, numbered(images), strict=True):
        if len(each.points) != each.count:
            raise ShapevoteError(
                f"line {each.line}: says LM={each.count:g}, but {len(each.points)} points follow"
            )
        check_count(len(each.points))
        points = np.array(each.points)
        points[(points < 0).all(axis=1)] = np.nan
        if (comment := each.keys.get("COMMENT", "")).startswith(_OBJECT_COMMENT):
            name = comment.removeprefix(_OBJECT_COMMENT)
        objects.append(Landmarks(image, _flipped(points, image, context), name))
    return objects


def write(path: Path, objects: Sequence[Landmarks], context: Context) -> None:
    lines = []
    for turn, each in enumerate(objects):
        points = np.nan_to_num(_flipped(each.points, each.image, context), nan=-1)
        lines += [f"LM={len(points)}", *(f"{x:.5f} {y:.5f}" for x, y in points)]
        lines += [f"IMAGE={each.image}", f"ID={turn}"]
        if (pixel_mm := context.pixel_mm(each.image)) is not None and pixel_mm[0] == pixel_mm[1]:
            lines.append(f"SCALE={pixel_mm[0]:.8g}")
        if each.object:
            lines.append(f"COMMENT={_OBJECT_COMMENT}{each.object}")
    path.write_text("".join(" ".join(line.splitlines()) + "\n" for line in lines), encoding="utf-8")


def _flipped(points: np.ndarray, image: str, context: Context) -> np.ndarray:
    rows = context.required_source("counts y from the bottom of its image", image).rows
    return points * (1, -1) + (0, rows - 1)


def _specimens(path: Path) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    for line, text in enumerate(read_text(path, MAX_FILE_MB).splitlines(), 1):
        key, is_key, value = (part.strip() for part in text.partition("="))
        if key.upper() == "LM3":
            raise ShapevoteError(f"line {line}: holds points in three dimensions, which are not read")
        if is_key and key.upper() == "LM":
            specimens.append(_Specimen(line, number(value, line)))
        elif key and not specimens:
            raise ShapevoteError(f"line {line}: expected LM=, with which a TPS file starts")
        elif is_key:
            specimens[-1].keys[key.upper()] = value
        elif key and not specimens[-1].keys.keys() & {"CURVES", "OUTLINES"}:
            if len(words := fields(key)) != 2:
                raise ShapevoteError(f"line {line}: expected two numbers, x and y, not {key[:40]!r}")
            specimens[-1].points.append([number(word, line) for word in words])
    return specimens
