"""When each part of the picture last changed. A new object cannot appear where nothing does."""

from collections.abc import Iterable

import cv2
import numpy as np

from shapevote.core.image import grey_pixels
from shapevote.core.pose import Pose
from shapevote.forest.jit import kernel

_CELLS_ALONG = 48
# A change counts if it is over this share of the picture's standard deviation.
_LEAST_CHANGE = 0.4
# An object that appears changes at least this share of its own square.
_LEAST_SHARE = 0.3
# An object that is being followed explains the changes within this many of its sizes.
_OWN_REACH = 1.4


class Changes:
    """Watches one pixel in each cell of a coarse grid."""

    def __init__(self, rows: int, columns: int) -> None:
        self._cell_px = max(max(rows, columns) // _CELLS_ALONG, 1)
        self._changed_at = np.zeros((-(-rows // self._cell_px), -(-columns // self._cell_px)), np.int32)
        self._before = np.full(self._changed_at.shape, np.inf, np.float32)

    def watch(self, frame: np.ndarray, number: int, followed: Iterable[Pose]) -> None:
        """Take a later frame, and the poses, in its own coordinates, of the objects known to be there."""
        cells = frame[:: self._cell_px, :: self._cell_px]
        # Green stands in for grey.
        samples = (cells[..., cells.shape[2] // 3] if cells.ndim == 3 else cells).astype(np.float32)
        if frame.dtype.kind == "f":
            samples = grey_pixels(samples)
        changed = cv2.absdiff(samples, self._before) > _LEAST_CHANGE * cv2.meanStdDev(samples)[1].item()
        for zoom, centre in followed:
            changed[self.cells(centre, _OWN_REACH * abs(zoom) * (1 + 1j))] = False
        # A cell keeps its old value until it counts as changed, so that slow changes add up.
        np.copyto(self._before, samples, where=changed)
        self._changed_at[changed] = number

    def cells(self, centre: complex, half: complex) -> tuple[slice, slice]:
        """The rows and columns of the cells in a box that reaches `half` each way from `centre`."""
        low, high = (centre - half) / self._cell_px + (1 + 1j), (centre + half) / self._cell_px + (1 + 1j)
        return slice(max(int(low.imag), 0), max(int(high.imag), 0)), slice(
            max(int(low.real), 0), max(int(high.real), 0)
        )

    def could_hide(self, cells: tuple[slice, slice], size_px: float, since: int) -> bool:
        """Whether some cells have changed enough, after the frame `since`, for an object to appear."""
        if since < 0:
            return True
        side = max(round(size_px / self._cell_px), 1)
        rows, columns = cells
        most = _most_changed(
            self._changed_at, rows.start, rows.stop, columns.start, columns.stop, side, since
        )
        return most > _LEAST_SHARE * side**2


@kernel
def _most_changed(
    changed_at: np.ndarray, top: int, bottom: int, left: int, right: int, side: int, since: int
) -> int:
    """The most cells that changed after `since` in any square of this side, by a summed-area table."""
    cells = changed_at[top:bottom, left:right]
    sums, most = np.zeros((cells.shape[0] + 1, cells.shape[1] + 1), np.int64), 0
    for j in range(1, len(sums)):
        for i in range(1, sums.shape[1]):
            sums[j, i] = (cells[j - 1, i - 1] > since) + sums[j - 1, i] + sums[j, i - 1] - sums[j - 1, i - 1]
            up, back = max(j - side, 0), max(i - side, 0)
            most = max(most, sums[j, i] - sums[up, i] - sums[j, back] + sums[up, back])
    return most
