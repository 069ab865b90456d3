"""Where a DICOM file keeps the size of its pixels."""

import math
import re
from collections.abc import Iterator
from typing import Any

from pydicom import Dataset

from shapevote.io.image_source import Spacing

_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")


def find_spacing(header: Dataset) -> tuple[Spacing | None, str | None]:
    """Give the (row, column) spacing in millimetres and its source, or two Nones."""
    for source, values in _candidates(header):
        if spacing := _positive_pair(values):
            return spacing, source
    return None, None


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


def _candidates(header: Dataset) -> Iterator[tuple[str, list[float]]]:
    places = [header]
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in (header.get(groups) or [])[:1]:
            places += group.get("PixelMeasuresSequence") or []
            places += group.get("FramePixelDataPropertiesSequence") or []
    for keyword in _KEYWORDS:
        for place in places:
            yield keyword, numbers(place, keyword)

    maker = f"{header.get('Manufacturer')} {header.get('ManufacturerModelName')}".lower()
    if "hologic" in maker:
        comments = str(header.get("ImageComments"))
        found = [re.search(rf"<Pixel{axis}SizeMM>\s*(\d*[.,]?\d+)\s*<", comments) for axis in "YX"]
        if all(found):
            yield "Hologic ImageComments", [_number(match[1]) for match in found if match]
    # The standard has ExposedArea in centimetres, and for the field rather than the image.
    if ("lunar" in maker or "idxa" in maker) and len(area_mm := numbers(header, "ExposedArea")) == 2:
        yield "GE Lunar ExposedArea", [area_mm[1] / header.Rows, area_mm[0] / header.Columns]


def _positive_pair(values: list[float]) -> Spacing | None:
    return (values[0], values[-1]) if len(values) in (1, 2) and min(values) > 0 else None
