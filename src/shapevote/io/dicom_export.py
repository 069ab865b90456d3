"""Results for a PACS. Each refers to its source image, and carries that image's patient and study."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from shapevote.io.dicom_finding import Finding, encode_result
from shapevote.io.dicom_presentation import build_presentation
from shapevote.io.dicom_report import build_report

__all__ = ["Finding", "presentation_state", "structured_report"]


def structured_report(source: str | Path | Dataset, findings: Sequence[Finding]) -> bytes:
    """The bytes of a TID 1500 report of one or more findings on `source`, a DICOM file or its header."""
    return encode_result(source, lambda image: build_report(image, findings))


def presentation_state(source: str | Path | Dataset, findings: Sequence[Finding]) -> bytes:
    """The bytes of a presentation state that draws one or more findings on `source`."""
    return encode_result(source, lambda image: build_presentation(image, findings))
