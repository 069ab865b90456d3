"""One reader's marks on one object: saved as they are made, with undo and redo."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapevote.io.label_store import DECIDED, Labels, Mark, ObjectLabel, same_reader
from shapevote.io.own_labels import matching_object
from shapevote.workbench.page import Page

Marks = dict[int, Mark | None]


def new_mark(how: Any, xy: np.ndarray | None = None) -> Mark:
    """A mark made now. A point with no position is missing, unless it is only the model that has none."""
    if xy is None or not np.isfinite(xy).all():
        return Mark("refitted" if how == "refitted" else "missing", None, time.time())
    return Mark(how, (round(float(xy[0]), 3), round(float(xy[1]), 3)), time.time())


@dataclass(frozen=True)
class _Edit:
    """The marks of the points that changed, and the (old, new) rejection if that did."""

    before: Marks
    after: Marks
    rejections: tuple[str, str] | None = None

    def reversed(self) -> "_Edit":
        return _Edit(self.after, self.before, self.rejections and (self.rejections[1], self.rejections[0]))


class Journal:
    """`marks` and `rejection` are what was on disk after the last edit, another window's changes included."""

    def __init__(
        self, page: Page, reader: str, name: str, found: Mapping[str, np.ndarray], point_names: Sequence[str]
    ) -> None:
        self._page, self._reader = page, reader
        self._undo: list[_Edit] = []
        self._redo: list[_Edit] = []
        own = (each for each in page.store.read(page.key) if same_reader(each.reader, reader))
        labels = next(own, Labels(0, reader))
        self._keys = labels.keys_for(point_names)
        matches = [key for key, label in labels.objects.items() if matching_object(key, label, found) == name]
        while name in labels.objects:  # An earlier run may have given this number to another object.
            name += "+"
        self._name = matches[0] if matches else name
        self._take(labels.objects.get(self._name, ObjectLabel()))

    def _take(self, label: ObjectLabel) -> None:
        self.marks = {number: label.marks[key] for number, key in enumerate(self._keys) if key in label.marks}
        self.rejection = label.rejection

    def record(self, marks: Marks, rejection: str | None, points: np.ndarray) -> None:
        """Save an edit. A mark of None is removed; a rejection of None is left as it is."""
        rejections = None if rejection is None or rejection == self.rejection else (self.rejection, rejection)
        if marks or rejections:
            before = {number: self.marks.get(number) for number in marks}
            self._undo.append(self._save(_Edit(before, marks, rejections), points))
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
        made = _Edit({}, {}, edit.rejections)
        with self._page.edit(self._reader) as labels:
            label = labels.objects.setdefault(self._name, ObjectLabel())
            labels.point_keys = self._keys
            for number, mark in edit.after.items():
                saved = label.marks.get(self._keys[number])
                taken = saved is not None and saved != edit.before[number] and saved.how in DECIDED
                if taken and not (fresh and mark and mark.how in ("placed", "missing")):
                    continue
                made.before[number], made.after[number] = saved, mark
                label.marks.pop(self._keys[number], None)
                if mark:
                    label.marks[self._keys[number]] = mark
            if edit.rejections and (fresh or label.rejection == edit.rejections[0]):
                label.rejection = edit.rejections[1]
            if points is not None and np.isfinite(points).any():
                label.box = (*np.nanmin(points, 0).tolist(), *np.nanmax(points, 0).tolist())
        self._take(label)
        return made
