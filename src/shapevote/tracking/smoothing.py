"""Adaptive smoothing: the One Euro filter (Casiez, Roussel and Vogel, 2012), on pose and shape apart.

A rigid move of the whole object is measured by all its points and so has little noise, while each point's own
wobble is mostly noise. Filtering them apart removes the wobble without making the points trail a moving head.
"""

import math

import numpy as np

from shapevote.core.pose import Pose
from shapevote.forest.jit import kernel

# The cutoff at rest in hertz, and its rise for each object size a second.
_CENTRE = (0.5, 30.0)
_ZOOM = (0.5, 10.0)
_SHAPE = (0.5, 7.0)
_SPEED_CUTOFF_HZ = 1.5
# A point that is further than this from where it was, in object sizes, has really moved. Speech and blinks
# are over before their speed can be measured, so such a move is followed at once.
_WOBBLE = 0.025


class Smoother:
    """Smooths one object's complex points from frame to frame. A `strength` of 0 leaves them as they are."""

    def __init__(self, points: np.ndarray, pose: Pose, strength: float = 1.0) -> None:
        self._strength = float(strength)
        self._state = np.zeros((2, len(points) + 2), complex)
        self._state[0] = *pose.remove(points), *pose

    def __call__(self, points: np.ndarray, pose: Pose, interval_s: float) -> np.ndarray:
        if not self._strength:
            return points
        zoom, centre = complex(pose.zoom), complex(pose.centre)
        return _smooth(self._state, points, zoom, centre, float(interval_s), self._strength)


@kernel
def _smooth(
    state: np.ndarray, points: np.ndarray, zoom: complex, centre: complex, interval_s: float, strength: float
) -> np.ndarray:
    """`state` holds the value and the velocity of each point, then of the zoom and the centre."""
    count, size = len(points), abs(zoom)
    inverse, smoothed = zoom.conjugate() * (1 / size**2), np.empty(count, np.complex128)
    new_zoom = _step(state, count, zoom, size, _ZOOM, interval_s, strength)
    new_centre = _step(state, count + 1, centre, size, _CENTRE, interval_s, strength)
    for p in range(count):
        own = _step(state, p, (points[p] - centre) * inverse, 1.0, _SHAPE, interval_s, strength)
        smoothed[p] = own * new_zoom + new_centre
    return smoothed


@kernel
def _step(
    state: np.ndarray,
    n: int,
    value: complex,
    unit: float,
    cutoffs_hz: tuple[float, float],
    interval_s: float,
    strength: float,
) -> complex:
    """A low-pass filter whose cutoff rises with speed, which is reckoned in `unit`s a second."""
    change, turn = value - state[0, n], 2 * math.pi * interval_s
    share = 1 - 1 / (1 + turn * _SPEED_CUTOFF_HZ)
    state[1, n] = state[1, n] * (1 - share) + change * (share / interval_s)
    cutoff_hz = cutoffs_hz[0] + cutoffs_hz[1] * abs(state[1, n]) / unit
    haste = turn * cutoff_hz + (abs(change) / (unit * _WOBBLE)) ** 4
    state[0, n] = value - change * (1 / (1 + haste / strength))
    return state[0, n]
