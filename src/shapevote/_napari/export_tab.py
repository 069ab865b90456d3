"""Step 5: write the landmarks and measurements as tables."""

from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, ComboBox, FileEdit
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QVBoxLayout

from shapevote._napari.bench import Bench, Step
from shapevote._napari.controls import attempt, button, column, fill, text
from shapevote.study.merge import MEAN
from shapevote.workbench.export import export
from shapevote.workbench.jobs import in_thread

_CONTENTS = """\
measurements.csv: every measurement.

landmarks.csv: every point, and whether a person placed it, accepted it or left it to the model.

images.csv: who reviewed each image, and why any was rejected. Rejected ones have empty values.

reader-NAME.csv: each reader's own points."""


class ExportTab(Step):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.written, self._offered = Path(), Path()
        self._readers: list[str] = []
        self.primary = ComboBox(
            choices=lambda _: [
                ("the first reader", ""),
                ("their mean", MEAN),
                *((name, name) for name in self._readers),
            ]
        )
        self.primary.native.activated.connect(
            lambda: attempt(self.project.set_primary_reader, self.primary.value)
        )
        self._primary_row = column(["Where readers differ, use", self.primary])
        self.source, self.outdated, self.outcome = text(), text(bold=True), text(bold=True)
        self.folder = FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY)
        self.reviewed_only = CheckBox(text="Leave out what nobody has reviewed")
        self.wide = CheckBox(text="One row of measurements for each image")
        self.export_button = button("Export", self._export)
        self.show_button = button("Show the files", self._show_files)
        parts = (
            self._primary_row,
            self.reviewed_only,
            self.wide,
            self.export_button,
            self.outcome,
            self.show_button,
        )
        fill(
            QVBoxLayout(self),
            self.source,
            self.outdated,
            text(_CONTENTS),
            text(),
            "Into a new or empty folder",
            self.folder,
            *parts,
            None,
            [
                button(
                    "Agreement",
                    lambda: self.open_beside("Agreement"),
                    "Between readers, repeats and the model",
                ),
                button("Shape statistics", lambda: self.open_beside("Shape")),
            ],
        )

    def reset(self) -> None:
        self.folder.value = self._offered = self.project.new_export_folder()
        self.outcome.setText("")
        self.show_button.visible = False

    def enter(self) -> None:
        batch = "Exports the results under Review, with every correction.\n"
        labels = "Exports the labelled images. To measure the rest too, run the model under Review first.\n"
        project = self.project
        self.source.setText(batch if project.results else labels)
        self.outdated.setText("")
        self._primary_row.hide()
        self.bench.wait("readers", in_thread(project.readers), self._take_readers)
        if results := project.results:
            self.bench.wait(
                "open",
                in_thread(lambda: project.why_outdated(project.open_results(results))),
                self.outdated.setText,
            )

    def _take_readers(self, readers: list[str]) -> None:
        chosen = self.project.primary_reader
        self._readers = list(dict.fromkeys([*readers, *[chosen] * (chosen not in ("", MEAN))]))
        self.primary.reset_choices()
        self.primary.value = chosen
        self._primary_row.setVisible(len(self._readers) > 1)

    def _export(self) -> None:
        project, output = self.project, Path(str(self.folder.value))
        if output == self._offered:  # A cancelled export or another window may have taken it since.
            output = project.new_export_folder()

        def done(counts: str) -> None:
            self.reset()
            self.written = output
            self.outcome.setText(f"Wrote {output.name}: {counts}.")
            self.show_button.visible = True

        self.bench.jobs.run(
            done, export, project.folder, project.results, output, self.reviewed_only.value, self.wide.value
        )

    def _show_files(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.written)))
