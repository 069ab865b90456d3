"""Adaptive smoothing: the One Euro filter (Casiez, Roussel and Vogel, 2012), on pose and shape apart.

A rigid move of the whole object is measured by all its points and so has little noise, while each point's own
wobble is mostly noise. Filtering them apart removes the wobble without making the points trail a moving head.
"""

import math
from typing import Any

import numpy as np

from shapevote.core.pose import Pose

# The cutoff at rest in hertz, and its rise for each object size a second.
_CENTRE = (0.5, 30.0)
_ZOOM = (0.5, 10.0)
_SHAPE = (0.5, 7.0)
_SPEED_CUTOFF_HZ = 1.5


class OneEuro:
    """A low-pass filter whose cutoff rises with speed. It takes complex numbers, or arrays of them."""

    def __init__(self, value: Any, rest_hz: float, rise_hz: float) -> None:
        self._value, self._velocity = value, value * 0
        self._rest_hz, self._rise_hz = rest_hz, rise_hz

    def __call__(self, value: Any, interval_s: float, unit: float = 1.0) -> Any:
        """Take the next value. Its speed is reckoned in `unit`s a second."""
        change, turn = value - self._value, 2 * math.pi * interval_s
        share = 1 - 1 / (1 + turn * _SPEED_CUTOFF_HZ)
        self._velocity = self._velocity * (1 - share) + change * (share / interval_s)
        inertia = abs(self._velocity) * (turn * self._rise_hz / unit) + (1 + turn * self._rest_hz)
        self._value = value - change * (1 / inertia)
        return self._value


class Smoother:
    """Smooths one object's complex points from frame to frame."""

    def __init__(self, points: np.ndarray, pose: Pose) -> None:
        self._centre, self._zoom = OneEuro(pose.centre, *_CENTRE), OneEuro(pose.zoom, *_ZOOM)
        self._shape = OneEuro(pose.remove(points), *_SHAPE)

    def __call__(self, points: np.ndarray, pose: Pose, interval_s: float) -> np.ndarray:
        size = abs(pose.zoom)
        smooth = Pose(self._zoom(pose.zoom, interval_s, size), self._centre(pose.centre, interval_s, size))
        return smooth.place(self._shape(pose.remove(points), interval_s))
