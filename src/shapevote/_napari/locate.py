"""The widget that runs a model on any image layer."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QVBoxLayout

from shapevote._napari.controls import (
    Chooser,
    ask_folder,
    attempt,
    button,
    column,
    fill,
    release_keyboard,
    spacing_box,
)
from shapevote._napari.correct import CorrectPanel
from shapevote._napari.dock import Dock, JobBar
from shapevote._napari.images import OWN, LayerFrames
from shapevote._napari.pointer import Pointer
from shapevote._napari.sketch import Sketch
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.io.model_file import bundled_models
from shapevote.workbench.editor import Editor
from shapevote.workbench.export import export_objects
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.page import Page
from shapevote.workbench.project import Choices, reader_for
from shapevote.workbench.proposal import Proposal, search_sides
from shapevote.workbench.stacks import track_frames
from shapevote.workbench.tasks import load_ready

if TYPE_CHECKING:
    from shapevote.search.fit import Fit
    from shapevote.search.model import Model

_AS_TRAINED = "as the model was trained"
_NO_STAGE = "the result only"


class Locate(Dock):
    """One set of result layers goes with the image that was searched last. Edits of the others stay saved."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self._pointer: Pointer | None = None
        self.choices = Choices()
        self._results: Callable[[], list[Landmarks]] | None = None
        self._model: Any = None
        self._found: tuple[Model, Page, list[Fit], Sketch] | None = None
        self.images = ComboBox(choices=self._image_choices)
        self.models = Chooser(bundled_models(), self._load, first="choose a model")
        self.every = CheckBox(text="Every object", tooltip="Not only the best.")
        self.sides = ComboBox(choices=[_AS_TRAINED, "never mirror", "both sides"])
        self.track = CheckBox(
            text="Track all frames", value=True, tooltip="Untick to correct the frame in view."
        )
        self.locate_button = button("Locate", self.locate)
        self.objects = ComboBox(
            choices=lambda _: [fit.object for fit in self._found[2]] if self._found else []
        )
        self.stages = ComboBox(choices=self._stage_choices, tooltip="Where each stage left the points.")
        self.votes = CheckBox(text="Votes", tooltip="Show where the forests voted.")
        self.votes.max_width = 70
        self._object_row = column(["Object", self.objects])
        self.panel, self.jobs = CorrectPanel(self._show_workings), JobBar(self)
        for each in (self.images, self.sides, self.every, self.track, self.objects, self.stages, self.votes):
            each.native.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.objects.native.activated.connect(lambda: attempt(self._open_object))
        self.stages.native.activated.connect(lambda: self._show_workings())
        self.votes.changed.connect(lambda: self._show_workings())
        self.images.changed.connect(lambda: self._image_chosen())
        self.spacing = spacing_box(self._change_spacing)
        self.export_button = button(
            "Export…", self._ask_where, "Write the points and measurements as tables."
        )
        self.export_button.max_width = 80
        fill(
            QVBoxLayout(self),
            ["Image", self.images],
            ["Model", self.models.box],
            ["Pixel size, mm", self.spacing],
            ["Sides", self.sides],
            [self.every, self.track],
            [self.locate_button, self.export_button],
            self.jobs,
            self._object_row,
            ["Show", self.stages, self.votes],
            self.panel,
        )
        self._object_row.hide()
        self.panel.open(None, note="Choose an image and a model, then click Locate.")
        self._events = [napari_viewer.layers.events.inserted, napari_viewer.layers.events.removed]
        for event in self._events:
            event.connect(self._layers_changed)
        napari_viewer.dims.events.current_step.connect(self._frame_chosen)
        self.on_close.append(self._release)
        self._offer_tracking()

    def _image_layers(self) -> dict[Any, Any]:
        images = (layer for layer in self.viewer.layers if isinstance(layer, napari.layers.Image))
        return {layer.unique_id: layer for layer in images if not OWN.keys() & layer.metadata.keys()}

    def _image_choices(self, _: Any) -> list[tuple[str, Any]]:
        return [(layer.name, key) for key, layer in reversed(self._image_layers().items())]

    def _stage_choices(self, _: Any) -> list[tuple[str, int]]:
        fit = self.panel.editor.proposal.fit if self._found and self.panel.editor else None
        return [
            (_NO_STAGE, -1),
            *((f"after {step[0]}", n) for n, step in enumerate(fit.steps if fit else ())),
        ]

    def _offer_tracking(self) -> None:
        layer = self._image_layers().get(self.images.value)
        self.track.visible = layer is not None and layer.ndim == 3

    def _layers_changed(self, event: Any) -> None:
        if not isinstance(event.value, napari.layers.Image):
            return
        self.images.reset_choices()
        key = event.value.unique_id
        if key in self._image_layers():
            self.images.value = key
        elif self._pointer and self._pointer.sketch.image_layer.unique_id == key:
            self._clear("The image was closed. Your edits of it are saved.")

    def _image_chosen(self) -> None:
        """Results must never stand under another image's name."""
        self._offer_tracking()
        if self._pointer and self._pointer.sketch.image_layer.unique_id != self.images.value:
            self._clear("Click Locate to search this image. Your edits of the last one are saved.")

    def _frame_chosen(self, _: Any) -> None:
        """A key or a click must never change a frame that is out of sight."""
        if (
            self._found
            and (sketch := self._found[3]).lead
            and sketch.lead != (self._frame_of(sketch.image_layer),)
        ):
            self._clear("Click Locate to search this frame. Your edits of the last one are saved.")

    def _frame_of(self, layer: Any) -> int:
        return int(np.clip(round(layer.world_to_data(self.viewer.dims.point)[0]), 0, layer.data.shape[0] - 1))

    def _clear(self, note: str) -> None:
        self._found = self._results = None
        self._object_row.hide()
        self.panel.open(None, note=note)
        if pointer := self._pointer:
            pointer.handler = None
            # napari may be in the middle of its own change to the list of layers.
            QTimer.singleShot(0, lambda: None if self._results else pointer.sketch.clear())

    def choose(self, choices: Choices) -> None:
        self.choices, self.spacing.value = choices, choices.spacing_mm or 0

    def _change_spacing(self, spacing_mm: float | None) -> None:
        if spacing_mm != self.choices.spacing_mm:
            self.choices = replace(self.choices, spacing_mm=spacing_mm)
            if self._results:
                self.locate()

    def _ask_where(self) -> None:
        if not self._results:
            raise ShapevoteError("click Locate first")
        if folder := ask_folder(self, "Export into a new or empty folder"):
            self.export(folder)

    def export(self, folder: Path) -> None:
        assert self._results
        export_objects(folder, self._results(), self._located_with)
        self.panel.status.setText(f"Wrote the tables to {folder.name}.")

    def _release(self) -> None:
        for event in self._events:
            event.disconnect(self._layers_changed)
        self.viewer.dims.events.current_step.disconnect(self._frame_chosen)
        if self._pointer:
            self._pointer.release()
        self._pointer = None

    def _load(self) -> None:
        self._model = in_thread(load_ready, self.models.value) if self.models.value else None
        if self._model:
            self.wait("model", self._model, lambda _: None)

    def locate(self) -> None:
        key = self.images.value
        if key not in self._image_layers() or not self.models.value:
            raise ShapevoteError("choose a model first" if key else "open an image first")
        layer, every, sides = self._image_layers()[key], self.every.value, self.sides.value
        frames = LayerFrames(layer, self.choices.spacing_mm)
        frame = self._frame_of(layer) if frames.stacked else 0
        if self._model is None or (self._model.done() and self._model.exception()):
            self._load()
        self.forget("model")
        if not self._model.done():
            self.panel.open(None, note="Loading the model. The very first time takes about a minute.")

        def search(model: "Model") -> tuple:
            page = frames.page(frame)
            return model, page, search_sides(model, page.image, every, sides)

        def start(model: "Model") -> None:
            if frames.stacked and self.track.value:
                work = track_frames, model, frames.page, frames.count
                self.jobs.run(lambda found: self._take_tracks(key, model, found), *work, here=True)
            else:
                lead = (frame,) * frames.stacked
                self.wait(
                    "locate", in_thread(search, model), lambda found: self._take_fits(key, lead, *found)
                )

        self.wait("locate", self._model, start)

    def _take_over(self, key: Any) -> Pointer | None:
        """Put the results over an image layer, unless it was deleted or left while the model ran."""
        if (layer := self._image_layers().get(key)) is None or key != self.images.value:
            return None
        self._pointer = self._pointer or Pointer(Sketch(self.viewer, layer))
        self._pointer.move_to(layer)
        self._pointer.handler = None
        self._pointer.sketch.activate()
        release_keyboard(self)
        return self._pointer

    def _take_fits(
        self, key: Any, lead: tuple[int, ...], model: "Model", page: Page, fits: "list[Fit]"
    ) -> None:
        if pointer := self._take_over(key):
            pointer.handler, pointer.sketch.lead = self.panel, lead
            self._found, self._located_with = (model, page, fits, pointer.sketch), model
            name = frame_name(pointer.sketch.image_layer.name, lead[0] if lead else None)
            found = [Landmarks.from_fit(name, fit).on(page.image) for fit in fits]
            self._results = lambda: page.merged(found, model.point_names)
            self.objects.reset_choices()
            self._object_row.setVisible(len(fits) > 1)
            self._open_object()

    def _open_object(self) -> None:
        if self._found:
            model, page, fits, sketch = self._found
            proposal = Proposal.from_fits(model, fits, self.objects.value)
            reader = self.choices.reader or reader_for(page)
            self.panel.open(Editor(page, model.recipe, reader, proposal, bool(self.choices.blind)), sketch)

    def _show_workings(self) -> None:
        editor, sketch = self.panel.editor, self.panel.sketch
        if not (editor and sketch):
            return
        self.stages.reset_choices()
        fit, stage = editor.proposal.fit, self.stages.value
        sketch.put_points("stage", fit.steps[stage][1] if fit and stage >= 0 else np.empty((0, 2)))
        if self.votes.value and fit and editor.proposal.has_votes:
            sketch.show_votes(*fit.vote_map())
        else:
            sketch.remove("votes")
        sketch.keep_screen_sizes()

    def _take_tracks(self, key: Any, model: "Model", found: list[list[Landmarks]]) -> None:
        if pointer := self._take_over(key):
            name = pointer.sketch.image_layer.name
            self._found, self._located_with = None, model
            self._results = lambda: [
                replace(each, image=frame_name(name, n)) for n, seen in enumerate(found) for each in seen
            ]
            pointer.sketch.show_tracks(found, model.recipe)
            frames, objects = sum(map(bool, found)), len({each.object for seen in found for each in seen})
            note = (
                f"Followed {objects} object{'s' * (objects != 1)} in {frames} of {len(found)} frames. "
                "To correct a frame, untick Track all frames and click Locate."
            )
            self.panel.open(None, note=note if frames else "Nothing found.")
