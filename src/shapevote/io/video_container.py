"""What OpenCV does not tell of an MP4, QuickTime or Matroska file: if it is whole, and how it is shown."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MP4_STARTS = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MATROSKA_START, _SEGMENT = b"\x1a\x45\xdf\xa3", 0x18538067
# These two count their frames. Of other kinds OpenCV gives an estimate, from the longest stream.
_COUNTED_STARTS = (b"RIFF", b"GIF8")


class Container(NamedTuple):
    """`duration_s` is the picture's own, after any trimming. `matrix` is the (a, b, c, d) that turns it."""

    cut_short: bool = False
    counts_frames: bool = False
    duration_s: float | None = None
    matrix: tuple[int, ...] | None = None


def read_container(path: Path) -> Container:
    with path.open("rb") as file, suppress(struct.error, IndexError, KeyError, ZeroDivisionError):
        start, size = file.read(8), file.seek(0, os.SEEK_END)
        if start[4:] in _MP4_STARTS:
            return _read_mp4(file, size)
        if start.startswith(_MATROSKA_START):
            return Container(cut_short=_matroska_is_cut(file, size))
        return Container(counts_frames=start.startswith(_COUNTED_STARTS))
    return Container()


def _boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """Each box's kind, and where its content starts and ends (ISO 14496-12)."""
    while start + 8 <= end:
        file.seek(start)
        length, kind = struct.unpack(">I4s", file.read(8))
        if length == 1:
            (length,) = struct.unpack(">Q", file.read(8))
        content, start = file.tell(), start + max(length, 8) if length else end
        yield kind, (content, start)


def _read_mp4(file: BinaryIO, size: int) -> Container:
    def content(span: tuple[int, int]) -> bytes:
        file.seek(span[0])
        return file.read(100)

    top = dict(_boxes(file, 0, size))
    cut_short = any(top[kind][1] > size for kind in (b"mdat", b"moof") if kind in top)
    movie = list(_boxes(file, *top[b"moov"]))
    header = content(dict(movie)[b"mvhd"])
    (ticks_per_s,) = struct.unpack_from(">I", header, 20 if header[0] else 12)
    for track in (dict(_boxes(file, *span)) for kind, span in movie if kind == b"trak"):
        if content(dict(_boxes(file, *track[b"mdia"]))[b"hdlr"])[8:12] == b"vide":
            header = content(track[b"tkhd"])
            ticks, *matrix = struct.unpack_from(">28xQ16x2i4x2i" if header[0] else ">20xI16x2i4x2i", header)
            duration_s = None if b"moof" in top else ticks / ticks_per_s
            return Container(cut_short, False, duration_s, tuple(round(each / 2**16) for each in matrix))
    return Container(cut_short)


def _matroska_is_cut(file: BinaryIO, size: int) -> bool:
    """Step over the segment's elements to its end. A live recording states no lengths, and passes."""
    file.seek(0)
    end = size
    while file.tell() < end:
        (name, name_bits), (length, length_bits) = _ebml_number(file), _ebml_number(file)
        if not (name_bits and length_bits):
            return True
        length -= 1 << length_bits
        if length == (1 << length_bits) - 1:
            return False
        if file.tell() + length > size:
            return True
        if name == _SEGMENT:
            end = file.tell() + length
        else:
            file.seek(length, os.SEEK_CUR)
    return False


def _ebml_number(file: BinaryIO) -> tuple[int, int]:
    """A number with its leading marker bit, and the count of bits after that; (0, 0) if there is none."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return 0, 0
    width = 9 - first[0].bit_length()
    return int.from_bytes(first + file.read(width - 1)), 7 * width
