"""A small picture of a labelled image that shows where the wanted point lies."""

import cv2
import numpy as np

from shapevote.core.image import Image

_YELLOW, _GREEN = (255, 220, 0), (40, 220, 120)


def display_range(image: Image) -> tuple[float, float]:
    """The values to show as black and white: the file's window, or else nearly the whole range."""
    step = max(1, max(image.pixels.shape) // 256)
    low, high = image.window or np.percentile(image.pixels[::step, ::step], (0.1, 99.9))
    return float(low), float(high if high > low else low + 1)


class Guide:
    """Draws the whole object beside a close view of one point."""

    def __init__(self, key: str, image: Image, points: np.ndarray, side: int) -> None:
        self.key, self._side = key, side
        low, high = display_range(image)
        shrink = min(1.0, 5 * side / max(image.pixels.shape))
        scale = np.array([shrink, shrink * image.pixel_aspect])
        small = cv2.resize(image.pixels, None, fx=scale[0], fy=scale[1], interpolation=cv2.INTER_AREA)
        grey = np.clip((small.astype(np.float32) - low) * 255 / (high - low), 0, 255).astype(np.uint8)
        self._picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        self._points = (points + 0.5) * scale - 0.5

    def draw(self, current: int) -> np.ndarray:
        """An RGB array, `side` high and a little over twice as wide."""
        low, high = np.nanmin(self._points, 0), np.nanmax(self._points, 0)
        width = max(1.3 * (high - low).max(), max(self._picture.shape) / 4)
        whole = self._view((low + high) / 2, width, current)
        present = np.isfinite(self._points[current]).all()
        close = self._view(self._points[current], width / 3, current) if present else np.zeros_like(whole)
        return np.hstack([whole, np.full((self._side, 2, 3), 128, np.uint8), close])

    def _view(self, centre: np.ndarray, width: float, current: int) -> np.ndarray:
        zoom = self._side / width
        shift = self._side / 2 - zoom * centre
        source = cv2.GaussianBlur(self._picture, (0, 0), 0.4 / zoom) if zoom < 0.7 else self._picture
        view = cv2.warpAffine(source, np.column_stack([np.eye(2) * zoom, shift]), (self._side, self._side))
        for number, point in enumerate(self._points * zoom + shift):
            if np.isfinite(point).all():
                at = (round(point[0]), round(point[1]))
                cv2.circle(view, at, 1, _GREEN, -1, cv2.LINE_AA)
                if number == current:
                    cv2.circle(view, at, 7, _YELLOW, 2, cv2.LINE_AA)
        return view
