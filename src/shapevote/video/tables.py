"""The rows of the two tables: one for each point, and one for each face."""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shapevote.analysis.sheet import Sheet, plan_for
from shapevote.core.pose import to_complex
from shapevote.core.recipe import Recipe
from shapevote.io.video_file import Frame
from shapevote.tracking.tracker import Face
from shapevote.video.events import Dip, DipFinder
from shapevote.video.recording import GrowingTable

_POSE = ("score", "yaw", "pitch", "roll")
POINT_COLUMNS = ("frame", "time_s", "face", "point", "name", "x", "y", "x_raw", "y_raw", *_POSE, "radius")
# Measuring costs much the same for many faces as for one.
_FRAMES_AT_ONCE = 30


def _pose_cells(face: Face) -> list[float]:
    return [round(face.score, 3), *(round(angle, 1) for angle in face.head_pose or [np.nan] * 3)]


class PointRows:
    """A row for each point of each face, or a row with only its number and time for a frame with none.

    `first` are the cells that start every row.
    """

    def __init__(self, table: GrowingTable, first: Sequence[str]) -> None:
        self._table, self._first = table, first

    def add(self, frame: Frame, faces: Sequence[Face]) -> None:
        when, rows = (*self._first, frame.number, round(frame.time_s, 4)), []
        for face in faces:
            pose = _pose_cells(face)
            places = np.column_stack([face.points, face.raw_points, face.radius]).round(2).tolist()
            for number, (name, (*place, radius)) in enumerate(zip(face.point_names, places, strict=True)):
                rows.append((*when, face.id, number, name, *place, *pose, radius))
        self._table.add(rows or [(*when, *[None] * (len(POINT_COLUMNS) - 2))])

    def finish(self) -> None:
        pass


def measure_columns(recipe: Recipe) -> list[str]:
    return [
        "frame",
        "time_s",
        "face",
        *_POSE,
        *plan_for(recipe).names,
        *(each.name for each in recipe.events),
    ]


class _Row(NamedTuple):
    cells: list[Any]
    dips: list[Dip | None]


class MeasureRows:
    """A row for each face in each frame. It is held back until any event that it is part of has ended."""

    def __init__(self, table: GrowingTable, first: Sequence[str], recipe: Recipe) -> None:
        self._table, self._first, self._events, self._plan = table, first, recipe.events, plan_for(recipe)
        self._watched = [self._plan.names.index(event.measure) for event in recipe.events]
        self._wait_s = max((event.longest_s for event in recipe.events), default=-1.0)
        self._unmeasured: list[tuple[int, float, Sequence[Face]]] = []
        self._held: deque[tuple[float, list[_Row]]] = deque()
        self._finders: dict[int, list[DipFinder]] = {}
        self._width = len(first) + len(measure_columns(recipe))

    def add(self, frame: Frame, faces: Sequence[Face]) -> None:
        self._unmeasured.append((frame.number, frame.time_s, faces))
        if len(self._unmeasured) == _FRAMES_AT_ONCE:
            self._measure()
            self._write_before(frame.time_s - self._wait_s)

    def finish(self) -> None:
        self._measure()
        self._write_before(np.inf)

    def _measure(self) -> None:
        frames, self._unmeasured = self._unmeasured, []
        points = np.array([face.points for *_, faces in frames for face in faces])
        values = np.empty((len(points), 0))
        if len(points) and self._plan.names:
            values = Sheet(self._plan, to_complex(points).T, np.zeros(len(points), bool), {}).numbers().T
        each_face = iter(values.round(4).tolist())
        for number, time_s, faces in frames:
            when, rows = [*self._first, number, round(time_s, 4)], []
            for face, own in zip(faces, each_face, strict=False):
                if face.id not in self._finders:
                    self._finders[face.id] = [DipFinder(event) for event in self._events]
                pairs = zip(self._finders[face.id], self._watched, strict=True)
                dips = [finder.add(time_s, own[column]) for finder, column in pairs]
                rows.append(_Row([*when, face.id, *_pose_cells(face), *own], dips))
            self._held.append((time_s, rows or [_Row([*when, *[None] * (self._width - len(when))], [])]))

    def _write_before(self, time_s: float) -> None:
        ready = []
        while self._held and self._held[0][0] < time_s:
            ready += self._held.popleft()[1]
        if ready:
            self._table.add([(*cells, *(dip.number if dip else 0 for dip in dips)) for cells, dips in ready])
