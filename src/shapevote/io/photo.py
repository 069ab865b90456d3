"""PNG, JPEG, TIFF and the like. Pillow reads the header; OpenCV decodes, since it keeps every bit depth."""

from contextlib import suppress
from functools import partial
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size
from shapevote.io.archive import Opener, is_on_disk
from shapevote.io.codestream import CUT_SHORT, check_jpeg_scan, whole_jpeg2000_size
from shapevote.io.image_source import MAX_FRAMES, Decoded, ImageSource
from shapevote.io.photo_turn import AS_STORED, TURNS, Turn

# Used directly, because `PIL.Image.open` has a size limit of its own that is below ours.
_PLUGINS = {"JPEG": "Jpeg", "PNG": "Png", "JPEG2000": "Jpeg2K", "BMP": "Bmp", "WEBP": "WebP", "PPM": "Ppm"}
_SUBFILE_TYPE_TAG = 254
_ORIENTATION_TAG = 274
_SCALE_TAGS = (270, 282, 283, 296)  # the description, the two resolutions and their unit
_FULL_DEPTH = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR


def open_photo(path: Path, reopen: Opener, format: str) -> ImageSource:
    """Open a picture as viewers show it, turned upright. Dots per inch are for printing, and are ignored."""
    if format == "TIFF":
        return _open_tiff(path, reopen)
    plugin = _PLUGINS[format]
    with reopen() as file:
        header = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(file)
    turn = AS_STORED
    with suppress(Exception):  # viewers, too, show a photo whose EXIF block is damaged
        exif = PIL.Image.Exif()
        exif.load(header.info["exif"])
        turn = TURNS[exif[_ORIENTATION_TAG]]
    rows, columns = header.size if turn.swaps_axes else header.size[::-1]
    return ImageSource(
        path, format, rows, columns, 1, partial(_decode, reopen, format, header, turn), turn=turn
    )


def _decode(reopen: Opener, format: str, header: Any, turn: Turn, _: int) -> Decoded:
    with reopen() as file:
        stream = file.read()
    if format == "JPEG2000":
        whole_jpeg2000_size(stream)
    if format == "PNG" and stream.rfind(b"IEND") < 0:
        raise ShapevoteError(CUT_SHORT)
    flags = cv2.IMREAD_GRAYSCALE if format == "JPEG" else _FULL_DEPTH
    pixels = cv2.imdecode(np.frombuffer(stream, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise ShapevoteError(CUT_SHORT)
    if format == "JPEG" and (pixels[-1, -1] == 128 or header.info.get("progressive")):
        check_jpeg_scan(stream, lambda data: np.asarray(type(header)(BytesIO(data))))
    swap, row_step, column_step = turn
    return Decoded((pixels.swapaxes(0, 1) if swap else pixels)[::row_step, ::column_step])


def _open_tiff(path: Path, reopen: Opener) -> ImageSource:
    pages = [(number, tags) for number, tags in enumerate(_tiff_pages(reopen)) if not tags["thumbnail"]]
    for _, tags in pages:
        check_size(tags["rows"], tags["columns"])

    def decode(frame: int) -> Decoded:
        number, tags = pages[frame]
        if tags["deep"] and tags["planar"]:
            raise ShapevoteError("colour in separate planes of over 8 bits is not supported")
        with reopen() as file:
            stream = (
                np.memmap(path, np.uint8, "r") if is_on_disk(file) else np.frombuffer(file.read(), np.uint8)
            )
        whole, found = cv2.imdecodemulti(stream, _FULL_DEPTH, range=(number, number + 1))
        if not whole:
            raise ShapevoteError(CUT_SHORT)
        pixels = found[0]
        if tags["deep"] and tags["white_is_zero"]:  # OpenCV turns only 8-bit ones round
            pixels = -pixels if pixels.dtype.kind == "f" else np.invert(pixels)
        return Decoded(pixels)

    first = pages[0][1]
    size = first["rows"], first["columns"], len(pages)
    return ImageSource(path, "TIFF", *size, decode, turn=first["turn"], tiff_tags=first["scale"])


def _tiff_pages(reopen: Opener) -> list[dict[str, Any]]:
    from PIL import TiffImagePlugin as tiff

    pages: list[dict[str, Any]] = []
    with reopen() as file:
        start = file.read(16)
        tags = tiff.ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
        seen = set()
        while tags.next and len(pages) <= MAX_FRAMES:
            if tags.next in seen:  # Pillow leaves `next` as it was when it cannot read a page
                raise ShapevoteError(CUT_SHORT)
            seen.add(tags.next)
            file.seek(tags.next)
            tags.load(file)
            size = tags[tiff.IMAGELENGTH], tags[tiff.IMAGEWIDTH]
            turn = TURNS.get(tags.get(_ORIENTATION_TAG, 1), AS_STORED)
            rows, columns = size[::-1] if turn.swaps_axes else size
            pages.append(
                {
                    "turn": turn,
                    "scale": {tag: tags[tag] for tag in _SCALE_TAGS if tag in tags and not pages},
                    "rows": rows,
                    "columns": columns,
                    "thumbnail": bool(pages) and tags.get(_SUBFILE_TYPE_TAG, 0) & 1,
                    "deep": max(tags.get(tiff.BITSPERSAMPLE, (1,))) > 8,
                    "planar": tags.get(tiff.PLANAR_CONFIGURATION) == 2 and tags[tiff.SAMPLESPERPIXEL] > 1,
                    "white_is_zero": tags.get(tiff.PHOTOMETRIC_INTERPRETATION) == 0,
                }
            )
    return pages
