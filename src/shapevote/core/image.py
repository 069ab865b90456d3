"""A grey image and what is known of its geometry."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

import shapevote
from shapevote.core.arguments import check_argument
from shapevote.core.errors import ShapevoteError

MAX_PIXELS = 200_000_000
MAX_SIDE = 32_000
CONTRADICTED_SPACING = "PixelSpacing (Hologic ImageComments differ)"
_NATIVE_TYPES = (np.uint8, np.uint16, np.int16)


@dataclass(frozen=True, eq=False)
class Image:
    """A 2-D grey image in which bright means dense.

    Attributes
    ----------
    pixels : (rows, columns) array
    spacing : (row, column) spacing in millimetres, or None where it is unknown
    spacing_source : where the spacing came from, such as "PixelSpacing"
    pixel_aspect : a pixel's height over its width; it follows from `spacing` where that is known
    window : the (black, white) values that the file asks to be shown with
    former_pixels : what release 0.1.0 read from the file, where that differs; see `key_pixels`
    """

    pixels: np.ndarray
    spacing: tuple[float, float] | None = None
    spacing_source: str | None = None
    pixel_aspect: float = 1.0
    window: tuple[float, float] | None = None
    former_pixels: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pixels", grey_pixels(self.pixels))
        if self.spacing is not None:
            check_argument("spacing_mm", self.spacing)
            row, column = np.broadcast_to(self.spacing, 2).tolist()
            if not (0 < row < np.inf and 0 < column < np.inf):
                raise ShapevoteError(f"spacing must be above zero, not {self.spacing}")
            object.__setattr__(self, "spacing", (row, column))
            object.__setattr__(self, "pixel_aspect", row / column)
        check_argument("pixel_aspect", self.pixel_aspect)
        if not 1 / 50 <= self.pixel_aspect <= 50:
            raise ShapevoteError(f"pixels {self.pixel_aspect:g} times as tall as wide are not credible")

    @property
    def key_pixels(self) -> np.ndarray:
        """The pixels by whose hash labels are stored. They stay the same when a reader is mended."""
        return self.pixels if self.former_pixels is None else self.former_pixels


def as_image(image: Image | np.ndarray | Any) -> Image:
    """Accept an array or a pydicom Dataset wherever an `Image` is wanted."""
    if isinstance(image, Image):
        return image
    return shapevote.read_image(image) if hasattr(image, "save_as") else Image(image)


def at_detector(spacing_source: str | None) -> bool:
    """Whether a spacing is the detector's or the film's, which overstates lengths in the patient."""
    return spacing_source in ("ImagerPixelSpacing", "NominalScannedPixelSpacing")


def check_size(rows: int, columns: int) -> None:
    """Refuse an image that is empty or too large. Readers call this before they decode."""
    if min(rows, columns) < 1:
        raise ShapevoteError("the image has no pixels")
    if rows * columns > MAX_PIXELS or max(rows, columns) > MAX_SIDE:
        raise ShapevoteError(
            f"{columns} x {rows} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} a side"
        )


def grey_pixels(array: np.ndarray) -> np.ndarray:
    """Make an array 2-D and uint8, uint16, int16 or finite float32. Colour is in OpenCV's order, BGR."""
    array = np.asarray(array)
    has_channels = array.ndim == 3 and array.shape[2] in (1, 3, 4)
    if not (array.ndim == 2 or has_channels) or array.dtype.kind not in "buif":
        raise ShapevoteError(f"expected a grey or colour image, not a {array.shape} array of {array.dtype}")
    check_size(*array.shape[:2])
    if array.dtype not in _NATIVE_TYPES or (has_channels and array.dtype == np.int16):
        array = array.astype(np.float32, copy=False)
        finite = np.isfinite(array)
        if not finite.all():
            array = np.where(finite, array, array[finite].min() if finite.any() else np.float32(0))
    if has_channels:
        array = array[..., 0] if array.shape[2] == 1 else cv2.cvtColor(array, cv2.COLOR_BGR2GRAY)
    return np.ascontiguousarray(array)
