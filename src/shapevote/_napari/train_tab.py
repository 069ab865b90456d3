"""Step 3: train, estimate the accuracy, and list the labels that look wrong."""

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from qtpy.QtCore import Qt
from qtpy.QtGui import QFontDatabase
from qtpy.QtWidgets import QPlainTextEdit, QVBoxLayout

from shapevote._napari.bench import Bench, Step
from shapevote._napari.controls import Chooser, Rows, button, column, fill, text
from shapevote.io.recipe_file import bundled_recipes
from shapevote.workbench.tasks import Trained, Training, cross_validate_folder, train_folder


class TrainTab(Step):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._suspects: list[tuple[str, str, str]] = []
        self.recipes = Chooser(bundled_recipes(), lambda: None, first="as defined here")
        sizes = [("automatic", 0), ("1: single-point", 1), *((f"{n} points", n) for n in range(2, 41))]
        self.group_size = ComboBox(choices=sizes, tooltip="How many points each forest votes for.")
        self.person = LineEdit(
            tooltip="Keeps a person's images in one fold: a regular expression on the file name, "
            "or a column of landmarks.csv. DICOM's PatientID is used without asking."
        )
        self.person.native.setPlaceholderText(r"optional pattern, as ^(\d+)_")
        self.folds = SpinBox(value=5, min=2, max=20)
        self.train_button = button("Train", self._train, "You can go on labelling while it runs.")
        self.check_button = button(
            "Cross-validate", self._check, "Test each image on a model that has not seen it."
        )
        self.outcome, self.accuracy = text(bold=True), text()
        self.suspects = Rows(self._open_suspect)
        self.report = QPlainTextEdit(self, readOnly=True)
        self.report.setWindowTitle("Cross-validation")
        self.report.hide()
        self.report.setWindowFlag(Qt.WindowType.Window)
        self.report.setStyleSheet(
            f'font-family: "{QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()}"'
        )
        self.report.resize(820, 560)
        self.report_button = button("Full report", self.report.show)
        self.label_button = button("Label more", lambda: bench.show_step("Label"))
        self.next_button = button("Next: review", lambda: bench.show_step("Review"))
        options = column(
            ["Recipe", self.recipes.box],
            ["Group size", self.group_size],
            ["Same person", self.person],
            ["Folds", self.folds, self.check_button, self.report_button],
            self.accuracy,
        )
        options.hide()
        self.advanced = CheckBox(text="Advanced")
        self.advanced.changed.connect(lambda shown: options.setVisible(shown))
        fill(
            QVBoxLayout(self),
            text("A model learns from the points that a person placed or accepted, and from no others."),
            self.train_button,
            self.outcome,
            self.suspects,
            None,
            self.advanced,
            options,
            [
                button("Shape statistics", lambda: self.open_beside("Shape")),
                self.label_button,
                self.next_button,
            ],
        )

    def reset(self) -> None:
        self.outcome.setText("")
        self.accuracy.setText("")
        self.suspects.hide()
        self.report_button.enabled = False

    def enter(self) -> None:
        if self.project.model_source and not self.outcome.text():
            self.outcome.setText("There is a model already. Train again to learn from new labels.")

    def _training(self) -> Training:
        chosen = self.recipes.value, self.group_size.value or None, self.person.value.strip()
        return Training(self.project.folder, *chosen)

    def _train(self) -> None:
        self.bench.jobs.run(self._take_trained, train_folder, self._training())

    def _take_trained(self, trained: Trained) -> None:
        project = self.project
        project.start_from("", trained.recipe)
        self._suspects = trained.suspects
        doubt = "Click a label that looks wrong to check it." if trained.suspects else "No label looks wrong."
        self.outcome.setText(
            f"Trained on {trained.example_count} examples. On new images, expect an error of "
            f"{trained.error}.\n\nImages under Label now open with a suggestion. {doubt}"
        )
        rows = [(f"{image} {name}", message) for image, name, message in trained.suspects]
        self.suspects.show_rows(("Image", "What looks wrong"), rows)
        self.suspects.setVisible(bool(rows))
        self.bench.load_model()

    def _open_suspect(self, row: int) -> None:
        self.bench.suspect = self._suspects[row]
        self.bench.show_step("Label")

    def _check(self) -> None:
        self.bench.jobs.run(self._take_accuracy, cross_validate_folder, self._training(), self.folds.value)

    def _take_accuracy(self, texts: tuple[str, str]) -> None:
        self.accuracy.setText(texts[0])
        self.report.setPlainText(texts[1])
        self.report_button.enabled = True
