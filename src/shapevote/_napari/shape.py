"""The widget that shows how a cohort's shapes vary, and leads from an outlier to its image."""

from pathlib import Path

import napari
import numpy as np
from magicgui.widgets import CheckBox, FloatSlider
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QLabel, QTabWidget, QVBoxLayout

from shapevote._napari.cohort import CohortDock
from shapevote._napari.controls import Chooser, Rows, attempt, button, column, fill, pixmap, text
from shapevote.core.errors import ShapevoteError
from shapevote.study.groups import BY_FOLDER
from shapevote.workbench.shapes import Shown, analyse_folder, draw_shape, export_shapes

_SLIDERS, _LIMIT_SD = 4, 3.0
_PICTURE_PX = (330, 190)


class Shape(CohortDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.shown: Shown | None = None
        self._farthest_first: list[int] = []
        self.summary = text("Open labelled images, or the results of a batch.", bold=True)
        self.groups = Chooser([], self.analyse, first="none")
        self.groups.set(BY_FOLDER, "by subfolder")
        self.groups.set("")
        self.groups.box.tooltip = "A file needs the columns image and group."
        self.ok_only = CheckBox(text="Only ok fits", tooltip="Leave out the fits that still need review")
        self.ok_only.changed.connect(lambda: attempt(self.analyse))
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.picture.setToolTip("Grey is the mean shape.")
        self.sliders = [
            FloatSlider(value=0, min=-_LIMIT_SD, max=_LIMIT_SD, step=0.1) for _ in range(_SLIDERS)
        ]
        self._captions = [QLabel() for _ in self.sliders]
        for caption, slider in zip(self._captions, self.sliders, strict=True):
            slider.changed.connect(lambda: self._draw())
            slider.tooltip = "In standard deviations"
            caption.setFixedWidth(80)
        self.objects = Rows(self._show_row)
        self.objects.doubleClicked.connect(lambda: attempt(self._open_image))
        self.figures = QTabWidget(self)
        self.figures.setWindowTitle("Shape figures")
        self.figures.setWindowFlag(Qt.WindowType.Window)
        self.figures.hide()
        self._actions = [
            button("Figures", self.figures.show),
            button("Open image", self._open_image, "The chosen row's, in the workbench"),
            self.export_button,
        ]
        sliders = ([caption, slider] for caption, slider in zip(self._captions, self.sliders, strict=True))
        self._results = column(self.picture, *sliders, self.objects, self._actions)
        self._results.hide()
        starts = [
            self.open_button,
            button("Analyse again", self.analyse, "After corrections"),
        ]
        fill(
            QVBoxLayout(self),
            starts,
            ["Groups", self.groups.box, self.ok_only],
            self.summary,
            self._results,
            None,
            self.jobs,
        )

    def open(self, folder: Path) -> None:
        self.folder = folder
        self.analyse()

    def analyse(self) -> None:
        if not self.folder:
            raise ShapevoteError("open a folder first")
        self.jobs.cancel()
        self.shown = None
        for each in (self._results, self.figures):
            each.hide()
        self.summary.setText(self.folder.name)
        self.jobs.run(self._take, analyse_folder, self.folder, self.groups.value, self.ok_only.value)

    def _take(self, shown: Shown) -> None:
        self.shown, statistics = shown, shown.statistics
        self.summary.setText(shown.summary)
        for number, (caption, slider) in enumerate(zip(self._captions, self.sliders, strict=True)):
            slider.value, slider.enabled = 0, number < len(statistics.shares)
            caption.setText(f"PC{number + 1}: {statistics.shares[number]:.0%}" if slider.enabled else "")
        self._farthest_first = np.argsort(-statistics.distances).tolist()
        rows = [
            (
                f"{each.image} {each.object}".strip(),
                f"{statistics.distances[n]:.3f}",
                "outlier" * bool(statistics.outliers[n]),
                statistics.groups[n],
            )
            for n, each in ((n, statistics.objects[n]) for n in self._farthest_first)
        ]
        self.objects.show_rows(("Image", "Distance", "", "Group"), rows)
        while page := self.figures.widget(0):
            page.setParent(None)
        for name, data in shown.figures.items():
            (picture := QPixmap()).loadFromData(data)
            self.figures.addTab(QLabel(pixmap=picture, alignment=Qt.AlignmentFlag.AlignCenter), name.title())
        self._results.show()
        self._draw()

    def _draw(self, shape: np.ndarray | None = None) -> None:
        if self.shown:
            statistics = self.shown.statistics
            shape = (
                statistics.shape_at(np.array([each.value for each in self.sliders]))
                if shape is None
                else shape
            )
            self.picture.setPixmap(pixmap(draw_shape(statistics, shape, *_PICTURE_PX)))

    def _show_row(self, row: int) -> None:
        assert self.shown
        statistics, number = self.shown.statistics, self._farthest_first[row]
        for slider, score in zip(
            self.sliders, statistics.scores[number] / np.sqrt(statistics.variances), strict=False
        ):
            slider.value = float(np.clip(score, -_LIMIT_SD, _LIMIT_SD))
        self._draw(statistics.aligned[number])

    def _open_image(self) -> None:
        if not self.shown or (row := self.objects.currentIndex().row()) < 0:
            raise ShapevoteError("click a row first")
        statistics, number = self.shown.statistics, self._farthest_first[row]
        each, fault = statistics.objects[number], "its shape is far from the others"
        self.show_in_workbench(each.image, each.object, fault if statistics.outliers[number] else "")

    def export(self, folder: Path) -> None:
        assert self.shown
        summary = self.shown.summary
        self.jobs.run(
            lambda _: self.summary.setText(f"{summary} Wrote {folder.name}."),
            export_shapes,
            self.shown.statistics,
            folder,
        )
