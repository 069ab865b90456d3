"""Manchester .pts files. The format does not state its units, so ours say them in a comment."""

import re
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats.base import MAX_FILE_MB, Context
from shapevote.io.reading import read_text

CONVENTIONS = {"pixels": "0-based pixels", "bonefinder": "0-based millimetres", "ibug": "1-based pixels"}
_STATED = re.compile(r"//[ \t]*convention:[ \t]*(\w+)", re.IGNORECASE)
_COUNT = re.compile(r"n_points\s*:\s*(\d{1,9})\b", re.IGNORECASE)


def read(path: Path, context: Context) -> list[Landmarks]:
    text = read_text(path, MAX_FILE_MB)
    points = _parse(re.sub(r"//.*", "", text))
    stated = _STATED.search(text)
    convention = _checked(stated[1].lower()) if stated else _unstated(context)
    if convention == "bonefinder":
        points /= context.required_pixel_mm()
    return [Landmarks("", points - (convention == "ibug"))]


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    convention = _for_image(context.pts_convention or "pixels", context)
    points = landmarks.points + (convention == "ibug")
    if convention == "bonefinder":
        points *= context.required_pixel_mm()
    lines = [
        "version: 1",
        f"// convention: {convention} ({CONVENTIONS[convention]})",
        f"n_points: {len(points)}",
        "{",
        *(f"{round(x, 6)} {round(y, 6)}" for x, y in points.tolist()),
        "}\n",
    ]
    path.write_text("\n".join(lines), encoding="utf-8", newline="\n")


def _parse(text: str) -> np.ndarray:
    head, opened, rest = text.partition("{")
    body, closed, tail = rest.partition("}")
    count = _COUNT.search(head)
    if not (count and opened):
        raise ShapevoteError("is not a .pts file: it needs `n_points: N`, then the points between { and }")
    if not closed:
        raise ShapevoteError("is cut short: it has no closing }")
    if "{" in tail:
        raise ShapevoteError("holds more than one list of points")
    check_count(int(count[1]))
    values: list[float] = []
    for number, line in enumerate(body.split("\n"), head.count("\n") + 1):
        words = line.split()
        try:
            pairs = [float(word) for word in words if "_" not in word]
        except ValueError:
            pairs = []
        if len(pairs) != len(words) or len(pairs) % 2:
            raise ShapevoteError(f"line {number}: expected two numbers, x and y, not {line.strip()[:40]!r}")
        values += pairs
    if len(values) != 2 * int(count[1]):
        raise ShapevoteError(f"says n_points: {count[1]}, but holds {len(values) // 2} points")
    return np.reshape(values, (-1, 2))


def _unstated(context: Context) -> str:
    if context.pts_convention:
        return _for_image(context.pts_convention, context)
    if context.may_be_calibrated():
        # Millimetres read as pixels still lie inside the image, so a guess could not be caught later.
        cause = "has a spacing" if context.find("") else "was not found"
        raise ShapevoteError(
            f"does not state its units and its image {cause}, so it may hold pixels or millimetres; "
            f"give --pts-convention {'|'.join(CONVENTIONS)}"
        )
    return "pixels"


def _for_image(convention: str, context: Context) -> str:
    """BoneFinder itself works in pixels on an image that has no spacing."""
    in_pixels = _checked(convention) == "bonefinder" and context.find("") and context.pixel_mm() is None
    return "pixels" if in_pixels else convention


def _checked(convention: str) -> str:
    if convention not in CONVENTIONS:
        raise ShapevoteError(f"the .pts convention {convention[:40]!r} is none of {', '.join(CONVENTIONS)}")
    return convention
