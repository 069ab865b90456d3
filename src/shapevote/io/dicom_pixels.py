"""A DICOM file's stored values, one frame at a time. pydicom decodes; SimpleITK serves where it cannot."""

import struct
from functools import cached_property
from io import SEEK_END, BytesIO
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileDataset, FileMetaDataset, encaps, uid
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length

from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import Opener
from shapevote.io.codestream import (
    CUT_SHORT,
    check_end_marker,
    check_jpeg_scan,
    jpeg_layout,
    whole_jpeg2000_size,
)
from shapevote.io.itk_paths import scratch_folder

_PIXEL_ELEMENTS = {0x0010: "PixelData", 0x0008: "FloatPixelData", 0x0009: "DoubleFloatPixelData"}
_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_BEST_RLE_RATIO = 64


class StoredPixels:
    """Where the pixel data lies. `file` is positioned at its element, and need not stay open."""

    def __init__(self, reopen: Opener, header: FileDataset, file: BinaryIO) -> None:
        self._reopen, self.header = reopen, header
        self.syntax = header.file_meta.TransferSyntaxUID
        if self.syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_JPEG_FAMILY):
            name = self.syntax.name if self.syntax.is_transfer_syntax else "a private one"
            raise ShapevoteError(f"its transfer syntax, {name}, is not supported")
        self.inflated = file.read() if self.syntax.is_deflated else None
        file = file if self.inflated is None else BytesIO(self.inflated)
        order = "<" if self.syntax.is_little_endian else ">"
        _, element, vr = struct.unpack(f"{order}HH4s", file.read(8))
        explicit = vr in (b"OB\0\0", b"OW\0\0", b"OF\0\0", b"OD\0\0", b"UN\0\0")
        (length,) = struct.unpack(f"{order}I", file.read(4) if explicit else vr)
        self.start = file.tell()
        self.length = min(length, file.seek(0, SEEK_END) - self.start)
        self.options: Any = as_pixel_options(
            header, pixel_keyword=_PIXEL_ELEMENTS[element], pixel_vr="OW" if vr[:2] == b"OW" else "OB"
        )
        self.options.pop("extended_offsets", None)
        high_bit = header.get("HighBit")
        if (
            isinstance(high_bit, int)
            and self.options.get("bits_stored", 64) <= high_bit < header.BitsAllocated
        ):
            self.options["bits_stored"] = high_bit + 1
        self.frames = int(self.options["number_of_frames"])

    def read(self, frame: int) -> np.ndarray:
        """Give one frame with no bits above HighBit, and any colour as RGB. The caller may change it."""
        with self._open() as file:
            if self.syntax.is_encapsulated:
                return self._decompress_whole(self._stream(file, frame))
            needed = get_expected_length(self.header)
            if self.length < needed:
                raise ShapevoteError(f"the pixel data is cut short: {self.length} of {needed} bytes")
            decoder = get_decoder(self.syntax)
            if self.frames > 1:
                pixels, _ = decoder.as_array(file, index=frame, **self.options)
            else:  # read straight into the array, which saves pydicom's copy
                data = np.empty(min(needed + needed % 2, self.length), np.uint8).data
                if file.readinto(data) < needed:
                    raise ShapevoteError(CUT_SHORT)
                pixels, _ = decoder.as_array(data, **self.options | {"view_only": True})
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)

    def _open(self) -> Any:
        file = self._reopen() if self.inflated is None else BytesIO(self.inflated)
        file.seek(self.start)
        return file

    @cached_property
    def _frame_table(self) -> tuple[list[int], list[int]] | None:
        """Each frame's offset and length where it is one fragment, so that none has to be searched for."""
        with self._open() as file:
            encaps.parse_basic_offsets(file)
            count, starts = encaps.parse_fragments(file)
            if not count:
                raise ShapevoteError(CUT_SHORT)
            file.seek(starts[-1] + 4)
            starts.append(starts[-1] + 8 + int.from_bytes(file.read(4), "little"))
        if count < self.frames or starts[-1] > self.start + self.length:
            raise ShapevoteError(CUT_SHORT)
        offsets, lengths = [start - starts[0] for start in starts[:-1]], (np.diff(starts) - 8).tolist()
        return (offsets, lengths) if count == self.frames else None

    def _stream(self, file: BinaryIO, frame: int) -> bytes:
        stream = encaps.get_frame(
            file, frame, extended_offsets=self._frame_table, number_of_frames=self.frames
        )
        rows, columns = self.header.Rows, self.header.Columns
        if self.syntax == uid.RLELossless:
            if len(stream) * _BEST_RLE_RATIO < rows * columns:
                raise ShapevoteError(CUT_SHORT)
            return stream
        check_end_marker(stream)
        if self.syntax in uid.JPEG2000TransferSyntaxes:
            size = whole_jpeg2000_size(stream)
        else:
            size = jpeg_layout(stream)[1:]
        if size != (rows, columns):
            raise ShapevoteError(
                f"the header says {columns} x {rows} pixels, but the image data has {size[1]} x {size[0]}"
            )
        return stream

    def _decompress_whole(self, stream: bytes) -> np.ndarray:
        pixels = self._decompress(stream)
        if self.syntax in uid.JPEGTransferSyntaxes:
            # With fewer bits stored than the stream has, masking has turned mid-grey into 0.
            mid_grey = 2 ** (jpeg_layout(stream)[0] - 1) % 2 ** self.options["bits_stored"]
            if np.all(abs(pixels[-1, -1].astype(int)) == mid_grey):
                check_jpeg_scan(stream, self._decompress)
        return pixels

    def _decompress(self, stream: bytes) -> np.ndarray:
        options = self.options | {"number_of_frames": 1}
        try:
            pixels, _ = get_decoder(self.syntax).as_array(encaps.encapsulate([stream]), index=0, **options)
        except (RuntimeError, NotImplementedError) as error:
            if self.syntax == uid.RLELossless:
                raise ShapevoteError(CUT_SHORT) from error
            return self._decompress_with_itk(stream)
        except BaseException as error:
            # The RLE decoder is in Rust. Its panic on damaged data is no Exception, and has no import.
            if type(error).__name__ != "PanicException":
                raise
            raise ShapevoteError(CUT_SHORT) from error
        return pixels

    def _decompress_with_itk(self, stream: bytes) -> np.ndarray:
        """Hand SimpleITK one frame and its layout alone, so that it has nothing to rescale or invert."""
        import SimpleITK as sitk

        bare = Dataset()
        bare.file_meta = FileMetaDataset()
        bare.file_meta.TransferSyntaxUID = self.syntax
        bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
        for keyword in ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated", "PixelRepresentation"):
            setattr(bare, keyword, self.header[keyword].value)
        bare.BitsStored = self.options["bits_stored"]
        if self.syntax in uid.JPEGTransferSyntaxes and 8 < jpeg_layout(stream)[0] <= 12:
            bare.BitsStored = min(bare.BitsStored, 12)
            bare.BitsAllocated = 12  # or GDCM tries its 16-bit decoder first, and prints about it
        bare.HighBit = bare.BitsStored - 1
        bare.PhotometricInterpretation = "MONOCHROME2"
        if bare.SamplesPerPixel > 1:
            bare.PhotometricInterpretation, bare.PlanarConfiguration = (
                self.header.PhotometricInterpretation,
                0,
            )
        bare.add_new("PixelData", "OB", encaps.encapsulate([stream]))
        with scratch_folder() as folder:
            path = folder / "frame.dcm"
            bare.save_as(path, enforce_file_format=True)
            try:
                pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0]
            except RuntimeError as error:
                raise ShapevoteError(CUT_SHORT) from error
        return lowest_bits(pixels, bare.BitsStored)


def lowest_bits(pixels: np.ndarray, count: int) -> np.ndarray:
    """Drop all higher bits, and keep the sign."""
    unused = max(pixels.itemsize * 8 - count, 0)
    return pixels << unused >> unused
