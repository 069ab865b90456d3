"""Made-up clutter for the detector, where the training images are crops that show little of the world."""

import cv2
import numpy as np

from shapevote.core.image import Image
from shapevote.search.view import View
from shapevote.training.frames import Placement

_SIDE, _SHAPES, _PICTURES = 768, 1500, 6


class Clutter:
    """Heaps of grey boxes and ellipses of every size, as seen in square frames of `side` pixels."""

    def __init__(self, side: int, rng: np.random.Generator) -> None:
        self._side, self._rng = side, rng
        self._pictures = [View.of(Image(_heap(rng))) for _ in range(_PICTURES)]
        line = np.arange(side) - side / 2
        self._places = line + 1j * line[:, None]

    def alone(self) -> Placement:
        """A frame that holds only clutter."""
        size, x, y = self._rng.random(3).tolist()
        view = self._pictures[self._rng.integers(_PICTURES)]
        pixel = complex(np.exp(0.3 + 2 * size) * 1j ** self._rng.integers(4))
        return Placement(view, view.centre + complex(x - 0.5, y - 0.5) * 0.65 * _SIDE, pixel, pixel * 1j)

    def about(self, placement: Placement, object_size: float) -> Placement:
        """The same frame, with clutter of any brightness and contrast all about the object."""
        radius, contrast, brightness = self._rng.random(3).tolist()
        frame, clutter = self._read(placement), self._read(self.alone())
        kept = abs(self._places) < object_size * (0.7 + 0.5 * radius)
        mean, deviation = cv2.meanStdDev(frame, mask=kept.view(np.uint8))
        clutter = mean.item() + (clutter - 200 * brightness) * (deviation.item() * 7**contrast / 120)
        return Placement(View.of(Image(np.where(kept, frame, clutter))), -self._places[0, 0], 1, 1j)

    def _read(self, placement: Placement) -> np.ndarray:
        view, centre, across, down = placement
        return view.resample(centre - (across + down) * self._side / 2, across, down, self._side, self._side)


def _heap(rng: np.random.Generator) -> np.ndarray:
    """The "dead leaves" picture, whose sizes follow a power law as those in photographs do."""
    picture = np.full((_SIDE, _SIDE), 128, np.uint8)
    lengths = np.sort(12 * (rng.random(_SHAPES) + 0.005) ** -0.75)[::-1].tolist()
    for length, (x, y, width, turn, kind, grey) in zip(
        lengths, rng.random((_SHAPES, 6)).tolist(), strict=True
    ):
        # Rooms are full of level and upright edges.
        angle = 180 * turn if rng.random() < 0.5 else 90 * round(turn) + rng.uniform(-5, 5)
        box = (x * _SIDE, y * _SIDE), (length, length * width**2 + 2), angle
        if kind < 0.4:
            cv2.ellipse(picture, box, 255 * grey, cv2.FILLED, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), 255 * grey, cv2.LINE_AA)
    return picture
