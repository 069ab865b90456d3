"""Reading frames from one level of an image's pyramid, and making the next level."""

from typing import NamedTuple

import numpy as np
from numba import float32, int16, uint8, uint16
from numba.extending import register_jitable

from shapevote.forest.allocate import empty
from shapevote.forest.jit import helper, kernel
from shapevote.forest.vectors import (
    FLOAT_LANES,
    as_bytes,
    evens_and_odds,
    greater,
    lesser,
    load_as,
    load_floats,
    load_neighbours,
    ramp,
    store,
    truncated,
)

PIXEL_TYPES = (np.uint8, np.uint16, np.int16, np.float32)
_FLOATS = PIXEL_TYPES.index(np.float32)
# Bilinear sampling may skip this many pixels before a smaller level is used.
_MAX_STRIDE = 1.5
_GREATEST_STEP = 1e6
# A frame is read in blocks of about this side, so that the pixels under each stay in the cache.
_BLOCK_SIDE = 96
_LEAST_COLUMNS = 2 * FLOAT_LANES


class Level(NamedTuple):
    """Pixels as kernels read them, so that one compiled kernel serves every type of image.

    Attributes
    ----------
    data : read-only flat bytes of `rows` by `columns` pixels
    kind : which of PIXEL_TYPES they are
    low, high : values beyond these are held at them
    first : where the centre of pixel (0, 0) lies
    width, height : of one pixel
    """

    data: np.ndarray
    kind: int
    rows: int
    columns: int
    low: float
    high: float
    first: complex
    width: float
    height: float

    @classmethod
    def of(
        cls, pixels: np.ndarray, limits: tuple[float, float], first: complex, width: float, height: float
    ) -> "Level":
        if pixels.shape[1] < _LEAST_COLUMNS:
            pixels = np.pad(pixels, ((0, 0), (0, _LEAST_COLUMNS - pixels.shape[1])), mode="edge")
        data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
        data.flags.writeable = False
        kind = PIXEL_TYPES.index(pixels.dtype.type)
        (rows, columns), (low, high) = pixels.shape, limits
        return cls(data, kind, rows, columns, low, high, complex(first), float(width), float(height))

    @property
    def pixels(self) -> np.ndarray:
        return self.data.view(PIXEL_TYPES[self.kind]).reshape(self.rows, self.columns)

    @property
    def step(self) -> float:
        return min(self.width, self.height)

    def cropped(self, centre: complex, reach: float) -> "Level":
        corner = centre - complex(reach, reach) - self.first
        left = min(max(int(corner.real / self.width), 0), self.columns - 1)
        top = min(max(int(corner.imag / self.height), 0), self.rows - 1)
        right = max(int((corner.real + 2 * reach) / self.width) + 2, left + 1)
        bottom = max(int((corner.imag + 2 * reach) / self.height) + 2, top + 1)
        first = self.first + complex(left * self.width, top * self.height)
        pixels = self.pixels[top:bottom, left:right].copy()
        return Level.of(pixels, (self.low, self.high), first, self.width, self.height)


@helper
def _read_box(level: Level, left: int, top: int, rows: int, columns: int, box: np.ndarray) -> None:
    """Copy a box of pixels, at least a vector wide, into flat floats. The level's last row repeats."""
    data, low, high = level.data, float32(level.low), float32(level.high)
    for y in range(rows):
        source = min(top + y, level.rows - 1) * level.columns + left
        for x in range(0, columns, FLOAT_LANES):
            at = min(x, columns - FLOAT_LANES)
            if level.kind == 0:
                values = load_as(data, source + at, uint8)
            elif level.kind == 1:
                values = load_as(data, source + at, uint16)
            elif level.kind == 2:
                values = load_as(data, source + at, int16)
            else:
                values = load_as(data, source + at, float32)
            store(box, y * columns + at, lesser(greater(values, low), high))


@register_jitable
def is_too_fine(level: Level, step: float) -> bool:
    """Whether pixels this far apart should be read from a smaller level. Kernels may call this too."""
    return min(level.width, level.height) * _MAX_STRIDE < min(step, _GREATEST_STEP)


@kernel
def halve(level: Level) -> Level:
    """The next level. It holds floats, so that neither bit depth nor gain changes what is read."""
    across = 2 if level.width < 1.5 * level.height else 1
    down = 2 if level.height < 1.5 * level.width else 1
    rows, filled = max(level.rows // down, 1), level.columns // across
    columns, length = max(filled, _LEAST_COLUMNS), across * filled
    pixels, lines = empty(rows * columns, np.float32), empty(2 * length, np.float32)
    below = (down - 1) * length
    for y in range(rows):
        _read_box(level, np.int64(0), y * down, down, length, lines)
        for x in range(0, filled, FLOAT_LANES):
            at = min(x, filled - FLOAT_LANES)
            sums = load_floats(lines, across * at) + load_floats(lines, across * at + below)
            if across == 2:
                after = 2 * at + FLOAT_LANES
                evens, odds = evens_and_odds(
                    sums, load_floats(lines, after) + load_floats(lines, after + below)
                )
                sums = (evens + odds) * 0.5
            store(pixels, y * columns + at, sums * 0.5)
        for x in range(filled, columns):
            pixels[y * columns + x] = pixels[y * columns + filled - 1]
    first = level.first + complex((across - 1) * level.width, (down - 1) * level.height) * 0.5
    data, kind = as_bytes(pixels), int(np.int64(_FLOATS))
    return Level(
        data, kind, rows, columns, level.low, level.high, first, level.width * across, level.height * down
    )


@kernel
def resample(
    level: Level, sign: float, first: complex, across: complex, down: complex, frame: np.ndarray
) -> None:
    """Fill a float32 frame, at least a vector wide, whose pixel (x, y) lies at first + x * across + y * down.

    A `sign` of -1 mirrors the places, as a mirrored view needs. Beyond the level, its edge repeats.
    """
    rows, columns = frame.shape
    x_across, x_down = sign * across.real / level.width, sign * down.real / level.width
    y_across, y_down = across.imag / level.height, down.imag / level.height
    x_first = (sign * first.real - level.first.real) / level.width
    y_first = (first.imag - level.first.imag) / level.height
    high = -(-rows // -(-rows // _BLOCK_SIDE))
    wide = -(-columns // -(-columns // _BLOCK_SIDE))
    x_reach = (abs(x_across) * (wide - 1) + abs(x_down) * (high - 1)) / 2
    y_reach = (abs(y_across) * (wide - 1) + abs(y_down) * (high - 1)) / 2
    box_rows = int(2 * y_reach + 4) if 2 * y_reach < level.rows else level.rows + 4
    stride = max(int(2 * x_reach + 4), FLOAT_LANES) if 2 * x_reach + 4 < level.columns else level.columns
    box = empty(box_rows * stride, np.float32)
    corners = empty(_BLOCK_SIDE, np.int32)
    rights, downs = empty(_BLOCK_SIDE, np.float32), empty(_BLOCK_SIDE, np.float32)
    last_x, last_y = float32((stride - 1) * (1 - 1e-6)), float32(box_rows - 2)
    for row in range(0, rows, high):
        for column in range(0, columns, wide):
            top, left = min(row, rows - high), min(column, columns - wide)
            x_corner, y_corner = (
                x_first + left * x_across + top * x_down,
                y_first + left * y_across + top * y_down,
            )
            x_least = x_corner + ((wide - 1) * x_across + (high - 1) * x_down) / 2 - x_reach
            y_least = y_corner + ((wide - 1) * y_across + (high - 1) * y_down) / 2 - y_reach
            box_left = int(min(x_least, level.columns - stride)) if x_least > 0 else 0
            box_top = int(min(y_least, level.rows)) if y_least > 0 else 0
            _read_box(level, box_left, box_top, box_rows, stride, box)
            for y in range(high):
                x_start, y_start = x_corner + y * x_down - box_left, y_corner + y * y_down - box_top
                # The places are worked out first, so that the loads which follow need not wait for them.
                steps = ramp()
                for x in range(0, wide, FLOAT_LANES):
                    xs = lesser(greater(steps * x_across + x_start, 0), last_x)
                    ys = lesser(greater(steps * y_across + y_start, 0), last_y)
                    whole_xs, whole_ys, steps = truncated(xs), truncated(ys), steps + FLOAT_LANES
                    store(corners, x, whole_ys * stride + whole_xs)
                    store(rights, x, xs - whole_xs)
                    store(downs, x, ys - whole_ys)
                for x in range(0, wide, FLOAT_LANES):
                    at = min(x, wide - FLOAT_LANES)
                    upper, upper_right = load_neighbours(box, corners, at, 0)
                    lower, lower_right = load_neighbours(box, corners, at, stride)
                    upper = upper + (upper_right - upper) * load_floats(rights, at)
                    lower = lower + (lower_right - lower) * load_floats(rights, at)
                    store(
                        frame,
                        (top + y) * columns + left + at,
                        upper + (lower - upper) * load_floats(downs, at),
                    )
