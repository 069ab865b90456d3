"""Results for a PACS. Each refers to its source image, and carries that image's patient and study."""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from shapevote.core.recipe import Recipe
from shapevote.io.dicom_finding import Finding, encode_result
from shapevote.io.dicom_header import read_header
from shapevote.io.dicom_presentation import build_presentation
from shapevote.io.dicom_report import build_report
from shapevote.io.dicom_segmentation import build_segmentation, can_segment

__all__ = ["Finding", "presentation_state", "segmentation", "structured_report"]


def structured_report(
    source: str | Path | Dataset, findings: Sequence[Finding], replaces: str | Path | None = None
) -> bytes:
    """The bytes of a TID 1500 report of one or more findings on `source`, a DICOM file or its header.

    The same findings give the same UIDs. `replaces` is an earlier report's file: if it says something else,
    the new report names it as its predecessor.
    """
    earlier = read_header(replaces) if replaces else None
    return encode_result(source, lambda image: build_report(image, findings, earlier))


def segmentation(source: Dataset, findings: Sequence[Finding], recipe: Recipe) -> bytes | None:
    """The bytes of a segmentation of the findings' regions, or None where the image can have none."""
    if not can_segment(source, recipe):
        return None
    return encode_result(source, lambda image: build_segmentation(image, findings, recipe))


def presentation_state(source: str | Path | Dataset, findings: Sequence[Finding]) -> bytes:
    """The bytes of a presentation state that draws one or more findings on `source`."""
    return encode_result(source, lambda image: build_presentation(image, findings))
