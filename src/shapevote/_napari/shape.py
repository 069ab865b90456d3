"""The widget that shows a model's modes of variation, and each image's scores on them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from magicgui.widgets import FloatSlider
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QVBoxLayout

from shapevote._napari.controls import Chooser, Rows, ask_folder, button, column, fill, pixmap, text
from shapevote._napari.dock import Dock, JobBar
from shapevote.core.errors import ShapevoteError
from shapevote.io.model_file import bundled_models, load_model
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.modes import LEADING_COLUMNS, LIMIT_SD, draw_shape, mode_scores, save_scores

if TYPE_CHECKING:
    from shapevote.search.model import Model

_SLIDERS = 6
_PICTURE_PX = 220


class Shape(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.model: Model | None = None
        self._table: tuple[list[str], list[list[Any]]] = [], []
        self._scores = np.zeros(0)
        self.models = Chooser(bundled_models(), self._load, first="choose a model")
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.sliders = [FloatSlider(value=0, min=-LIMIT_SD, max=LIMIT_SD, step=0.1) for _ in range(_SLIDERS)]
        self._captions = [QLabel() for _ in self.sliders]
        self._rows = [
            column([caption, slider]) for caption, slider in zip(self._captions, self.sliders, strict=True)
        ]
        for number, slider in enumerate(self.sliders):
            slider.changed.connect(lambda value, number=number: self._slide(number, value))
            self._captions[number].setFixedWidth(95)
            self._rows[number].hide()
        self.scores, self.jobs = Rows(self._show_row), JobBar(self)
        self.score_button = button(
            "Score a folder…", self._ask_for_folder, "Labelled images, or a batch's results"
        )
        actions = [
            button("Mean shape", lambda: self._set(())),
            self.score_button,
            button("Save table…", self._save),
        ]
        note = text("Grey is the mean shape. Scores are in standard deviations; click a row to see it.")
        fill(
            QVBoxLayout(self),
            ["Model", self.models.box],
            self.picture,
            *self._rows,
            actions,
            note,
            self.scores,
            self.jobs,
        )

    def open(self, source: str, folder: Path) -> None:
        self.models.set(source)
        self._load()
        self.score(folder)

    def _load(self) -> None:
        self.jobs.cancel()
        self._take_scores(([], []))
        if self.models.value:
            self.wait("model", in_thread(load_model, self.models.value), self._take_model)

    def _take_model(self, model: "Model") -> None:
        self.model, variances = model, model.shape.variances
        for number, row in enumerate(self._rows):
            row.setVisible(number < len(variances))
            if number < len(variances):
                self._captions[number].setText(
                    f"Mode {number + 1}: {variances[number] / variances.sum():.0%}"
                )
        self._set(())

    def _set(self, scores: Any) -> None:
        if self.model:
            self._scores = np.zeros(self.model.shape.mode_count)
            self._scores[: len(scores)] = np.nan_to_num(scores)
            for slider, score in zip(self.sliders, self._scores, strict=False):
                with slider.changed.blocked():
                    slider.value = float(np.clip(score, -LIMIT_SD, LIMIT_SD))
            self._draw()

    def _slide(self, number: int, value: float) -> None:
        if number < len(self._scores):
            self._scores[number] = value
            self._draw()

    def _draw(self) -> None:
        if self.model:
            self.picture.setPixmap(pixmap(draw_shape(self.model, self._scores, 320, _PICTURE_PX)))

    def _show_row(self, row: int) -> None:
        self._set(self._table[1][row][len(LEADING_COLUMNS) :])

    def _ask_for_folder(self) -> None:
        if not self.models.value:
            raise ShapevoteError("choose a model first")
        if folder := ask_folder(self, "Score labelled images, or the results of a batch"):
            self.score(folder)

    def score(self, folder: Path) -> None:
        self.jobs.run(self._take_scores, mode_scores, self.models.value, folder)

    def _take_scores(self, table: tuple[list[str], list[list[Any]]]) -> None:
        self._table = table
        self.scores.show_rows(*table)
        self.scores.setColumnHidden(1, not any(row[1] for row in table[1]))

    def _save(self) -> None:
        if not self._table[1]:
            raise ShapevoteError("score a folder first")
        if path := QFileDialog.getSaveFileName(
            self, "Save the mode scores", "mode-scores.csv", "CSV (*.csv)"
        )[0]:
            save_scores(Path(path), *self._table)
