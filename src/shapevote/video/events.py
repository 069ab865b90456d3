"""Finding a recipe's events, such as blinks, in one object's measure over time."""

from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass

from shapevote.core.recipe import Event

# The usual value is the median over this long. A longer gap than this between frames breaks an event.
_USUAL_S, _LONGEST_GAP_S = 3.0, 0.25
# A fall is over once the measure has made up this share of the way from the limit to its usual value.
_RECOVERY = 0.3
# It counts only if it goes down to this share of the limit. One that grazes the limit is noise, or a squint.
_DEPTH = 0.55


@dataclass
class Dip:
    """A fall of the measure. `number` counts the object's events from 1, and stays 0 if this is not one."""

    start_s: float
    usual: float
    least: float
    number: int = 0


class DipFinder:
    """Takes one object's values in order of time."""

    def __init__(self, event: Event) -> None:
        self._event, self._count = event, 0
        self._recent: deque[tuple[float, float]] = deque()
        self._sorted: list[float] = []
        self._dip: Dip | None = None

    def add(self, time_s: float, value: float) -> Dip | None:
        """The fall that this frame is part of. Its `number` is known `longest_s` after its start."""
        if not value > float("-inf"):
            return None
        if self._recent and time_s - self._recent[-1][0] > _LONGEST_GAP_S:
            self._dip = None
        self._recent.append((time_s, value))
        insort(self._sorted, value)
        while self._recent[0][0] < time_s - _USUAL_S:
            del self._sorted[bisect_left(self._sorted, self._recent.popleft()[1])]
        under, usual, dip = self._event.under, self._sorted[len(self._sorted) // 2], self._dip
        if dip is None:
            self._dip = Dip(time_s, usual, value) if value < under * usual else None
        elif value > (under + _RECOVERY * (1 - under)) * min(dip.usual, usual):
            if time_s - dip.start_s <= self._event.longest_s and dip.least < _DEPTH * under * dip.usual:
                self._count += 1
                dip.number = self._count
            self._dip = None
        else:
            dip.least = min(dip.least, value)
        return self._dip
