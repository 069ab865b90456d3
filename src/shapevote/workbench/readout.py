"""An object's values as the window lists them, and which of them the reader has picked."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from shapevote.analysis.choices import options, pair_name
from shapevote.analysis.drawing import Drawing, drawings, figure, spelt
from shapevote.analysis.measurement import sheet_of
from shapevote.analysis.sheet import Value, plan_for
from shapevote.core.errors import ShapevoteError
from shapevote.core.measures import AREA, GRADE, LENGTH, RATIO, Step
from shapevote.workbench.editor import Editor

Table = tuple[Sequence[str], Sequence[Sequence[Any]]]


class Readout:
    """Values are known by their position among the object's.

    Attributes
    ----------
    whole : the values of the whole object, which have a row each
    by_part : for each part that has values, those in its row, by the measure's name
    picked : the value that is drawn alone, or None for all
    """

    def __init__(self, editor: Editor) -> None:
        # A sheet knows steps by identity, so they and the sheet must come from one plan.
        self.editor, self._plan = editor, plan_for(editor.recipe)
        self.steps = self._plan.outputs
        self.whole = [position for position, step in enumerate(self.steps) if step.part is None]
        self.by_part: dict[int, dict[str, int]] = {}
        for position, step in enumerate(self.steps):
            if step.part is not None:
                self.by_part.setdefault(step.part, {})[step.measure.name] = position
        # A grade is what a reader looks for, and the panel has room for only the first few columns.
        own = sorted(
            (step for step in self.steps if step.part is not None), key=lambda s: s.operation != "grade"
        )
        self.columns = list(dict.fromkeys(step.measure.name for step in own))
        self.has_lengths = any(step.kind in (LENGTH, AREA) for step in self.steps)
        self.picked: int | None = None
        self.values: list[Value] = []

    def update(self) -> None:
        self.values = self.editor.measurements()

    def pick(self, position: int) -> None:
        """Pick a value, or let go of it if it was picked. Keys then act on its part."""
        self.picked = None if position == self.picked else position
        if (part := self.steps[position].part) is not None:
            self.editor.current = part * len(self.editor.recipe.points)

    def in_cell(self, row: int, column: int) -> int:
        """The value in a cell of the parts' table. The part's name stands for its first value."""
        positions = list(self.by_part.values())[row]
        named = (name for name in (self.columns[max(column - 1, 0)], *self.columns) if name in positions)
        return positions[next(named)]

    def drawings(self) -> list[Drawing]:
        """A part's value comes with its part's other lengths and angles."""
        editor, picked = self.editor, self.picked
        if editor.unplaced or editor.rejection:
            return []
        if picked is None:
            return drawings(editor.shown, editor.recipe)
        part = self.steps[picked].part
        in_part = () if part is None else self.by_part[part].values()
        beside = [n for n in in_part if n != picked and self.steps[n].kind not in (RATIO, GRADE)]
        name = self.steps[picked].name
        found = drawings(editor.shown, editor.recipe, [*beside, picked])
        return [each if each.name == name else each._replace(caption="") for each in found]

    def whole_rows(self) -> Table:
        values = (self.values[position] for position in self.whole)
        rows = [(each.name, _amount(each), _remarks(each)) for each in values]
        return ("Measure", "Value", "Note, 90% interval"), rows

    def part_rows(self) -> Table:
        """A question mark follows a value that rests on doubtful points, and a star the reader's own."""

        def cell(position: int | None) -> str:
            if position is None or np.isnan((value := self.values[position]).value):
                return ""
            mark = "*" if value.name in self.editor.choices else "?" * (value.status == "review")
            return spelt(value).split()[0] + mark

        parts = self.editor.recipe.parts
        rows = [
            (parts[n], *(cell(own.get(name)) for name in self.columns)) for n, own in self.by_part.items()
        ]
        return ("", *(name.replace("_", "\n", 1) for name in self.columns)), rows

    def detail(self) -> str:
        if self.picked is None and (ruler := self.editor.ruler):
            return f"By its ruler, this image's pixels are {ruler[1]:.4g} mm wide."
        if self.picked is None:
            if not self.steps:
                return "The recipe has no measurements."
            # The parts' table has no room for units.
            units = (self.values[n].unit for n, step in enumerate(self.steps) if step.kind == LENGTH)
            unit = next(units, "") if self.by_part else ""
            return f"Lengths are in {unit}. " * bool(unit) + "Click a value to see it on the film."
        value = self.values[self.picked]
        said = (_amount(value), _remarks(value))
        return f"{value.name}: {'; '.join(filter(None, said))}"

    @property
    def choosable(self) -> Step | None:
        """The picked value if the reader may overrule it, or else the grade of its part."""
        if self.picked is None:
            return None
        part = self.steps[self.picked].part
        near = (self.steps[n] for n in (self.picked, *(() if part is None else self.by_part[part].values())))
        return next((step for step in near if options(step, self.editor.recipe.parts)), None)

    def ends(self) -> tuple[str, str] | None:
        """The parts that the picked angle lies between."""
        recipe, shown = self.editor.recipe, self.editor.shown
        sheet, step = sheet_of(self._plan, [shown], shown.points[None, None]), self.choosable
        if not step or (np.isnan(sheet.results[step][0]) and step.name not in shown.choices):
            return None
        return list(combinations(recipe.parts, 2))[sheet.members[step][0]]

    def choose_ends(self, first: str, second: str) -> None:
        assert self.choosable
        if pair_name(first, second) not in options(self.choosable, self.editor.recipe.parts):
            raise ShapevoteError(f"{first} must come before {second}")
        self.editor.choose({self.choosable.name: pair_name(first, second)})


def _amount(value: Value) -> str:
    return spelt(value) if np.isfinite(value.value) else ""


def _remarks(value: Value) -> str:
    """Any doubt comes first, since a narrow panel cuts the rest short."""
    interval = " to ".join(figure(end, value.unit) for end in (value.low, value.high) if np.isfinite(end))
    doubt = "check its points" * (value.status == "review" and bool(np.isfinite(value.value)))
    return "; ".join(filter(None, (doubt, value.note, interval)))
