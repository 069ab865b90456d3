"""Results for a PACS. Each refers to its source image, and carries that image's patient and study.

Each call takes the `source`, a DICOM file or its header, and one or more objects on it, and gives a file's
bytes. In an image of several frames, an object's `image` ends in its frame, as ``scan.dcm#3`` does. The same
objects always give the same UIDs.
"""

from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset

from shapevote.analysis.measurement import measure_objects
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_header import read_header
from shapevote.io.dicom_presentation import build_presentation
from shapevote.io.dicom_report import build_report
from shapevote.io.dicom_result import encode_result
from shapevote.io.dicom_segmentation import build_segmentation, can_segment


def structured_report(
    source: str | Path | Dataset,
    objects: Sequence[Landmarks],
    recipe: Recipe,
    replaces: str | Path | None = None,
) -> bytes:
    """A TID 1500 report. If the earlier report's file `replaces` says something else, this one names it."""
    measured, earlier = list(measure_objects(objects, recipe)), read_header(replaces) if replaces else None
    return encode_result(source, lambda image: build_report(image, measured, recipe, earlier))


def presentation_state(source: str | Path | Dataset, objects: Sequence[Landmarks], recipe: Recipe) -> bytes:
    """A presentation state that draws the objects."""
    measured = list(measure_objects(objects, recipe))
    return encode_result(source, lambda image: build_presentation(image, measured, recipe))


def segmentation(source: Dataset, objects: Sequence[Landmarks], recipe: Recipe) -> bytes | None:
    """A segmentation of the objects' regions, or None where the image can have none."""
    if not can_segment(source, recipe):
        return None
    return encode_result(
        source, lambda image: build_segmentation(image, [(each, []) for each in objects], recipe)
    )
