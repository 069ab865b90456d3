"""Hiding one point of a training image, to learn what a fit looks like when it must not be trusted."""

import cv2
import numpy as np

from shapevote.forest.sampling import Level
from shapevote.search.view import View


def hidden(view: View, point: complex, away: complex, pixel: float, rng: np.random.Generator) -> View:
    """Cover a point with a flat disc, which lies mostly on the side `away` from the rest of the object.

    A small disc is like an implant or a lost bone, and a large one like a collimator's blade. `pixel` is the
    size of one in the finest frame.
    """
    radius = pixel * 16 * 12 ** rng.random()
    depth = min(radius, pixel * rng.uniform(14, 32))
    centre = point + (radius - depth) * np.exp(1j * (np.angle(away) + rng.uniform(-0.7, 0.7)))
    near = float(view.resample(point - 16 * pixel * (1 + 1j), 4 * pixel, 4j * pixel, 9, 9).min())
    value = rng.choice([*view.value_range(), near])
    centre = -centre.conjugate() if view.mirrored else centre
    return view._replace(
        levels={n: _painted(level, centre, radius, value) for n, level in view.levels.items()}
    )


def _painted(level: Level, centre: complex, radius: float, value: float) -> Level:
    pixels, offset = level.pixels.copy(), centre - level.first
    box = (
        (offset.real / level.width, offset.imag / level.height),
        (2 * radius / level.width, 2 * radius / level.height),
        0,
    )
    cv2.ellipse(pixels, box, float(value), cv2.FILLED)
    return Level.of(pixels, (level.low, level.high), level.first, level.width, level.height)
