"""3D Slicer markups (.mrk.json and .fcsv): millimetres in the space where Slicer puts the image."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, json

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.image import choose_spacing
from shapevote.io.image_source import ImageSource
from shapevote.io.landmark_formats.base import DOUBTFUL_STEP, MAX_FILE_MB, Context, number, read_json
from shapevote.io.photo_turn import to_stored, to_upright
from shapevote.io.reading import naming, read_text

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_AUTOMATIC_LABEL = re.compile(r"(F|P|OC|CC|MarkupsFiducial|MarkupsCurve)(_\d+)?-\d+")
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}
_FCSV_SYSTEMS = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


class _Point(Struct, rename="camel"):
    label: str = ""
    position: tuple[float, float, float] | str | None = None
    position_status: str = "defined"


class _Markup(Struct, rename="camel"):
    coordinate_system: Literal["LPS", "RAS"] = "LPS"
    coordinate_units: str | list[str] = "mm"
    control_points: list[_Point] = []


class _File(Struct, rename="camel"):
    markups: list[_Markup]
    pixel_size_mm: tuple[float, float] | None = None  # ours, which Slicer ignores


def read(path: Path, context: Context) -> list[Landmarks]:
    """Read the points of every markup in the file, in order, as one object."""
    positions, names = [], []
    file = read_json(path, _File, MAX_FILE_MB)
    for markup in file.markups:
        if markup.coordinate_units != "mm" and markup.coordinate_units[:1] != ["mm"]:
            raise ShapevoteError("its coordinateUnits are not mm")
        for point in markup.control_points:
            placed = point.position if point.position_status == "defined" else None
            positions.append(
                np.multiply(
                    placed if isinstance(placed, tuple) else np.nan, _TO_LPS[markup.coordinate_system]
                )
            )
            names.append(point.label)
    return [_landmarks(positions, names, context, file.pixel_size_mm)]


def read_fcsv(path: Path, context: Context) -> list[Landmarks]:
    lines = read_text(path, MAX_FILE_MB).splitlines()
    comments = (line.strip(' ,"#').partition("=") for line in lines if line.lstrip('"').startswith("#"))
    settings = {key.strip().lower(): value.strip() for key, _, value in comments}
    system = _FCSV_SYSTEMS.get(settings.get("coordinatesystem", "RAS").upper())
    if system is None:
        raise ShapevoteError("its CoordinateSystem is neither RAS nor LPS")
    columns = [column.strip().lower() for column in settings.get("columns", _FCSV_COLUMNS).split(",")]
    positions, names = [], []
    for line, text in enumerate(lines, 1):
        if text.strip(", \t") and not text.lstrip('"').startswith("#"):
            try:
                row = dict(zip(columns, next(csv.reader([text])), strict=False))
                positions.append(np.multiply([number(row[axis], line) for axis in "xyz"], _TO_LPS[system]))
            except (KeyError, csv.Error) as error:
                raise ShapevoteError(
                    f"line {line}: expected an id, x, y and z, with commas between"
                ) from error
            names.append(row.get("label", "").strip())
    return [_landmarks(positions, names, context)]


def _landmarks(
    positions: list[np.ndarray],
    labels: list[str],
    context: Context,
    stated_mm: tuple[float, float] | None = None,
) -> Landmarks:
    source = context.source()
    origin, directions, pixel_mm = _plane(source, context)
    places_mm = (np.reshape(positions, (-1, 3)) - origin) @ np.linalg.pinv(directions)
    if stated_mm:
        pixel_mm = np.array(stated_mm)
    elif source and source.spacing and (pixel_mm == 1).all() and not context.spacing_mm:
        pixel_mm = _spacing_in_use(places_mm, source, np.array(source.spacing[::-1]))
    points = places_mm / pixel_mm
    names = tuple("" if _AUTOMATIC_LABEL.fullmatch(label) else label for label in labels)
    return Landmarks("", to_upright(points, source), names=names)


def _spacing_in_use(places_mm: np.ndarray, source: ImageSource, own_mm: np.ndarray) -> np.ndarray:
    """ITK has missed the image's spacing, but the user or Slicer's DICOM module may have put it right."""
    size = source.columns, source.rows
    if (own_mm == 1).all() or (places_mm / own_mm > size).any():
        return np.ones(2)
    if own_mm.max() >= DOUBTFUL_STEP and not (places_mm > size).any():
        raise ShapevoteError(
            f"may have been made with a spacing of 1 or of {own_mm[0]:g} mm; "
            "give the one that Slicer's Volumes module shows with --spacing"
        )
    return own_mm


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    source = context.source()
    origin, directions, pixel_mm = _plane(source, context)
    points = [
        {"id": str(number + 1), "label": landmarks.names[number] if landmarks.names else str(number)}
        | (
            {"positionStatus": "undefined"}
            if np.isnan(position[0])
            else {"position": position, "positionStatus": "defined"}
        )
        for number, position in enumerate(
            (origin + (to_stored(landmarks.points, source) * pixel_mm) @ directions).round(6).tolist()
        )
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    path.write_bytes(
        json.format(json.encode({"@schema": _SCHEMA, "markups": [markup], "pixelSizeMm": pixel_mm.tolist()}))
    )


def _plane(source: ImageSource | None, context: Context) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The LPS position of the first pixel's centre, the directions of x and y, and a pixel's size along them.

    Slicer reads with ITK, which picks a DICOM file's spacing by rules of its own, so ITK is asked.
    """
    if source is None:
        return np.zeros(3), np.eye(2, 3), context.required_pixel_mm()
    if source.frames > 1:
        raise ShapevoteError("Slicer markups are supported only on an image with one frame")
    from shapevote.io.itk_paths import plain_path
    from shapevote.io.volume import plane_axes, read_information

    with naming(source.path, third_party=True), plain_path(source.path) as plain:
        header = read_information(plain)
    dimension, axes = header.GetDimension(), list(plane_axes(header.GetSize()))
    to_lps = np.eye(dimension, 3)
    directions = np.reshape(header.GetDirection(), (dimension, dimension)).T[axes] @ to_lps
    pixel_mm = np.array(header.GetSpacing())[axes]
    if context.spacing_mm and (not source.spacing or (pixel_mm == 1).all()):
        pixel_mm = np.flip(choose_spacing(replace(source, spacing=None), context.spacing_mm)[0] or (1, 1))
    return np.array(header.GetOrigin()) @ to_lps, directions, pixel_mm
