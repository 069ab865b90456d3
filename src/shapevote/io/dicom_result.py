"""What the kinds of DICOM result share: their content, their source image and their maker."""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings, python_encoding
from pydicom.dataelem import RawDataElement
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, DA, TM

from shapevote import __version__
from shapevote.analysis.measurement import Measured
from shapevote.analysis.sheet import Value
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, split_frame
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_header import read_header
from shapevote.io.reading import naming

MAKER = "shapevote"
CAUTION = "Placed by software, for research only"
AT_DETECTOR = "mm at the detector, not in the patient"
_REQUIRED = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "Rows", "Columns")
# These may be empty, but highdicom needs them to be present.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)


def dicom_points(each: Landmarks, image: Dataset) -> np.ndarray:
    """DICOM has (0, 0) at the first pixel's corner, and no place for a point outside the image."""
    points = each.points + 0.5
    inside = ((points >= 0) & (points <= (image.Columns, image.Rows))).all(axis=1)
    return np.where(inside[:, None], points, np.nan)


def frame_of(each: Landmarks, image: Dataset) -> int:
    """The frame that an object is on, counting from 0."""
    return (frame_number(each, image) or 1) - 1


def frame_number(each: Landmarks, image: Dataset) -> int | None:
    """The same as DICOM refers to it: from 1, and not at all in an image of one frame."""
    return (split_frame(each.image)[1] or 0) + 1 if int(image.get("NumberOfFrames") or 1) > 1 else None


def lengths_at_detector(each: Landmarks, values: Sequence[Value]) -> bool:
    return each.at_detector and any(value.unit.startswith("mm") for value in values)


def stable_uid(*facts: Any) -> str:
    """A UID that follows from `facts` alone, in the form that needs no registered root (PS3.5, B.2)."""
    return f"2.25.{uuid.UUID(bytes=hashlib.sha256(repr(facts).encode()).digest()[:16], version=5).int}"


def new_instance(
    series_number: int,
    description: str,
    image: Dataset,
    measured: Sequence[Measured],
    recipe: Recipe,
    predecessor: str = "",
) -> dict[str, Any]:
    """The arguments that make a result an instance of ours.

    Results of one kind, for one image and one set of points, share a series. The instance's UID follows from
    what it says, so that a PACS that is sent it twice keeps one.
    """
    series = stable_uid(series_number, str(image.SOPInstanceUID), recipe.point_names)
    content = [
        (
            *(each.object, each.status, frame_of(each, image), each.at_detector),
            dicom_points(each, image).round(3).tolist(),
            [f"{value.name} {value.value:.6g} {value.unit}" for value in values],
        )
        for each, values in measured
    ]
    patient = [str(image.get(keyword)) for keyword in ("StudyInstanceUID", "PatientID", "PatientName")]
    return {
        "series_instance_uid": series,
        "sop_instance_uid": stable_uid(
            series, patient, content, recipe.outlines, str(predecessor), __version__
        ),
        "series_number": series_number,
        "instance_number": 1,
        "series_description": description,
        "manufacturer": MAKER,
        "manufacturer_model_name": MAKER,
        "software_versions": __version__,
        "device_serial_number": "0",
        "specific_character_set": "ISO_IR 192",
    }


def long_string(text: str) -> str:
    """Fit text to DICOM's LO: 64 bytes, with no backslash or control character."""
    return re.sub(r"[\\\x00-\x1f\x7f]", " ", text).encode()[:64].decode(errors="ignore").strip() or "unnamed"


def encode_result(source: str | Path | Dataset, build: Callable[[Dataset], Dataset]) -> bytes:
    """Build a result on a source image, given as a file or a header, and give the bytes of its file."""
    path = getattr(source, "filename", "the source image") if isinstance(source, Dataset) else source
    with naming(path, third_party=True):
        header = source if isinstance(source, Dataset) else read_header(source)
        if header is None:
            raise ShapevoteError("is not DICOM, so no DICOM result can refer to it")
        if missing := [keyword for keyword in _REQUIRED if not header.get(keyword)]:
            raise ShapevoteError(f"has no {missing[0]}, so no DICOM result can refer to it")
        image = deepcopy(Dataset({tag: header[tag] for tag in header.keys() if not tag.is_private}))  # noqa: SIM118
        image.file_meta = header.file_meta
        for keyword in _MAY_BE_EMPTY:
            image.setdefault(keyword, "")
        for element in image.iterall():
            if element.VR in ("DA", "TM") and element.VM == 1:
                element.value = _date_or_time(element.VR, str(element.value))
            if element.VR == "PN" and element.VM == 1:  # a name keeps its old bytes unless it is set afresh
                element.value = str(element.value)
        # highdicom refuses any other value.
        if image.PatientSex not in ("M", "F", "O"):
            image.PatientSex = ""
        file = BytesIO()
        try:
            result = build(image)
            result.SpecificCharacterSet = _character_set(result, header.get("SpecificCharacterSet"))
            if result.original_character_set:  # It holds encoded ASCII, which any set leaves as it is.
                result.set_original_encoding(False, True, convert_encodings(result.SpecificCharacterSet))
            result.save_as(file, enforce_file_format=True)
        except (AttributeError, TypeError, ValueError) as error:
            raise ShapevoteError("its header breaks the standard, so no DICOM result can carry it") from error
        return file.getvalue()


def _date_or_time(kind: str, text: str) -> str:
    """Drop the dots and colons that older equipment writes. What is still no date or time is left empty."""
    text = re.sub(r"[-./ ]" if kind == "DA" else r"[: ]", "", text)
    try:
        (DA if kind == "DA" else TM)(text)
    except ValueError:
        return ""
    return text


def _character_set(result: Dataset, sources: Any) -> Any:
    """The source's own where it will do, since older archives match names byte by byte."""
    text = "".join(_texts(result))
    encodings = convert_encodings(sources := sources or "ISO_IR 100")
    fits = all(any(letter.encode(encoding, "ignore") for encoding in encodings) for letter in set(text))
    known = not isinstance(sources, str) or sources in python_encoding
    return sources if fits and known else "ISO_IR 192"


def _texts(dataset: Dataset) -> Iterator[str]:
    """The text that has still to be encoded."""
    for element in dataset.elements():
        if isinstance(element, RawDataElement):
            continue
        if element.VR == "SQ":
            yield from (text for item in element.value for text in _texts(item))
        elif element.VR in CUSTOMIZABLE_CHARSET_VR:
            yield str(element.value)
