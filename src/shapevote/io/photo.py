"""PNG, JPEG, TIFF and the like. Pillow reads the header; OpenCV decodes, since it keeps every bit depth."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from shapevote.core.errors import ShapevoteError
from shapevote.io.image_source import ImageSource


def open_photo(path: Path) -> ImageSource:
    with PIL.Image.open(path) as header:
        return ImageSource(str(header.format), header.height, header.width, 1, partial(_decode, path))


def _decode(path: Path, frame: int) -> tuple[np.ndarray, None]:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise ShapevoteError("the image data is cut short or damaged")
    return pixels, None
