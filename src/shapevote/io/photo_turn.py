"""A photo's EXIF orientation. We use the upright picture, but ITK, ImageJ and dlib use the stored one."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from shapevote.io.image_source import ImageSource


class Turn(NamedTuple):
    """From the stored picture to the upright one: swap the axes, then step along rows and columns."""

    swaps_axes: bool = False
    row_step: int = 1
    column_step: int = 1


TURNS = {
    2: Turn(False, 1, -1),
    3: Turn(False, -1, -1),
    4: Turn(False, -1, 1),
    5: Turn(True, 1, 1),
    6: Turn(True, 1, -1),
    7: Turn(True, -1, -1),
    8: Turn(True, -1, 1),
}
AS_STORED = Turn()


def to_upright(points: np.ndarray, source: "ImageSource | None") -> np.ndarray:
    return points if source is None else _mirrored(_swapped(points, source.turn), source)


def to_stored(points: np.ndarray, source: "ImageSource | None") -> np.ndarray:
    return points if source is None else _swapped(_mirrored(points, source), source.turn)


def _swapped(points: np.ndarray, turn: Turn) -> np.ndarray:
    return points[:, ::-1] if turn.swaps_axes else points


def _mirrored(points: np.ndarray, source: "ImageSource") -> np.ndarray:
    backwards = [source.turn.column_step < 0, source.turn.row_step < 0]
    return np.where(backwards, np.array([source.columns, source.rows]) - 1 - points, points)
