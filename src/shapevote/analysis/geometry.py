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


def extent_along(points: np.ndarray, direction: np.ndarray, image_axis: bool) -> np.ndarray:
    """How far the points spread in a direction, or along whichever of the image's axes is nearer to it."""
    unit = direction / np.abs(direction)
    if image_axis:
        unit = np.exp(0.5j * np.pi * np.round(np.angle(unit) / (np.pi / 2)))
    return np.ptp((points * unit.conj()).real, axis=0)


def without_missing_ends(points: np.ndarray) -> np.ndarray:
    """Move the NaN at either end of each line on to the nearest point that is known."""
    known = ~np.isnan(points)
    first, last = known.argmax(0), len(points) - 1 - known[::-1].argmax(0)
    return np.take_along_axis(points, np.arange(len(points))[:, None].clip(first, last), 0)


def least_gap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The least distance between two lines, either of which may be one point. It is 0 where they cross."""
    gap, straddles = np.full(first.shape[1:], np.inf), []
    for points, line in ((first, second), (second, first)):
        starts, spans = (line[:-1], np.diff(line, axis=0)) if len(line) > 1 else (line, 0 * line)
        squares, sides = np.maximum(np.abs(spans) ** 2, 1e-30), []
        for point in points:
            relative = (point - starts) * spans.conj()
            gap = np.minimum(
                gap, np.abs(point - starts - (relative.real / squares).clip(0, 1) * spans).min(0)
            )
            sides.append(relative.imag > 0)
        straddles.append(np.diff(sides, axis=0))
    if min(len(first), len(second)) == 1:
        return gap
    return gap * ~(straddles[0] & straddles[1].swapaxes(0, 1)).any(axis=(0, 1))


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
