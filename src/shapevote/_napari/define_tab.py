"""Step 1: say what the points are, by clicking them or by taking a model's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import ComboBox, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QButtonGroup, QFileDialog, QRadioButton, QVBoxLayout

from shapevote._napari.bench import Bench, Step
from shapevote._napari.controls import (
    Chooser,
    Rows,
    attempt,
    button,
    column,
    fill,
    length_box,
    spacing_box,
    text,
)
from shapevote._napari.drawn_layers import drawn_outlines
from shapevote.analysis.drawing import spelt
from shapevote.io.model_file import bundled_models
from shapevote.io.recipe_file import load_recipe, save_recipe
from shapevote.workbench.definition import SIDES, TOOLS, Definition
from shapevote.workbench.editor import Editor
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.page import Page
from shapevote.workbench.tasks import load_ready

if TYPE_CHECKING:
    from shapevote.search.model import Model


class DefineTab(Step):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.definition: Definition | None = None
        self.keys: dict[str, Callable[[], Any]] = {
            "Enter": lambda: self._change(lambda each: each.finish(self.name.value, each.tool == "Outline")),
            "Shift-Enter": lambda: self._change(lambda each: each.finish(self.name.value)),
            "Control-Z": lambda: self._change(Definition.undo),
            "Delete": self._remove,
            "Backspace": self._remove,
        }
        self.models = Chooser(bundled_models(), self._choose_model, first="none: my own points")
        self.tools = {name: QRadioButton(name) for name in TOOLS}
        self._group = QButtonGroup(self)
        for name, radio in self.tools.items():
            self._group.addButton(radio)
            radio.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            radio.clicked.connect(
                lambda _=False, name=name: attempt(self._change, lambda d: d.choose_tool(name))
            )
        self.prompt = text(bold=True)
        self.prompt.setMinimumHeight(2 * self.fontMetrics().height() + 4)
        self.name = LineEdit()
        self.name.native.setPlaceholderText("optional")
        self.entries = Rows(self._choose_entry, lambda row, name: self._change(lambda d: d.rename(row, name)))
        self.entries.setToolTip("Double-click a name to change it.")
        self.spacing, self.length = spacing_box(self._change_spacing), length_box()
        self._ruler_row = column(["Ruler, mm", self.length])
        self._ruler_row.hide()
        self.next_button = button("Next: label the images", lambda: bench.show_step("Label"))
        self.sides = ComboBox(
            choices=list(SIDES), tooltip="Whether an image may show the mirror image, or both."
        )
        self.sides.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.sides.native.activated.connect(
            lambda: attempt(self._change, lambda each: each.choose_sides(self.sides.value))
        )
        from_layer = button("From layer", self._take_layer, "Take outlines from a Shapes or Labels layer.")
        tools = list(self.tools.values())
        edits = [button("Undo", self.keys["Control-Z"]), button("Remove", self._remove, "The chosen row")]
        files = [button("Load recipe…", self._load), button("Save a copy…", self._save_copy)]
        fill(
            QVBoxLayout(self),
            ["Start from model", self.models.box],
            *(tools[start : start + 3] for start in range(0, len(tools), 3)),
            self.prompt,
            self._ruler_row,
            ["Name", self.name, from_layer],
            self.entries,
            edits,
            files,
            ["Sides", self.sides],
            ["Pixel size, mm", self.spacing],
            self.next_button,
        )

    @property
    def editor(self) -> Editor | None:
        return self.definition.editor if self.definition else None

    def reset(self) -> None:
        self.definition = None

    def enter(self) -> None:
        bench, project = self.bench, self.project
        self.spacing.value = project.spacing_mm or 0
        self.models.set(project.chosen_model)
        if survey := bench.surveyed():
            given = survey.given_for(project.recipe)

            def show(found: tuple[str, Page]) -> None:
                name, page = found
                earlier, self.definition = (
                    self.definition,
                    Definition(project, page, next(iter(given.get(name, ())), None)),
                )
                if earlier and earlier.page.key == page.key:  # What was done before can still be undone.
                    self.definition = earlier.reopened()
                    page = earlier.page
                bench.show_page(page, name, self)
                self.refresh()

            bench.wait("open", in_thread(project.first_page, survey.images, given), show)

    def refresh(self) -> None:
        definition, pointer = self.definition, self.bench.pointer
        if not (definition and pointer and pointer.handler is self):
            return
        pointer.sketch.show(definition.editor, definition.drawings, definition.links(), definition.clicks)
        self.sides.value = definition.sides
        self.tools[definition.tool].setChecked(True)
        self.prompt.setText(definition.prompt())
        self._ruler_row.setVisible(definition.tool == "Ruler")
        if definition.tool == "Ruler":
            self.spacing.value = self.project.spacing_mm or 0
        values = {
            each.name: spelt(each) for each in definition.editor.measurements() if np.isfinite(each.value)
        }
        rows = [
            (
                name,
                values.get(name, kind),
                f"{len(used)} points" if kind == "outline" else ", ".join(map(str, used)),
            )
            for kind, name, used in definition.entries()
        ]
        self.entries.show_rows(("Name", "Kind, value", "Made from"), rows)
        self.next_button.enabled = bool(definition.recipe.points)

    def _change(self, action: Callable[[Definition], Any]) -> None:
        if self.definition:
            count = len(self.definition.entries())
            try:
                action(self.definition)
            finally:
                if len(self.definition.entries()) > count:
                    self.name.value = ""
                self.bench.steps["Label"].reset()
                self.refresh()

    def clicked(self, xy: np.ndarray, near: int | None) -> None:
        typed = self.name.value
        if self.definition:
            self.definition.ruler_mm = self.length.value
        self._change(lambda each: each.click(xy, near, typed))
        if typed and not self.name.value:
            self.name.native.setFocus()  # Whoever names one point will name the next.
        if self.definition and self.definition.tool == "Point":
            self.entries.selectRow(self.definition.entry_of(self.definition.editor.current))

    def closed(self) -> None:
        self.keys["Enter"]()

    def dropped(self, number: int, xy: np.ndarray, whole: bool = False) -> None:
        self._change(lambda each: each.drop(number, xy, whole))

    def deleted(self, numbers: list[int]) -> None:
        rows = set(map(self.definition.entry_of, numbers)) if self.definition else ()
        for row in sorted(rows, reverse=True):
            self._change(lambda each, row=row: each.remove(row))  # type: ignore[misc]

    def _take_layer(self) -> None:
        if pointer := self.bench.pointer:
            self._change(lambda each: each.take_outlines(drawn_outlines(pointer.sketch), self.name.value))
            pointer.sketch.activate()

    def _choose_entry(self, row: int) -> None:
        self._change(lambda each: each.pick_entry(row, self.name.value))

    def _remove(self) -> None:
        if (row := self.entries.currentIndex().row()) >= 0:
            self._change(lambda each: each.remove(row))

    def _choose_model(self) -> None:
        bench, source = self.bench, self.models.value

        def adopt(model: "Model") -> None:
            try:
                self.project.start_from(source, model.recipe)
            finally:
                self.models.set(self.project.chosen_model)
            bench.model = model
            bench.start_over("Label")

        if source:
            self.prompt.setText("Loading the model. The very first time takes about a minute.")
            bench.wait("model", in_thread(load_ready, source), adopt)
        else:
            self.project.set_model("")
            bench.steps["Label"].reset()
            bench.load_model()

    def _change_spacing(self, spacing_mm: float | None) -> None:
        if spacing_mm != self.project.spacing_mm:
            self.project.set_spacing(spacing_mm)
            self.bench.start_over()

    def _load(self) -> None:
        path = QFileDialog.getOpenFileName(self, "Load a recipe", "", "Recipes (*.toml)")[0]
        if path:
            self.project.replace_recipe(load_recipe(path))
            self.bench.start_over()

    def _save_copy(self) -> None:
        path = QFileDialog.getSaveFileName(
            self, "Save a copy of the recipe", "recipe.toml", "Recipes (*.toml)"
        )[0]
        if path:
            save_recipe(self.project.recipe, path)
