"""Checks on JPEG and JPEG 2000 streams. Their decoders fill in whatever is missing, and do not say so."""

import struct
from collections.abc import Callable

import numpy as np

from shapevote.core.errors import ShapevoteError

CUT_SHORT = "the image data is cut short or damaged"
_END = b"\xff\xd9"
_JPEG2000_START = b"\xff\x4f\xff\x51"
_TILE_PART = b"\xff\x90"
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_MAX_TRAILER = 256


def check_end_marker(stream: bytes) -> None:
    """Require the marker that ends every kind of JPEG, which cannot occur inside the coded data."""
    if _END not in stream.rstrip(b"\0")[-_MAX_TRAILER:]:
        raise ShapevoteError(CUT_SHORT)


def jpeg_layout(stream: bytes) -> tuple[int, int, int]:
    """Give (bits, rows, columns) from the frame header of a JPEG or JPEG-LS stream."""
    position = 2
    while (marker := stream[position + 1]) not in _FRAME_MARKERS:
        is_filler = stream[position] != 0xFF or marker == 0xFF
        position += 1 if is_filler else 2 + struct.unpack_from(">H", stream, position + 2)[0]
    return struct.unpack_from(">BHH", stream, position + 4)


def whole_jpeg2000_size(stream: bytes) -> tuple[int, int]:
    """Give (rows, columns), after checking that every tile is there in full (ISO 15444-1, annex A)."""
    position = stream.index(_JPEG2000_START) + 2
    right, bottom, left, top, tile_width, tile_height, tile_left, tile_top = struct.unpack_from(
        ">8I", stream, position + 6
    )
    while stream[position : position + 2] != _TILE_PART:
        position += 2 + struct.unpack_from(">H", stream, position + 2)[0]
    tiles = set()
    while stream[position : position + 2] == _TILE_PART:
        tile, length = struct.unpack_from(">HI", stream, position + 4)
        tiles.add(tile)
        position = position + length if length else max(stream.rfind(_END), position + 1)
    tile_count = -((tile_left - right) // tile_width) * -((tile_top - bottom) // tile_height)
    if stream[position : position + 2] != _END or len(tiles) < tile_count:
        raise ShapevoteError(CUT_SHORT)
    return bottom - top, right - left


def check_jpeg_scan(stream: bytes, decode: Callable[[bytes], np.ndarray]) -> None:
    """Refuse a JPEG that was cut and then closed with an end marker.

    A whole scan decodes the same whatever follows it, while a cut one reads on into what we put there.
    That costs two more decodes, so callers ask only when the last pixel has the mid-grey of missing data.
    """
    extended = stream[: stream.rindex(_END)].rstrip(b"\xff") + bytes(range(1, 255)) + _END
    if not np.array_equal(decode(stream), decode(extended)):
        raise ShapevoteError(CUT_SHORT)
