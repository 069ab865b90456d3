"""DICOM images: from stored values to a grey image in which bright means dense (PS3.3, C.7.6.3 and C.11)."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size, grey_pixels
from shapevote.io.dicom_header import parse_header
from shapevote.io.dicom_pixels import StoredPixels
from shapevote.io.dicom_spacing import find_pixel_aspect, find_spacing, numbers
from shapevote.io.image_source import ImageSource, Window
from shapevote.io.reading import NotAnImage

_DEFLATED = uid.DeflatedExplicitVRLittleEndian


def open_dicom(path: Path) -> ImageSource:
    with path.open("rb") as opened:
        header = parse_header(opened)
        file: Any = header.buffer if header.file_meta.TransferSyntaxUID == _DEFLATED else opened
        position = file.tell()
        if len(file.read(12)) < 12 or "Rows" not in header:
            raise _no_pixels(header)
        file.seek(position)
        rows, columns = header.Rows or 0, header.Columns or 0
        check_size(rows, columns)
        stored = StoredPixels(path, header, file)
    spacing, source = find_spacing(header)
    aspect = spacing[0] / spacing[1] if spacing else find_pixel_aspect(header)
    decode = partial(_decode, stored)
    return ImageSource(path, "DICOM", rows, columns, stored.frames, decode, spacing, source, aspect, header)


def _no_pixels(header: Dataset) -> ShapevoteError:
    """Tell a report or a directory, which is skipped, from an image that has lost its pixels."""
    kind = uid.UID(str(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or ""))
    if kind.keyword and "Image" not in kind.keyword and len(header) and "BitsStored" not in header:
        return NotAnImage(f"holds no image: it is DICOM {kind.name}")
    if not kind.keyword and "StudyInstanceUID" in header and "SamplesPerPixel" not in header:
        return NotAnImage("holds no image: it is DICOM of a private kind")
    return ShapevoteError("is cut short: it ends before its pixel data")


def _decode(stored: StoredPixels, frame: int) -> tuple[np.ndarray, Window | None]:
    header, pixels = stored.header, stored.read(frame)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
    if pixels.ndim == 3:
        return grey_pixels(pixels[..., 2::-1]), None

    padding = _padding(header, pixels)
    bits, slope, intercept = header.get("BitsStored") or pixels.itemsize * 8, 1.0, 0.0
    if header.get("ModalityLUTSequence"):
        pixels, bits = apply_modality_lut(pixels, header), header.ModalityLUTSequence[0].LUTDescriptor[2]
    else:
        # Search ignores gain and offset, so a rescale moves only the window, and a negative one the polarity.
        slope = next(iter(numbers(header, "RescaleSlope")), 1.0) or 1.0
        intercept = next(iter(numbers(header, "RescaleIntercept")), 0.0)
    window = [(value - intercept) / slope for value in _window(header)]

    negative = (
        header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    )
    if negative != (slope < 0):
        top = {"u": 2 ** min(bits, pixels.itemsize * 8) - 1, "i": -1}.get(pixels.dtype.kind, 0)
        np.subtract(top, pixels, out=pixels)
        window = [top - value for value in window]
    if padding is not None and not padding.all():
        pixels[padding] = pixels[~padding].min()
    return pixels, (min(window), max(window)) if window else None


def _padding(header: Dataset, pixels: np.ndarray) -> np.ndarray | None:
    """Mark the pixels that lie outside the picture, which must come out dark whatever their value."""
    limits = numbers(header, "PixelPaddingValue") + numbers(header, "PixelPaddingRangeLimit")
    if not limits:
        return None
    # Writers confuse US and SS here, so keep the bits and take the sign from the pixels.
    values = np.array(limits, np.int64).astype(np.int16 if pixels.dtype.kind == "i" else np.uint16)
    mask = (pixels >= values.min()) & (pixels <= values.max())
    return mask if mask.any() else None


def _window(header: Dataset) -> list[float]:
    centres, widths = numbers(header, "WindowCenter"), numbers(header, "WindowWidth")
    if not (centres and widths and widths[0] > 0):
        return []
    return [centres[0] - widths[0] / 2, centres[0] + widths[0] / 2]
