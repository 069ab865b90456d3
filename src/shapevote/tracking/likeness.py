"""Whether two fits show the same object, so that an id stays with its owner."""

import cv2
import numpy as np

from shapevote.forest.jit import kernel
from shapevote.forest.sampling import Level, resample

SAME = 0.72
"""Successive frames of one face nearly always pass this likeness, and different people hardly ever do."""
_SIDE, _LIGHT_REACH = 24, 2
THUMBNAIL_STEP = 1.9 / _SIDE
"""A thumbnail's pixel, in object sizes. It takes in the hair and ears, beside which a blink is slight."""
_PLAIN = 0.9


@kernel
def thumbnail(level: Level, sign: float, zoom: complex, centre: complex) -> np.ndarray:
    """A small upright picture of the object, less its lighting, whose squares sum to 1."""
    pixel, picture = zoom * THUMBNAIL_STEP, np.empty((_SIDE, _SIDE), np.float32)
    resample(level, sign, centre - pixel * (1 + 1j) * (_SIDE - 1) * 0.5, pixel, pixel * 1j, picture)
    rows, detail = np.zeros((_SIDE, _SIDE), np.float32), np.zeros((_SIDE, _SIDE), np.float32)
    # Each pass sums down the columns and turns the picture over, so two make a box.
    for source, target in ((picture, rows), (rows, detail)):
        for y in range(_SIDE):
            for step in range(-_LIGHT_REACH, _LIGHT_REACH + 1):
                line = _SIDE - 1 - abs(_SIDE - 1 - abs(y + step))
                for x in range(_SIDE):
                    target[x, y] += source[line, x]
    squares = 0.0
    for y in range(_SIDE):
        for x in range(_SIDE):
            detail[y, x] = picture[y, x] - detail[y, x] / (2 * _LIGHT_REACH + 1) ** 2
            squares += detail[y, x] ** 2
    scale = 1 / np.sqrt(squares) if squares > 0 else 0.0
    for y in range(_SIDE):
        for x in range(_SIDE):
            detail[y, x] *= scale
    return detail


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two thumbnails. Unless it is plainly high, one may be moved by a pixel to suit."""
    correlation = float(np.vdot(first, second))
    if correlation > _PLAIN:
        return correlation
    return float(cv2.matchTemplate(first, second[1:-1, 1:-1], cv2.TM_CCORR_NORMED).max())
