"""Where frames come from: a file gives every frame, and a camera its newest."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size
from shapevote.io.reading import file_error, naming

CAMERA_TIMEOUT_S = 5.0
_USUAL_RATE_HZ = 30.0
# macOS refuses the camera for as long as it is asking the user's leave.
_PERMISSION_WAIT_S = 10 if sys.platform == "darwin" else 0
# Some containers only estimate their length, and a trimmed clip keeps frames that it never shows.
_LEAST_SHARE, _SLACK_S = 0.9, 1.0
_TRIES_PAST_END = 100


class Frame(NamedTuple):
    """A BGR picture, its number among all that the source made, and its time since the first."""

    number: int
    time_s: float
    pixels: np.ndarray


def open_source(source: int | str | Path) -> "VideoFile | Camera":
    """Open a camera by its number or device, or a video file. Do so on the main thread, for macOS's sake."""
    path = Path(str(source))
    is_number = isinstance(source, int) or (str(source).isdecimal() and not path.is_file())
    with naming(path):
        if not (is_number or path.is_char_device()):
            return VideoFile(path)
    deadline = time.monotonic() + _PERMISSION_WAIT_S
    device = min(int(str(source)), 99) if is_number else str(path)
    while not (capture := cv2.VideoCapture(device)).isOpened():
        if time.monotonic() >= deadline:
            raise ShapevoteError(
                f"camera {source}: not found, in use, or not permitted; a video file also serves"
            )
        time.sleep(0.5)
    return Camera(capture, f"camera {source}")


def _rate_hz(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate <= 1000 else _USUAL_RATE_HZ


class VideoFile:
    """Every frame of a file, upright, with its own time. `frame_count` is 0 where the file does not say."""

    is_live = False

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with naming(path), path.open("rb"):
            # An absolute path cannot be taken for a network address.
            self._capture = capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
            if not capture.isOpened():
                raise ShapevoteError("is damaged, or is not a video")
            rows, columns = capture.get(cv2.CAP_PROP_FRAME_HEIGHT), capture.get(cv2.CAP_PROP_FRAME_WIDTH)
            check_size(int(rows), int(columns))
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.rate_hz = _rate_hz(capture)
        self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __iter__(self) -> Iterator[Frame]:
        count, time_s = 0, -math.inf
        while (read := self._capture.read())[0]:
            stated_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time_s = stated_s if stated_s > time_s else time_s + 1 / self.rate_hz
            yield Frame(count, time_s, read[1])
            count += 1
        if count == 0 or any(self._capture.grab() for _ in range(_TRIES_PAST_END)):
            raise file_error(self.name, f"is damaged: frame {count} cannot be decoded")
        if max(count, time_s * self.rate_hz) < _LEAST_SHARE * self.frame_count - _SLACK_S * self.rate_hz:
            raise file_error(
                self.name, f"is damaged or cut short: it ends after {count} of {self.frame_count} frames"
            )

    def close(self) -> None:
        self._capture.release()


class Camera:
    """The newest frames of an open capture. A thread drains it, so a slow consumer never sees a stale one."""

    is_live, frame_count = True, 0

    def __init__(self, capture: cv2.VideoCapture, name: str) -> None:
        self.name, self.rate_hz = name, _rate_hz(capture)
        self._newest: Frame | None = None
        self._arrival, self._closing = threading.Condition(), threading.Event()
        self._reader = threading.Thread(target=self._drain, args=(capture,), daemon=True)
        self._reader.start()

    def __iter__(self) -> Iterator[Frame]:
        while True:
            with self._arrival:
                self._arrival.wait_for(lambda: self._newest is not None, CAMERA_TIMEOUT_S)
                frame, self._newest = self._newest, None
            if frame is None:
                raise ShapevoteError(f"{self.name}: stopped, with no frame for {CAMERA_TIMEOUT_S:g} s")
            yield frame

    def close(self) -> None:
        self._closing.set()
        self._reader.join(1)

    def _drain(self, capture: cv2.VideoCapture) -> None:
        count, start = 0, 0.0
        try:
            while not self._closing.is_set():
                arrived, pixels = capture.read()
                if not arrived:
                    self._closing.wait(0.02)
                    continue
                now = time.perf_counter()
                start = start if count else now
                with self._arrival:
                    self._newest = Frame(count, now - start, pixels)
                    self._arrival.notify()
                count += 1
        except cv2.error:
            pass  # The consumer reports it, as a camera that stopped.
        finally:
            capture.release()
