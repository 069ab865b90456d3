"""Cutting a training image short, so that where its edge lies tells nothing about a row of parts."""

import numpy as np

from shapevote.forest.sampling import Level
from shapevote.search.view import View


def cut(view: View, centre: complex, onward: complex, before: float, after: float, step: float = 0.0) -> View:
    """Keep the picture from `before` times `onward` behind the centre to `after` times it ahead.

    The cuts follow the image's rows or columns, whichever lie more nearly across. The result serves for
    reading no finer than `step`.
    """
    level, ends = view.level(step), centre + onward * np.array([-before, after])
    ends = (-ends.conj() if view.mirrored else ends) - level.first
    down = abs(onward.imag) >= abs(onward.real)
    pixel, count = (level.height, level.rows) if down else (level.width, level.columns)
    one, other = ((ends.imag if down else ends.real) / pixel).tolist()
    start = min(max(round(min(one, other)), 0), max(count - 2, 0))
    stop = min(max(round(max(one, other)) + 1, start + 2), count)
    pixels, axis = (level.pixels[start:stop], 1j) if down else (level.pixels[:, start:stop], 1)
    first = level.first + axis * start * pixel
    size = complex(pixels.shape[1] * level.width, len(pixels) * level.height)
    return view._replace(
        levels={0: Level.of(pixels, (level.low, level.high), first, level.width, level.height)},
        middle=first + (size - complex(level.width, level.height)) / 2,
        size=size,
    )
