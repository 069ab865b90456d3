"""Similarity transforms. Inside the engine a point is the complex number x + iy."""

from typing import NamedTuple

import numpy as np


class Pose(NamedTuple):
    """Maps a shape's point z to ``zoom * z + centre``. The complex `zoom` holds both size and angle."""

    zoom: complex
    centre: complex

    def place(self, shape: np.ndarray) -> np.ndarray:
        return self.zoom * shape + self.centre

    def remove(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.zoom


def align(shape: np.ndarray, points: np.ndarray, zoom: complex | None = None) -> Pose:
    """Find the least-squares pose from `shape` to those of `points` that are not NaN.

    Given a `zoom`, only the position is fitted.
    """
    known = ~np.isnan(points)
    shape, points = shape[known], points[known]
    middle = shape.mean()
    if zoom is None:
        offsets = shape - middle
        zoom = complex(np.vdot(offsets, points) / np.vdot(offsets, offsets).real)
    return Pose(zoom, complex(points.mean() - zoom * middle))


def extent(points: np.ndarray) -> float:
    """The longer side of the box around the points that are not NaN."""
    known = points[~np.isnan(points)]
    return float(max(np.ptp(known.real), np.ptp(known.imag)))


def to_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def to_pairs(points: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(points, np.complex128)[..., None].view(np.float64)
