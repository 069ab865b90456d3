"""The widget that shows how well two readers, two repeats, or the model and a reader agree."""

from pathlib import Path

import napari
from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QComboBox, QLabel, QVBoxLayout

from shapevote._napari.cohort import CohortDock
from shapevote._napari.controls import Rows, button, column, fill, text
from shapevote.analysis.agreement import ICC_FORM
from shapevote.core.errors import ShapevoteError
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.readings import (
    CROSS_VALIDATED,
    Comparison,
    compare,
    export_comparison,
    list_readings,
    plot_png,
)

_PLOT_HEIGHT_PX = 288
_HOW = (
    "Each reader labels the same images under their own name, with Blind ticked. "
    "For a repeat, use a second name, such as Ann 2."
)


class AgreementWidget(CohortDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.comparison: Comparison | None = None
        self._row = 0
        self.first, self.second = QComboBox(), QComboBox()
        self.accepted = CheckBox(
            text="Count accepted points",
            tooltip="They were not placed independently, so they flatter agreement.",
        )
        for box in (self.first, self.second):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(lambda _: self._clear())
        self.accepted.changed.connect(lambda: self._clear())
        self.summary = text(_HOW)
        self.measurements = Rows(self._plot, least_width=30)
        self.plot = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.plot.setMinimumHeight(_PLOT_HEIGHT_PX)
        actions = [
            button(
                "Open farthest apart", self._open_image, "The image on which this measurement differs most"
            ),
            self.export_button,
        ]
        self._results = column(self.measurements, text(f"{ICC_FORM}."), self.plot, actions)
        self._results.hide()
        fill(
            QVBoxLayout(self),
            [self.first, "minus", self.second],
            [self.accepted, self.open_button, button("Compare", self.compare)],
            self.summary,
            self._results,
            None,
            self.jobs,
        )

    def open(self, folder: Path) -> None:
        self._clear()
        self.folder = folder
        for box in (self.first, self.second):
            box.clear()
        self.wait("readings", in_thread(list_readings, folder), self._take_readings)

    def _take_readings(self, names: list[str]) -> None:
        for number, box in enumerate((self.first, self.second)):
            box.addItems(names)
            box.setCurrentIndex(number)
        if names[1] != CROSS_VALIDATED:  # That trains, so it waits to be asked for.
            self.compare()

    def _clear(self) -> None:
        """Results must never stand under the names of other readings."""
        self.jobs.cancel()
        self.forget("plot")
        self.comparison = None
        self._results.hide()
        self.summary.setText(_HOW)

    def compare(self) -> None:
        if not self.first.count():
            raise ShapevoteError("open a folder first")
        self._clear()
        chosen = self.first.currentText(), self.second.currentText(), self.accepted.value
        self.jobs.run(self._take, compare, self.folder, *chosen)

    def _take(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.summary.setText(comparison.summary)
        rows = [
            (
                series.name,
                each.pairs,
                f"{each.bias:z.2f} {series.unit}" if each.pairs else "",
                f"{each.icc:z.3f} ({each.icc_low:z.2f} to {each.icc_high:z.2f})".replace("nan", "-"),
            )
            for series, each in zip(comparison.series, comparison.agreements, strict=True)
        ]
        self.measurements.show_rows(("Measure", "n", "Bias", "ICC (95% CI)"), rows, 0)
        if rows:
            self._results.show()
            self._plot(0)

    def _plot(self, row: int) -> None:
        def show(png: bytes) -> None:
            (picture := QPixmap()).loadFromData(png)
            self.plot.setPixmap(picture)

        self._row = row
        self.plot.clear()
        self.wait("plot", in_thread(plot_png, self.comparison, row), show)

    def _open_image(self) -> None:
        assert self.comparison
        self.show_in_workbench(*self.comparison.farthest_apart(self._row))

    def export(self, output: Path) -> None:
        assert self.comparison
        said = f"{self.comparison.summary} Wrote {output.name}."
        self.jobs.run(
            lambda _: self.summary.setText(said), export_comparison, self.comparison, self.folder, output
        )
