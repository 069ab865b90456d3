"""The widget that shows how well two readers, two repeats, or the model and a reader agree."""

from pathlib import Path

import napari
from magicgui.widgets import CheckBox
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QComboBox, QLabel, QVBoxLayout

from shapevote._napari.controls import Rows, ask_folder, button, column, fill, text
from shapevote._napari.dock import Dock, JobBar, open_widget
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


class AgreementWidget(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.comparison: Comparison | None = None
        self._folder, self._row = Path(), 0
        self.first, self.second = QComboBox(), QComboBox()
        self.accepted = CheckBox(
            text="Count accepted points",
            tooltip="They were not placed independently, so they flatter agreement.",
        )
        for box in (self.first, self.second):
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(lambda _: self._clear())
        self.accepted.changed.connect(lambda: self._clear())
        self.summary, self.jobs = text(_HOW), JobBar(self)
        self.measurements = Rows(self._plot, least_width=30)
        self.plot = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.plot.setMinimumHeight(_PLOT_HEIGHT_PX)
        actions = [
            button(
                "Open farthest apart", self._open_image, "The image on which this measurement differs most"
            ),
            button("Export…", self._ask_where, "Tables, and each plot for print"),
        ]
        self._results = column(self.measurements, text(f"{ICC_FORM}."), self.plot, actions)
        self._results.hide()
        fill(
            QVBoxLayout(self),
            [self.first, "minus", self.second],
            [self.accepted, button("Open folder…", self._ask_for_folder), button("Compare", self.compare)],
            self.summary,
            self._results,
            None,
            self.jobs,
        )

    def _ask_for_folder(self) -> None:
        if folder := ask_folder(self, "Open labelled images, or the results of a batch"):
            self.open(folder)

    def open(self, folder: Path) -> None:
        self._clear()
        self._folder = folder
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
        self.jobs.run(self._take, compare, self._folder, *chosen)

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
        bench = open_widget(self.viewer, "Workbench")
        bench.suspect = (*self.comparison.farthest_apart(self._row), "")
        bench.open_folder(self._folder)

    def _ask_where(self) -> None:
        if output := ask_folder(self, "Export into a new or empty folder"):
            assert self.comparison
            said = f"{self.comparison.summary} Wrote {output.name}."
            self.jobs.run(
                lambda _: self.summary.setText(said), export_comparison, self.comparison, self._folder, output
            )
