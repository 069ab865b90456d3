"""Candidates that came to nothing, so that the same clutter is not fitted again on every scan."""

from collections import deque

from shapevote.search.detector import Candidate

_MOST, _FRAMES = 32, 30
# A candidate is new if it is this many times as strong, or this share of its size away in place or size.
_STRONGER, _MOVED = 1.25, 0.3


class Dismissed:
    def __init__(self) -> None:
        self._candidates: deque[tuple[Candidate, int]] = deque(maxlen=_MOST)
        self._frames = 0

    def wait(self) -> None:
        """Begin a new frame."""
        self._frames += 1
        while self._candidates and self._candidates[0][1] < self._frames - _FRAMES:
            self._candidates.popleft()

    def add(self, candidate: Candidate) -> None:
        self._candidates.append((candidate, self._frames))

    def holds(self, new: Candidate) -> bool:
        reach = _MOVED * abs(new.pose.zoom)
        return any(
            old.mirrored == new.mirrored
            and new.strength < _STRONGER * old.strength
            and abs(new.pose.centre - old.pose.centre) + abs(new.pose.zoom - old.pose.zoom) < reach
            for old, _ in self._candidates
        )
