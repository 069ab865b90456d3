"""Tracking a camera, a stream or files, with a window, tables and an annotated video."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.arguments import as_model
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.video_file import Frame, VideoFile
from shapevote.search.model import Model
from shapevote.search.warm_up import warm_up
from shapevote.tracking.hindsight import Hindsight
from shapevote.tracking.tracker import Face, Tracker
from shapevote.video.drawing import draw_frame
from shapevote.video.recording import GrowingTable, VideoRecording, WritingError, check_unused
from shapevote.video.sources import Camera, Stream, frames_between, open_source, videos_in
from shapevote.video.tables import POINT_COLUMNS, MeasureRows, PointRows, measure_columns
from shapevote.video.window import KEY_HELP, Window

_RATE_FRAMES = 30


@dataclass
class TrackingSummary:
    """What a run saw, and whether it was told to stop. `problems` names each damaged video of a folder."""

    frames: int = 0
    frames_with_faces: int = 0
    ids: int = 0
    interrupted: bool = False
    problems: list[str] = field(default_factory=list)

    def describe(self) -> str:
        counts = f"{self.frames:,} frames, {self.frames_with_faces:,} with a face; ids given: {self.ids}."
        return f"{'Stopped after' if self.interrupted else 'Tracked'} {counts}"


def track(
    source: int | str | Path = 0,
    model: Model | str | Path = "face",
    *,
    csv: str | Path | None = None,
    measures: str | Path | None = None,
    output: str | Path | None = None,
    window: bool = True,
    max_faces: int | None = None,
    smoothing: float = 1.0,
    start_s: float = 0.0,
    end_s: float = math.inf,
    resolution: tuple[int, int] | None = None,
    progress: Progress = ignore_progress,
    stopped: Callable[[], bool] = lambda: False,
) -> TrackingSummary:
    """Track until the video ends, `q` is pressed or Ctrl-C. However it ends, what was tracked is saved.

    Parameters
    ----------
    source : a camera's number, a video, a folder of videos or a stream's address; a camera or a window
        needs the main thread
    csv, measures : new files for the table of points, and for the table with a row for each face and frame
    output : a new file for the annotated video, or with a folder of videos a folder for them
    max_faces, smoothing : as for `Tracker`
    start_s, end_s : the part of each video to track
    resolution : a camera's width and height
    progress : called for each frame of a file that states its length
    stopped : asked between frames whether to end the run
    """
    if not (all(isinstance(each, int | float) for each in (start_s, end_s)) and 0 <= start_s < end_s):
        raise ShapevoteError("the start must be 0 s or later, and the end must come after it")
    model = as_model(model)
    new_tracker = partial(Tracker, model, max_faces=max_faces, smoothing=smoothing)
    new_tracker()  # Bad settings are refused before any file is made.
    folder = Path(source) if not isinstance(source, int) and Path(source).is_dir() else None
    videos = videos_in(folder) if folder else []
    names = [video.relative_to(folder).as_posix() for video in videos if folder]
    outputs = [output and Path(output, f"{name}.webm") for name in names]
    check_unused(*outputs)
    warm_up()
    with ExitStack() as stack:
        opened = None if folder else stack.enter_context(closing(open_source(source, resolution)))
        run, first = _Run(new_tracker, (start_s, end_s), progress, stopped), ["video"] * bool(folder)
        if csv:
            run.points = stack.enter_context(closing(GrowingTable(csv, [*first, *POINT_COLUMNS])))
        if measures:
            columns = [*first, *measure_columns(model.recipe)]
            run.measures = stack.enter_context(closing(GrowingTable(measures, columns)))
        if window:
            run.screen = stack.enter_context(closing(Window()))
        if opened:
            run.follow(opened, output, [])
        for video, name, own_output in zip(videos, names, outputs, strict=True):
            try:
                with closing(open_source(video, resolution)) as each:
                    run.follow(each, own_output, [name])
            except WritingError:
                raise
            except ShapevoteError as error:
                run.summary.problems.append(str(error))
            if run.is_over:
                break
    return run.summary


@dataclass
class _Run:
    """What all the videos of one run share."""

    new_tracker: Callable[[], Tracker]
    span_s: tuple[float, float]
    progress: Progress
    stopped: Callable[[], bool]
    points: GrowingTable | None = None
    measures: GrowingTable | None = None
    screen: Window | None = None
    summary: TrackingSummary = field(default_factory=TrackingSummary)

    @property
    def is_over(self) -> bool:
        return self.summary.interrupted or bool(self.screen and self.screen.quit)

    def follow(self, source: VideoFile | Camera | Stream, output: str | Path | None, name: list[str]) -> None:
        """Track one video. A `name` starts each of its rows."""
        tracker, summary, clock = self.new_tracker(), self.summary, deque[float](maxlen=_RATE_FRAMES)
        earlier_ids, (start_s, end_s) = summary.ids, self.span_s
        total = int(min(source.frame_count, end_s * source.rate_hz) - start_s * source.rate_hz)
        with closing(_Recorder(self, tracker, source, output, name)) as recorder:
            for done, frame in enumerate(frames_between(source, start_s, end_s), 1):
                faces = tracker.update(frame.pixels, frame.time_s, check_time=False)
                clock.append(time.perf_counter())
                summary.frames += 1
                summary.frames_with_faces += bool(faces)
                summary.ids = max([summary.ids, *(earlier_ids + face.id + 1 for face in faces)])
                recorder.add(frame, faces)
                if self.screen:
                    rate_hz = (len(clock) - 1) / max(clock[-1] - clock[0], 1e-9)
                    draw = partial(_window_picture, self.screen, tracker, frame, faces, rate_hz)
                    self.screen.show(draw, None if source.is_live else frame.time_s, self.stopped)
                if total > 0:
                    self.progress(done, max(total, done), " ".join(["tracking", *name]))
                summary.interrupted = self.stopped()
                if self.is_over:
                    break


class _Recorder:
    """Writes one video's results a few frames late, so that they are smoothed with hindsight."""

    def __init__(
        self,
        run: _Run,
        tracker: Tracker,
        source: VideoFile | Camera | Stream,
        output: str | Path | None,
        name: list[str],
    ) -> None:
        self._recipe, self._hindsight = tracker.model.recipe, Hindsight[Frame](tracker.smoothing)
        self._video = VideoRecording(output, source.rate_hz, source.is_live) if output else None
        self._tables: list[PointRows | MeasureRows] = [PointRows(run.points, name)] if run.points else []
        if run.measures:
            self._tables.append(MeasureRows(run.measures, name, self._recipe))
        self._has_failed = False

    def add(self, frame: Frame, faces: list[Face]) -> None:
        if self._video or self._tables:
            self._write(self._hindsight.add(frame, frame.time_s, faces))

    def close(self) -> None:
        try:
            # Rows that follow a failed write would lie beyond the table's last whole frame.
            if not self._has_failed:
                self._write(self._hindsight.finish())
                for table in self._tables:
                    table.finish()
        finally:
            if self._video:
                self._video.close()

    def _write(self, frames: list[tuple[Frame, list[Face]]]) -> None:
        try:
            for frame, faces in frames:
                for table in self._tables:
                    table.add(frame, faces)
                if self._video:
                    caption = f"frame {frame.number}  {frame.time_s:.2f} s"
                    self._video.add(draw_frame(frame.pixels, faces, self._recipe, caption), frame.time_s)
        except WritingError:
            self._has_failed = True
            raise


def _window_picture(
    screen: Window, tracker: Tracker, frame: Frame, faces: list[Face], rate_hz: float
) -> np.ndarray:
    caption = f"{'paused' if screen.paused else f'{rate_hz:.0f} fps'}   {KEY_HELP}"
    votes = tracker.fits().values() if screen.shows_votes else ()
    return draw_frame(
        frame.pixels, faces, tracker.model.recipe, caption, votes, screen.zoom_for(frame.pixels)
    )
