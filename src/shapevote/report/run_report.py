"""A run's report: one HTML file that loads nothing, runs no script, and names images only by their ids."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from shapevote import __version__
from shapevote.analysis.sheet import Value, plan_for
from shapevote.core.recipe import Recipe
from shapevote.report.pages import render_page
from shapevote.report.pictures import Crop, Picture, crop_of, picture_of
from shapevote.report.tally import Case, Spread, Tally

_REVIEW_PICTURES = 24
_REVIEW_ROWS = 40
_NOT_FOUND_PICTURES = 6
_VALUES_ON_A_PICTURE = 4
_PICTURED_MEASURES = 6
_OPEN_MEASURES = 12
_MOST_MEASURES = 300


@dataclass(frozen=True)
class RunReport:
    """What the report shows. It has pictures only if `overlay_of` is given."""

    name: str
    date: str
    recipe: Recipe
    model: str
    tally: Tally
    skipped: Mapping[str, int]
    filter_keywords: Sequence[str] = ()
    keyed: bool = False
    overlay_of: Callable[[str], Path] | None = None


@dataclass(frozen=True)
class Card:
    """A case as it is shown, with the name, amount and status of each value that its picture draws."""

    case: Case
    values: list[dict[str, str]]
    picture: Picture | None


class _Cards:
    """Makes cards, and keeps each picture once however often it is shown."""

    def __init__(self, report: RunReport) -> None:
        self._report = report
        self.crops: dict[str, Crop | None] = {}
        steps = plan_for(report.recipe).outputs if report.recipe.measures else []
        # A spine has a few measures of the whole, after a hundred of its vertebrae.
        self.order = sorted(range(len(steps)), key=lambda position: steps[position].part is not None)

    def of(self, case: Case, position: int | None = None, pictured: bool = True) -> Card:
        known = (each for each in self.order if math.isfinite(case.values[each].value))
        positions = list(islice(known, _VALUES_ON_A_PICTURE)) if position is None else [position]
        picture, overlay_of = None, self._report.overlay_of
        if overlay_of and pictured:
            key = f"{case.id}-{case.found.object.encode().hex()}"
            if key not in self.crops:
                self.crops[key] = crop_of(overlay_of(case.found.image), case.found.points)
            if crop := self.crops[key]:
                picture = picture_of(case, key, crop, self._report.recipe, positions)
        values = (case.values[each] for each in positions)
        shown = [{"name": each.name, "amount": _amount(each), "status": each.status} for each in values]
        return Card(case, shown, picture)

    def shared_out(self, groups: Sequence[Sequence[Case]], total: int) -> list[list[Card]]:
        """Take a case from each group in turn, so that a common reason hides no rare one."""
        turns = chain.from_iterable(
            zip_longest(*([number] * len(each) for number, each in enumerate(groups)))
        )
        taken = list(islice((number for number in turns if number is not None), total))
        return [[self.of(case) for case in each[: taken.count(number)]] for number, each in enumerate(groups)]


def report_page(report: RunReport) -> str:
    tally, cards = report.tally, _Cards(report)
    rank = {position: turn for turn, position in enumerate(cards.order)}
    spreads = sorted(tally.spreads, key=lambda each: rank[each.position])

    def ends(turn: int, spread: Spread) -> list[Card]:
        pictured = turn < _PICTURED_MEASURES
        return [cards.of(case, spread.position, pictured) for case in (spread.lowest, spread.highest)]

    to_review, not_found = tally.to_review.groups, tally.not_found.groups
    review_cards = cards.shared_out(
        [each.cases for each in to_review], _REVIEW_PICTURES if report.overlay_of else _REVIEW_ROWS
    )
    missed = cards.shared_out(
        [each.cases for each in not_found], _NOT_FOUND_PICTURES * bool(report.overlay_of)
    )
    return render_page(
        "run_report.html.jinja",
        {"short": _short, "counted": _counted},
        **vars(report),
        to_review=list(zip(to_review, review_cards, strict=True)),
        missed=list(chain.from_iterable(missed)),
        ok_sample=list(map(cards.of, tally.ok_sample.cases)),
        corrected=list(map(cards.of, tally.corrected.cases)),
        spreads=[(each.histogram, ends(turn, each)) for turn, each in enumerate(spreads[:_MOST_MEASURES])],
        spread_count=len(spreads),
        open_measures=_OPEN_MEASURES,
        crops={key: crop for key, crop in cards.crops.items() if crop},
        version=__version__,
    )


def _short(value: float) -> str:
    return np.format_float_positional(value, precision=5, fractional=False, trim="-")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _amount(value: Value) -> str:
    unit = {"deg": "°", "ratio": "", "grade": "", "mm2": " mm²", "px2": " px²"}.get(
        value.unit, f" {value.unit}"
    )
    return _short(round(value.value, 2 if value.unit == "ratio" else 1)) + unit
