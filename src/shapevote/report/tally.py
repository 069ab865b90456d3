"""What a run's report shows, gathered in one pass and in a fixed amount of memory."""

import math
import re
from bisect import insort
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from shapevote.analysis.sheet import Value
from shapevote.core.landmarks import STATUSES, Landmarks
from shapevote.core.recipe import Recipe
from shapevote.report.histogram import Histogram

OTHER_REASONS = "other reasons"
_MOST_REASONS = 20
_KEPT_FOR_A_REASON = 24
_OK_SAMPLE = 6
_NUMBER = re.compile(r"(?<![\w(,.-])(?<!JPEG )\d+([.,]\d+)*\b")


@dataclass(frozen=True)
class Case:
    """An object that the report may show. Its image's name serves to find the overlay, and is never shown."""

    id: str
    found: Landmarks
    values: Sequence[Value]


@dataclass
class Group:
    """A count of cases, and the few that rank lowest."""

    text: str
    keeps: int = _KEPT_FOR_A_REASON
    count: int = 0
    _ranked: list[tuple[Any, Case]] = field(default_factory=list)

    @property
    def cases(self) -> list[Case]:
        return [case for _, case in self._ranked]

    @property
    def best(self) -> Any:
        return self._ranked[0][0]

    def add(self, case: Case, rank: Any) -> None:
        self.count += 1
        if len(self._ranked) < self.keeps or rank < self._ranked[-1][0]:
            insort(self._ranked, (rank, case), key=lambda pair: pair[0])
            del self._ranked[self.keeps :]


class Reasons:
    """Cases grouped by their message. Those that differ only in a number or a point's name go together."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self._groups: dict[str, Group] = {}
        name = "|".join(
            map(re.escape, sorted({each for each in names if not each.isdigit()}, key=len, reverse=True))
        )
        self._names = (
            re.compile(rf"\b({name})\b((,| and|, and) ({name})\b)*( and \d+ \w+)?") if name else None
        )

    def add(self, message: str, case: Case, rank: Any = 0) -> None:
        kind = _NUMBER.sub("N", self._names.sub("…", message) if self._names else message)
        if kind not in self._groups and len(self._groups) >= _MOST_REASONS:
            kind = message = OTHER_REASONS
        group = self._groups.setdefault(kind, Group(message))
        group.text = message if group.text == message else kind
        group.add(case, rank)

    @property
    def groups(self) -> list[Group]:
        return sorted(self._groups.values(), key=lambda group: (group.best, -group.count))

    @property
    def count(self) -> int:
        return sum(group.count for group in self._groups.values())


@dataclass
class Spread:
    """One measurement in one unit, with the cases at its two ends.

    Those are among the `ok` values if there are any, since these go into an analysis unchecked.
    """

    position: int
    histogram: Histogram
    lowest: Case
    highest: Case

    def add(self, case: Case) -> None:
        value, low, high = (each.values[self.position] for each in (case, self.lowest, self.highest))
        ok = value.status == "ok"
        self.histogram.add(value.value, ok)
        if (ok, -value.value) > (low.status == "ok", -low.value):
            self.lowest = case
        if (ok, value.value) > (high.status == "ok", high.value):
            self.highest = case


class Tally:
    """Second copies of an image count under their status, and nowhere else."""

    def __init__(self, recipe: Recipe) -> None:
        self.statuses = dict.fromkeys(STATUSES, 0)
        self.reviews: Counter[str] = Counter()
        self.images = self.duplicates = self.at_detector = self.in_pixels = 0
        self.to_review = Reasons([*recipe.point_names, *recipe.parts])
        self.not_found, self.errors, self.export_failures = Reasons(), Reasons(), Reasons()
        self.ok_sample, self.corrected = Group("ok", _OK_SAMPLE), Group("corrected", _OK_SAMPLE)
        self._spreads: dict[tuple[str, str], Spread] = {}
        self._last_image: str | None = None

    def add(self, case: Case) -> None:
        """Count the next row of images.csv."""
        each = case.found
        self.statuses[each.status] += 1
        if each.image != self._last_image:
            self._last_image = each.image
            self.images += 1
            self.duplicates += bool(each.duplicate_of)
        if each.status == "error":
            self.errors.add(each.message, case)
        elif not each.duplicate_of:
            self._sort(case)
            self._measure(case)

    @property
    def spreads(self) -> list[Spread]:
        return sorted(self._spreads.values(), key=lambda each: (each.position, each.histogram.unit))

    def _sort(self, case: Case) -> None:
        each, review = case.found, case.found.review
        self.reviews[review] += 1
        if each.finished:
            if review in ("corrected", "labelled"):
                self.corrected.add(case, case.id)
        elif each.status == "ok":
            self.ok_sample.add(case, case.id)  # Ids are hashes, so the lowest are a fair sample that lasts.
        else:
            # The highest scores come first: in a mixed archive, the lowest are those of other anatomy.
            reasons = self.to_review if each.status == "review" else self.not_found
            reasons.add(each.message or "no reason was given", case, -each.score)

    def _measure(self, case: Case) -> None:
        each = case.found
        if each.has_points:
            self.at_detector += each.at_detector
            self.in_pixels += not each.spacing
        for position, value in enumerate(case.values):
            if math.isfinite(value.value):
                spread = self._spreads.get((value.name, value.unit))
                if spread is None:
                    spread = Spread(position, Histogram(value.name, value.unit), case, case)
                    self._spreads[value.name, value.unit] = spread
                spread.add(case)
