"""Where a DICOM file keeps the size of its pixels."""

import math
import re
from typing import Any

from pydicom import Dataset

from shapevote.core.image import CONTRADICTED_SPACING
from shapevote.io.image_source import Spacing

_GROUPS = (
    *("PixelMeasuresSequence", "FramePixelDataPropertiesSequence", "ProjectionPixelCalibrationSequence"),
    *("PixelValueTransformationSequence", "FrameVOILUTSequence", "XRayGeometrySequence"),
)
_GREATEST_MAGNIFICATION = 5


def find_spacing(header: Dataset, frame: int = 0) -> tuple[Spacing | None, str | None]:
    """Give a frame's (row, column) spacing in millimetres and its source, or two Nones (PS3.3, 10.7.1)."""
    header = frame_header(header, frame)
    stated, dxa = _positive_pair(numbers(header, "PixelSpacing")), _dxa_spacing(header)
    for keyword in ("ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        detector = _positive_pair(numbers(header, keyword))
        # A PixelSpacing that only repeats the detector's has not been calibrated.
        if detector and (stated is None or _agree(stated, detector, 1e-4)):
            factor = next(iter(numbers(header, "EstimatedRadiographicMagnificationFactor")), 1.0)
            if 1 < factor <= _GREATEST_MAGNIFICATION:
                return (detector[0] / factor, detector[1] / factor), f"{keyword} / magnification {factor:g}"
            return stated or detector, keyword
    if stated and dxa[1] == "Hologic ImageComments" and not _agree(stated, dxa[0], 0.01):
        return stated, CONTRADICTED_SPACING
    return (stated, "PixelSpacing") if stated else dxa


def frame_header(header: Dataset, frame: int) -> Dataset:
    """The header as it holds for one frame, with what an enhanced image's functional groups add to it."""
    groups = [
        *(header.get("SharedFunctionalGroupsSequence") or [])[:1],
        *(header.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
    ]
    if not groups:
        return header
    merged = Dataset(dict(header.items()))
    implicit, little_endian = header.original_encoding
    merged.set_original_encoding(implicit, little_endian, header.original_character_set)
    for item in (item for group in groups for name in _GROUPS for item in (group.get(name) or [])[:1]):
        merged.update({element.tag: element for element in item if not element.is_empty})
    return merged


def find_pixel_aspect(header: Dataset) -> float:
    """A pixel's height over its width, for a file that has no spacing."""
    height, width = _positive_pair(numbers(header, "PixelAspectRatio")) or (1, 1)
    return height / width


def numbers(header: Dataset, keyword: str) -> list[float]:
    """An element's values, or none if it is absent, empty or not numeric."""
    try:
        value = header.get(keyword)
        return [_number(each) for each in ([value] if isinstance(value, str | int | float) else value or [])]
    except ValueError:
        return []


def _number(value: Any) -> float:
    # Some equipment writes decimal commas, which pydicom hands on as text.
    number = float(value.replace(",", ".") if isinstance(value, str) else value)
    if not math.isfinite(number):
        raise ValueError(number)
    return number


def hologic_spacing(header: Dataset) -> Spacing | None:
    comments = str(header.get("ImageComments"))
    found = [re.search(rf"<Pixel{axis}SizeMM>\s*(\d*[.,]?\d+)\s*<", comments) for axis in "YX"]
    return _positive_pair([_number(match[1]) for match in found if match]) if all(found) else None


def lunar_spacing(header: Dataset) -> Spacing | None:
    # The standard has ExposedArea in centimetres, and for the field rather than the image.
    area_mm = numbers(header, "ExposedArea")
    return (
        _positive_pair([area_mm[1] / header.Rows, area_mm[0] / header.Columns]) if len(area_mm) == 2 else None
    )


def maker_of(header: Dataset) -> str:
    return f"{header.get('Manufacturer')} {header.get('ManufacturerModelName')}".lower()


def _dxa_spacing(header: Dataset) -> tuple[Any, str | None]:
    maker = maker_of(header)
    if "hologic" in maker and (spacing := hologic_spacing(header)):
        return spacing, "Hologic ImageComments"
    if ("lunar" in maker or "idxa" in maker) and (spacing := lunar_spacing(header)):
        return spacing, "GE Lunar ExposedArea"
    return None, None


def _agree(one: Spacing, other: Spacing, share: float) -> bool:
    return all(math.isclose(a, b, rel_tol=share) for a, b in zip(one, other, strict=True))


def _positive_pair(values: list[float]) -> Spacing | None:
    return (values[0], values[-1]) if len(values) in (1, 2) and min(values) > 0 else None
