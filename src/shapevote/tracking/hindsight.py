"""Smoothing for a recording, which can wait for the next few frames and so has no lag."""

from collections import deque
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from shapevote.core.pose import to_complex, to_pairs
from shapevote.tracking.tracker import Face

REACH_FRAMES = 6
# At a smoothing of 1, a neighbour counts less as it is this far off in time, or in place (in object sizes).
_SPAN_S, _WOBBLE = 0.12, 0.012
_TURN_FRAMES, _TURN = 3, 0.035

_Frame = TypeVar("_Frame")


class _Seen(NamedTuple):
    time_s: float
    faces: list[Face]
    places: dict[int, np.ndarray]


class Hindsight(Generic[_Frame]):
    """Averages each point with pairs of its places before and after, if the line between them passes near it.

    Steady motion is left exactly as it is. A quick move, such as a lip's or a lid's, leaves the line and so
    is not averaged away.
    """

    def __init__(self, smoothing: float) -> None:
        self._smoothing = smoothing
        self._seen: deque[_Seen] = deque(maxlen=2 * REACH_FRAMES + 1)
        self._waiting: deque[_Frame] = deque()

    def add(self, frame: _Frame, time_s: float, faces: list[Face]) -> list[tuple[_Frame, list[Face]]]:
        """Take a frame, and give back an earlier one if enough have now followed it."""
        self._seen.append(_Seen(time_s, faces, {face.id: to_complex(face.raw_points) for face in faces}))
        self._waiting.append(frame)
        return [self._next()] if len(self._waiting) > REACH_FRAMES else []

    def finish(self) -> list[tuple[_Frame, list[Face]]]:
        return [self._next() for _ in range(len(self._waiting))]

    def _next(self) -> tuple[_Frame, list[Face]]:
        at = len(self._seen) - len(self._waiting)
        faces = [replace(face, points=self._smoothed(at, face.id)) for face in self._seen[at].faces]
        return self._waiting.popleft(), faces

    def _smoothed(self, at: int, id: int) -> np.ndarray:
        now, own = self._seen[at].time_s, self._seen[at].places[id]
        gaps, spans = [], []
        for step in range(1, min(at, len(self._seen) - 1 - at) + 1):
            before, after = self._seen[at - step], self._seen[at + step]
            if id not in before.places or id not in after.places:
                break
            share = (now - before.time_s) / (after.time_s - before.time_s)
            gaps.append(before.places[id] * (1 - share) + after.places[id] * share - own)
            spans.append([(after.time_s - before.time_s) / 2])
        known = own[~np.isnan(own)]
        size = max(np.ptp(known.real), np.ptp(known.imag), 1.0)
        if not (gaps and self._smoothing):
            return to_pairs(own.copy())
        offsets = np.nan_to_num(gaps, nan=1e9)
        distances = (np.array(spans) / _SPAN_S) ** 2 + (abs(offsets) / (_WOBBLE * size)) ** 2
        # At the turn of a quick move the nearest pair is near the line too, but those beyond it are not.
        distances += (abs(offsets[:_TURN_FRAMES]).max(axis=0) / (_TURN * size)) ** 2
        weights = 2 * np.exp(-distances / (2 * self._smoothing))
        return to_pairs(own + (weights * offsets).sum(axis=0) / (1 + weights.sum(axis=0)))
