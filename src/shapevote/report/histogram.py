"""Histograms of any number of values, counted in one pass and in bounded memory."""

import math
from collections import Counter
from dataclasses import dataclass

_MOST_COUNTERS = 1000
_MOST_BARS = 40


@dataclass(frozen=True)
class Bar:
    """The values from `low` up to, but not including, `high`."""

    low: float
    high: float
    ok: int
    review: int

    @property
    def size(self) -> int:
        return self.ok + self.review


class Histogram:
    """Counts values in steps of a power of ten, which grows when the counters become too many."""

    def __init__(self, name: str, unit: str) -> None:
        self.name, self.unit = name, unit
        self.least, self.greatest = math.inf, -math.inf
        self._step_millionths = 10**6 if unit == "grade" else 100
        self._counts: Counter[tuple[int, bool]] = Counter()

    @property
    def count(self) -> int:
        return self._counts.total()

    def add(self, value: float, ok: bool) -> None:
        self.least, self.greatest = min(self.least, value), max(self.greatest, value)
        self._counts[round(value * 10**6) // self._step_millionths, ok] += 1
        while len(self._counts) > _MOST_COUNTERS:
            self._counts = self._merged(10)
            self._step_millionths *= 10

    def bars(self) -> list[Bar]:
        """Bars of a round width, fewer for a few values, from the least value to the greatest."""
        first, last = min(self._counts)[0], max(self._counts)[0]
        most = min(_MOST_BARS, 6 + 2 * math.isqrt(self.count))
        factors = (digit * 10**power for power in range(400) for digit in (1, 2, 5))
        factor = next(factor for factor in factors if last // factor - first // factor < most)
        counts, width = self._merged(factor), factor * self._step_millionths
        return [
            Bar(step * width / 10**6, (step + 1) * width / 10**6, counts[step, True], counts[step, False])
            for step in range(first // factor, last // factor + 1)
        ]

    def _merged(self, factor: int) -> Counter[tuple[int, bool]]:
        merged: Counter[tuple[int, bool]] = Counter()
        for (step, ok), count in self._counts.items():
            merged[step // factor, ok] += count
        return merged
