"""The regions that outlines enclose, as a binary segmentation (PS3.3, A.51)."""

from collections.abc import Sequence

import numpy as np
from highdicom import AlgorithmIdentificationSequence, seg
from pydicom import Dataset
from pydicom.sr.coding import Code

from shapevote import __version__
from shapevote.analysis.measurement import Measured
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_result import (
    CAUTION,
    MAKER,
    long_string,
    new_instance,
)
from shapevote.io.dicom_spacing import numbers
from shapevote.outlines.masks import masks

_SERIES_NUMBER = 9003
# A recipe names its outlines in words and gives no code, so every segment has this general one.
_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
_METHOD = Code("123110", "DCM", "Artificial Intelligence")


def can_segment(image: Dataset, recipe: Recipe) -> bool:
    """Frames that lie in no frame of reference cannot share one segmentation, so only single ones get it."""
    return bool(recipe.regions) and int(image.get("NumberOfFrames") or 1) == 1


def build_segmentation(image: Dataset, measured: Sequence[Measured], recipe: Recipe) -> Dataset:
    """One segment for each region of each object. Segments may overlap, as the heart and a lung do."""
    objects = [each for each, _ in measured]
    shape = image.Rows, image.Columns
    labels = list(dict.fromkeys((each.object, region) for each in objects for region in recipe.regions))
    pixels = np.zeros((1, *shape, len(labels)), np.uint8)
    for each in objects:
        for region, mask in masks(each.points, recipe, shape).items():
            pixels[0, ..., labels.index((each.object, region))] = mask
    doubtful = {each.object for each in objects if each.status != "ok"}
    descriptions = [
        seg.SegmentDescription(
            number,
            long_string(region + f" ({name})" * bool(name) + ", needs review" * (name in doubtful)),
            _STRUCTURE,
            _STRUCTURE,
            seg.SegmentAlgorithmTypeValues.AUTOMATIC,
            AlgorithmIdentificationSequence(MAKER, _METHOD, __version__),
        )
        for number, (name, region) in enumerate(labels, 1)
    ]
    # A radiograph lies in no patient's frame of reference, though some carry the UID of one.
    if "ImagePositionPatient" not in image:
        image.pop("FrameOfReferenceUID", None)
    if not all(numbers(image, "PixelSpacing")):
        del image.PixelSpacing
    segmentation = seg.Segmentation(
        [image],
        pixels,
        seg.SegmentationTypeValues.BINARY,
        descriptions,
        content_label="OUTLINES",
        content_description=CAUTION,
        **new_instance(_SERIES_NUMBER, CAUTION, image, measured, recipe),
    )
    segmentation.setdefault("PatientOrientation", image.get("PatientOrientation", ""))
    # A projection has no thickness, but highdicom reads no segmentation that has a spacing without one.
    for measures in segmentation.SharedFunctionalGroupsSequence[0].get("PixelMeasuresSequence", ()):
        measures.setdefault("SliceThickness", 1)
    return segmentation
