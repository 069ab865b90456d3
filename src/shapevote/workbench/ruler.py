"""A pixel size from two clicks on something of known length in the film."""

from collections.abc import Sequence

import numpy as np

from shapevote.core.errors import ShapevoteError

PROMPT = "Click both ends of the ruler, or of anything else of that length."
# A click is about a pixel out, so a shorter ruler would put every length out by more than 5%.
_LEAST_PX = 20


def check_length(length_mm: float) -> None:
    if not length_mm > 0:
        raise ShapevoteError("first type the ruler's length")


def spacing_by_ruler(
    ends: Sequence[np.ndarray], length_mm: float, pixel_aspect: float
) -> tuple[float, float]:
    """The (row, column) spacing in millimetres."""
    check_length(length_mm)
    length_px = float(np.linalg.norm((ends[1] - ends[0]) * (1, pixel_aspect)))
    if length_px < _LEAST_PX:
        raise ShapevoteError(f"the ruler's ends must be at least {_LEAST_PX} pixels apart")
    return length_mm / length_px * pixel_aspect, length_mm / length_px
