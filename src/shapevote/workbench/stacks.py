"""Following objects through the frames of a stack or a video."""

import math
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.progress import Progress, ignore_progress
from shapevote.video.sources import VideoFile

if TYPE_CHECKING:
    from shapevote.search.model import Model


VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".webm")


class VideoArray:
    """A video as a (frames, rows, columns, RGB) array, of which only the frames asked for are decoded."""

    dtype, ndim = np.dtype(np.uint8), 4

    def __init__(self, path: Path) -> None:
        with closing(VideoFile(path)) as video:
            first = next(iter(video)).pixels
        if not video.frame_count:
            raise ShapevoteError(f"{path}: does not state its length; use `shapevote track` on it")
        self.shape = (video.frame_count, *first.shape)
        self.size = math.prod(self.shape)
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._next, self._lock = 0, threading.Lock()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(frames, slice):
            return np.stack([self[number, *rest] for number in range(len(self))[frames]])
        number = range(len(self))[frames]
        with self._lock:
            if number != self._next:
                self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            decoded, bgr = self._capture.read()
            self._next = number + 1
        # Some containers overstate their length, and the frames past the end are shown black.
        return (bgr[..., ::-1] if decoded else np.zeros(self.shape[1:], np.uint8))[tuple(rest)]


@dataclass(frozen=True)
class Tracked:
    frame: int
    id: int
    points: np.ndarray
    score: float


def track_frames(
    model: "Model", read_frame: Callable[[int], Image], count: int, progress: Progress = ignore_progress
) -> list[Tracked]:
    from shapevote.tracking.tracker import Tracker

    tracker, found = Tracker(model), []
    for frame in range(count):
        progress(frame, count, f"Frame {frame + 1} of {count}")
        seen = tracker.update(read_frame(frame).pixels)
        found += [Tracked(frame, each.id, np.array(each.points), each.score) for each in seen]
    return found
