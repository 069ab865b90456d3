"""Small pieces that every panel is built from."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, FloatSpinBox, PushButton, Widget
from napari.utils.notifications import show_error
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import (
    QBoxLayout,
    QFileDialog,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QSizePolicy,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from shapevote.core.errors import ShapevoteError

_BROWSE = "Choose a file…"


def notify(message: str) -> None:
    """Show an error. A notification has room for few words, so a leading path is cut to the file's name."""
    place, colon, cause = message.partition(": ")
    show_error(f"{Path(place).name}: {cause}" if colon and Path(place).is_absolute() else message)


def attempt(action: Callable[..., Any], *arguments: Any) -> bool:
    """Run an action, and turn bad input into a one-line notification."""
    try:
        action(*arguments)
    except ShapevoteError as error:
        notify(str(error))
        return False
    return True


def button(text: str, action: Callable[[], Any], tip: str = "") -> PushButton:
    """A button that leaves the keyboard with the image."""
    made = PushButton(text=text, tooltip=tip or None)
    made.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.changed.connect(lambda: attempt(action))
    return made


def text(words: str = "", bold: bool = False) -> QLabel:
    """Wrapping plain text: file and point names are never taken for markup, and never widen the panel."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    if bold:
        label.setStyleSheet("font-weight: bold")
    return label


def spacing_box(changed: Callable[[float | None], Any]) -> FloatSpinBox:
    """A field for the pixel size in millimetres, where 0 stands for none."""
    box = FloatSpinBox(min=0, max=100, step=0.00001, tooltip="For images that state no pixel size.")
    box.native.setSpecialValueText("as in the files")
    box.native.setSingleStep(0.001)
    box.native.editingFinished.connect(lambda: attempt(changed, box.value or None))
    return box


def length_box() -> FloatSpinBox:
    """A field for a ruler's length in millimetres, where 0 stands for none."""
    box = FloatSpinBox(min=0, max=5000, step=0.1, tooltip="The true length of the ruler or marker.")
    box.native.setSpecialValueText("its length")
    box.native.setButtonSymbols(box.native.ButtonSymbols.NoButtons)
    box.native.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
    return box


def fill(layout: QBoxLayout, *parts: Any) -> None:
    """Add widgets. A string is a caption, a list is a row, and None takes up the spare room."""
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, list):
            layout.addLayout(row := QHBoxLayout())
            fill(row, *part)
        elif isinstance(part, str):
            layout.addWidget(QLabel(part))
        else:
            native = part.native if isinstance(part, Widget) else part
            in_row = isinstance(layout, QHBoxLayout) and native.maximumWidth() > 100
            grows = native.sizePolicy().verticalPolicy() == QSizePolicy.Policy.Expanding
            layout.addWidget(native, 10 if in_row or grows else 0)


def column(*parts: Any) -> QWidget:
    holder = QWidget()
    fill(QVBoxLayout(holder), *parts)
    if any(isinstance(part, Rows) for part in parts):
        holder.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    return holder


def release_keyboard(widget: QWidget) -> None:
    """Send the next key to the image, and not to whichever field was last typed in."""
    if focused := widget.window().focusWidget():
        focused.clearFocus()


def pixmap(rgb: np.ndarray) -> QPixmap:
    rows, columns, _ = rgb.shape
    return QPixmap.fromImage(
        QImage(rgb.tobytes(), columns, rows, 3 * columns, QImage.Format.Format_RGB888).copy()
    )


def ask_folder(parent: QWidget, title: str, start: Path | None = None) -> Path | None:
    chosen = QFileDialog.getExistingDirectory(parent, title, str(start or ""))
    return Path(chosen) if chosen else None


class Chooser:
    """A list of named things that also takes a file. `value` is a name, a path, or "" for the first entry."""

    def __init__(self, names: Sequence[str], changed: Callable[[], Any], first: str = "") -> None:
        self._choices = [(first, "")] * bool(first) + [(name, name) for name in names]
        self._changed, self.value = changed, self._choices[0][1] if self._choices else ""
        self.box = ComboBox(choices=lambda _: [*self._choices, (_BROWSE, _BROWSE)])
        self.box.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.box.native.activated.connect(self._activated)

    def set(self, value: str, caption: str = "") -> None:
        if value not in [each for _, each in self._choices]:
            self._choices.append((caption or Path(value).name, value))
            self.box.reset_choices()
        self.value = self.box.value = value

    def _activated(self) -> None:
        value = self.box.value
        if value == _BROWSE:
            value = QFileDialog.getOpenFileName(self.box.native)[0] or None
        self.set(self.value if value is None else value)
        if value is not None:
            attempt(self._changed)


class _RowsModel(QAbstractTableModel):
    def __init__(self, parent: QObject, rename: Callable[[int, str], Any] | None) -> None:
        super().__init__(parent)
        self.headings: Sequence[str] = ()
        self.rows: Sequence[Sequence[Any]] = ()
        self._rename = rename

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.headings)

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.headings[section] if wanted else None

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole, Qt.ItemDataRole.ToolTipRole):
            return None
        value = self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:  # For text that is cut short. Qt would take it for markup.
            return f"<p>{escape(value)}</p>" if isinstance(value, str) and value else None
        return ("" if value != value else f"{value:.2f}") if isinstance(value, float) else str(value)

    def flags(self, index: Any) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags | Qt.ItemFlag.ItemIsEditable if self._rename and index.column() == 0 else flags

    def setData(self, index: Any, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        return bool(self._rename and attempt(self._rename, index.row(), value))


class Rows(QTableView):
    """A table that draws only the rows in view. With `rename`, its first column can be typed in."""

    def __init__(
        self,
        chosen: Callable[[int], Any] | None = None,
        rename: Callable[[int, str], Any] | None = None,
        least_width: int = 65,
    ) -> None:
        super().__init__()
        self.content, self._least_width = _RowsModel(self, rename), least_width
        self.setModel(self.content)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setShowGrid(False)
        self.setMinimumHeight(70)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setDefaultSectionSize(50)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        if chosen:
            self.clicked.connect(lambda index: attempt(chosen, index.row()))

    def show_rows(self, headings: Sequence[str], rows: Sequence[Sequence[Any]], selected: int = -1) -> None:
        content = self.content
        if (tuple(headings), len(rows)) == (content.headings, len(content.rows)):
            content.rows = rows
            self.viewport().update()
        else:
            content.beginResetModel()
            content.headings, content.rows = tuple(headings), rows
            content.endResetModel()
            for position in range(len(headings) - 1):
                wanted = max(
                    self.sizeHintForColumn(position) + 16, self.horizontalHeader().sectionSizeHint(position)
                )
                self.setColumnWidth(position, max(self._least_width, min(170, wanted)))
        if 0 <= selected < len(rows):
            self.setCurrentIndex(content.index(selected, 0, QModelIndex()))
