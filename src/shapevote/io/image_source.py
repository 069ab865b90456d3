"""An image file whose header has been read and whose pixels have not."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size
from shapevote.io.photo_turn import AS_STORED, Turn

MAX_FRAMES = 10_000
VIDEO = "video"
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")

Window = tuple[float, float]
Spacing = tuple[float, float]


class Decoded(NamedTuple):
    """One frame, bright meaning dense. The fields are those of `Image`."""

    pixels: np.ndarray
    window: Window | None = None
    former_pixels: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class ImageSource:
    """What each image format's reader returns.

    Attributes
    ----------
    decode : gives one frame
    spacing : (row, column) in millimetres, as the file itself states it for its first frame
    frame_spacing : gives any frame's spacing and its source, where frames may differ
    header : a DICOM file's pydicom data set, without its pixels
    turn : how a photo was turned upright
    tiff_tags : those of a TIFF file's first page that may give it a scale
    """

    path: Path
    format: str
    rows: int
    columns: int
    frames: int
    decode: Callable[[int], Decoded]
    spacing: Spacing | None = None
    spacing_source: str | None = None
    pixel_aspect: float = 1.0
    header: Any = field(default=None, repr=False)
    frame_spacing: Callable[[int], tuple[Spacing | None, str | None]] | None = None
    turn: Turn = AS_STORED
    tiff_tags: dict[int, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_size(self.rows, self.columns)
        if self.format != VIDEO and not 1 <= self.frames <= MAX_FRAMES:
            raise ShapevoteError(f"{self.frames} frames is outside the limits of 1 to {MAX_FRAMES}")
