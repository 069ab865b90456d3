"""The byte images that features read: smoothed copies of the frame, and of its edges."""

import numpy as np
from numba import float32

from shapevote.forest.allocate import empty
from shapevote.forest.jit import helper, kernel
from shapevote.forest.vectors import BYTE_LANES, greater, lesser, load_bytes, load_floats, ramp, store, total

BOX_WIDTHS = (1, 3, 7, 15, 7, 7, 7, 7)
"""The width of the box that each plane averages over."""
PLANE_COUNT = len(BOX_WIDTHS)
INTENSITY_PLANES = 4
BLOCK = 8
"""Frames are a whole number of these blocks wide and tall, and at least two. A block is a vector wide."""
_GAIN, _CONTRAST_FLOOR = 26.0, 0.2


def whole_blocks(length: float) -> int:
    return max(-int(-length // BLOCK), 2) * BLOCK


@kernel
def fill_planes(frame: np.ndarray, binomial: bool, planes: np.ndarray) -> None:
    """Fill the start of each row of `planes`, (count, at least frame.size) uint8, from a frame.

    The count is PLANE_COUNT, or INTENSITY_PLANES to leave out the edges, which are most of the work.
    Smoothing is by [1, 2, 1] if `binomial`, which takes a third of the time, and otherwise by [1, 1, 1].
    """
    _normalise(frame, _local_contrast(frame), planes)
    size, stride, length = frame.size, frame.shape[1], planes.shape[1]
    gaps = (1, stride, stride + 1, stride - 1)
    for plane in range(INTENSITY_PLANES, len(planes)):
        _edges(planes, plane * length, size, gaps[plane - INTENSITY_PLANES])
    spare, start = empty((1, size), np.uint8), np.int64(0)  # A plain 0 would compile `_average` twice.
    # The intensity planes are each smoothed from the one before, and the edge planes twice in place.
    for plane in range(1, len(planes)):
        is_edge = plane >= INTENSITY_PLANES
        for turn in range(2 if is_edge else 1):
            gap = 1 << (turn if is_edge else plane - 1)
            _average(planes, (plane if is_edge else plane - 1) * length, spare, start, size, gap, binomial)
            _average(spare, start, planes, plane * length, size, gap * stride, binomial)


@helper
def _local_contrast(frame: np.ndarray) -> np.ndarray:
    """(2, down, across): the mean about each block, and the gain that evens out the contrast there."""
    rows, columns = frame.shape
    down, across = rows // BLOCK, columns // BLOCK
    local, overall = empty((2, down, across), np.float32), 0.0
    for j in range(down):
        for i in range(across):
            # Sums are taken about one of the block's values, since float32 squares of raw ones lose texture.
            base = frame[j * BLOCK, i * BLOCK]
            sums = squares = ramp() * 0
            for y in range(BLOCK):
                values = load_floats(frame, (j * BLOCK + y) * columns + i * BLOCK) - base
                sums, squares = sums + values, squares + values * values
            mean = total(sums) / float32(BLOCK * BLOCK)
            local[0, j, i] = mean + base
            local[1, j, i] = np.sqrt(max(total(squares) / float32(BLOCK * BLOCK) - mean * mean, float32(0)))
            overall += local[1, j, i]
    for c in range(2):
        for j in range(down):
            before = local[c, j, 0]
            for i in range(across):
                here = local[c, j, i]
                local[c, j, i] = here + (before - here + local[c, j, min(i + 1, across - 1)] - here) / 3
                before = here
        for i in range(across):
            before = local[c, 0, i]
            for j in range(down):
                here = local[c, j, i]
                local[c, j, i] = here + (before - here + local[c, min(j + 1, down - 1), i] - here) / 3
                before = here
    # The floor keeps flat areas flat, where noise would otherwise be raised to full contrast.
    least = float32(_CONTRAST_FLOOR * overall / (down * across))
    for j in range(down):
        for i in range(across):
            local[1, j, i] = float32(_GAIN) / (local[1, j, i] + least) if least > 0 else 0
    return local


@helper
def _normalise(frame: np.ndarray, local: np.ndarray, planes: np.ndarray) -> None:
    """Remove the local mean and contrast, which are interpolated between the blocks' centres."""
    rows, columns = frame.shape
    _, down, across = local.shape
    offsets = (ramp() - (BLOCK - 1) / 2) * (1 / BLOCK)
    to_left, to_right = greater(0 - offsets, 0), greater(offsets, 0)
    for i in range(across):
        before, after = max(i - 1, 0), min(i + 1, across - 1)
        mean_above = gain_above = offsets
        for j in range(down + 1):
            row = min(j, down - 1)
            mean, gain = local[0, row, i], local[1, row, i]
            means = to_left * (local[0, row, before] - mean) + to_right * (local[0, row, after] - mean) + mean
            gains = to_left * (local[1, row, before] - gain) + to_right * (local[1, row, after] - gain) + gain
            if j == 0:
                mean_above, gain_above = means, gains
            top = j * BLOCK - BLOCK // 2
            for y in range(max(top, 0), min(top + BLOCK, rows)):
                share, at = (
                    float32(y - top) * float32(1 / BLOCK) + float32(0.5 / BLOCK),
                    y * columns + i * BLOCK,
                )
                values = load_floats(frame, at) - mean_above - (means - mean_above) * share
                values = values * (gain_above + (gains - gain_above) * share) + 128.5
                store(planes, at, lesser(greater(values, 0), 255))
            mean_above, gain_above = means, gains


@helper
def _edges(planes: np.ndarray, start: int, size: int, gap: int) -> None:
    """Write from `start` on how much the first plane changes between the bytes `gap` before and after."""
    for i in range(0, gap, BYTE_LANES):
        store(planes, start + i, load_bytes(planes, 0) * 0)
        store(planes, start + size - BYTE_LANES - i, load_bytes(planes, 0) * 0)
    for i in range(gap, size - gap, BYTE_LANES):
        at = min(i, size - gap - BYTE_LANES)
        before, after = load_bytes(planes, at - gap), load_bytes(planes, at + gap)
        store(planes, start + at, lesser(greater(before, after) - lesser(before, after), 127) * 2)


@helper
def _average(
    source: np.ndarray, start: int, target: np.ndarray, target_start: int, size: int, gap: int, binomial: bool
) -> None:
    """Average each byte with those `gap` before and after. Rows run together: patches avoid the rim."""
    for i in range(0, gap, BYTE_LANES):
        for at in (i, size - BYTE_LANES - i):
            store(target, target_start + at, load_bytes(source, start + at))
    for i in range(gap, size - gap, BYTE_LANES):
        at = min(i, size - gap - BYTE_LANES)
        before, after = load_bytes(source, start + at - gap), load_bytes(source, start + at + gap)
        here = load_bytes(source, start + at)
        if binomial:
            store(target, target_start + at, ((before + after + 1) // 2 + here + 1) // 2)
        else:
            store(target, target_start + at, ((before + here + after) * 85 + 255) // 256)
