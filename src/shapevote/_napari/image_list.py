"""The list of a walk's images, with their state and a filter."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QVBoxLayout, QWidget

from shapevote._napari.controls import Rows, fill
from shapevote.workbench.walk import FILTERS, Walk


class ImageList(QWidget):
    """`go` is called with the position of the row that is clicked."""

    def __init__(self, go: Callable[[int], Any]) -> None:
        super().__init__()
        self._walk: Walk | None = None
        self._positions: list[int] = []
        self.kind, self.words = ComboBox(choices=FILTERS), LineEdit()
        self.kind.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.words.native.setPlaceholderText("part of a name")
        self.words.native.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.rows = Rows(lambda row: go(self._positions[row]))
        for each in (self.kind, self.words):
            each.changed.connect(lambda: self.show_walk(self._walk))
        fill(QVBoxLayout(self), [self.kind, self.words], self.rows)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.show_walk(self._walk)

    def show_walk(self, walk: Walk | None) -> None:
        """A long list takes a moment to make, so it is made only while it is in view."""
        self._walk = walk
        if not (walk and self.isVisible()):
            self.rows.show_rows((), ())
            return
        self._positions = walk.matching(self.kind.value, self.words.value)
        rows = [(" ".join(walk.items[n]).strip(), walk.state(n)) for n in self._positions]
        current = self._positions.index(walk.position) if walk.position in self._positions else -1
        self.rows.show_rows(("Image", "State"), rows, current)
