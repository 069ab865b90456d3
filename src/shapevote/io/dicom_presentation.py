"""Points, outlines and measurements as a softcopy presentation state (PS3.3, A.33)."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from highdicom import PresentationLUTTransformation, pr
from highdicom.color import CIELabColor
from pydicom import Dataset

from shapevote.analysis.drawing import GRADE_COLOURS, PLAIN_COLOUR, Drawing, drawings
from shapevote.analysis.measurement import Measured
from shapevote.analysis.sheet import Value
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.dicom import is_shown_inverted, lut_table, rescale_of
from shapevote.io.dicom_result import (
    AT_DETECTOR,
    CAUTION,
    dicom_points,
    frame_number,
    frame_of,
    lengths_at_detector,
    long_string,
    new_instance,
)
from shapevote.io.dicom_spacing import find_pixel_aspect, find_spacing, frame_header, numbers

_SERIES_NUMBER = 9002
_UNSPECIFIED = "US"
_GREY_SCALE_KEYWORDS = (
    *("ModalityLUTSequence", "RescaleSlope", "RescaleIntercept", "RescaleType", "VOILUTSequence"),
    *("WindowCenter", "WindowWidth", "WindowCenterWidthExplanation", "VOILUTFunction"),
)
_LAYER_NAMES = {PLAIN_COLOUR: "MEASUREMENTS"} | dict(
    zip(GRADE_COLOURS, ("GRADE_NONE", "GRADE_LOW", "GRADE_MIDDLE", "GRADE_TOP"), strict=True)
)
_CLIP_STEPS = 64  # to a pixel, since OpenCV clips lines in whole numbers
_MAX_CAPTION_VALUES = 12
_CAPTION_LINES = 40  # this many lines of a caption would fill the image


def build_presentation(image: Dataset, measured: Sequence[Measured], recipe: Recipe) -> Dataset:
    """Draw each object, with a caption that gives its status and, if they are few, its measurements."""
    objects = [each for each, _ in measured]
    layer = pr.GraphicLayer("LANDMARKS", 1, description=CAUTION)
    annotations = [
        pr.GraphicAnnotation(
            referenced_images=[image],
            graphic_layer=layer,
            referenced_frame_number=frame_number(each, image),
            graphic_objects=list(_graphics(image, each, recipe)) or None,
            text_objects=[_caption(image, each, values, objects)],
        )
        for each, values in measured
    ]
    layers = {}
    for each in objects:
        drawn = drawings(each, recipe)
        for order, (colour, name) in enumerate(_LAYER_NAMES.items(), 2):
            own = [one for one in drawn if one.colour == colour]
            lines = [
                pr.GraphicObject("POLYLINE", line, "PIXEL") for one in own for line in _inside(image, one)
            ]
            # A viewer does not keep texts apart, so only those that name a level go beside their lines.
            texts = [_label(image, one) for one in own if one.caption and recipe.parts]
            if lines or texts:
                layers[name] = pr.GraphicLayer(name, order, display_color=CIELabColor.from_rgb(*colour))
                annotations.append(
                    pr.GraphicAnnotation(
                        referenced_images=[image],
                        graphic_layer=layers[name],
                        referenced_frame_number=frame_number(each, image),
                        graphic_objects=lines or None,
                        text_objects=texts or None,
                    )
                )
    arguments = {
        "referenced_images": [_without_grey_scale(image)],
        "content_label": "LANDMARKS",
        "content_description": CAUTION,
        "graphic_layers": [layer, *layers.values()],
        "graphic_annotations": annotations,
        **new_instance(_SERIES_NUMBER, CAUTION, image, measured, recipe),
    }
    state: Any
    if image.PhotometricInterpretation.startswith("MONOCHROME"):
        # A presentation state replaces the image's own polarity, so it has to restate it.
        polarity = PresentationLUTTransformation("INVERSE" if is_shown_inverted(image) else "IDENTITY")
        state = pr.GrayscaleSoftcopyPresentationState(presentation_lut_transformation=polarity, **arguments)
        _restate_grey_scale(state, image, objects)
    else:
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


def _without_grey_scale(image: Dataset) -> Dataset:
    """The header for highdicom, which copies only some kinds of lookup table and refuses the others."""
    bare = Dataset({each.tag: each for each in image if each.keyword not in _GREY_SCALE_KEYWORDS})
    bare.add_new("SharedFunctionalGroupsSequence", "SQ", [Dataset()])
    bare.add_new("PerFrameFunctionalGroupsSequence", "SQ", [Dataset()])
    if not image.PhotometricInterpretation.startswith("MONOCHROME"):
        bare.add_new("SamplesPerPixel", "US", 3)  # a palette, too, is shown as colour
    return bare


def _restate_grey_scale(state: Dataset, image: Dataset, objects: Sequence[Landmarks]) -> None:
    """A viewer ignores the image's own rescale, window and lookup tables under a presentation state."""
    first = frame_header(image, frame_of(objects[0], image))
    little_endian = image.file_meta.TransferSyntaxUID.is_little_endian
    slope, intercept = rescale_of(first)
    if first.get("ModalityLUTSequence"):
        lut = _lut(first.ModalityLUTSequence[0], little_endian)
        lut.ModalityLUTType = first.ModalityLUTSequence[0].get("ModalityLUTType") or _UNSPECIFIED
        state.ModalityLUTSequence = [lut]
    elif numbers(first, "RescaleSlope"):
        state.RescaleSlope, state.RescaleIntercept = _decimal(slope), _decimal(intercept)
        state.RescaleType = first.get("RescaleType") or _UNSPECIFIED

    displays = {}
    for each in objects if "PerFrameFunctionalGroupsSequence" in image else objects[:1]:
        header, display = frame_header(image, frame_of(each, image)), Dataset()
        centres, widths = numbers(header, "WindowCenter"), numbers(header, "WindowWidth")
        if centres and widths and widths[0] > 0:  # of several windows, a presentation state takes one
            # It has one rescale for all frames too, so each frame's window is moved to that.
            own_slope, own_intercept = rescale_of(header)
            gain = slope / own_slope
            display.WindowCenter = _decimal((centres[0] - own_intercept) * gain + intercept)
            display.WindowWidth = _decimal(widths[0] * abs(gain))
            if header.get("VOILUTFunction"):
                display.VOILUTFunction = header.VOILUTFunction
        elif header.get("VOILUTSequence"):
            display.VOILUTSequence = [_lut(header.VOILUTSequence[0], little_endian, stretch=True)]
        elif header.get("ModalityLUTSequence"):  # with no window, the table's own depth is the range
            depth = header.ModalityLUTSequence[0].LUTDescriptor[2]
            display.WindowCenter, display.WindowWidth = 2 ** (depth - 1), 2**depth
        else:
            continue
        if "PerFrameFunctionalGroupsSequence" in image and frame_number(each, image):
            reference = Dataset()
            reference.ReferencedSOPClassUID = image.SOPClassUID
            reference.ReferencedSOPInstanceUID = image.SOPInstanceUID
            reference.ReferencedFrameNumber = frame_number(each, image)
            display.ReferencedImageSequence = [reference]
        displays[each.image] = display
    if displays:
        state.SoftcopyVOILUTSequence = list(displays.values())


def _lut(source: Dataset, little_endian: bool, stretch: bool = False) -> Dataset:
    """A table of 16 bits, since a presentation state allows no depth between that and 8."""
    lut, table = Dataset(), lut_table(source, little_endian)
    _, first, bits = source.LUTDescriptor
    if stretch:
        table = np.rint(np.minimum(table / (2**bits - 1), 1) * (2**16 - 1))
    lut.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(table) % 2**16, first, 16])
    lut.add_new("LUTData", "OW", table.astype("<u2").tobytes())
    return lut


def _decimal(value: float) -> str:
    """DICOM's decimal strings have 16 characters at most."""
    return f"{value:.9g}"


def _graphics(image: Dataset, each: Landmarks, recipe: Recipe) -> Iterator[pr.GraphicObject]:
    points = dicom_points(each, image)
    present = ~np.isnan(points[:, 0])
    for numbers_along, closed in recipe.outlines:
        path = np.array([*numbers_along, numbers_along[0]] if closed else numbers_along)
        for run in np.split(path, np.flatnonzero(~present[path])):
            if len(run := run[present[run]]) > 1:
                yield pr.GraphicObject("POLYLINE", points[run], "PIXEL")
    for point in points[present]:
        yield pr.GraphicObject("POINT", point[None], "PIXEL")


def _inside(image: Dataset, drawing: Drawing) -> Iterator[np.ndarray]:
    """A drawing's lines in DICOM's coordinates, cut off at the image's edge."""
    size = np.array([image.Columns, image.Rows])
    for line in (line + 0.5 for line in drawing.lines):
        if ((line >= 0) & (line <= size)).all():
            yield line
            continue
        for start, end in pairwise(np.rint(line * _CLIP_STEPS).clip(-(2**30), 2**30).astype(int).tolist()):
            crosses, *ends = cv2.clipLine((0, 0, *(size * _CLIP_STEPS).tolist()), start, end)
            if crosses:
                yield np.divide(ends, _CLIP_STEPS)


def _label(image: Dataset, drawing: Drawing) -> pr.TextObject:
    x, y = np.clip(drawing.anchor + 0.5, 0, (image.Columns, image.Rows)).tolist()
    # A degree sign would cost the result its source's character set.
    words = long_string(drawing.caption.replace("\N{DEGREE SIGN}", " deg"))
    return pr.TextObject(words, "PIXEL", anchor_point=(x, y), anchor_point_visible=False)


def _caption(
    image: Dataset, each: Landmarks, values: Sequence[Value], objects: list[Landmarks]
) -> pr.TextObject:
    lines = [f"{each.object} {each.status or each.review}".strip()]
    values = [value for value in values if math.isfinite(value.value)]
    if len(values) <= _MAX_CAPTION_VALUES:
        lines += [long_string(f"{value.name}: {value.value:.4g} {value.unit}") for value in values]
        lines += [AT_DETECTOR] * lengths_at_detector(each, values)
    on_frame = [other for other in objects if other.image == each.image]
    width = image.Columns / len(on_frame)
    left = on_frame.index(each) * width
    box = left, 0.0, left + width, image.Rows * len(lines) / _CAPTION_LINES
    return pr.TextObject("\r\n".join(lines), "PIXEL", bounding_box=box)


def _srgb() -> bytes:
    from PIL import ImageCms

    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:12] + b"scnr" + profile[16:]  # DICOM wants the device class to be an input device
