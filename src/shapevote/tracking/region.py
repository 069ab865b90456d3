"""Views of part of a frame, so that a large frame costs little more than a small one."""

import cv2
import numpy as np

from shapevote.core.image import grey_pixels
from shapevote.core.pose import Pose
from shapevote.forest.sampling import Level
from shapevote.search.picture import NO_LIMITS
from shapevote.search.view import View

# Corners lie on a grid this coarse, so that the pyramid's pixels stay put as a region moves.
_GRID = 8
# Pixels are skipped only while this many are left across each pixel that will be read.
_LEAST_SAMPLES = 2


def region_view(frame: np.ndarray, centre: complex, half: complex, step_px: float, mirrored: bool) -> View:
    """A view in the whole frame's coordinates that holds only the pixels in a box about `centre`.

    `half` is half its width and height, and `step_px` the finest spacing at which the view will be read.
    """
    rows, columns = frame.shape[:2]
    stride = max(min(int(step_px / _LEAST_SAMPLES), rows, columns), 1)
    left, width = _span(unmirrored(centre, mirrored).real, half.real, columns, stride)
    top, height = _span(centre.imag, half.imag, rows, stride)
    pixels = frame[top : top + height * stride : stride, left : left + width * stride]
    if stride > 1 and frame.dtype == np.uint8:
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST)
    else:
        pixels = pixels[:, ::stride]
    is_bgr = pixels.dtype == np.uint8 and pixels.shape[2:] == (3,)
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY) if is_bgr else grey_pixels(pixels).copy()
    level = Level.of(grey, NO_LIMITS, complex(left, top), stride, stride)
    return frame_view(rows, columns, {0: level}, mirrored)


def frame_view(rows: int, columns: int, levels: dict[int, Level], mirrored: bool = False) -> View:
    return View(levels, complex(columns - 1, rows - 1) / 2, complex(columns, rows), 1.0, mirrored)


def unmirrored(point: complex, mirrored: bool) -> complex:
    """Where a point of a view lies in the frame itself."""
    return -point.conjugate() if mirrored else point


def overlap(one: Pose, other: Pose) -> bool:
    return abs(one.centre - other.centre) < 0.4 * (abs(one.zoom) + abs(other.zoom))


def upright_half(half: complex, zoom: complex) -> complex:
    """Half the width and height of the upright box about one that has been turned and scaled."""
    cos, sin = abs(zoom.real), abs(zoom.imag)
    return complex(half.real * cos + half.imag * sin, half.real * sin + half.imag * cos)


def _span(middle: float, reach: float, length: int, stride: int) -> tuple[int, int]:
    """The first pixel and the count of samples along one axis. There is always at least one."""
    first = int(min(max(middle - reach, 0), length - stride)) // (_GRID * stride) * (_GRID * stride)
    return first, max(int(min(middle + reach + stride, length) - first) // stride, 1)
