"""DICOM images: from stored values to a grey image in which bright means dense (PS3.3, C.7.6.3 and C.11)."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size, grey_pixels
from shapevote.io.archive import Opener
from shapevote.io.dicom_header import parse_header
from shapevote.io.dicom_pixels import StoredPixels, lowest_bits
from shapevote.io.dicom_spacing import find_pixel_aspect, find_spacing, frame_header, numbers
from shapevote.io.image_source import Decoded, ImageSource
from shapevote.io.reading import NotAnImage

_DEFLATED = uid.DeflatedExplicitVRLittleEndian


def open_dicom(path: Path, reopen: Opener) -> ImageSource:
    with reopen() as opened:
        header = parse_header(opened)
        file: Any = header.buffer if header.file_meta.TransferSyntaxUID == _DEFLATED else opened
        position = file.tell()
        if len(file.read(12)) < 12 or "Rows" not in header:
            raise _no_pixels(header)
        file.seek(position)
        rows, columns = header.Rows or 0, header.Columns or 0
        check_size(rows, columns)
        stored = StoredPixels(reopen, header, file)
    spacing, source = find_spacing(header)
    aspect = spacing[0] / spacing[1] if spacing else find_pixel_aspect(header)
    decode, by_frame = partial(_decode, stored), partial(find_spacing, header)
    return ImageSource(
        path, "DICOM", rows, columns, stored.frames, decode, spacing, source, aspect, header, by_frame
    )


def dataset_bytes(dataset: Dataset) -> bytes:
    """A data set as a file, so that it is read by the same rules. The caller's own is left as it was."""
    if not any(keyword in dataset for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise NotAnImage("holds no pixel data; was it read with stop_before_pixels?")
    copy, file = Dataset({element.tag: element for element in dataset if element.tag.group > 2}), BytesIO()
    syntax = getattr(dataset, "file_meta", Dataset()).get("TransferSyntaxUID")
    copy.preamble, copy.file_meta = bytes(128), FileMetaDataset()
    big_endian = dataset.original_encoding[1] is False
    usual = uid.ExplicitVRBigEndian if big_endian else uid.ExplicitVRLittleEndian
    copy.file_meta.TransferSyntaxUID = syntax if syntax and syntax != _DEFLATED else usual
    dcmwrite(file, copy)
    return file.getvalue()


def is_shown_inverted(header: Dataset) -> bool:
    """Whether a viewer shows the lowest value as white."""
    return (
        header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    )


def rescale_of(header: Dataset) -> tuple[float, float]:
    """The slope and the intercept."""
    slope, intercept = numbers(header, "RescaleSlope"), numbers(header, "RescaleIntercept")
    return next(iter(slope), 1.0) or 1.0, next(iter(intercept), 0.0)


def lut_table(lut: Dataset, little_endian: bool) -> np.ndarray:
    """A lookup table's entries, whether they are stored as numbers or as bytes."""
    if not isinstance(lut.LUTData, bytes):
        return np.array(lut.LUTData, np.int64, ndmin=1).astype(np.uint16)
    packed = len(lut.LUTData) < 2 * (lut.LUTDescriptor[0] % 2**16 or 2**16) and lut.LUTDescriptor[2] <= 8
    return np.frombuffer(lut.LUTData, "u1" if packed else "<u2" if little_endian else ">u2").astype(np.uint16)


def _no_pixels(header: Dataset) -> ShapevoteError:
    """Tell a report or a directory, which is skipped, from an image that has lost its pixels."""
    kind = uid.UID(str(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or ""))
    if kind.keyword and "Image" not in kind.keyword and len(header) and "BitsStored" not in header:
        return NotAnImage(f"holds no image: it is DICOM {kind.name}")
    if not kind.keyword and "StudyInstanceUID" in header and "SamplesPerPixel" not in header:
        return NotAnImage("holds no image: it is DICOM of a private kind")
    return ShapevoteError("is cut short: it ends before its pixel data")


def _decode(stored: StoredPixels, frame: int) -> Decoded:
    header, pixels = frame_header(stored.header, frame), stored.read(frame)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, stored.header)
    if pixels.ndim == 3:
        return Decoded(grey_pixels(pixels[..., 2::-1]))

    bits = header.get("BitsStored") or pixels.itemsize * 8
    low_bits = pixels
    if spare := stored.options.get("bits_stored", bits) - bits:
        low_bits = lowest_bits(pixels, bits)
        if not np.array_equal(low_bits, pixels):  # if equal, HighBit is false: no value reaches it
            pixels = pixels >> spare
    negative = _dense_is_low(header)
    plain = (negative, rescale_of(header)) == (is_shown_inverted(header), rescale_of(stored.header))
    has_lut = bool(header.get("ModalityLUTSequence"))
    former = None if plain and not spare and not has_lut else _former_pixels(stored.header, low_bits, bits)

    padding = _padding(header, pixels)
    # Search ignores gain and offset, so a rescale moves only the window, and a negative one the polarity.
    slope, intercept = (1.0, 0.0) if has_lut else rescale_of(header)
    if has_lut:
        pixels, bits = _looked_up(pixels, header, stored.syntax.is_little_endian)
    window = [(value - intercept) / slope for value in _window(header)]
    top = _finish(pixels, bits, negative != (slope < 0), padding)
    window = window if top is None else [top - value for value in window]
    return Decoded(pixels, (min(window), max(window)) if window else None, former)


def _dense_is_low(header: Dataset) -> bool:
    """A detector's raw image is not meant for display, and says by a sign how its values follow the beam."""
    is_raw = header.get("PresentationIntentType") == "FOR PROCESSING"
    sign = numbers(header, "PixelIntensityRelationshipSign") if is_raw else []
    return sign == [1] if sign in ([1], [-1]) else is_shown_inverted(header)


def _looked_up(pixels: np.ndarray, header: Dataset, little_endian: bool) -> tuple[np.ndarray, int]:
    """Apply the Modality LUT, and give its depth. pydicom's own overflows on signed pixels."""
    lut = header.ModalityLUTSequence[0]
    first = np.array(lut.LUTDescriptor[1]).astype(np.int16 if pixels.dtype.kind == "i" else np.uint16)
    looked_up = lut_table(lut, little_endian).take(pixels.astype(np.int32) - first, mode="clip")
    return looked_up, lut.LUTDescriptor[2]


def _finish(pixels: np.ndarray, bits: int, invert: bool, padding: np.ndarray | None) -> int | None:
    """Invert the pixels if asked, and darken the padding. Give the value that they were taken from."""
    top = None
    if invert:
        top = {"u": 2 ** min(bits, pixels.itemsize * 8) - 1, "i": -1}.get(pixels.dtype.kind, 0)
        np.subtract(top, pixels, out=pixels)
    if padding is not None and not padding.all():
        pixels[padding] = pixels[~padding].min()
    return top


def _former_pixels(header: Dataset, low_bits: np.ndarray, bits: int) -> np.ndarray | None:
    """What release 0.1.0 made of a frame, since its label stores are keyed by that."""
    pixels, invert = low_bits.copy(), is_shown_inverted(header)
    if header.get("ModalityLUTSequence"):
        try:
            pixels, bits = apply_modality_lut(pixels, header), header.ModalityLUTSequence[0].LUTDescriptor[2]
        except Exception:  # it could not read the file, so it stored no labels
            return None
    else:
        invert ^= rescale_of(header)[0] < 0
    _finish(pixels, bits, invert, _padding(header, low_bits))
    return grey_pixels(pixels)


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
