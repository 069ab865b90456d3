"""Tables and the annotated video. They grow frame by frame, and none replaces an earlier file."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.io.table import row_writer

_CODECS = {".webm": "VP80", ".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
# A longer gap between a camera's frames is a pause, which the video leaves out.
_LONGEST_GAP_S = 1.0
# In a file, a longer one is a jump in its clock.
_LONGEST_STILL_S = 600.0
_TAKEN = "already exists, and a recording never replaces a file"


class WritingError(ShapevoteError):
    """An output has failed, which unlike a damaged video ends a whole run."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


def check_unused(*paths: str | Path | None) -> None:
    for path in filter(None, paths):
        if Path(path).exists():
            raise WritingError(path, _TAKEN)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WritingError(path, f"cannot be written: {error.strerror or error}") from error


def _claim(path: Path) -> None:
    """Create an empty file where there was none."""
    with _writing(path):
        with suppress(FileExistsError):
            path.parent.mkdir(parents=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise WritingError(path, _TAKEN) from None


class GrowingTable:
    """A new CSV file that only ever holds whole frames' rows. With no rows at all, it is removed."""

    def __init__(self, path: str | Path, columns: Sequence[str]) -> None:
        self._path, self._columns, self._whole_bytes = Path(path), columns, 0
        _claim(self._path)
        with _writing(self._path):
            self._file = self._path.open("wb", buffering=0)

    def add(self, rows: Iterable[Iterable[Any]]) -> None:
        text = io.StringIO(newline="")
        write_row = row_writer(text)
        for row in rows if self._whole_bytes else (self._columns, *rows):
            write_row(row)
        data = left = text.getvalue().encode(errors="backslashreplace")
        with _writing(self._path):
            while left:
                left = left[self._file.write(left) :]
        self._whole_bytes += len(data)

    def close(self) -> None:
        with _writing(self._path):
            with self._file:
                self._file.truncate(self._whole_bytes)
            if not self._whole_bytes:
                self._path.unlink()


class VideoRecording:
    """Pictures at a fixed rate, repeated or dropped so that they play at true speed."""

    def __init__(self, path: str | Path, rate_hz: float, is_live: bool) -> None:
        self._path, self._rate_hz = Path(path), rate_hz
        self._longest_gap_s = _LONGEST_GAP_S if is_live else _LONGEST_STILL_S
        if self._path.suffix.lower() not in _CODECS:
            raise WritingError(path, f"a video's name must end in one of {', '.join(_CODECS)}")
        _claim(self._path)
        self._writer = cv2.VideoWriter()
        self._size = (0, 0)
        self._count, self._due, self._time_s = 0, 0.0, -np.inf
        self._shown: np.ndarray = np.empty(0)

    def add(self, picture: np.ndarray, time_s: float) -> None:
        if not self._writer.isOpened():
            self._open(picture)
        gap_s, self._time_s = time_s - self._time_s, time_s
        self._due += gap_s * self._rate_hz if gap_s < self._longest_gap_s else 1
        # OpenCV drops a picture of another size without a word.
        earlier, self._shown = self._shown, cv2.resize(picture, self._size)
        while self._count < round(self._due):
            picture = self._shown if self._count + 1 == round(self._due) else earlier
            # Before version 5, OpenCV returns None whatever happened.
            if self._writer.write(picture) is False:
                raise WritingError(
                    self._path, f"cannot be written past frame {self._count}: is the disk full?"
                )
            self._count += 1

    def close(self) -> None:
        self._writer.release()
        if not self._count:
            self._path.unlink(missing_ok=True)
        elif not cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG).grab():
            raise WritingError(self._path, "could not be finished: is the disk full?")

    def _open(self, picture: np.ndarray) -> None:
        # The codecs take only even sizes.
        self._size = (max(picture.shape[1] // 2, 1) * 2, max(picture.shape[0] // 2, 1) * 2)
        codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
        if not self._writer.open(
            str(self._path.absolute()), cv2.CAP_FFMPEG, codec, self._rate_hz, self._size
        ):
            raise WritingError(
                self._path, "cannot be written as a video of {} x {} pixels".format(*self._size)
            )
