"""Reading a video file, from start to end or a frame at a time."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import check_size, grey_pixels
from shapevote.io.archive import file_stat
from shapevote.io.image_source import VIDEO, Decoded, ImageSource
from shapevote.io.reading import file_error, naming
from shapevote.io.video_container import read_container

_USUAL_RATE_HZ = 30.0
# A stated length includes the last frame, which may be shown for long.
_LEAST_SHARE, _SLACK_S = 0.9, 1.0
_TRIES_PAST_END = 100
_SAME_TIME_S = 1e-4


class Frame(NamedTuple):
    """A BGR picture, its number among all that the source made, and its time since the first."""

    number: int
    time_s: float
    pixels: np.ndarray


def stated_rate_hz(capture: cv2.VideoCapture) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate <= 1000 else _USUAL_RATE_HZ


def timed_frames(capture: cv2.VideoCapture, first: int = 0) -> Iterator[Frame]:
    """Read to the end. A frame whose stated time has not advanced is put one interval after the last."""
    time_s, interval_s = -math.inf, 1 / stated_rate_hz(capture)
    for number in itertools.count(first):
        decoded, pixels = capture.read()
        if not decoded:
            return
        stated_s = _time_s(capture)
        time_s = stated_s if stated_s > time_s else time_s + interval_s
        yield Frame(number, time_s, pixels)


def open_video(path: Path) -> ImageSource:
    """A video as a file of many images, so that its frames can be labelled and learnt from."""
    rows, columns, times_s = _measured(path, file_stat(path))

    def decode(number: int) -> Decoded:
        with closing(VideoFile(path)) as video:
            video.times_s = times_s
            pixels = video.frame(number)
        if pixels is None:
            raise ShapevoteError(f"is damaged: frame {number} cannot be decoded")
        return Decoded(grey_pixels(pixels))

    return ImageSource(path, VIDEO, rows, columns, len(times_s), decode)


@lru_cache(maxsize=16)
def _measured(path: Path, stamp: tuple[int, int]) -> tuple[int, int, np.ndarray]:
    """Finding every frame's time reads the whole file, so it is done once for all of a video's labels."""
    with closing(VideoFile(path)) as video:
        rows, columns = next(iter(video)).pixels.shape[:2]
        return rows, columns, video.times_s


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
        self.rate_hz = stated_rate_hz(capture)
        self.frame_count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        if container.duration_s:  # a trimmed clip keeps frames that it never shows
            self.frame_count = min(self.frame_count, math.ceil(container.duration_s * self.rate_hz))
        self._next = 0

    def __iter__(self) -> Iterator[Frame]:
        return self.frames_from(0.0)

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        """The frames from a time on, which keep their own numbers and times."""
        count, time_s = 0, -math.inf
        if start_s > 0 and len(self.times_s):
            count = int(np.count_nonzero(self.times_s < start_s - _SAME_TIME_S))
            if count == len(self.times_s):
                lasts = f"lasts {self.times_s[-1] + 1 / self.rate_hz:.1f} s"
                raise file_error(
                    self.name, f"{lasts}, so it has no frame at {start_s:g} s; times are in seconds"
                )
            self._go_to(count)
        for frame in timed_frames(self._capture, count):
            count, time_s = frame.number + 1, frame.time_s
            self._next = count
            yield frame._replace(pixels=self._as_shown(frame.pixels))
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
        self._go_to(number)
        decoded, pixels = self._capture.read() if self._next == number else (False, None)
        self._next += decoded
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

    def _go_to(self, number: int) -> None:
        if number != self._next:
            self._seek_before(number)
        while self._next < number and self._capture.grab():
            self._next += 1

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
