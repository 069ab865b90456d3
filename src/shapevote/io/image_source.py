"""An image file whose header has been read and whose pixels have not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size

MAX_FRAMES = 10_000

Window = tuple[float, float]
Spacing = tuple[float, float]


@dataclass(frozen=True, eq=False)
class ImageSource:
    """What each image format's reader returns.

    Attributes
    ----------
    decode : gives one frame's pixels, bright meaning dense, and the window to show them with
    spacing : (row, column) in millimetres, as the file itself states it
    header : a DICOM file's pydicom data set, without its pixels
    """

    path: Path
    format: str
    rows: int
    columns: int
    frames: int
    decode: Callable[[int], tuple[np.ndarray, Window | None]]
    spacing: Spacing | None = None
    spacing_source: str | None = None
    pixel_aspect: float = 1.0
    header: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_size(self.rows, self.columns)
        if not 1 <= self.frames <= MAX_FRAMES:
            raise ShapevoteError(f"{self.frames} frames is outside the limits of 1 to {MAX_FRAMES}")
