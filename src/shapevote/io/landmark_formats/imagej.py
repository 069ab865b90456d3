"""ImageJ's results table, whose coordinates are in the unit that ImageJ took from the image."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.image_source import ImageSource
from shapevote.io.landmark_formats.base import DOUBTFUL_STEP, Context, write_point_table
from shapevote.io.photo_turn import to_stored, to_upright
from shapevote.io.table import Row, Table

_UNITS = {"pixel": "pixels", "pixels": "pixels", "px": "pixels", "mm": "mm"}
_HEADINGS_OF_0_1_0 = ["n", "x", "y", "unit"]
_SUMMARY_LABELS = ("Mean", "SD", "Min", "Max")
_INCH, _CENTIMETRE, _UNCALIBRATED_DPI = 2, 3, 72


class _Calibration(NamedTuple):
    """A pixel's (width, height) in ImageJ's unit, and the pixel that it counts from."""

    step: np.ndarray
    is_mm: bool = True
    origin: tuple[float, ...] = (0.0, 0.0)


def is_imagej(columns: list[str]) -> bool:
    return {"x", "y"} <= set(columns) and not {"point", "image"} & set(columns)


def read(table: Table, context: Context) -> list[Landmarks]:
    """Each row is a point. A Label column, such as ``film.png:roi``, may name several images."""
    images: dict[str, list[Row]] = defaultdict(list)
    for row in table:
        # ImageJ's Summarize adds such rows.
        if row["label"] in _SUMMARY_LABELS or row.cells[0].strip().lower() == "total":
            continue
        if not (row.cells[0].strip().isdecimal() or row["x"].strip("-")):
            raise row.error(
                "has neither a row number nor a point; remove it, or write NaN for a missing point"
            )
        image = row["label"].partition(":")[0]
        rows = images[image if "." in image or (image and context.find(image)) else ""]
        rows.append(row)
        check_count(len(rows))
    objects = []
    for image, rows in images.items():
        if len({row["slice"] for row in rows}) > 1:
            raise ShapevoteError("has points on several slices; save one table for each")
        # The first column holds the row numbers, which stay with their points if the table is sorted.
        if table.columns[0] in ("", "n") and all(row.cells[0].strip().isdecimal() for row in rows):
            rows.sort(key=lambda row: float(row.cells[0]))
        stated = np.array([row.point("x", "y") for row in rows])
        if table.columns[:4] == _HEADINGS_OF_0_1_0:  # it wrote upright pixels that count from corners
            points = stated - 0.5
        else:
            # A point selection counts from pixel centres, but an area's centroid counts from corners.
            corners = np.array([[0.5 * (row.number("area") > 0)] for row in rows])
            points = to_pixels(
                stated, rows[0]["unit"].lower() or context.imagej_units, context, image, corners
            )
        objects.append(Landmarks(image, points, names=tuple(row["name"] for row in rows)))
    return objects


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    points = to_stored(landmarks.points, context.source())
    rows = [[number, *xy, "pixel"] for number, xy in enumerate(points, 1)]
    write_point_table(path, ["", "X", "Y", "Unit"], rows, landmarks.names)


def to_pixels(
    points: np.ndarray, units: str | None, context: Context, image: str = "", shift: np.ndarray | float = 0.0
) -> np.ndarray:
    """Undo the calibration that ImageJ gives the image, unless the points can only be pixels."""
    if units and units not in _UNITS:
        raise ShapevoteError(f"the unit {units[:40]!r} is neither pixels nor mm")
    source = context.source(image)
    calibration = _calibration(source) if source and _UNITS.get(units or "") != "pixels" else None
    if units == "mm" and not (calibration and calibration.is_mm):
        points = points / context.required_pixel_mm(image)
    elif source and calibration:
        pixels = points / calibration.step + calibration.origin
        points = pixels if units or _is_calibrated(points, pixels, calibration, source) else points
    return to_upright(points - shift, source)


def _is_calibrated(
    stated: np.ndarray, pixels: np.ndarray, calibration: _Calibration, source: ImageSource
) -> bool:
    """The user may have removed the scale, so see which reading lies inside the image."""
    longest = max(source.rows, source.columns)
    size = (longest, longest) if source.turn.swaps_axes else (source.columns, source.rows)
    if (stated > size).any() or (pixels > size).any() or np.array_equal(stated, pixels, equal_nan=True):
        return bool((stated > size).any())
    if calibration.step.max() >= DOUBTFUL_STEP or not (stated % 1 > 0).any():
        raise ShapevoteError(
            "may hold pixels or millimetres, since its image has a spacing; "
            "add a Unit column, or convert it with --imagej-units pixels|mm"
        )
    return True


def _calibration(source: ImageSource) -> _Calibration | None:
    """ImageJ knows nothing of magnification, scanned film, DXA scanners or a PNG's dots per inch."""
    if source.format == "TIFF":
        return _tiff_calibration(source)
    if source.format != "DICOM":
        return _Calibration(np.array(source.spacing[::-1])) if source.spacing else None
    from shapevote.io.dicom_spacing import frame_header, numbers

    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        if len(spacing := numbers(frame_header(source.header, 0), keyword)) == 2 and min(spacing) > 0:
            return _Calibration(np.array(spacing[::-1]))
    return None


def _tiff_calibration(source: ImageSource) -> _Calibration | None:
    from PIL import TiffImagePlugin as tiff

    tags = source.tiff_tags
    across = float(tags.get(tiff.X_RESOLUTION, 0))
    resolution, unit = (
        np.array([across, float(tags.get(tiff.Y_RESOLUTION, across))]),
        tags.get(tiff.RESOLUTION_UNIT),
    )
    if not (resolution > 0).all() or (unit in (None, _INCH) and across == _UNCALIBRATED_DPI):
        return None
    description = str(tags.get(tiff.IMAGEDESCRIPTION, ""))
    own = (
        dict(re.findall(r"^(\w+)=(.*)", description, re.MULTILINE))
        if description.startswith("ImageJ")
        else {}
    )
    if unit == _CENTIMETRE and across > 1e4 and "unit" not in own:  # it then shows micrometres
        resolution /= 1e4
    origin = tuple(float(own.get(f"{axis}origin", 0)) for axis in "xy")
    return _Calibration(1 / resolution, own.get("unit") == "mm", origin)
