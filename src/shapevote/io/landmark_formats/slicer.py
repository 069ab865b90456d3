"""3D Slicer markups (.mrk.json): millimetres in the space where Slicer puts the image."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct, json

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.image_source import ImageSource
from shapevote.io.landmark_formats.base import MAX_FILE_MB, Context, read_json
from shapevote.io.reading import naming

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_AUTOMATIC_LABEL = re.compile(r"(F|P|OC|CC|MarkupsFiducial|MarkupsCurve)(_\d+)?-\d+")
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


class _Point(Struct, rename="camel"):
    label: str = ""
    position: tuple[float, float, float] | str | None = None
    position_status: str = "defined"


class _Markup(Struct, rename="camel"):
    coordinate_system: Literal["LPS", "RAS"] = "LPS"
    coordinate_units: str | list[str] = "mm"
    control_points: list[_Point] = []


class _File(Struct):
    markups: list[_Markup]


def read(path: Path, context: Context) -> list[Landmarks]:
    """Read the points of every markup in the file, in order, as one object."""
    positions, names = [], []
    for markup in read_json(path, _File, MAX_FILE_MB).markups:
        if markup.coordinate_units != "mm" and markup.coordinate_units[:1] != ["mm"]:
            raise ShapevoteError("its coordinateUnits are not mm")
        for point in markup.control_points:
            placed = point.position if point.position_status == "defined" else None
            positions.append(
                np.multiply(
                    placed if isinstance(placed, tuple) else np.nan, _TO_LPS[markup.coordinate_system]
                )
            )
            names.append("" if _AUTOMATIC_LABEL.fullmatch(point.label) else point.label)
    origin, axes = _plane(context)
    points = (np.reshape(positions, (-1, 3)) - origin) @ np.linalg.pinv(axes)
    return [Landmarks("", points, names=tuple(names))]


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    origin, axes = _plane(context)
    points = [
        {"id": str(number + 1), "label": landmarks.names[number] if landmarks.names else str(number)}
        | (
            {"positionStatus": "undefined"}
            if np.isnan(position[0])
            else {"position": position, "positionStatus": "defined"}
        )
        for number, position in enumerate((origin + landmarks.points @ axes).round(6).tolist())
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": points}
    path.write_bytes(json.format(json.encode({"@schema": _SCHEMA, "markups": [markup]})))


def _plane(context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The LPS position of the first pixel's centre, and the steps of one pixel in x and in y."""
    source = context.source()
    if source is None:
        return np.zeros(3), np.eye(2, 3) * context.required_pixel_mm()[:, None]
    if source.frames > 1:
        raise ShapevoteError("Slicer markups are supported only on an image with one frame")
    origin, directions, shown_mm = (_dicom_plane if source.format == "DICOM" else _itk_plane)(source)
    pixel_mm = context.pixel_mm()
    if pixel_mm is None or (source.spacing and shown_mm is not None):
        pixel_mm = np.ones(2) if shown_mm is None else shown_mm
    return origin, directions * pixel_mm[:, None]


def _dicom_plane(source: ImageSource) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    from shapevote.io.dicom_spacing import numbers

    origin, directions = (numbers(source.header, f"Image{key}Patient") for key in ("Position", "Orientation"))
    # On radiographs ITK, which Slicer reads with, takes the detector's spacing even beside a calibrated one.
    detector_mm = (
        numbers(source.header, "ImagerPixelSpacing") if source.header.get("Modality") in ("CR", "DX") else []
    )
    return (
        np.array(origin) if len(origin) == 3 else np.zeros(3),
        np.reshape(directions, (2, 3)) if len(directions) == 6 and any(directions) else np.eye(2, 3),
        np.array(detector_mm[::-1]) if len(detector_mm) == 2 and min(detector_mm) > 0 else None,
    )


def _itk_plane(source: ImageSource) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    from shapevote.io.itk_paths import plain_path
    from shapevote.io.volume import plane_axes, read_information

    with naming(source.path, third_party=True), plain_path(source.path) as plain:
        header = read_information(plain)
    dimension, axes = header.GetDimension(), list(plane_axes(header.GetSize()))
    to_lps = np.eye(dimension, 3)
    directions = np.reshape(header.GetDirection(), (dimension, dimension)).T[axes]
    return np.array(header.GetOrigin()) @ to_lps, directions @ to_lps, np.array(header.GetSpacing())[axes]
