"""The byte images that features read: box-filtered copies of the frame, and of its edges."""

import numpy as np
from numba import float32, uint8, uint16

from shapevote.forest.jit import kernel

BOX_WIDTHS = (1, 3, 7, 15, 7, 7, 7, 7)
"""The width of the box that each plane averages over."""
PLANE_COUNT = len(BOX_WIDTHS)
INTENSITY_PLANES = 4
BLOCK = 8
"""Frames are a whole number of these blocks wide and tall."""
_GAIN, _CONTRAST_FLOOR = 26.0, 0.2


def whole_blocks(length: float) -> int:
    return -int(-length // BLOCK) * BLOCK


def fill_planes(frame: np.ndarray, planes: np.ndarray) -> None:
    """Fill the start of each row of `planes`, (PLANE_COUNT, at least frame.size) uint8, from a frame."""
    _normalise(frame, planes[0])
    _filter(planes, frame.size, frame.shape[1])


@kernel
def _normalise(frame: np.ndarray, out: np.ndarray) -> None:
    """Remove the local mean and contrast, which are measured on blocks and interpolated."""
    rows, columns = frame.shape
    down, across = rows // BLOCK, columns // BLOCK
    local = np.empty((2, down, across), np.float32)
    lines = np.empty((4, columns), np.float32)
    # Sums are taken about one of the frame's own values, since float32 squares of raw ones lose the texture.
    base = frame[rows // 2, columns // 2]
    overall = 0.0
    for j in range(down):
        for x in range(columns):
            total = squares = float32(0)
            for y in range(BLOCK):
                value = frame[np.uint64(j * BLOCK + y), x] - base
                total += value
                squares += value * value
            lines[0, x], lines[1, x] = total, squares
        for i in range(across):
            total = squares = float32(0)
            for x in range(BLOCK):
                total += lines[0, np.uint64(i * BLOCK + x)]
                squares += lines[1, np.uint64(i * BLOCK + x)]
            mean = total / float32(BLOCK * BLOCK)
            local[0, j, i] = mean + base
            local[1, j, i] = np.sqrt(max(squares / float32(BLOCK * BLOCK) - mean * mean, float32(0)))
            overall += local[1, j, i]
    for c in range(2):
        for j in range(down):
            before = local[c, j, 0]
            for i in range(across):
                here = local[c, j, i]
                local[c, j, i] = (before + here + local[c, j, min(i + 1, across - 1)]) / float32(3)
                before = here
        for i in range(across):
            before = local[c, 0, i]
            for j in range(down):
                here = local[c, j, i]
                local[c, j, i] = (before + here + local[c, min(j + 1, down - 1), i]) / float32(3)
                before = here
    # The floor keeps flat areas flat, where noise would otherwise be raised to full contrast.
    least = float32(_CONTRAST_FLOOR * overall / (down * across) + 1e-12)
    for j in range(down):
        for i in range(across):
            local[1, j, i] = float32(_GAIN) / (local[1, j, i] + least)
    for j in range(-1, down):
        for c in range(2):
            row, line = local[c, min(j + 1, down - 1)], lines[2 * (j & 1) + c]
            for x in range(BLOCK // 2):
                line[x], line[columns - 1 - x] = row[0], row[across - 1]
            for i in range(across - 1):
                left, rise = row[i], (row[i + 1] - row[i]) / float32(BLOCK)
                for x in range(BLOCK):
                    line[np.uint64(i * BLOCK + BLOCK // 2 + x)] = left + rise * float32(x + 0.5)
        below = 2 * (j & 1)
        above = below if j < 0 else 2 - below
        mean0, gain0, mean1, gain1 = lines[above], lines[above + 1], lines[below], lines[below + 1]
        top = j * BLOCK + BLOCK // 2
        for y in range(max(top, 0), min(top + BLOCK, rows)):
            share = float32((y - top + 0.5) / BLOCK)
            source, target = frame[y], out[y * columns :]
            for x in range(columns):
                value = source[x] - mean0[x] - share * (mean1[x] - mean0[x])
                value = value * (gain0[x] + share * (gain1[x] - gain0[x])) + float32(128.5)
                target[x] = uint8(np.int32(min(max(value, float32(0)), float32(255))))


@kernel
def _average(source: np.ndarray, target: np.ndarray, size: int, gap: int) -> None:
    """Average each byte with those `gap` before and after. Rows run together: patches avoid the rim."""
    gap = min(gap, size // 2)
    before, here, after, out = source, source[gap:], source[2 * gap :], target[gap:]
    for i in range(size - 2 * gap):
        out[i] = uint8(uint16((before[i] + here[i] + after[i]) * uint16(85) + uint16(255)) >> uint16(8))
    here, out = source[size - gap :], target[size - gap :]
    for i in range(gap):
        target[i], out[i] = source[i], here[i]


@kernel
def _filter(planes: np.ndarray, size: int, stride: int) -> None:
    spare = np.empty(size, np.uint8)
    for plane in range(1, INTENSITY_PLANES):
        gap = 1 << (plane - 1)
        _average(planes[plane - 1], spare, size, gap)
        _average(spare, planes[plane], size, gap * stride)
    for direction, gap in enumerate((1, stride, stride + 1, stride - 1)):
        edges, before = planes[INTENSITY_PLANES + direction], planes[0]
        after, out = before[2 * gap :], edges[gap:]
        for i in range(size - 2 * gap):
            change = uint8(max(before[i], after[i]) - min(before[i], after[i]))
            out[i] = uint8(min(change, uint8(127)) * uint8(2))
        for i in range(gap):
            edges[i] = edges[size - 1 - i] = 0
        for spacing in range(1, 3):
            _average(edges, spare, size, spacing)
            _average(spare, edges, size, spacing * stride)
