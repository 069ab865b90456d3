"""DICOM headers, with or without a preamble and file meta information."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.io.reading import naming

if TYPE_CHECKING:
    from pydicom import Dataset


def looks_like_dicom(start: bytes) -> bool:
    """Judge from a file's first 132 bytes: the DICM prefix, or else a first element of group 2 or 8."""
    if start[128:132] == b"DICM":
        return True
    little_endian = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    big_endian = start[:3] == b"\0\x08\0"
    explicit = start[4:6].isalpha() and start[4:6].isupper()
    return ((little_endian or big_endian) and explicit) or (little_endian and start[5:8] == b"\0\0\0")


def read_header(path: str | Path) -> "Dataset | None":
    """Read all that comes before the pixels, or give None if the file is not DICOM."""
    with naming(path, third_party=True), Path(path).open("rb") as file:
        if not looks_like_dicom(file.read(132)):
            return None
        import pydicom

        file.seek(0)
        return pydicom.dcmread(file, force=True, stop_before_pixels=True)
