"""Painting overlapping densities, in millimetres, as X-rays add them up."""

from functools import cache

import cv2
import numpy as np

_SUBPIXEL_BITS = 4


class Canvas:
    """A float image, and the 2x3 matrix that takes the body's millimetres to its pixels."""

    def __init__(self, shape: tuple[int, int], to_pixels: np.ndarray) -> None:
        self.density = np.zeros(shape, np.float32)
        self.to_pixels = to_pixels
        self.pixels_per_mm = float(np.sqrt(abs(np.linalg.det(to_pixels[:, :2]))))
        self._to_fixed = to_pixels[:, :2].T * 2**_SUBPIXEL_BITS
        self._fixed_shift = to_pixels[:, 2] * 2**_SUBPIXEL_BITS + 0.5

    def blank(self) -> "Canvas":
        return Canvas((self.density.shape[0], self.density.shape[1]), self.to_pixels)

    def pixels(self, points_mm: np.ndarray) -> np.ndarray:
        return points_mm @ self.to_pixels[:, :2].T + self.to_pixels[:, 2]

    def fill(
        self,
        outline_mm: np.ndarray,
        density: float,
        soft_mm: float = 0.0,
        cortex: float = 0.0,
        cortex_mm: float = 1.0,
    ) -> None:
        """Add a polygon whose edge fades over `soft_mm`, with `cortex` more along its outline."""
        self._paint(outline_mm, density, cortex, cortex_mm, soft_mm, closed=True)

    def stroke(self, path_mm: np.ndarray, density: float, width_mm: float, soft_mm: float = 0.0) -> None:
        """Add an open line."""
        self._paint(path_mm, 0.0, density, width_mm, soft_mm, closed=False)

    def _paint(
        self, points_mm: np.ndarray, inside: float, line: float, width_mm: float, soft_mm: float, closed: bool
    ) -> None:
        fixed = (points_mm @ self._to_fixed + self._fixed_shift).astype(np.int32)
        width, soft = float(width_mm * self.pixels_per_mm), soft_mm * self.pixels_per_mm
        margin = int(width / 2 + 2.5 * soft) + 3
        x, y, across, down = (length >> _SUBPIXEL_BITS for length in cv2.boundingRect(fixed))
        left, top = max(x - margin, 0), max(y - margin, 0)
        region = self.density[top : max(y + down + margin, 0), left : max(x + across + margin, 0)]
        if not region.size:
            return
        fixed -= np.array([left, top], np.int32) << _SUBPIXEL_BITS
        area, edge = np.zeros((2, *region.shape), np.uint8)
        if inside:
            cv2.fillPoly(area, [fixed], 255, cv2.LINE_8, _SUBPIXEL_BITS)
            # OpenCV fills the pixels on the outline too, which would put every edge half a pixel out.
            cv2.polylines(area, [fixed], True, 110, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        if line:
            thickness = max(round(width - 1), 1)
            cv2.polylines(edge, [fixed], closed, 255, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
            # OpenCV's lines come in few widths, so the density makes up the difference.
            line *= width / (1.4 if thickness == 1 else thickness + thickness % 2 + 1.4)
        region += blur(cv2.addWeighted(area, inside / 255, edge, line / 255, 0, dtype=cv2.CV_32F), soft)


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with its width."""
    if sigma_px < 0.3:
        return image
    step = min(int(sigma_px / 2), *image.shape)
    if step < 2:
        reach = 2 * int(2.2 * sigma_px + 0.5) + 1
        return cv2.GaussianBlur(image, (reach, reach), sigma_px)
    rows, columns = image.shape
    small = cv2.resize(cv2.blur(image, (step | 1, step | 1)), (columns // step, rows // step))
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma_px / step), (columns, rows))


def mottle(
    shape: tuple[int, ...], grain_px: float | tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """Smooth noise of about unit variance, in blobs of `grain_px` or of (rows, columns) pixels."""
    grain = np.maximum(np.broadcast_to(grain_px, 2), 1)
    coarse = rng.standard_normal((np.array(shape) / grain).astype(int) + 2, np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def streaks(
    shape: tuple[int, ...], length_px: float, width_px: float, degrees: float, rng: np.random.Generator
) -> np.ndarray:
    """Noise of about unit variance, drawn out along one direction."""
    to_noise = np.column_stack([rotation(-degrees) / [[length_px], [width_px]], (0, 0)])
    flags, noise = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, rng.standard_normal((256, 64), np.float32)
    return 1.5 * cv2.warpAffine(noise, to_noise, (shape[1], shape[0]), None, flags, cv2.BORDER_WRAP)


def roughen(density: np.ndarray, pixels_per_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Make drawn shapes look grown: push their edges about by a millimetre, and vary their density."""
    rows, columns = density.shape
    push_x, push_y = (mottle(density.shape, 7 * pixels_per_mm, rng) for _ in range(2))
    push_px = rng.uniform(0.4, 1) * pixels_per_mm
    x = push_px * push_x + np.arange(columns, dtype=np.float32)
    y = push_px * push_y + np.arange(rows, dtype=np.float32)[:, None]
    pushed = cv2.remap(density, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return pushed * (1 + rng.uniform(0.04, 0.12) * push_x[::-1])


def spline(points: np.ndarray, closed: bool = False, steps: int = 5) -> np.ndarray:
    """A Catmull-Rom curve through the points. Every `steps`-th of its points is one of them."""
    return _spline_weights(len(points), closed, steps) @ points


@cache
def _spline_weights(count: int, closed: bool, steps: int) -> np.ndarray:
    position = np.arange(count * steps if closed else (count - 1) * steps + 1)
    segment, t = position // steps, position % steps / steps
    basis = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2
    weights = np.zeros((len(position), count))
    for offset, weight in enumerate(basis @ t ** np.arange(4)[:, None], start=-1):
        point = (segment + offset) % count if closed else np.clip(segment + offset, 0, count - 1)
        weights[position, point] += weight
    return weights


def band(path: np.ndarray, widths_mm: tuple[float, ...] | np.ndarray) -> np.ndarray:
    """The outline of a strip along a path, whose width passes evenly through `widths_mm`."""
    number, last = np.arange(len(path)), len(path) - 1
    along = path[np.minimum(number + 1, last)] - path[np.maximum(number - 1, 0)]
    half = np.interp(number * (len(widths_mm) - 1) / last, np.arange(len(widths_mm)), widths_mm) / 2
    across = along[:, ::-1] * (1, -1) * (half / (np.hypot(*along.T) + 1e-9))[:, None]
    return np.vstack([path + across, (path - across)[::-1]])


def ellipse(centre: np.ndarray | tuple[float, float], half_width: float, half_height: float) -> np.ndarray:
    """Eight points round an ellipse, to be roughened and joined by `spline`."""
    angle = np.arange(8) * np.pi / 4
    return np.column_stack([half_width * np.cos(angle), half_height * np.sin(angle)]) + centre


def rotation(degrees: float) -> np.ndarray:
    """The matrix that turns column vectors clockwise on an image, whose y points down."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])
