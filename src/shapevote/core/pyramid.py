"""Anti-aliased resampling of an image into reference frames."""

from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.image import Image
from shapevote.core.pose import to_pairs

# Bilinear sampling may skip this many pixels before a smaller level is used.
_MAX_STRIDE = 1.5


class _Level(NamedTuple):
    pixels: np.ndarray
    first: complex  # the centre of pixel (0, 0)
    width: float  # of one pixel
    height: float

    @property
    def step(self) -> float:
        return min(self.width, self.height)

    def halved(self) -> "_Level":
        rows, columns = self.pixels.shape
        across = 2 if self.width < 1.5 * self.height else 1
        down = 2 if self.height < 1.5 * self.width else 1
        # OpenCV has a fast path for whole factors, so an odd last row or column is dropped.
        even = self.pixels[: max(rows - rows % down, 1), : max(columns - columns % across, 1)]
        size = (max(columns // across, 1), max(rows // down, 1))
        first = self.first + complex((across - 1) * self.width, (down - 1) * self.height) / 2
        pixels = cv2.resize(even, size, interpolation=cv2.INTER_AREA)
        return _Level(pixels, first, self.width * across, self.height * down)

    def cropped(self, centre: complex, reach: float) -> "_Level":
        corner = centre - complex(reach, reach) - self.first
        rows, columns = self.pixels.shape
        left = min(max(int(corner.real / self.width), 0), columns - 1)
        top = min(max(int(corner.imag / self.height), 0), rows - 1)
        right = max(int((corner.real + 2 * reach) / self.width) + 2, left + 1)
        bottom = max(int((corner.imag + 2 * reach) / self.height) + 2, top + 1)
        first = self.first + complex(left * self.width, top * self.height)
        return self._replace(pixels=self.pixels[top:bottom, left:right].copy(), first=first)


class View(NamedTuple):
    """An image as the engine sees it: with square pixels, perhaps mirrored, and at any scale.

    A stored pixel (x, y) is the point ``x + iy * aspect``, or ``-x + iy * aspect`` when mirrored.
    """

    levels: dict[int, _Level]
    columns: int
    rows: int
    aspect: float
    mirrored: bool = False

    @classmethod
    def of(cls, image: Image) -> "View":
        rows, columns = image.pixels.shape
        return cls({0: _Level(image.pixels, 0j, 1.0, image.pixel_aspect)}, columns, rows, image.pixel_aspect)

    def flipped(self) -> "View":
        """The mirror image, which shares this view's pyramid."""
        return self._replace(mirrored=not self.mirrored)

    @property
    def size(self) -> complex:
        return complex(self.columns, self.rows * self.aspect)

    @property
    def longer_side(self) -> float:
        return max(self.columns, self.rows * self.aspect)

    @property
    def centre(self) -> complex:
        return (
            complex((1 - self.columns if self.mirrored else self.columns - 1), (self.rows - 1) * self.aspect)
            / 2
        )

    def from_stored(self, points: np.ndarray) -> np.ndarray:
        return points[..., 0] * (-1 if self.mirrored else 1) + points[..., 1] * (1j * self.aspect)

    def to_stored(self, points: np.ndarray) -> np.ndarray:
        return to_pairs(points) * (-1.0 if self.mirrored else 1.0, 1 / self.aspect)

    def holds(self, points: np.ndarray, margin: float | np.ndarray = 0.0) -> np.ndarray:
        """Which of the points lie on the image, or within `margin` of it."""
        offsets, half = points - self.centre, self.size / 2
        return (abs(offsets.real) <= half.real + margin) & (abs(offsets.imag) <= half.imag + margin)

    def resample(
        self,
        first: complex,
        across: complex,
        down: complex,
        rows: int,
        columns: int,
        fill: float | None = None,
    ) -> np.ndarray:
        """Read a float32 frame whose pixel (x, y) lies at ``first + x * across + y * down``.

        Beyond the image it holds `fill`, or else the nearest pixel.
        """
        level = self.levels[self._level_number(abs(across))]
        x_scale, y_scale = (-1 if self.mirrored else 1) / level.width, 1 / level.height
        matrix = np.array(
            (
                (
                    across.real * x_scale,
                    down.real * x_scale,
                    first.real * x_scale - level.first.real / level.width,
                ),
                (across.imag * y_scale, down.imag * y_scale, (first.imag - level.first.imag) * y_scale),
            )
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        border = cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT
        frame = cv2.warpAffine(level.pixels, matrix, (columns, rows), None, flags, border, fill or 0)
        return frame.astype(np.float32, copy=False)

    def value_range(self) -> tuple[float, float]:
        """Roughly, the darkest and brightest values."""
        return cv2.minMaxLoc(self.levels[self._level_number(self.longer_side / 64)].pixels)[:2]

    def trimmed(self, centre: complex, reach: float, finest_step: float) -> "View":
        """Keep only what training reads: no needlessly fine level, and of fine ones only the object."""
        stored_centre = -centre.conjugate() if self.mirrored else centre
        numbers = range(self._level_number(finest_step), self._level_number(self.longer_side) + 1)
        kept = (self.levels[number] for number in numbers)
        levels = (level.cropped(stored_centre, max(reach, 256 * level.step)) for level in kept)
        return self._replace(levels=dict(enumerate(levels)))

    def _level_number(self, step: float) -> int:
        number = 0
        while self.levels[number].step * _MAX_STRIDE < step and number < 20:
            if number + 1 not in self.levels:
                self.levels[number + 1] = self.levels[number].halved()
            number += 1
        return number
