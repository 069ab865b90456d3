"""What the widgets that analyse a whole folder share."""

from pathlib import Path

import napari

from shapevote._napari.controls import ask_folder, button
from shapevote._napari.dock import Dock, JobBar, open_widget


class CohortDock(Dock):
    """`folder` holds labelled images, or the results of a batch."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.folder: Path | None = None
        self.jobs = JobBar(self)
        self.open_button = button("Open folder…", self._ask_for_folder)
        self.export_button = button("Export…", self._ask_where, "Tables, and figures for print")

    def open(self, folder: Path) -> None:
        raise NotImplementedError

    def export(self, output: Path) -> None:
        raise NotImplementedError

    def show_in_workbench(self, image: str, name: str, fault: str = "") -> None:
        bench = open_widget(self.viewer, "Workbench")
        bench.suspect = image, name, fault
        bench.open_folder(self.folder)

    def _ask_for_folder(self) -> None:
        if folder := ask_folder(self, "Open labelled images, or the results of a batch"):
            self.open(folder)

    def _ask_where(self) -> None:
        if output := ask_folder(self, "Export into a new or empty folder"):
            self.export(output)
