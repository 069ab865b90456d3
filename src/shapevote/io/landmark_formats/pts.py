"""Manchester .pts files. The format does not state its units, so ours say them in a comment."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.image import image_format
from shapevote.io.landmark_formats.base import MAX_FILE_MB, Context
from shapevote.io.reading import read_text

CONVENTIONS = {"pixels": "0-based pixels", "bonefinder": "0-based millimetres", "ibug": "1-based pixels"}
_MISSING = -1
_FORMATS_WITH_SPACING = ("DICOM", "MetaImage", "NRRD", "NIfTI")
_STATED = re.compile(r"//[ \t]*convention:[ \t]*(\w+)", re.IGNORECASE)
_COUNT = re.compile(r"n_points\s*:\s*(\d{1,9})\b", re.IGNORECASE)


def read(path: Path, context: Context) -> list[Landmarks]:
    text = read_text(path, MAX_FILE_MB)
    points = _parse(re.sub(r"//.*", "", text))
    stated = _STATED.search(text)
    points[(points == _MISSING).all(axis=1)] = np.nan
    convention = stated[1].lower() if stated else context.pts_convention or _unstated(context)
    if stated and convention == "bonefinder":
        context.required_pixel_mm()  # we write this only for millimetres
    return [Landmarks("", to_pixels(points, convention, context))]


def to_pixels(points: np.ndarray, convention: str, context: Context) -> np.ndarray:
    return (
        points / _bonefinder_mm(context)
        if _checked(convention) == "bonefinder"
        else points - (convention == "ibug")
    )


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    """Other readers take the count from the second line, and VXL's never gets past a nan."""
    convention = _checked(context.pts_convention or "pixels")
    points = landmarks.points + (convention == "ibug")
    if convention == "bonefinder":
        points *= (pixel_mm := _bonefinder_mm(context))
        convention = "pixels" if (pixel_mm == 1).all() else convention
    missing = f"; {_MISSING} {_MISSING} is a missing point" * bool(np.isnan(points).any())
    lines = [
        f"version: 1 // convention: {convention} ({CONVENTIONS[convention]}){missing}",
        f"n_points: {len(points)}",
        "{",
        *(f"{round(x, 6)} {round(y, 6)}" for x, y in np.nan_to_num(points, nan=_MISSING).tolist()),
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
    path = context.find("")
    is_photo = path and image_format(path) not in _FORMATS_WITH_SPACING
    if is_photo or (path and (_bonefinder_mm(replace(context, spacing_mm=None)) == 1).all()):
        return "pixels"
    # Millimetres read as pixels still lie inside the image, so a guess could not be caught later.
    raise ShapevoteError(
        f"does not state its units and its image {'has a spacing' if path else 'was not found'}, so it may "
        f"hold pixels or millimetres; give --pts-convention {'|'.join(CONVENTIONS)}"
    )


def _bonefinder_mm(context: Context) -> np.ndarray:
    """A pixel's (width, height) as Manchester's VXL loader takes it, which is 1 where it finds none."""
    source = context.source()
    if source is None:
        return context.required_pixel_mm()
    if source.format != "DICOM" or not source.spacing:
        return np.ones(2) if (pixel_mm := context.pixel_mm()) is None else pixel_mm
    from shapevote.io.dicom_spacing import hologic_spacing, lunar_spacing, maker_of, numbers

    header, maker = source.header, maker_of(source.header)
    dxa = (
        hologic_spacing(header) if "hologic" in maker else lunar_spacing(header) if "idxa" in maker else None
    )
    if dxa:
        return np.array(dxa[::-1])
    # Against the standard, x takes the first value, and a zero does not pass the choice on.
    stated = numbers(header, "PixelSpacing") or numbers(header, "ImagerPixelSpacing") or [1.0]
    return np.array([stated[0] or 1.0, stated[-1] or 1.0])


def _checked(convention: str) -> str:
    if convention not in CONVENTIONS:
        raise ShapevoteError(f"the .pts convention {convention[:40]!r} is none of {', '.join(CONVENTIONS)}")
    return convention
