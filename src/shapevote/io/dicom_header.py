"""DICOM headers, with or without a preamble and file meta information."""

import zlib
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import is_on_disk, open_file
from shapevote.io.reading import inflated_size, naming

if TYPE_CHECKING:
    from pydicom import FileDataset

MAX_INFLATED_MB = 500
_DEFLATED = b"1.2.840.10008.1.2.1.99"


def first_bytes(path: str | Path) -> bytes:
    """Read as much as it takes to tell a file's format."""
    with naming(path):
        if Path(path).exists() and not Path(path).is_file():  # opening a pipe would wait for ever
            raise ShapevoteError("is a folder or a device, not a file")
        with open_file(Path(path)) as file:
            return file.read(132)


def looks_like_dicom(start: bytes) -> bool:
    """Judge from a file's first bytes: the DICM prefix, or else a first element of group 2 or 8."""
    if start[128:132] == b"DICM":
        return True
    little_endian = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    big_endian = start[:3] == b"\0\x08\0"
    explicit = start[4:6].isalpha() and start[4:6].isupper()
    return ((little_endian or big_endian) and explicit) or (little_endian and start[5:8] == b"\0\0\0")


def read_header(path: str | Path) -> "FileDataset | None":
    """Read all that comes before the pixels, or give None if the file is not DICOM."""
    if not looks_like_dicom(first_bytes(path)):
        return None
    with naming(path, third_party=True), open_file(Path(path)) as file:
        return parse_header(file)


def parse_header(file: BinaryIO) -> "FileDataset":
    """Parse an open file, and leave it at its pixel data element."""
    import pydicom

    if _DEFLATED in file.read(2048):
        _check_inflated_size(file)
    file.seek(0)
    # pydicom reads a deferred value by opening the file again, which it cannot do inside an archive.
    defer_size = "1 MB" if is_on_disk(file) else None
    header = pydicom.dcmread(file, force=True, stop_before_pixels=True, defer_size=defer_size)
    if not header.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = header.original_encoding
        explicit = pydicom.uid.ExplicitVRLittleEndian if little_endian else pydicom.uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian if implicit else explicit
    return header


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, however large it grows, so first count in small steps."""
    from pydicom.filereader import read_dataset, read_preamble

    file.seek(0)
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    limit = MAX_INFLATED_MB * 10**6
    if (
        meta.get("TransferSyntaxUID") == _DEFLATED.decode()
        and inflated_size(file, -zlib.MAX_WBITS, limit) > limit
    ):
        raise ShapevoteError(f"inflates to over the limit of {MAX_INFLATED_MB} MB")
