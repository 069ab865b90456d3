"""Where frames come from: a file or a stream gives every frame, and a camera its newest."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from pathlib import Path

import cv2

from shapevote.core.errors import ShapevoteError
from shapevote.io.image_source import VIDEO_SUFFIXES
from shapevote.io.reading import file_error, naming
from shapevote.io.video_file import Frame, VideoFile, stated_rate_hz, timed_frames

CAMERA_TIMEOUT_S = 5.0
STREAM_TIMEOUT_S = 10.0
_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "srt")
# macOS refuses the camera for as long as it is asking the user's leave.
_PERMISSION_WAIT_S = 10 if sys.platform == "darwin" else 0


def open_source(
    source: int | str | Path, resolution: tuple[int, int] | None = None
) -> "VideoFile | Camera | Stream":
    """Open a camera by its number or device, a video file or a stream.

    Do so on the main thread, for macOS's sake. `resolution` is a camera's width and height.
    """
    path = Path(str(source))
    is_stream = isinstance(source, str) and "://" in source and source.split("://")[0].lower() in _SCHEMES
    is_camera = isinstance(source, int) or (str(source).isdecimal() and not path.is_file())
    if not is_stream:
        with naming(path):
            is_camera = is_camera or path.is_char_device()
    if is_camera:
        return _open_camera(source, resolution)
    if resolution:
        raise ShapevoteError("only a camera's resolution can be chosen")
    return Stream(str(source)) if is_stream else VideoFile(path)


def frames_between(source: "VideoFile | Camera | Stream", start_s: float, end_s: float) -> Iterator[Frame]:
    """From `start_s` up to, but not including, `end_s`."""
    if isinstance(source, VideoFile):
        frames = source.frames_from(start_s)
    else:
        frames = dropwhile(lambda frame: frame.time_s < start_s, source)
    return takewhile(lambda frame: round(frame.time_s, 4) < end_s, frames)


def videos_in(folder: Path) -> list[Path]:
    """The videos in a folder and below it, in order of name."""
    found = []
    for directory, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "."]
        found += [
            Path(directory, name)
            for name in files
            if name[0] != "." and name.lower().endswith(VIDEO_SUFFIXES)
        ]
    if not found:
        raise file_error(folder, f"holds no video: no name ends in {', '.join(VIDEO_SUFFIXES)}")
    return sorted(found)


def _open_camera(source: int | str | Path, resolution: tuple[int, int] | None) -> "Camera":
    deadline = time.monotonic() + _PERMISSION_WAIT_S
    device = min(int(str(source)), 99) if str(source).lstrip("-").isdecimal() else str(source)
    while not (capture := cv2.VideoCapture(device)).isOpened():
        if time.monotonic() >= deadline:
            raise ShapevoteError(
                f"camera {source}: not found, in use, or not permitted; a video file also serves"
            )
        time.sleep(0.5)
    if resolution:
        # Most webcams keep their frame rate at large sizes only if they may compress.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        for side, length in zip(sides, resolution, strict=True):
            capture.set(side, length)
        width, height = (round(capture.get(side)) for side in sides)
        if (width, height) != tuple(resolution):
            capture.release()
            raise ShapevoteError(f"camera {source}: has no such resolution; its nearest is {width}x{height}")
    return Camera(capture, f"camera {source}")


class Stream:
    """Every frame from a network address, until the sender stops."""

    is_live, frame_count = True, 0

    def __init__(self, address: str) -> None:
        scheme, _, rest = address.partition("://")
        # A password may stand before the host, and a key after it, so messages name only the host.
        self.name = f"{scheme}://{rest.rpartition('@')[2].partition('/')[0].partition('?')[0]}"
        wait_ms = round(1000 * STREAM_TIMEOUT_S)
        waits = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, wait_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, wait_ms
        self._capture = cv2.VideoCapture(f"{scheme.lower()}://{rest}", cv2.CAP_FFMPEG, waits)
        if not self._capture.isOpened():
            raise ShapevoteError(f"{self.name}: does not answer, refuses, or sends no video")
        self.rate_hz = stated_rate_hz(self._capture)

    def __iter__(self) -> Iterator[Frame]:
        return timed_frames(self._capture)

    def close(self) -> None:
        self._capture.release()


class Camera:
    """The newest frames of an open capture. A thread drains it, so a slow consumer never sees a stale one."""

    is_live, frame_count = True, 0

    def __init__(self, capture: cv2.VideoCapture, name: str) -> None:
        self.name, self.rate_hz = name, stated_rate_hz(capture)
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
