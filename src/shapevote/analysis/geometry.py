"""Plane geometry on complex numbers, x + iy. The first axis runs over points, and NaN stays NaN."""

import numpy as np

_COLLINEAR = 1e-12


def physical(
    points: np.ndarray, pixel_width: np.ndarray | float, pixel_aspect: np.ndarray | float
) -> np.ndarray:
    """Turn (..., 2) pixel positions into complex numbers whose two axes share a unit."""
    return (points[..., 0] + 1j * (points[..., 1] * pixel_aspect)) * pixel_width


def turn_deg(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The signed angle from one direction to another, from -180 to 180, or NaN if either has no length."""
    product = second * first.conj()
    return np.where(product == 0, np.nan, np.angle(product, deg=True))


def fit_circle(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and radius by algebraic least squares, or NaN where the points lie on a line."""
    mean = points.mean(0)
    offsets = points - mean
    squares = np.abs(offsets) ** 2
    spread, elongation, skew = squares.sum(0), (offsets**2).sum(0), (squares * offsets).sum(0)
    determinant = spread**2 - np.abs(elongation) ** 2
    determinant = np.where(determinant > _COLLINEAR * spread**2, determinant, np.nan)
    with np.errstate(invalid="ignore"):
        centre = (spread * skew - elongation * skew.conj()) / determinant
    return mean + centre, np.abs(offsets - centre).mean(0)
