"""An image as the engine sees it: with square pixels, the right way up, and at any scale."""

from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.image import Image
from shapevote.core.pose import to_pairs
from shapevote.forest.sampling import Level, halve, is_too_fine, resample
from shapevote.forest.vectors import FLOAT_LANES
from shapevote.search.picture import picture_box, value_limits, without_common_factor

_QUARTER_TURNS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


class View(NamedTuple):
    """A pyramid of the picture, whose levels are made as they are needed.

    A stored pixel (x, y) is the point ``x + iy * aspect``, then turned clockwise by `turns` quarter turns,
    then perhaps mirrored. `middle` and `size` are the picture's, before the mirroring.
    """

    levels: dict[int, Level]
    middle: complex
    size: complex
    aspect: float = 1.0
    mirrored: bool = False
    turns: int = 0
    negative: bool = False

    @classmethod
    def of(cls, image: Image) -> "View":
        """See an image without its blank margins, and with lettering no brighter than it need be."""
        rows, columns = picture_box(image.pixels)
        pixels, aspect = without_common_factor(image.pixels[rows, columns]), image.pixel_aspect
        first, size = (
            complex(columns.start, rows.start * aspect),
            complex(pixels.shape[1], len(pixels) * aspect),
        )
        level = Level.of(pixels, value_limits(pixels), first, 1.0, aspect)
        return cls({0: level}, first + (size - complex(1, aspect)) / 2, size, aspect)

    def flipped(self) -> "View":
        """The mirror image, which shares this view's pyramid."""
        return self._replace(mirrored=not self.mirrored)

    def reoriented(self, turns: int, negative: bool, finest_step: float = 0.0) -> "View":
        """This upright view, turned and perhaps made negative, for reading no finer than `finest_step`."""
        level, turn = self.level(finest_step), 1j**turns
        pixels, limits = level.pixels, (level.low, level.high)
        if turns:
            pixels = cv2.rotate(pixels, _QUARTER_TURNS[turns])
        if negative:
            is_float = pixels.dtype == np.float32
            top = 0.0 if is_float else float(~pixels.dtype.type(0))
            pixels, limits = -pixels if is_float else ~pixels, (top - level.high, top - level.low)
        span = complex((level.columns - 1) * level.width, (level.rows - 1) * level.height)
        width, height = (level.height, level.width) if turns % 2 else (level.width, level.height)
        first = (level.first + span / 2) * turn - _upright(span * turn) / 2
        levels = {0: Level.of(pixels, limits, first, width, height)}
        return View(
            levels, self.middle * turn, _upright(self.size * turn), self.aspect, False, turns, negative
        )

    @property
    def read_as(self) -> str:
        """What was done to the stored image, in words."""
        turned = [f"turned {90 * self.turns} degrees"] if self.turns else []
        return ", ".join(["negative"] * self.negative + turned)

    @property
    def longer_side(self) -> float:
        return max(self.size.real, self.size.imag)

    @property
    def centre(self) -> complex:
        return -self.middle.conjugate() if self.mirrored else self.middle

    @property
    def sign(self) -> float:
        return -1.0 if self.mirrored else 1.0

    def from_stored(self, points: np.ndarray) -> np.ndarray:
        turned = (points[..., 0] + points[..., 1] * (1j * self.aspect)) * 1j**self.turns
        return -turned.conjugate() if self.mirrored else turned

    def to_stored(self, points: np.ndarray) -> np.ndarray:
        points = -points.conjugate() if self.mirrored else points
        pairs = to_pairs(points * (-1j) ** self.turns if self.turns else points.copy())
        return pairs if self.aspect == 1 else pairs / (1, self.aspect)

    def holds(self, points: np.ndarray, margin: float | np.ndarray = 0.0) -> np.ndarray:
        """Which of the points lie on the picture, or within `margin` of it."""
        offsets, half = points - self.centre, self.size / 2
        return (abs(offsets.real) <= half.real + margin) & (abs(offsets.imag) <= half.imag + margin)

    def level(self, step: float) -> Level:
        """The level from which to read pixels this far apart."""
        return self.levels[self._level_number(step)]

    def resample(self, first: complex, across: complex, down: complex, rows: int, columns: int) -> np.ndarray:
        """Read a float32 frame whose pixel (x, y) lies at ``first + x * across + y * down``.

        Beyond the picture it holds the nearest pixel.
        """
        frame = np.empty((rows, max(columns, FLOAT_LANES)), np.float32)
        resample(self.level(abs(across)), self.sign, complex(first), complex(across), complex(down), frame)
        return frame[:, :columns]

    def value_range(self) -> tuple[float, float]:
        """Roughly, the darkest and brightest values."""
        return cv2.minMaxLoc(self.level(self.longer_side / 64).pixels)[:2]

    def trimmed(self, centre: complex, reach: float, finest_step: float) -> "View":
        """Keep only what training reads: no needlessly fine level, and of fine ones only the object."""
        stored_centre = -centre.conjugate() if self.mirrored else centre
        numbers = range(self._level_number(finest_step), self._level_number(self.longer_side) + 1)
        kept = (self.levels[number] for number in numbers)
        levels = (level.cropped(stored_centre, max(reach, 256 * level.step)) for level in kept)
        return self._replace(levels=dict(enumerate(levels)))

    def _level_number(self, step: float) -> int:
        number = 0
        while is_too_fine(self.levels[number], step):
            if number + 1 not in self.levels:
                self.levels[number + 1] = halve(self.levels[number])
            number += 1
        return number


def _upright(diagonal: complex) -> complex:
    return complex(abs(diagonal.real), abs(diagonal.imag))
