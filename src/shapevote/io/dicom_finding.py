"""What the two kinds of DICOM result share: their content, their source image and their maker."""

import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from shapevote import __version__
from shapevote.core.errors import ShapevoteError
from shapevote.io.dicom_header import read_header
from shapevote.io.reading import naming

MAKER = "shapevote"
CAUTION = "Placed by software, for research only"
_REQUIRED = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "Rows", "Columns")
# These may be empty, but highdicom needs them to be present.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)


@dataclass(frozen=True, eq=False)
class Finding:
    """One object's results.

    Attributes
    ----------
    points : (N, 2) array of (x, y), NaN where missing
    outlines : each curve as (point numbers, whether it is closed), like `Recipe.outlines`
    measurements : values with a `name`, a `value` and a `unit`
    frame : counts from 0
    """

    points: np.ndarray
    names: Sequence[str]
    object: str = ""
    status: str = "ok"
    outlines: Sequence[tuple[Sequence[int], bool]] = ()
    measurements: Sequence[Any] = ()
    frame: int = 0

    def dicom_points(self, image: Dataset) -> np.ndarray:
        """DICOM has (0, 0) at the first pixel's corner, and no place for a point outside the image."""
        points = np.asarray(self.points, float) + 0.5
        inside = ((points >= 0) & (points <= (image.Columns, image.Rows))).all(axis=1)
        return np.where(inside[:, None], points, np.nan)

    def frame_number(self, image: Dataset) -> int | None:
        return self.frame + 1 if int(image.get("NumberOfFrames") or 1) > 1 else None


def new_instance(series_number: int, description: str) -> dict[str, Any]:
    """The arguments that make a result an instance of ours, in a series of its own."""
    return {
        "series_instance_uid": generate_uid(None),
        "sop_instance_uid": generate_uid(None),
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
            if element.VR == "PN" and element.VM == 1:  # a name keeps its old bytes unless it is set afresh
                element.value = str(element.value)
        # highdicom refuses any other value.
        if image.PatientSex not in ("M", "F", "O"):
            image.PatientSex = ""
        file = BytesIO()
        try:
            result = build(image)
            result.SpecificCharacterSet = _character_set(result)
            result.save_as(file, enforce_file_format=True)
        except (AttributeError, TypeError, ValueError) as error:
            raise ShapevoteError("its header breaks the standard, so no DICOM result can carry it") from error
        return file.getvalue()


def _character_set(result: Dataset) -> str:
    """Latin-1 where it will do, since older archives know no Unicode."""
    text = "".join(str(each.value) for each in result.iterall() if each.VR in CUSTOMIZABLE_CHARSET_VR)
    return "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
