"""Steps 2 and 4, which both go through the images one at a time."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import SpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QVBoxLayout

from shapevote._napari.bench import Bench, Step
from shapevote._napari.controls import ask_folder, attempt, button, fill, notify, pixmap, text
from shapevote._napari.correct import CorrectPanel
from shapevote._napari.image_list import ImageList
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.search.warm_up import kernels_are_cached
from shapevote.study.folders import is_batch_folder
from shapevote.workbench import wording
from shapevote.workbench.editor import Editor
from shapevote.workbench.guide import Guide
from shapevote.workbench.jobs import Job, in_thread
from shapevote.workbench.page import Page
from shapevote.workbench.tasks import annotate_folder, compile_training, make_ready
from shapevote.workbench.walk import LabelWalk, ReviewWalk, Walk

if TYPE_CHECKING:
    from shapevote.search.model import Model

_GUIDE_PX = 130


class _WalkTab(Step):
    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.walk: Walk | None = None
        self._just_decided: tuple[int, Editor] | None = None
        self.panel = CorrectPanel(self._changed, self._go_on)
        self.panel.keys |= {
            "Left": lambda: self._step(-1),
            "Right": lambda: self._step(1),
            "Control-Z": self._undo,
        }
        self._faults: dict[tuple[str, str], str] = {}
        self.fault = text(bold=True)
        self.images = ImageList(self.go)
        self.panel.tables.addTab(self.images, "Images")
        self.previous = button("<", lambda: self._step(-1), "The image before (Left)")
        self.following = button(">", lambda: self._step(1), "The image after (Right)")
        self.number = SpinBox(value=1, min=1, tooltip="Type a number to go to that image.")
        self.number.native.editingFinished.connect(self._jump)
        self.number.native.setButtonSymbols(self.number.native.ButtonSymbols.NoButtons)
        self.number.native.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.previous.max_width = self.following.max_width = 28
        self.number.max_width = 80
        self.image_name, self.count = text(), text()
        self.image_name.setWordWrap(False)
        self.navigation = [self.previous, self.number, self.following, self.image_name]

    def reset(self, note: str = "") -> None:
        self.walk, self._faults = None, {}
        self.fault.hide()
        self.images.show_walk(None)
        self.panel.open(None, note=note)
        self.count.setText("")
        self.image_name.setText("")

    def _begin(self, walk: Walk) -> None:
        suspect, self.bench.suspect = self.bench.suspect, None
        if suspect and suspect[:2] in walk.items:
            walk.position = walk.items.index(suspect[:2])
            self._faults[suspect[:2]] = suspect[2]
        self.walk, self.number.max, self._just_decided = walk, len(walk.items), None
        self.go(walk.position)

    def _jump(self) -> None:
        self.number.native.clearFocus()
        if self.walk and self.number.value - 1 != self.walk.position:
            attempt(self.go, self.number.value - 1)

    def _step(self, by: int) -> None:
        if self.walk and 0 <= self.walk.position + by < len(self.walk.items):
            self.go(self.walk.position + by)

    def _go_on(self) -> None:
        walk, editor = self.walk, self.panel.editor
        if walk and editor and (position := walk.next_waiting(decided := walk.position)) is not None:
            self.go(position)
            self._just_decided = decided, editor

    def _undo(self) -> None:
        """Straight after an accept or a reject has moved on, go back and undo that."""
        editor, walk = self.panel.editor, self.walk
        if walk and self._just_decided and not (editor and editor.can_undo):
            position, editor = self._just_decided
            self.go(position)
            self.bench.forget("open")
            self._present(editor)
        if editor:
            editor.undo()

    def go(self, position: int) -> None:
        if not (walk := self.walk):
            return
        load, self._just_decided = walk.go(position), None
        # Until the image is shown, a key must not accept or change the one that is still on the screen.
        self.panel.editor = None
        self.number.value = walk.position + 1
        self.image_name.setText(" ".join(walk.items[walk.position]).strip())
        self.image_name.setToolTip(self.image_name.text())
        self.bench.wait("open", load, self._show, self._fail)

    def _show(self, loaded: Any) -> None:
        if not (walk := self.walk):
            return
        try:
            editor = walk.editor(loaded)
        except ShapevoteError as error:
            self._fail(str(error))
            return
        self._present(editor)
        walk.read_ahead()

    def _present(self, editor: Editor) -> None:
        self.panel.open(editor, self.bench.show_page(editor.page, self.image_name.text(), self.panel))

    def _fail(self, message: str) -> None:
        if self.walk:
            self.walk.pass_over()
            # A blank in the image's place keeps the keys working.
            blank = Page(Image(np.zeros((8, 8), np.uint8)))
            self.bench.show_page(blank, self.image_name.text(), self.panel).remove()
        self.panel.open(None, note=message)
        notify(message)

    def _changed(self) -> None:
        if self.walk and self.panel.editor:
            self.walk.note(self.panel.editor)
            self.panel.more_to_do = self.walk.left > 0
            self.images.show_walk(self.walk)
            fault = self._faults.get(self.walk.items[self.walk.position])
            self.fault.setText(f"This looks wrong: {fault}.")
            self.fault.setVisible(bool(fault))


class LabelTab(_WalkTab):
    walk: LabelWalk | None

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self.guide: Guide | None = None
        self._compiling: Job | None = None
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.picture.setToolTip("Where this point lies on the first labelled image.")
        self.next_button = button("Next: train", lambda: bench.show_step("Train"))
        self.next_button.max_width = 90
        fill(
            QVBoxLayout(self),
            self.navigation,
            [self.count, self.next_button],
            self.fault,
            self.picture,
            self.panel,
        )

    def reset(self, note: str = "") -> None:
        super().reset(note)
        self.guide = None
        self.picture.hide()

    def enter(self) -> None:
        bench = self.bench
        survey = bench.surveyed()
        if not (survey and self.project.recipe.points):
            self.reset("First say what the points are, under Define." if survey else "")
            return
        self.panel.editor = None
        bench.wait("open", in_thread(LabelWalk, self.project, survey), self._begin)

    def _begin(self, walk: Any) -> None:
        walk.use_model(self.bench.model)
        if not (self._compiling or self.project.model_source or kernels_are_cached("training")):
            self._compiling = Job(compile_training)
            self.bench.on_close.append(self._compiling.cancel)
        super()._begin(walk)

    def take_model(self, model: "Model") -> None:
        """Give the open image the model too, without losing what can be undone."""
        if not (walk := self.walk):
            return
        walk.use_model(model)
        if editor := self.panel.editor:
            if editor.untouched and self.in_view:
                self.go(walk.position)
            elif not editor.blind and not editor.proposal.from_file:
                editor.proposal.model = walk.model

    def _show(self, loaded: Any) -> None:
        super()._show(loaded)
        if self.walk and not self.guide:
            self.bench.wait("guide", in_thread(self.walk.guide, _GUIDE_PX), self._take_guide)

    def _take_guide(self, guide: Guide | None) -> None:
        self.guide = guide if self.walk else None
        self._changed()

    def _changed(self) -> None:
        super()._changed()
        walk, editor = self.walk, self.panel.editor
        if walk and editor:
            self.count.setText(wording.label_count(walk, loading=self.bench.waiting("model")))
            # On the guide's own image, it would show a blind reader the answer.
            guide = self.guide if self.guide and self.guide.key != editor.page.key else None
            self.picture.setVisible(guide is not None)
            if guide:
                self.picture.setPixmap(
                    pixmap(guide.draw(editor.current if editor.wanted is None else editor.wanted))
                )


class ReviewTab(_WalkTab):
    walk: ReviewWalk | None

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._model_wanted, self.outdated = False, text(bold=True)
        self.run_button = button(
            "Run on all images", self.run, "A run that was stopped goes on where it was."
        )
        self.open_button = button(
            "Open results…", self._ask_for_results, "A folder made by shapevote annotate"
        )
        self.next_button = button("Next: export", lambda: bench.show_step("Export"))
        self.next_button.max_width = 90
        starts = [self.run_button, self.open_button]
        fill(
            QVBoxLayout(self),
            starts,
            self.outdated,
            self.navigation,
            [self.count, self.next_button],
            self.fault,
            self.panel,
        )

    def enter(self) -> None:
        project = self.project
        self.outdated.hide()
        if project.blind:
            self.reset("Review shows the model's points. Untick Blind to use it.")
        elif project.results:
            self.reset("Opening the results…")
            self.bench.wait("open", in_thread(ReviewWalk, project, project.results), self._begin, self._fail)
        else:
            self.reset(
                "Run the model on all the images. You then check its results, the most doubtful first."
            )

    def run(self) -> None:
        self.bench.jobs.run(self._take_results, annotate_folder, self.project.folder)

    def _take_results(self, folder: Path) -> None:
        self.project.set_results(folder)
        if self.in_view:
            self.enter()

    def _ask_for_results(self) -> None:
        if folder := ask_folder(self, "Open the results of a batch"):
            if not is_batch_folder(folder):
                raise ShapevoteError(f"{folder}: is not an output folder of `shapevote annotate`")
            self.bench.open_folder(folder)

    def _begin(self, walk: Any) -> None:
        super()._begin(walk)
        self.outdated.setText(walk.outdated)
        self.outdated.setVisible(bool(walk.outdated))
        walk.project.adopt_recipe(walk.recipe)
        self._model_wanted = True

    def _show(self, loaded: Any) -> None:
        super()._show(loaded)
        # Loading the model holds the interpreter, so it waits until there is an image to look at.
        if (walk := self.walk) and self._model_wanted:
            self._model_wanted = False
            ready = in_thread(lambda: make_ready(walk.results.load_model()))
            self.bench.wait("review model", ready, lambda model: self._take_model(walk, model))

    def _take_model(self, walk: Walk, model: "Model") -> None:
        if self.walk and self.walk is walk:
            self.walk.use_model(model)
            if self.panel.editor and self.in_view and not self.panel.editor.proposal.from_file:
                self.panel.editor.proposal.model = model
                self.panel.open(self.panel.editor, self.panel.sketch)
            self.walk.read_ahead()

    def _changed(self) -> None:
        super()._changed()
        if self.walk:
            self.count.setText(wording.review_count(self.walk))
