"""Tracking a camera or a file, with a window, a table and an annotated video."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.model_file import load_model
from shapevote.search.model import Model
from shapevote.search.warm_up import warm_up
from shapevote.tracking.tracker import Face, Tracker
from shapevote.video.drawing import draw_frame
from shapevote.video.recording import TrackTable, VideoRecording
from shapevote.video.sources import Frame, open_source
from shapevote.video.window import KEY_HELP, Window

_RATE_FRAMES = 30


@dataclass
class TrackingSummary:
    """What a run saw, and whether it was told to stop."""

    frames: int = 0
    frames_with_faces: int = 0
    ids: int = 0
    interrupted: bool = False

    def describe(self) -> str:
        counts = f"{self.frames:,} frames, {self.frames_with_faces:,} with a face; ids given: {self.ids}."
        return f"{'Stopped after' if self.interrupted else 'Tracked'} {counts}"


def track(
    source: int | str | Path = 0,
    model: Model | str | Path = "face",
    *,
    csv: str | Path | None = None,
    output: str | Path | None = None,
    window: bool = True,
    progress: Progress = ignore_progress,
    stopped: Callable[[], bool] = lambda: False,
) -> TrackingSummary:
    """Track until the video ends, `q` is pressed or Ctrl-C. However it ends, what was tracked is saved.

    Parameters
    ----------
    source : a camera's number, or a video file; a camera or a window needs the main thread
    csv, output : new files for the table and for the annotated video
    progress : called for each frame of a file that states its length
    stopped : asked between frames whether to end the run
    """
    tracker = Tracker(model if isinstance(model, Model) else load_model(model))
    summary, clock = TrackingSummary(), deque[float](maxlen=_RATE_FRAMES)
    warm_up()
    with ExitStack() as stack:
        frames = stack.enter_context(closing(open_source(source)))
        table = stack.enter_context(closing(TrackTable(csv))) if csv else None
        video = (
            stack.enter_context(closing(VideoRecording(output, frames.rate_hz, frames.is_live)))
            if output
            else None
        )
        screen = stack.enter_context(closing(Window())) if window else None
        for frame in frames:
            faces = tracker.update(frame.pixels, frame.time_s)
            clock.append(time.perf_counter())
            summary.frames += 1
            summary.frames_with_faces += bool(faces)
            summary.ids = max([summary.ids, *(face.id + 1 for face in faces)])
            if table:
                table.add(frame, faces)
            if video:
                caption = f"frame {frame.number}  {frame.time_s:.2f} s"
                video.add(draw_frame(frame.pixels, faces, tracker.model.recipe, caption), frame.time_s)
            if screen:
                rate_hz = (len(clock) - 1) / max(clock[-1] - clock[0], 1e-9)
                draw = partial(_window_picture, screen, tracker, frame, faces, rate_hz)
                screen.show(draw, None if frames.is_live else frame.time_s, stopped)
            if frames.frame_count:
                progress(summary.frames, max(frames.frame_count, summary.frames), "tracking")
            summary.interrupted = stopped()
            if summary.interrupted or (screen and screen.quit):
                break
    return summary


def _window_picture(
    screen: Window, tracker: Tracker, frame: Frame, faces: list[Face], rate_hz: float
) -> np.ndarray:
    caption = f"{'paused' if screen.paused else f'{rate_hz:.0f} fps'}   {KEY_HELP}"
    votes = tracker.fits().values() if screen.shows_votes else ()
    return draw_frame(
        frame.pixels, faces, tracker.model.recipe, caption, votes, screen.zoom_for(frame.pixels)
    )
