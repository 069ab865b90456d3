"""What a DXA scanner makes of a painted body: its field, blur, noise and display filters."""

from dataclasses import dataclass

import cv2
import numpy as np

from shapevote.core.image import Image
from shapevote.simulate.canvas import Canvas, blur, mottle

_BONE_PIXEL_MM = 0.5
_HAZE_PIXEL_MM = 1.0


@dataclass(frozen=True, eq=False)
class Field:
    """The part of the body that is scanned.

    Attributes
    ----------
    to_table : 2x3 matrix from the body's millimetres to millimetres from the scan's top left corner
    size_mm : (width, height)
    spacing_mm : the (row, column) spacing asked for, which is rounded to fit whole pixels in the field
    """

    to_table: np.ndarray
    size_mm: np.ndarray
    spacing_mm: tuple[float, float]

    def grid(self, spacing_mm: tuple[float, float]) -> tuple[tuple[int, int], np.ndarray]:
        """The (rows, columns) of an image of the field, and the matrix from the body to its pixels."""
        counts = np.round(self.size_mm / spacing_mm[::-1])
        to_pixels = self.to_table * (counts / self.size_mm)[:, None]
        to_pixels[:, 2] -= 0.5
        return (int(counts[1]), int(counts[0])), to_pixels

    def pixels(self, points_mm: np.ndarray) -> np.ndarray:
        """Place one outline or several in the scan. One that is not wholly in view is NaN."""
        (rows, columns), to_pixels = self.grid(self.spacing_mm)
        points = points_mm @ to_pixels[:, :2].T + to_pixels[:, 2]
        in_view = ((points >= 0) & (points <= (columns - 1, rows - 1))).all(axis=(-2, -1), keepdims=True)
        return np.where(in_view, points, np.nan)

    def canvases(self) -> tuple[Canvas, Canvas, Canvas]:
        """Blank canvases for bone in focus, bone out of focus, and soft tissue."""
        haze = Canvas(*self.grid((_HAZE_PIXEL_MM, _HAZE_PIXEL_MM)))
        return Canvas(*self.grid((_BONE_PIXEL_MM, _BONE_PIXEL_MM))), haze, haze.blank()


def expose(field: Field, bone: Canvas, haze: Canvas, flesh: Canvas, rng: np.random.Generator) -> Image:
    """Make an 8-bit scan, in one of two styles.

    A dual-energy scan cancels most of the soft tissue, at the price of noise. A single-energy scan keeps
    it, and needs a strong filter to show the spine both in the lungs and below them.
    """
    dual_energy = rng.random() < 0.5
    tissue = flesh.density
    if dual_energy:
        broad = haze.density + rng.uniform(-0.45, 0.15) * (tissue - 0.8) * np.clip(3 * tissue, 0, 1)
        broad += rng.uniform(0.2, 1.3) * (tissue - blur(tissue, 4))
        flattening, noise = rng.uniform(0, 0.6), rng.uniform(0.015, 0.075)
    else:
        broad = haze.density + rng.uniform(0.6, 2.1) * tissue
        flattening, noise = rng.uniform(0.65, 0.97), rng.uniform(0.008, 0.05)
    broad += rng.uniform(0, 0.05) * mottle(broad.shape, rng.uniform(25, 70), rng)
    broad += rng.uniform(0.004, 0.022) * mottle(broad.shape, rng.uniform(3, 8), rng)
    shape = bone.density.shape
    scan = bone.density + _resized(broad, shape)
    scan = blur(scan, (0.15 + min(rng.exponential(0.22), 0.9)) * bone.pixels_per_mm)

    # Fewer photons get through a thick body, so its noise is greater.
    grain = np.maximum(rng.uniform(0.4, 1.1, 2), field.spacing_mm) * bone.pixels_per_mm
    spread = noise * _resized(np.exp(rng.uniform(0.3, 1.3) * (np.minimum(tissue, 1.6) - 1)), shape)
    scan += spread * mottle(shape, (grain[0], grain[1]), rng)
    scan += rng.exponential(0.1 * noise) * rng.standard_normal((shape[0], 1), np.float32)

    scan -= flattening * blur(scan, rng.uniform(7, 35) * bone.pixels_per_mm)
    if rng.random() < 0.6:
        scan += rng.uniform(0.2, 1.3) * (scan - blur(scan, rng.uniform(1, 5) * bone.pixels_per_mm))
    scan = _window(scan, _resized(tissue, shape), dual_energy, rng)
    (rows, columns), _ = field.grid(field.spacing_mm)
    pixels = cv2.convertScaleAbs(_resized(scan, (rows, columns)), alpha=255)
    return Image(pixels, (float(field.size_mm[1] / rows), float(field.size_mm[0] / columns)), "simulated")


def _window(scan: np.ndarray, tissue: np.ndarray, dual_energy: bool, rng: np.random.Generator) -> np.ndarray:
    """Map to grey from 0 to 1. Scanners let the densest bone burn out, and some black out the air."""
    sample = scan[::5, ::5][tissue[::5, ::5] >= min(0.4, tissue[::5, ::5].max())]
    darkest = rng.uniform(1, 25) if dual_energy else rng.uniform(0, 2)
    black, white = np.percentile(sample, [darkest, 100 - min(rng.exponential(4), 12)]).tolist()
    black -= rng.choice([0, rng.uniform(0, 0.3)]).item() * (white - black)
    grey = np.clip((scan - black) / (white - black), 0, 1) ** rng.uniform(0.75, 1.35)
    if rng.random() < 0.5:
        grey *= np.clip(tissue * rng.uniform(3, 12) - 0.3, 0, 1)
    if rng.random() < 0.25:
        left, right = (rng.uniform(0, 0.06, 2) * grey.shape[1]).astype(int)
        grey[:, :left] = grey[:, grey.shape[1] - right :] = 0
    return grey


def _resized(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    shrinking = shape[0] < image.shape[0] and shape[1] < image.shape[1]
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
