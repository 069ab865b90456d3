"""Following objects through the frames of a stack or a video."""

import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.video_file import VideoFile
from shapevote.workbench.page import Page

if TYPE_CHECKING:
    from shapevote.search.model import Model


class VideoArray:
    """A video as a (frames, rows, columns, RGB) array, of which only the frames asked for are decoded."""

    dtype, ndim = np.dtype(np.uint8), 4

    def __init__(self, path: Path) -> None:
        self._video, self._lock = VideoFile(path), threading.Lock()
        first = next(iter(self._video)).pixels
        self.shape = (len(self._video.times_s), *first.shape)
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(frames, slice):
            return np.stack([self[number, *rest] for number in range(len(self))[frames]])
        number = range(len(self))[frames]
        with self._lock:
            bgr = self._video.frame(number)
        # A damaged frame is shown black.
        return (np.zeros(self.shape[1:], np.uint8) if bgr is None else bgr[..., ::-1])[tuple(rest)]


def track_frames(
    model: "Model", page_of: Callable[[int], Page], count: int, progress: Progress = ignore_progress
) -> list[list[Landmarks]]:
    """Each frame's objects, named by their tracks, under any labels that people have made on that frame."""
    from shapevote.tracking.tracker import Tracker

    tracker, names, frames = Tracker(model), model.point_names, []
    for frame in range(count):
        progress(frame, count, f"Frame {frame + 1} of {count}")
        page = page_of(frame)
        found = [
            Landmarks("", np.array(each.points), str(each.id), status="ok", score=each.score)
            for each in tracker.update(page.image.pixels)
        ]
        merged = page.merged(found or [Landmarks.blank("", len(names))], names)
        frames.append([each.on(page.image) for each in merged if each.has_points])
    return frames
