"""The panel that Locate, Label and Review share: what to do next, the points, and the measurements."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QPoint
from qtpy.QtWidgets import QInputDialog, QMenu, QSizePolicy, QTabWidget, QVBoxLayout, QWidget

from shapevote._napari.controls import Rows, attempt, button, column, fill, release_keyboard, text
from shapevote._napari.drawn_layers import drawn_outlines
from shapevote._napari.measures import MeasuresTab
from shapevote._napari.sketch import Sketch
from shapevote.workbench import wording
from shapevote.workbench.editor import Editor
from shapevote.workbench.walk import REASONS


class CorrectPanel(QWidget):
    """`changed` is called after every edit, and `decided` once an object is accepted or rejected."""

    def __init__(
        self, changed: Callable[[], Any] = lambda: None, decided: Callable[[], Any] = lambda: None
    ) -> None:
        super().__init__()
        self.editor: Editor | None = None
        self.sketch: Sketch | None = None
        self.more_to_do = False
        self._changed, self._decided = changed, decided
        self.keys: dict[str, Callable[[], Any]] = {
            "Enter": self.accept,
            "A": self.accept,
            "C": self._edit(self._go_to_doubt),
            "R": self._edit(self._ask_reason),
            "Down": self._edit(lambda editor: editor.step(1)),
            "Up": self._edit(lambda editor: editor.step(-1)),
            "Delete": self._edit(lambda editor: editor.delete([editor.current])),
            "Control-Z": self._edit(Editor.undo),
            "Control-Shift-Z": self._edit(Editor.redo),
            "U": self._edit(Editor.mark_part_unreadable),
            "Shift-Up": self._edit(lambda editor: editor.shift_levels(1)),
            "Shift-Down": self._edit(lambda editor: editor.shift_levels(-1)),
            "T": self._edit(Editor.trace_again),
            "F": self._edit(Editor.fit_again),
            "M": self._edit(Editor.flip),
            "layer": self._edit(self._take_layer),
            "start": self._edit(Editor.start_from_clicks),
        }
        self.keys["Backspace"] = self.keys["Delete"]
        self.buttons = {
            key: button(caption, partial(self.press, key), tip)
            for key, caption, tip in (
                ("A", "Accept (A)", "Vouch for every point as shown. Enter does the same."),
                ("C", "Zoom in (C)", "Go to the most doubtful point; press again for the next."),
                ("R", "Reject (R)", "Keep this object out of training and measurements."),
                ("Control-Z", "Undo", "Ctrl+Z. Ctrl+Shift+Z redoes."),
                ("Delete", "Not visible", "Mark the ringed point as missing (Delete)."),
                ("start", "Start by clicks", "If the model missed: click two points, and it searches there."),
                ("U", "Unreadable", "Mark the ringed point's whole level as missing (U)."),
                ("Shift-Up", "Names up", "Move every level's name to the outline above (Shift+Up)."),
                ("Shift-Down", "Names down", "Move every level's name to the outline below (Shift+Down)."),
                ("M", "Flip (M)", "Flip this fit: search again, facing the other way."),
                ("T", "Trace (T)", "Draw the ringed point's outline afresh, with a few clicks."),
                ("F", "Refit (F)", "Fit the ringed point's outline again, from where it now lies."),
                ("layer", "From layer", "Take the outlines from a Shapes or Labels layer."),
            )
        }
        self.status, self.prompt = text(), text(bold=True)
        self.prompt.setMinimumHeight(2 * self.fontMetrics().height() + 4)
        self.points, self.measurements = (
            Rows(self._choose_point),
            MeasuresTab(self.refresh, self._show_picked),
        )
        self.tables = QTabWidget()
        self.tables.addTab(self.points, "Points")
        self.tables.addTab(self.measurements, "Measurements")
        made = list(self.buttons.values())
        self._levels, self._outlines = column(made[6:9]), column(made[10:])
        self.reasons = QMenu(self)
        for number, reason in enumerate((*REASONS, "other…"), 1):
            self.reasons.addAction(f"&{number}  {reason}", partial(self._reject, reason))
        fill(
            QVBoxLayout(self),
            self.status,
            self.prompt,
            self.tables,
            self._levels,
            self._outlines,
            made[3:5],
            [made[5], made[9]],
            made[:3],
        )
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.open(None)

    def _edit(self, action: Callable[[Editor], Any]) -> Callable[[], Any]:
        return lambda: self.editor and action(self.editor)

    def press(self, key: str) -> None:
        attempt(self.keys[key])
        self.refresh()

    def open(self, editor: Editor | None, sketch: Sketch | None = None, note: str = "") -> None:
        """Show an editor, or with none only a note."""
        self.editor, self.sketch, self._zoomed = editor, sketch, False
        self.reasons.hide()
        self.measurements.open(editor)
        for key, each in self.buttons.items():
            each.enabled = bool(
                editor and not editor.read_only and (key not in ("start", "M", "F") or editor.model)
            )
        if editor:
            self._levels.setVisible(bool(editor.recipe.parts))
            self._outlines.setVisible(bool(editor.recipe.sliding_curves))
            self.refresh()
            return
        self._levels.hide()
        self._outlines.hide()
        self.status.setText("")
        self.prompt.setText(note)
        self.points.show_rows((), ())

    def refresh(self) -> None:
        editor = self.editor
        if not (editor and self.sketch and self.measurements.readout):
            return
        self.sketch.show(editor, self.measurements.readout.drawings)
        self.status.setText(wording.status_line(editor))
        self.points.show_rows(*wording.point_rows(editor), editor.current)
        self.measurements.refresh()
        self._changed()
        self.prompt.setText(wording.next_action(editor, self.more_to_do))

    def clicked(self, xy: np.ndarray, near: int | None) -> None:
        if editor := self.editor:
            if near is not None and editor.wanted is None and not (editor.tracing or editor.ruler_mm):
                editor.current = near
            else:
                editor.click(xy)

    def closed(self) -> None:
        if self.editor:
            self.editor.finish_trace()

    def dropped(self, number: int, xy: np.ndarray, whole: bool = False) -> None:
        if self.editor:
            self.editor.drop(number, xy, whole)

    def _take_layer(self, editor: Editor) -> None:
        if self.sketch:
            editor.take_outlines(drawn_outlines(self.sketch))
            self.sketch.activate()

    def deleted(self, numbers: list[int]) -> None:
        if self.editor:
            self.editor.delete(numbers)

    def _choose_point(self, number: int) -> None:
        if self.editor and self.sketch:
            self.editor.current = number
            self.sketch.activate()
            release_keyboard(self)
            self.refresh()

    def _show_picked(self) -> None:
        if (sketch := self.sketch) and (readout := self.measurements.readout):
            if readout.picked is not None and sketch.drawings:
                sketch.bring_into_view(sketch.drawings[-1].anchor)
            sketch.activate()
            release_keyboard(self)

    def accept(self) -> None:
        if self.editor and self.editor.clicks:
            self.editor.finish_trace()
        elif self.editor:
            self.editor.accept()
            self._changed()
            self._decided()

    def _go_to_doubt(self, editor: Editor) -> None:
        editor.select_doubtful()
        if self.sketch and np.isfinite(point := editor.points[[editor.current]]).all():
            self.sketch.look_at(point, zoom=1 if self._zoomed else 3)
            self._zoomed = True

    def _ask_reason(self, editor: Editor) -> None:
        self.reasons.popup(self.buttons["R"].native.mapToGlobal(QPoint(0, -self.reasons.sizeHint().height())))
        self.reasons.setActiveAction(self.reasons.actions()[0])

    def _reject(self, reason: str) -> None:
        editor = self.editor
        if reason not in REASONS:
            reason = QInputDialog.getText(self, "Reject", "Why? Leave out anything that names the patient.")[
                0
            ]
        if editor and reason and attempt(editor.reject, reason):
            self.refresh()
            self._decided()
