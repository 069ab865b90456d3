"""One reader's marks on one object: saved as they are made, with undo and redo."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shapevote.analysis.measurement import Spacing
from shapevote.core.landmarks import Landmarks
from shapevote.io.label_store import DECIDED, Labels, Mark, ObjectLabel, same_reader
from shapevote.study.merge import matching_object, reading_of
from shapevote.workbench.page import Page

Marks = dict[int, Mark | None]
_ROUNDING_PX = 0.01


def new_mark(how: Any, xy: np.ndarray | None = None) -> Mark:
    """A mark made now. A point with no position is missing, unless it is only the model that has none."""
    if xy is None or not np.isfinite(xy).all():
        return Mark("refitted" if how == "refitted" else "missing", None, time.time())
    return Mark(how, (round(float(xy[0]), 3), round(float(xy[1]), 3)), time.time())


@dataclass(frozen=True)
class _Edit:
    """The marks of the points that changed, the (old, new) rejection if that did, and likewise the rest."""

    before: Marks
    after: Marks
    rejections: tuple[str, str] | None = None
    choices: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    rulers: tuple[Spacing | None, Spacing | None] | None = None

    def reversed(self) -> "_Edit":
        choices = {name: (new, old) for name, (old, new) in self.choices.items()}
        return _Edit(
            self.after,
            self.before,
            self.rejections and (self.rejections[1], self.rejections[0]),
            choices,
            self.rulers and (self.rulers[1], self.rulers[0]),
        )


class Journal:
    """`reading` is what was on disk after the last edit, another window's changes included."""

    def __init__(
        self, page: Page, reader: str, blind: bool, found: Sequence[Landmarks], point_names: Sequence[str]
    ) -> None:
        """The journal is of the first of the image's `found` objects."""
        self._page, self._point_names, self._blind, name = page, point_names, blind, found[0].object
        suggested = found[0].has_points and found[0].status
        self._suggested = tuple(np.nanmean(found[0].points, axis=0).tolist()) if suggested else None
        self._undo: list[_Edit] = []
        self._redo: list[_Edit] = []
        own = [
            each for each in page.read() if same_reader(each.reader, reader) and each.is_about(point_names)
        ]
        labels = own[0] if own else Labels(0, reader)
        matches = [key for key, label in labels.objects.items() if matching_object(key, label, found) == name]
        while name in labels.objects:  # An earlier run may have given this number to another object.
            name += "+"
        self._name = matches[0] if matches else name
        self._take(labels)

    def _take(self, labels: Labels) -> None:
        self.reading = reading_of(labels, self._current(labels), self._point_names)

    def _current(self, labels: Labels) -> ObjectLabel:
        """The object's label, less any points that only followed a drag of another model's suggestion."""
        label = labels.objects.setdefault(self._name, ObjectLabel())
        if label.suggested and self._suggested and math.dist(label.suggested, self._suggested) > _ROUNDING_PX:
            label.marks = {key: mark for key, mark in label.marks.items() if mark.how in DECIDED}
        label.suggested = self._suggested or label.suggested
        return label

    def record(
        self, marks: Marks, rejection: str | None, choices: Mapping[str, str], points: np.ndarray
    ) -> None:
        """Save an edit. A mark of None is removed; a rejection of None is left as it is."""
        saved = self.reading
        rejections = (
            None if rejection is None or rejection == saved.rejection else (saved.rejection, rejection)
        )
        changed: dict[str, Any] = {
            name: (saved.choices.get(name), new)
            for name, new in choices.items()
            if new != saved.choices.get(name)
        }
        if marks or rejections or changed:
            before = {number: saved.marks.get(number) for number in marks}
            self._undo.append(self._save(_Edit(before, marks, rejections, changed), points))
            self._redo.clear()

    def record_ruler(self, spacing: Spacing | None, points: np.ndarray) -> None:
        self._undo.append(self._save(_Edit({}, {}, rulers=(self.reading.ruler, spacing)), points))
        self._redo.clear()

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    def undo(self) -> None:
        self._replay(self._undo, self._redo)

    def redo(self) -> None:
        self._replay(self._redo, self._undo)

    def _replay(self, source: list[_Edit], target: list[_Edit]) -> None:
        if source:
            target.append(self._save(source[-1].reversed(), None))
            source.pop()

    def _save(self, edit: _Edit, points: np.ndarray | None) -> _Edit:
        """Write an edit, which is a fresh one if it comes with `points`, and return the part that was made.

        Where another window has decided a point since this one read it, only placing or deleting that very
        point overrules it.
        """
        fresh = points is not None
        made = _Edit({}, {}, edit.rejections, edit.choices, edit.rulers)
        with self._page.edit(self.reading.reader, self._point_names) as labels:
            labels.blind = labels.blind if labels.objects else self._blind
            label = self._current(labels)
            for number, mark in edit.after.items():
                saved = label.marks.get(labels.point_keys[number])
                taken = saved is not None and saved != edit.before[number] and saved.how in DECIDED
                if taken and not (fresh and mark and mark.how in ("placed", "missing")):
                    continue
                made.before[number], made.after[number] = saved, mark
                label.marks.pop(labels.point_keys[number], None)
                if mark:
                    label.marks[labels.point_keys[number]] = mark
            if edit.rejections and (fresh or label.rejection == edit.rejections[0]):
                label.rejection = edit.rejections[1]
            for name, (old, new) in edit.choices.items():
                if fresh or label.choices.get(name) == old:
                    label.choices.pop(name, None)
                    label.choices |= {} if new is None else {name: new}
            if edit.rulers:
                label.ruler = edit.rulers[1]
            if points is not None and np.isfinite(points).any():
                label.box = (*np.nanmin(points, 0).tolist(), *np.nanmax(points, 0).tolist())
        self._take(labels)
        return made
