"""The point tables that napari and ImageJ save."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats.base import Context
from shapevote.io.table import Row, Table, write_table

_IMAGEJ_UNITS = {"pixel": "pixels", "pixels": "pixels", "px": "pixels", "mm": "mm"}
_IMAGEJ_CENTRE = 0.5  # ImageJ has pixel corners at whole numbers


def is_napari(columns: list[str]) -> bool:
    return {"axis-0", "axis-1"} <= set(columns)


def is_imagej(columns: list[str]) -> bool:
    return {"x", "y"} <= set(columns) and not {"point", "image"} & set(columns)


def read_napari(table: Table, context: Context) -> list[Landmarks]:
    """The last two axes are y and x. A third, before them, is the frame."""
    if "shape-type" in table.columns or "axis-3" in table.columns:
        raise ShapevoteError("holds shapes, or has more than three axes; only points on an image are read")
    stacked = "axis-2" in table.columns
    frames: dict[str, list[Row]] = defaultdict(list)
    for row in table:
        rows = frames[f"#{row.whole_number('axis-0')}" if stacked else ""]
        rows.append(row)
        check_count(len(rows))
    x, y = ("axis-2", "axis-1") if stacked else ("axis-1", "axis-0")
    if "index" in table.columns:
        for rows in frames.values():
            rows.sort(key=lambda row: row.whole_number("index"))
    return [Landmarks(frame, _points(rows, x, y), names=_names(rows)) for frame, rows in frames.items()]


def write_napari(path: Path, landmarks: Landmarks, context: Context) -> None:
    columns = ["index", "axis-0", "axis-1"]
    _write(path, columns, [[n, *_cells(xy[::-1])] for n, xy in enumerate(landmarks.points)], landmarks.names)


def read_imagej(table: Table, context: Context) -> list[Landmarks]:
    """Each row is a point. A Label column, such as ``film.png:roi``, may name several images."""
    images: dict[str, list[Row]] = defaultdict(list)
    for row in table:
        image = row["label"].partition(":")[0]
        rows = images[image if "." in image or (image and context.find(image)) else ""]
        rows.append(row)
        check_count(len(rows))
    objects = []
    for image, rows in images.items():
        if len({row["slice"] for row in rows}) > 1:
            raise ShapevoteError("has points on several slices; save one table for each")
        # The first column holds the row numbers, which stay with their points if the table is sorted.
        if table.headings[0].strip().lower() in ("", "n") and all(
            row.cells[0].strip().isdecimal() for row in rows
        ):
            rows.sort(key=lambda row: float(row.cells[0]))
        points = _points(rows, "x", "y")
        if _imagej_units(rows[0], points, image, context) == "mm":
            points /= context.required_pixel_mm(image)
        objects.append(Landmarks(image, points - _IMAGEJ_CENTRE, names=_names(rows)))
    return objects


def write_imagej(path: Path, landmarks: Landmarks, context: Context) -> None:
    rows = [[n, *_cells(xy + _IMAGEJ_CENTRE), "pixel"] for n, xy in enumerate(landmarks.points, 1)]
    _write(path, ["N", "X", "Y", "Unit"], rows, landmarks.names)


def _imagej_units(row: Row, points: np.ndarray, image: str, context: Context) -> str:
    """ImageJ measures in millimetres on an image that has a spacing, and its table does not say so."""
    if stated := row["unit"].lower() or context.imagej_units:
        if stated not in _IMAGEJ_UNITS:
            raise row.error(f"the unit {stated[:40]!r} is neither pixels nor mm")
        return _IMAGEJ_UNITS[stated]
    source = context.source(image)
    if not source or not source.spacing:
        return "pixels"
    size_px = np.array([source.columns, source.rows])
    if (points > size_px * source.spacing[::-1]).any() and not (points > size_px).any():
        return "pixels"
    raise ShapevoteError(
        "may hold pixels or millimetres, since its image has a spacing; "
        "add a Unit column, or convert it with --imagej-units pixels|mm"
    )


def _points(rows: list[Row], x: str, y: str) -> np.ndarray:
    return np.array([row.point(x, y) for row in rows])


def _names(rows: list[Row]) -> tuple[str, ...]:
    return tuple(row["name"] for row in rows)


def _cells(values: np.ndarray) -> list[float | str]:
    # Both programs read NaN as a number, and an empty cell as text.
    return ["NaN" if np.isnan(value) else value for value in values]


def _write(path: Path, columns: list[str], rows: list[list], names: tuple[str, ...]) -> None:
    if names:
        columns, rows = [*columns, "name"], [[*row, name] for row, name in zip(rows, names, strict=True)]
    write_table(path, columns, rows)
