"""Where frames come from: a file gives every frame, and a camera its newest."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size
from shapevote.io.reading import file_error, naming
from shapevote.video.container import read_container

CAMERA_TIMEOUT_S = 5.0
_USUAL_RATE_HZ = 30.0
# macOS refuses the camera for as long as it is asking the user's leave.
_PERMISSION_WAIT_S = 10 if sys.platform == "darwin" else 0
# A stated length includes the last frame, which may be shown for long.
_LEAST_SHARE, _SLACK_S = 0.9, 1.0
_TRIES_PAST_END = 100
_SAME_TIME_S = 1e-4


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
    """Every frame of a file as a player shows it, with its own time.

    `frame_count` is an estimate, and 0 where the file gives none.
    """

    is_live = False

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with naming(path):
            self._container = container = read_container(path)
            self._capture = capture = self._open()
            rows, columns = capture.get(cv2.CAP_PROP_FRAME_HEIGHT), capture.get(cv2.CAP_PROP_FRAME_WIDTH)
            wide, tall = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
            self._stretch = wide / tall if wide > 0 and tall > 0 else 1.0
            check_size(int(rows), round(columns * self._stretch))
        self.rate_hz = _rate_hz(capture)
        self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        if container.duration_s:  # a trimmed clip keeps frames that it never shows
            self.frame_count = min(self.frame_count, math.ceil(container.duration_s * self.rate_hz))
        self._next = 0

    def __iter__(self) -> Iterator[Frame]:
        count, time_s = 0, -math.inf
        while (read := self._capture.read())[0]:
            stated_s = _time_s(self._capture)
            time_s = stated_s if stated_s > time_s else time_s + 1 / self.rate_hz
            self._next = count + 1
            yield Frame(count, time_s, self._as_shown(read[1]))
            count += 1
        if count == 0 or any(self._capture.grab() for _ in range(_TRIES_PAST_END)):
            raise file_error(self.name, f"is damaged: frame {count} cannot be decoded")
        counted = self._container.counts_frames or self._container.duration_s
        least = _LEAST_SHARE * self.frame_count - _SLACK_S * self.rate_hz if counted else 0
        if self._container.cut_short or max(count, time_s * self.rate_hz) < least:
            raise file_error(self.name, f"is damaged or cut short: it ends after {count} frames")

    @cached_property
    def times_s(self) -> np.ndarray:
        """Every frame's stated time. Packets give them quickly, unless some are trimmed off or have none."""
        times = np.sort(_all_times_s(self._open(cv2.CAP_PROP_FORMAT, -1)))
        end_s = self._container.duration_s or math.inf
        if len(times) and (np.diff(times) > 0).all() and times[0] >= 0 and times[-1] < end_s - _SAME_TIME_S:
            return times
        return _all_times_s(self._open())

    def frame(self, number: int) -> np.ndarray | None:
        """The pixels that iterating gives for this frame, or None if it cannot be decoded."""
        if number != self._next:
            self._seek_before(number)
        while self._next <= number and self._capture.grab():
            self._next += 1
        decoded, pixels = self._capture.retrieve() if self._next > number else (False, None)
        return self._as_shown(pixels) if decoded and pixels is not None else None

    def close(self) -> None:
        self._capture.release()

    def _open(self, *settings: int) -> cv2.VideoCapture:
        # An absolute path cannot be taken for a network address.
        capture = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG, settings)
        if not capture.isOpened():
            raise file_error(self.name, "is damaged, or is not a video")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        return capture

    def _seek_before(self, number: int) -> None:
        """OpenCV seeks as if the rate were steady, so ask where it landed, and go further back if need be."""
        back_s = 1 / self.rate_hz
        while (wanted_s := self.times_s[number] - 2 * back_s) > 0 and (np.diff(self.times_s) > 0).all():
            self._capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * wanted_s)
            if self._capture.grab():
                (same,) = np.nonzero(abs(self.times_s[:number] - _time_s(self._capture)) < _SAME_TIME_S)
                if len(same):
                    self._next = int(same[0]) + 1
                    return
            back_s *= 4
        self._capture, self._next = self._open(), 0

    def _as_shown(self, pixels: np.ndarray) -> np.ndarray:
        """Make the pixels square, then turn or mirror them. OpenCV would take a mirror for a half turn."""
        if self._stretch != 1:
            pixels = cv2.resize(pixels, (round(pixels.shape[1] * self._stretch), len(pixels)))
        turn = math.radians(self._capture.get(cv2.CAP_PROP_ORIENTATION_META))
        cosine, sine = round(math.cos(turn)), round(math.sin(turn))
        a, b, c, d = self._container.matrix or (cosine, sine, -sine, cosine)
        if a == 0 and b:
            pixels, a, d = cv2.transpose(pixels), c, b
        return cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)) if min(a, d) < 0 else pixels


def _time_s(capture: cv2.VideoCapture) -> float:
    return capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


def _all_times_s(capture: cv2.VideoCapture) -> np.ndarray:
    times = [_time_s(capture) for _ in iter(capture.grab, False)]
    capture.release()
    return np.array(times)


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
