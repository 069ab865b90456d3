"""Following objects through the frames of a stack or a video."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapevote.core.image import Image
from shapevote.core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from shapevote.search.model import Model


ASSUMED_FRAMES_PER_S = 30
"""A layer has no clock, and the tracker smooths by time."""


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
        seen = tracker.update(read_frame(frame).pixels, time_s=frame / ASSUMED_FRAMES_PER_S)
        found += [Tracked(frame, each.id, np.array(each.points), each.score) for each in seen]
    return found
