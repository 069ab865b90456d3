"""Points and outlines as a softcopy presentation state (PS3.3, A.33)."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from highdicom import PresentationLUTTransformation, pr
from pydicom import Dataset

from shapevote.io.dicom_finding import CAUTION, Finding, long_string, new_instance
from shapevote.io.dicom_spacing import find_pixel_aspect, find_spacing, numbers

_SERIES_NUMBER = 9002
_MAX_CAPTION_VALUES = 12
_CAPTION_LINES = 40  # this many lines of a caption would fill the image


def build_presentation(image: Dataset, findings: Sequence[Finding]) -> Dataset:
    """Draw each finding, with a caption that gives its status and, if they are few, its measurements."""
    layer = pr.GraphicLayer("LANDMARKS", 1, description=CAUTION)
    annotations = [
        pr.GraphicAnnotation(
            referenced_images=[image],
            graphic_layer=layer,
            referenced_frame_number=finding.frame_number(image),
            graphic_objects=list(_graphics(image, finding)) or None,
            text_objects=[
                _caption(image, finding, [each for each in findings if each.frame == finding.frame])
            ],
        )
        for finding in findings
    ]
    arguments = {
        "referenced_images": [image],
        "content_label": "LANDMARKS",
        "content_description": CAUTION,
        "graphic_layers": [layer],
        "graphic_annotations": annotations,
        **new_instance(_SERIES_NUMBER, CAUTION),
    }
    state: Any
    if image.PhotometricInterpretation.startswith("MONOCHROME"):
        # A presentation state replaces the image's own polarity, so it has to restate it.
        negative = (
            image.PhotometricInterpretation == "MONOCHROME1" or image.get("PresentationLUTShape") == "INVERSE"
        )
        polarity = PresentationLUTTransformation("INVERSE" if negative else "IDENTITY")
        _keep_one_window(image)
        _add_functional_groups(image)
        state = pr.GrayscaleSoftcopyPresentationState(presentation_lut_transformation=polarity, **arguments)
    else:
        image.SamplesPerPixel = 3  # a palette, too, is shown as colour
        state = pr.ColorSoftcopyPresentationState(icc_profile=_srgb(), **arguments)
    spacing, _ = find_spacing(image)
    aspect = Fraction(spacing[0] / spacing[1] if spacing else find_pixel_aspect(image)).limit_denominator(
        1000
    )
    area = state.DisplayedAreaSelectionSequence[0]
    area.PresentationPixelAspectRatio = [aspect.numerator, aspect.denominator]
    del area.PixelOriginInterpretation  # it belongs to tiled slides
    state.Laterality = image.get("Laterality", "")
    return state


def _keep_one_window(image: Dataset) -> None:
    """An image may offer several windows, but a presentation state must choose."""
    centres, widths = numbers(image, "WindowCenter"), numbers(image, "WindowWidth")
    for keyword in ("WindowCenter", "WindowWidth", "WindowCenterWidthExplanation"):
        image.pop(keyword, None)
    if centres and widths and widths[0] > 0:
        image.WindowCenter, image.WindowWidth = centres[0], widths[0]
        image.pop("VOILUTSequence", None)
    elif image.get("VOILUTSequence"):
        image.VOILUTSequence = image.VOILUTSequence[:1]


def _add_functional_groups(image: Dataset) -> None:
    """highdicom looks for a multi-frame image's rescale and window only where enhanced images keep them."""
    shared = Dataset()
    if "RescaleSlope" in image:
        image.setdefault("RescaleType", "US")  # unspecified
    for sequence, keywords in (
        ("PixelValueTransformationSequence", ("RescaleSlope", "RescaleIntercept", "RescaleType")),
        ("FrameVOILUTSequence", ("WindowCenter", "WindowWidth")),
    ):
        if all(keyword in image for keyword in keywords):
            setattr(shared, sequence, [Dataset({image[keyword].tag: image[keyword] for keyword in keywords})])
    image.setdefault("SharedFunctionalGroupsSequence", [shared])
    image.setdefault("PerFrameFunctionalGroupsSequence", [Dataset()])


def _graphics(image: Dataset, finding: Finding) -> Iterator[pr.GraphicObject]:
    points = finding.dicom_points(image)
    present = ~np.isnan(points[:, 0])
    for numbers_along, closed in finding.outlines:
        path = np.array([*numbers_along, numbers_along[0]] if closed else numbers_along)
        for run in np.split(path, np.flatnonzero(~present[path])):
            if len(run := run[present[run]]) > 1:
                yield pr.GraphicObject("POLYLINE", points[run], "PIXEL")
    for point in points[present]:
        yield pr.GraphicObject("POINT", point[None], "PIXEL")


def _caption(image: Dataset, finding: Finding, on_frame: list[Finding]) -> pr.TextObject:
    lines = [f"{finding.object} {finding.status}".strip()]
    values = [each for each in finding.measurements if math.isfinite(each.value)]
    if len(values) <= _MAX_CAPTION_VALUES:
        lines += [long_string(f"{each.name}: {each.value:.4g} {each.unit}") for each in values]
    width = image.Columns / len(on_frame)
    left = on_frame.index(finding) * width
    box = left, 0.0, left + width, image.Rows * len(lines) / _CAPTION_LINES
    return pr.TextObject("\r\n".join(lines), "PIXEL", bounding_box=box)


def _srgb() -> bytes:
    from PIL import ImageCms

    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:12] + b"scnr" + profile[16:]  # DICOM wants the device class to be an input device
