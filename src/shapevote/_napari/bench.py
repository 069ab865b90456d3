"""What the workbench's steps share: one folder, one model and one set of layers."""

from pathlib import Path
from typing import TYPE_CHECKING

import napari
from magicgui.widgets import CheckBox, LineEdit
from napari.utils.notifications import show_warning
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget, QVBoxLayout, QWidget

from shapevote._napari.controls import ask_folder, attempt, button, fill, release_keyboard, text
from shapevote._napari.dock import Dock, JobBar, open_widget
from shapevote._napari.images import OWN, image_layer_data
from shapevote._napari.pointer import Handler, Pointer
from shapevote._napari.sketch import Sketch
from shapevote.batch.results import read_results
from shapevote.study.folders import is_batch_folder
from shapevote.workbench.guide import display_range
from shapevote.workbench.jobs import Job, in_thread
from shapevote.workbench.page import Page
from shapevote.workbench.project import Choices, Project
from shapevote.workbench.survey import Survey, survey_folder
from shapevote.workbench.tasks import load_ready

if TYPE_CHECKING:
    from shapevote.search.model import Model


class Step(QWidget):
    """One tab of the workbench. It is used only once a folder is open."""

    def __init__(self, bench: "Bench") -> None:
        super().__init__()
        self.bench = bench
        self.setContentsMargins(4, 6, 4, 4)

    @property
    def project(self) -> Project:
        assert self.bench.project
        return self.bench.project

    @property
    def in_view(self) -> bool:
        return self.bench.tabs.currentWidget() is self

    def open_beside(self, widget: str) -> None:
        """Open the folder, or its results, in another of the plugin's widgets."""
        open_widget(self.bench.viewer, widget).open(self.project.results or self.project.folder)

    def enter(self) -> None:
        """Come into view."""

    def reset(self) -> None:
        """Forget what depends on the folder, the recipe or the reader."""

    def take_model(self, model: "Model") -> None:
        """Hear that the folder's model is ready."""


class Bench(Dock):
    """Holds the steps in tabs, and knows them only by name. `suspect` is an object to open next, and why."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.project: Project | None = None
        self.survey: Survey | None = None
        self.model: Model | None = None
        self.pointer: Pointer | None = None
        self.suspect: tuple[str, str, str] | None = None
        self.steps: dict[str, Step] = {}
        self._page: Page | None = None

        self.title = text("Open a folder of images to begin.", bold=True)
        self.open_button = button("Open folder…", self._ask_for_folder, "Images, or the results of a batch")
        self.open_button.max_width = 100
        self.reader = LineEdit(tooltip="Each reader's labels are kept apart.")
        self.reader.native.editingFinished.connect(lambda: attempt(self._change_reader))
        self.blind = CheckBox(text="Blind", tooltip="Hide suggestions and other readers' points.")
        self.blind.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.blind.native.clicked.connect(lambda: attempt(self._change_reader))
        self.blind.max_width = 70
        self.warning = text(bold=True)
        self.jobs = JobBar(self)
        self.tabs = QTabWidget()
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.currentChanged.connect(lambda: attempt(self.enter))
        header = [self.title, self.open_button], ["Reader", self.reader, self.blind]
        fill(QVBoxLayout(self), *header, self.warning, self.tabs, self.jobs)
        self.warning.hide()
        for each in (self.tabs, self.reader.native, self.blind.native):
            each.setEnabled(False)
        self.on_close.append(self._release)

    def add_steps(self, **steps: Step) -> None:
        self.steps = steps
        for number, (name, step) in enumerate(steps.items(), 1):
            self.tabs.addTab(step, f"{number} {name}")

    def show_step(self, name: str) -> None:
        if self.tabs.currentWidget() is self.steps[name]:
            self.enter()
        self.tabs.setCurrentWidget(self.steps[name])

    def _ask_for_folder(self) -> None:
        if folder := ask_folder(self, "Open a folder of images"):
            self.open_folder(folder)

    def open_folder(self, folder: Path, choices: Choices | None = None) -> None:
        """Open a folder of images, or a batch's results together with its images."""
        results = folder if is_batch_folder(folder) else None
        choices = choices or Choices()
        batch = read_results(folder, choices.key) if results else None
        project = Project(batch.root if batch else folder)
        if batch:
            project.set_results(folder, choices.key if batch.keyed else None)
        project.choose(choices)
        self.jobs.cancel()
        self.forget_all()
        if self.project and self.project.folder != project.folder:
            self.clear_canvas()
        self.project, self.survey, self.model = project, None, None
        self.title.setToolTip(str(project.folder))
        self._show_warning(project.read_only)
        self.reader.value, self.blind.value = project.reader, project.blind
        for each in (self.tabs, self.reader.native, self.blind.native):
            each.setEnabled(True)
        self.start_over("Review" if results else "Label" if project.recipe.points else "Define")
        self.load_model()

    def _show_warning(self, message: str) -> None:
        assert self.project
        self.title.setText(self.project.folder.name)
        self.warning.setText(message)
        self.warning.setVisible(bool(message))

    def start_over(self, name: str | None = None) -> None:
        """Forget what depends on the recipe or the reader, and show a step afresh."""
        for step in self.steps.values():
            step.reset()
        self.show_step(name or list(self.steps)[self.tabs.currentIndex()])

    def enter(self) -> None:
        self.forget("open")
        if self.pointer:
            self.pointer.handler = None
        if self.project:
            list(self.steps.values())[self.tabs.currentIndex()].enter()

    def surveyed(self) -> Survey | None:
        """The folder's images, or None while they are looked for. The tab is then entered again."""
        if self.project and not self.survey and not self.waiting("survey"):
            self.title.setText(f"{self.project.folder.name}: looking for images…")
            job = Job(survey_folder, self.project.folder)
            self.wait("survey", job.future, self._take_survey, self._show_warning)
        return self.survey

    def _take_survey(self, survey: Survey) -> None:
        assert self.project
        self.survey, undefined = survey, not self.project.recipe.points
        if survey.recipe:
            self.project.adopt_outlines(survey.recipe)
        self.project.adopt_points(survey.given_names)
        self.title.setText(
            f"{self.project.folder.name}: {len(survey.images)} image{'s' * (len(survey.images) > 1)}"
        )
        if survey.problem:
            show_warning(survey.problem)
        if undefined and survey.given and self.steps["Define"].in_view:
            self.show_step("Label")
        elif self.steps["Define"].in_view or self.steps["Label"].in_view:
            self.enter()

    def _change_reader(self) -> None:
        project = self.project
        if project and (self.reader.value.strip(), self.blind.value) != (project.reader, project.blind):
            try:
                project.set_reader(self.reader.value, self.blind.value)
            finally:
                self.reader.value, self.blind.value = project.reader, project.blind
            if self.pointer:  # A blind reader must not glimpse the last reader's points.
                self.pointer.sketch.remove()
            self.start_over()

    def load_model(self) -> None:
        self.model = None
        if self.project and (source := self.project.model_source):
            self.wait("model", in_thread(load_ready, source), self.take_model)

    def take_model(self, model: "Model") -> None:
        self.model = model
        for step in self.steps.values():
            step.take_model(model)

    def show_page(self, page: Page, name: str, handler: Handler) -> Sketch:
        """Put an image in the workbench's one image layer, and give its clicks and keys to a handler."""
        pixels, settings, _ = image_layer_data([page.image], name, page.path, page.frame)
        settings["metadata"] |= OWN
        if self.pointer is None or self.pointer.sketch.image_layer not in self.viewer.layers:
            self.clear_canvas()
            layer = self.viewer.add_layer(napari.layers.Image(pixels, **settings))
            self.pointer = Pointer(Sketch(self.viewer, layer))
            self.viewer.fit_to_view(layers=[layer])
        elif self._page and page is not self._page:
            self.pointer.sketch.replace_image(pixels, settings, display_range(self._page.image))
        self._page, self.pointer.handler = page, handler
        self.pointer.sketch.activate()
        release_keyboard(self)
        return self.pointer.sketch

    def clear_canvas(self) -> None:
        if self.pointer:
            sketch = self.pointer.sketch
            self._release()
            sketch.remove()
            if sketch.image_layer in self.viewer.layers:
                self.viewer.layers.remove(sketch.image_layer)

    def _release(self) -> None:
        if self.pointer:
            self.pointer.release()
        self.pointer = self._page = None
