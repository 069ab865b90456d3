"""Telling the picture from what was added to it: blank margins, and lettering far brighter than anatomy."""

import numpy as np

NO_LIMITS = (-3e38, 3e38)
_SAMPLES_ALONG = 40
_MARGINS_DEEP = 3
_LEAST_SIDE = 16


def picture_box(pixels: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that lie inside any margins of one value."""
    (top, left), (bottom, right) = (0, 0), pixels.shape
    for _ in range(_MARGINS_DEEP):
        inner = pixels[top:bottom, left:right]
        above, below, before, after = map(_margin, (inner, inner[::-1], inner.T, inner.T[::-1]))
        is_small = min(bottom - top - above - below, right - left - before - after) < _LEAST_SIDE
        if is_small or not (above or below or before or after):
            break
        top, bottom, left, right = top + above, bottom - below, left + before, right - after
    return slice(top, bottom), slice(left, right)


def _margin(lines: np.ndarray) -> int:
    """How many of the first lines are blank, if they end at a straight edge. A plain background does not."""
    value = lines[0, 0]
    if lines[0, -1] != value:
        return 0
    samples = lines[:, :: max(lines.shape[1] // _SAMPLES_ALONG, 1)]
    if (samples[0] != value).any():
        return 0
    differs = samples != value
    depth = int(differs.argmax()) // differs.shape[1]
    is_straight = np.count_nonzero(differs[depth]) >= 0.8 * np.count_nonzero(differs.any(axis=0))
    return depth if is_straight else 0


def _samples(pixels: np.ndarray) -> np.ndarray:
    down, across = (max(length // _SAMPLES_ALONG, 1) for length in pixels.shape)
    return pixels[::down, ::across]


def without_common_factor(pixels: np.ndarray) -> np.ndarray:
    """Undo a scaling from 8 bits to 16. Its rounding errors are tiny, but a search can magnify them."""
    if pixels.dtype != np.uint16:
        return pixels
    factor = int(np.gcd.reduce(_samples(pixels), axis=None))
    # A power of two leaves floats exact.
    if factor & (factor - 1) == 0:
        return pixels
    divided = pixels // factor
    return divided if np.array_equal(divided * factor, pixels) else pixels


def value_limits(pixels: np.ndarray) -> tuple[float, float]:
    """Values beyond these lie further from the bulk of the picture than that is wide."""
    values = _samples(pixels).astype(np.float32).ravel()
    values.sort()
    # Paint has one value, which may cover much of the image.
    bulk = values[values.searchsorted(values[0], "right") : values.searchsorted(values[-1])]
    if len(bulk) < len(values) / 4:
        return NO_LIMITS
    low, high = float(bulk[len(bulk) // 100]), float(bulk[-1 - len(bulk) // 100])
    return (2 * low - high, 2 * high - low) if low < high else NO_LIMITS
