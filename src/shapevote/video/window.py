"""The OpenCV window and its keys. Use it on the main thread only."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError

KEY_HELP = "space: pause  v: votes  q: quit"
_TITLE = "shapevote"
_ESCAPE = "\x1b"
_SIDES_PX = (720, 1280)
_NO_DISPLAY = "there is no display to open a window on; use --no-window, with --csv or --output"


class Window:
    """Shows pictures, and keeps what the keys have asked for."""

    def __init__(self) -> None:
        self.paused = self.shows_votes = self.quit = False
        self._was_visible = False
        self._shown_at = self._time_s = 0.0
        # Without a display that answers, OpenCV's Qt aborts the process, so another one tries first.
        probe = [sys.executable, "-P", "-c", "import cv2; cv2.namedWindow('probe')"]
        if sys.platform not in ("win32", "darwin") and subprocess.run(probe, capture_output=True).returncode:
            raise ShapevoteError(_NO_DISPLAY)
        try:
            cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        except cv2.error as error:
            raise ShapevoteError(_NO_DISPLAY) from error

    @staticmethod
    def zoom_for(pixels: np.ndarray) -> float:
        """Small frames are enlarged so that text fits, and large ones shrunk so that they fit the screen."""
        side = max(pixels.shape[:2])
        return min(max(side, _SIDES_PX[0]), _SIDES_PX[pixels.shape[1] > pixels.shape[0]]) / side

    def show(self, draw: Callable[[], np.ndarray], time_s: float | None, stopped: Callable[[], bool]) -> None:
        """Show what `draw` gives, again after each key, and stay while paused. `time_s` paces a file."""
        due = self._shown_at + (0 if time_s is None else min(time_s - self._time_s, 1.0))
        self._shown_at, self._time_s = max(due, time.perf_counter()), time_s or 0.0
        cv2.imshow(_TITLE, draw())
        while True:
            wait_ms = 50 if self.paused else 1000 * (due - time.perf_counter())
            if self._take_key(max(round(wait_ms), 1)) and not self.quit:
                cv2.imshow(_TITLE, draw())
            if self.quit or stopped() or (not self.paused and time.perf_counter() > due - 0.001):
                return

    def close(self) -> None:
        with suppress(cv2.error):
            cv2.destroyWindow(_TITLE)
            cv2.waitKey(1)

    def _take_key(self, wait_ms: int) -> bool:
        # The last byte alone would take the Left arrow for Q. Higher bits than these hold Num Lock and such.
        code = cv2.waitKeyEx(wait_ms)
        key = chr(code & 0xFFFF).lower()
        self.paused ^= key in " p"
        self.shows_votes ^= key == "v"
        self.quit |= key in ("q", _ESCAPE) or self._was_closed()
        return code >= 0

    def _was_closed(self) -> bool:
        # Some of OpenCV's toolkits never call a window visible, so only a change counts.
        try:
            visible = cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE) >= 1
        except cv2.error:
            visible = False
        self._was_visible |= visible
        return self._was_visible and not visible
