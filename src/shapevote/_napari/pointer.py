"""Clicks, drags and keys on a sketch's layers, passed to whichever panel is in charge of them."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from qtpy.QtCore import QTimer

from shapevote._napari.controls import attempt
from shapevote._napari.sketch import Sketch
from shapevote.outlines.editing import distance_across, sliding_curve_of
from shapevote.workbench.editor import Editor

_REACH_PX = 9
_CLICK_SLIP_PX = 4
KEYS = (
    *("Enter", "Shift-Enter", "Delete", "Backspace", "Up", "Down", "Left", "Right", "Shift-Up", "Shift-Down"),
    *("A", "C", "F", "M", "R", "T", "U", "Control-Z", "Control-Shift-Z"),
)


class Handler(Protocol):
    keys: dict[str, Callable[[], Any]]

    @property
    def editor(self) -> Editor | None: ...
    def clicked(self, xy: np.ndarray, near: int | None) -> None: ...
    def closed(self) -> None: ...
    def dropped(self, number: int, xy: np.ndarray, whole: bool = False) -> None: ...
    def deleted(self, numbers: list[int]) -> None: ...
    def refresh(self) -> None: ...


class Pointer:
    """Bindings are on the layers, so other layers in the viewer keep napari's own keys.

    The layers stay in napari's pan and zoom mode: a drag on a point moves it, and a drag elsewhere pans.
    """

    def __init__(self, sketch: Sketch, handler: Handler | None = None) -> None:
        self.sketch, self.handler = sketch, handler
        self._bound: list[Any] = []
        sketch.added = self._bind
        self._bind(sketch.image_layer)

    def _bind(self, layer: Any) -> None:
        self._bound.append(layer)
        layer.mouse_drag_callbacks.append(self._on_press)
        for key in self._keys(layer):
            layer.bind_key(key, lambda _, key=key: self._on_key(key), overwrite=True)
        layer.events.data.connect(self._on_napari_edit)

    def _keys(self, layer: Any) -> list[str]:
        """Left and Right step through a stack's frames."""
        return [key for key in KEYS if layer.ndim == 2 or key not in ("Left", "Right")]

    def release(self) -> None:
        while self._bound:
            self._unbind(self._bound[-1])
        self.handler = None
        self.sketch.release()

    def _unbind(self, layer: Any) -> None:
        self._bound.remove(layer)
        layer.mouse_drag_callbacks.remove(self._on_press)
        layer.events.data.disconnect(self._on_napari_edit)
        for key in self._keys(layer):
            layer.bind_key(key, None, overwrite=True)

    def move_to(self, image_layer: Any) -> None:
        self._unbind(self.sketch.image_layer)
        self.sketch.move_to(image_layer)
        self._bind(image_layer)

    def _on_key(self, key: str) -> None:
        if self.handler and key in self.handler.keys:
            self._act(self.handler.keys[key])

    def _act(self, action: Callable[..., Any], *arguments: Any) -> None:
        attempt(action, *arguments)
        if self.handler:
            self.handler.refresh()

    def _nearest(self, editor: Editor, xy: np.ndarray) -> int | None:
        apart_px = np.linalg.norm((editor.points - xy) / self.sketch.screen_pixel(), axis=1)
        if (apart_px <= _REACH_PX).any():
            return int(np.nanargmin(apart_px))
        # An outline can be taken hold of between its points too.
        on_screen, at = editor.points / self.sketch.screen_pixel(), xy / self.sketch.screen_pixel()
        for indices, _ in editor.recipe.sliding_curves:
            curve = sliding_curve_of(editor.recipe, indices[0])
            if curve and distance_across(on_screen, curve, at) <= _REACH_PX / 2:
                return indices[int(np.nanargmin(apart_px[indices]))]
        return None

    def _closes_trace(self, xy: np.ndarray) -> bool:
        clicks = self.sketch.clicks
        return len(clicks) > 2 and bool(
            np.linalg.norm((clicks[0] - xy) / self.sketch.screen_pixel()) <= _CLICK_SLIP_PX + 2
        )

    def _on_press(self, layer: Any, event: Any) -> Iterator[None]:
        handler, sketch = self.handler, self.sketch
        editor = handler.editor if handler else None
        if not (handler and editor) or event.button != 1 or layer.mode != "pan_zoom":
            return
        if sketch.lead and round(sketch.image_layer.world_to_data(event.position)[0]) != sketch.lead[0]:
            return
        pressed_at, xy = np.array(event.pos), sketch.to_xy(event.position)
        near, moved, whole = self._nearest(editor, xy), False, "Shift" in event.modifiers
        offset = 0 if near is None else editor.points[near] - xy
        yield
        while event.type == "mouse_move":
            if not moved and np.linalg.norm(event.pos - pressed_at) > _CLICK_SLIP_PX:
                moved = True
                if near is not None and not attempt(editor.grab):
                    near = None
            event.handled = near is not None or not moved
            if moved and near is not None and handler.editor is editor:
                editor.drag(near, sketch.to_xy(event.position) + offset, whole)
                sketch.move(editor)
            yield
        if handler is not self.handler or handler.editor is not editor:
            return
        on_image = ((xy >= -0.5) & (xy <= np.array(editor.page.image.pixels.shape[::-1]) - 0.5)).all()
        if not moved and self._closes_trace(xy):
            self._act(handler.closed)
        elif not moved and (on_image or near is not None):
            self._act(handler.clicked, xy, near)
        elif moved and near is not None:
            self._act(handler.dropped, near, sketch.to_xy(event.position) + offset, whole)

    def _on_napari_edit(self, event: Any) -> None:
        """Take in what napari's own add, move and delete tools did to the points."""
        handler, layer = self.handler, self.sketch.layers.get("points")
        editor = handler.editor if handler else None
        if self.sketch.updating or not (handler and editor and layer is not None):
            return
        if event.source is not layer or event.action not in ("added", "changed", "removed"):
            return
        xy, numbers = layer.data[:, :-3:-1].copy(), list(layer.features["point"])
        present = np.flatnonzero(np.isfinite(editor.points[:, 0])).tolist()
        if event.action == "added":
            attempt(handler.clicked, xy[-1], None)
        elif event.action == "removed":
            attempt(handler.deleted, sorted(set(present) - set(numbers)))
        elif numbers == present:
            for row in np.flatnonzero(np.abs(xy - editor.points[present]).max(1) > 1e-3):
                attempt(handler.dropped, present[row], xy[row])
        self.sketch.forget_settings("points")
        QTimer.singleShot(0, handler.refresh)  # napari is still in the middle of its own change.
