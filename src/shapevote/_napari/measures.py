"""The tab of an object's measurements, where a reader picks one to see, and may overrule it."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from shapevote._napari.controls import Rows, attempt, button, column, fill, length_box, text
from shapevote.analysis.choices import options
from shapevote.workbench.editor import Editor
from shapevote.workbench.readout import Readout

_AS_MEASURED = "as measured"


class MeasuresTab(QWidget):
    """`changed` is called after a pick or a choice, and `picked` after a pick."""

    def __init__(self, changed: Callable[[], Any], picked: Callable[[], Any]) -> None:
        super().__init__()
        self.readout: Readout | None = None
        self._changed, self._picked = changed, picked
        self.whole, self.parts = Rows(self._pick_whole, least_width=80), Rows(self._pick_part, least_width=34)
        self.detail = text()
        self.parts.setToolTip("? rests on doubtful points. * is the reader's own.")
        self.first, self.last, self.grade = QComboBox(), QComboBox(), QComboBox()
        for box, action in (
            (self.first, self._choose_ends),
            (self.last, self._choose_ends),
            (self.grade, self._choose_grade),
        ):
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.activated.connect(lambda _, action=action: self._act(action))
        automatic = button("Automatic", lambda: self._act(self._choose), "Take the greatest angle again.")
        self._ends_row = column(["Ends", self.first, "to", self.last, automatic])
        self._grade_row = column(["Your grade", self.grade])
        self.length = length_box()
        ends = button("Click its ends", self._start_ruler, "Take this image's pixel size from a ruler in it.")
        self.forget = button(
            "Forget", self._forget_ruler, "Go back to the file's or the folder's pixel size."
        )
        self._ruler_row = column(["Ruler, mm", self.length, ends, self.forget])
        rows = self._ends_row, self._grade_row, self._ruler_row
        fill(QVBoxLayout(self), self.whole, self.parts, self.detail, *rows)

    def open(self, editor: Editor | None) -> None:
        """What was picked stays so from image to image."""
        earlier, self.readout = self.readout, Readout(editor) if editor else None
        if earlier and self.readout and earlier.steps == self.readout.steps:
            self.readout.picked = earlier.picked
        if not editor:
            self.whole.show_rows((), ())
            self.detail.setText("")
            for each in (self.parts, self._ends_row, self._grade_row, self._ruler_row):
                each.hide()

    def refresh(self) -> None:
        if not (readout := self.readout):
            return
        readout.update()
        self.whole.setVisible(bool(readout.whole) or not readout.by_part)
        self.parts.setVisible(bool(readout.by_part))
        self.whole.show_rows(*readout.whole_rows())
        self.parts.show_rows(*readout.part_rows())
        if readout.picked is None:
            self.whole.clearSelection()
            self.parts.clearSelection()
        self.detail.setText(readout.detail())
        step, editor = readout.choosable, readout.editor
        is_grade = bool(step and step.operation == "grade")
        self._ruler_row.setVisible(not step and readout.has_lengths)
        self.forget.visible = bool(editor.ruler)
        self._grade_row.setVisible(is_grade)
        self._ends_row.setVisible(bool(step) and not is_grade)
        if step and is_grade:
            _offer(
                self.grade, (_AS_MEASURED, *options(step, ())), editor.choices.get(step.name, _AS_MEASURED)
            )
        elif step:
            parts = editor.recipe.parts
            for box, end in zip(
                (self.first, self.last), readout.ends() or (parts[0], parts[-1]), strict=True
            ):
                _offer(box, parts, end)

    def _act(self, action: Callable[[], Any]) -> None:
        attempt(action)
        self._changed()

    def _pick_whole(self, row: int) -> None:
        if self.readout:
            self._pick(self.readout, self.readout.whole[row])

    def _pick_part(self, row: int) -> None:
        if self.readout:
            self._pick(self.readout, self.readout.in_cell(row, self.parts.currentIndex().column()))

    def _pick(self, readout: Readout, position: int) -> None:
        readout.pick(position)
        self._changed()
        self._picked()

    def _start_ruler(self) -> None:
        if self.readout:
            self.readout.editor.start_ruler(self.length.value)
            self._changed()
            self._picked()

    def _forget_ruler(self) -> None:
        if self.readout:
            self.readout.editor.set_ruler(None)
            self._changed()

    def _choose(self, choice: str = "") -> None:
        if self.readout and (step := self.readout.choosable):
            self.readout.editor.choose({step.name: choice})

    def _choose_grade(self) -> None:
        self._choose(self.grade.currentText() if self.grade.currentIndex() else "")

    def _choose_ends(self) -> None:
        if self.readout:
            self.readout.choose_ends(self.first.currentText(), self.last.currentText())


def _offer(box: QComboBox, entries: tuple[str, ...], chosen: str) -> None:
    box.clear()
    box.addItems(entries)
    box.setCurrentText(chosen)
