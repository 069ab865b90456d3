"""When each part of the picture last changed. A new object cannot appear where nothing does."""

from collections.abc import Sequence

import numpy as np

from shapevote.core.image import grey_pixels
from shapevote.core.pose import Pose
from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import kernel

_CELLS_ALONG = 48
# A change counts if it is over this share of the picture's standard deviation.
_LEAST_CHANGE = 0.4
# An object that appears changes at least this share of its own square.
_LEAST_SHARE = 0.3
# An object that is being followed explains the changes within this many of its sizes.
_OWN_REACH = 1.4


class Changes:
    """Watches one pixel in each cell of a coarse grid. A *box* is left, top, right and bottom, in pixels."""

    def __init__(self, rows: int, columns: int) -> None:
        self._cell_px = max(max(rows, columns) // _CELLS_ALONG, 1)
        self._changed_at = np.zeros((-(-rows // self._cell_px), -(-columns // self._cell_px)), np.int32)
        self._before = np.full(self._changed_at.shape, np.inf, np.float32)

    def watch(self, frame: np.ndarray, number: int, followed: Sequence[Pose]) -> None:
        """Take a later frame, and the poses, in its own coordinates, of the objects known to be there."""
        cells = frame[:: self._cell_px, :: self._cell_px]
        # Green stands in for grey.
        samples = (cells[..., cells.shape[2] // 3] if cells.ndim == 3 else cells).astype(np.float32, "C")
        if frame.dtype.kind == "f":
            samples = np.array(grey_pixels(samples))
        poses = np.array(followed, complex).reshape(-1, 2)
        _note_changes(samples, poses, self._cell_px, number, self._before, self._changed_at)

    def hiding_places(self, boxes: np.ndarray, sizes_px: np.ndarray, since: np.ndarray) -> np.ndarray:
        """Within each of (B, 4) boxes, a box about the centres of objects that could have appeared.

        Each has its own size of object, and counts changes after its own frame. NaN means that there is none.
        """
        return _hiding_places(self._changed_at, self._cell_px, boxes, sizes_px, since)


@kernel
def _note_changes(
    samples: np.ndarray,
    poses: np.ndarray,
    cell_px: int,
    number: int,
    before: np.ndarray,
    changed_at: np.ndarray,
) -> None:
    rows, columns = samples.shape
    total = squares = 0.0
    for j in range(rows):
        for i in range(columns):
            total, squares = total + samples[j, i], squares + np.float64(samples[j, i]) ** 2
    least = _LEAST_CHANGE * np.sqrt(max(squares / samples.size - (total / samples.size) ** 2, 0.0))
    for j in range(rows):
        for i in range(columns):
            is_new = abs(samples[j, i] - before[j, i]) > least
            for n in range(len(poses) if is_new else 0):
                offset = complex(i, j) * cell_px - poses[n, 1]
                is_new &= max(abs(offset.real), abs(offset.imag)) > _OWN_REACH * abs(poses[n, 0])
            # A cell keeps its old value until it counts as changed, so that slow changes add up.
            if is_new:
                before[j, i], changed_at[j, i] = samples[j, i], number


@kernel
def _hiding_places(
    changed_at: np.ndarray, cell_px: int, boxes: np.ndarray, sizes_px: np.ndarray, since: np.ndarray
) -> np.ndarray:
    """Counts the changed cells in every square of the object's size, by a summed-area table."""
    places, newest = empty(boxes.shape, np.float64), zeros(len(changed_at), np.int32)
    for j in range(len(changed_at)):
        for i in range(changed_at.shape[1]):
            newest[j] = max(newest[j], changed_at[j, i])
    for b in range(len(boxes)):
        left, top = max(int(boxes[b, 0] / cell_px + 1), 0), max(int(boxes[b, 1] / cell_px + 1), 0)
        columns = max(min(int(boxes[b, 2] / cell_px + 1), changed_at.shape[1]) - left, 0)
        rows = max(min(int(boxes[b, 3] / cell_px + 1), changed_at.shape[0]) - top, 0)
        while rows and newest[top] <= since[b]:
            top, rows = top + 1, rows - 1
        side, sums = max(int(sizes_px[b] / cell_px + 0.5), 1), zeros((rows + 1, columns + 1), np.int32)
        first_i, first_j, last_i, last_j = columns + 1, rows + 1, 0, 0
        for j in range(1, rows + 1):
            in_row, up = 0, max(j - side, 0)
            for i in range(1, columns + 1):
                in_row += changed_at[top + j - 1, left + i - 1] > since[b]
                sums[j, i], back = sums[j - 1, i] + in_row, max(i - side, 0)
                if sums[j, i] - sums[up, i] - sums[j, back] + sums[up, back] > _LEAST_SHARE * side**2:
                    first_i, first_j, last_i, last_j = min(first_i, i), min(first_j, j), max(last_i, i), j
        to_centre = (side + 1) / 2 if last_j else np.nan
        places[b, 0], places[b, 2] = (
            (left + first_i - to_centre) * cell_px,
            (left + last_i - to_centre) * cell_px,
        )
        places[b, 1], places[b, 3] = (
            (top + first_j - to_centre) * cell_px,
            (top + last_j - to_centre) * cell_px,
        )
    return places
