"""Whether two fits show the same object, so that an id stays with its owner."""

import cv2
import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View

SAME = 0.75
"""Successive frames of one face nearly always pass this likeness, and different people hardly ever do."""
_SIDE, _SIDE_IN_SIZES = 24, 1.3
_LIGHT_BOX = (5, 5)
_PLAIN = 0.9


def thumbnail(view: View, pose: Pose) -> np.ndarray:
    """A small upright picture of the object, less its lighting, whose squares sum to 1."""
    pixel = pose.zoom * _SIDE_IN_SIZES / _SIDE
    picture = view.resample(pose.centre - pixel * (1 + 1j) * (_SIDE - 1) / 2, pixel, pixel * 1j, _SIDE, _SIDE)
    return cv2.normalize(picture - cv2.blur(picture, _LIGHT_BOX), picture)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two thumbnails. Unless it is plainly high, one may be moved by a pixel to suit."""
    correlation = float(np.vdot(first, second))
    if correlation > _PLAIN:
        return correlation
    return float(cv2.matchTemplate(first, second[1:-1, 1:-1], cv2.TM_CCORR_NORMED).max())
