"""Waiting for background work without blocking the window."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from napari.layers import Points, Shapes
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QMainWindow,
    QOpenGLWidget,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from shapevote._napari.controls import attempt, button, fill, notify, text
from shapevote._napari.images import image_under
from shapevote._napari.units import on_insert, watch_units
from shapevote.core.errors import Cancelled, ShapevoteError
from shapevote.workbench.jobs import Job

_POLL_MS = 10


def open_widget(viewer: Any, name: str) -> Any:
    """Dock one of the plugin's widgets on top of the others, or bring it to the front."""
    dock, widget = viewer.window.add_plugin_dock_widget("shapevote", name, tabify=True)
    dock.show()
    dock.raise_()
    return widget


class Dock(QWidget):
    """A docked widget that waits for background work without blocking, and lets go of it when closed."""

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.viewer = viewer
        self.on_close: list[Callable[[], Any]] = []
        self._waits: dict[str, tuple[Future, Callable, Callable]] = {}
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.setMinimumWidth(350)
        self.setContentsMargins(0, 0, 5, 0)
        watch_units(viewer)
        on_insert(viewer, self._place_new_layer)
        self.on_close.append(lambda: viewer.layers.events.inserted.disconnect(self._place_new_layer))

    def _place_new_layer(self, event: Any) -> None:
        """Give a new, empty layer its image's scale and units, or napari would warn that they differ."""
        layer, image = event.value, image_under(self.viewer)
        is_new = (
            isinstance(layer, Points | Shapes) and not len(layer.data) and str(layer.units[-1]) == "pixel"
        )
        if is_new and image is not None and image.ndim == layer.ndim:
            layer.scale, layer.translate, layer.units = image.scale, image.translate, image.units

    def wait(
        self, key: str, future: Future, then: Callable[[Any], Any], failed: Callable[[str], Any] = notify
    ) -> None:
        """Call `then` with the result on the window's thread, unless another wait has taken the same key."""
        self._waits[key] = future, then, failed
        self._timer.start()
        self._finish(key)

    def waiting(self, key: str | None = None) -> bool:
        return key in self._waits if key else bool(self._waits)

    def forget(self, key: str) -> None:
        self._waits.pop(key, None)

    def forget_all(self) -> None:
        self._waits.clear()

    def _poll(self) -> None:
        for key in list(self._waits):
            self._finish(key)
        if not self._waits:
            self._timer.stop()

    def _finish(self, key: str) -> None:
        if key not in self._waits or not self._waits[key][0].done():
            return
        future, then, failed = self._waits.pop(key)
        error = future.exception()
        if error is None:
            attempt(then, future.result())
        elif isinstance(error, Cancelled):
            failed("")
        else:
            cause = str(error) if isinstance(error, ShapevoteError) else f"{type(error).__name__}: {error}"
            failed(" ".join(cause.split()))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        window = self.parentWidget()
        while window is not None and not isinstance(window, QMainWindow):
            window = window.parentWidget()
        centre = window.centralWidget() if window else None
        canvas = centre.findChild(QOpenGLWidget) if centre else None
        if canvas is not None and not canvas.property("shapevote_guarded"):
            # napari 0.10 frees a removed layer's buffers in whichever OpenGL context is current. That is
            # often the window's own, and the next repaint then crashes the process.
            canvas.setProperty("shapevote_guarded", True)
            self.viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent())

    def changeEvent(self, event: QEvent) -> None:
        # napari closes a dock by taking its widget's parent away.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.forget_all()
            for action in self.on_close:
                action()
        super().changeEvent(event)


class JobBar(QWidget):
    """Runs one job at a time, with its progress and a button to cancel it."""

    def __init__(self, dock: Dock) -> None:
        super().__init__()
        self._dock = dock
        self.job: Job | None = None
        self.activity, self.bar = text(), QProgressBar()
        self.cancel_button = button("Cancel", self.cancel)
        self.cancel_button.max_width = 70
        fill(QVBoxLayout(self), self.activity, [self.bar, self.cancel_button])
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_progress)
        dock.on_close.append(self.cancel)
        self.hide()

    def run(
        self, then: Callable[[Any], Any], function: Callable[..., Any], *arguments: Any, here: bool = False
    ) -> None:
        if self.job:
            raise ShapevoteError("wait for the job that is running, or cancel it")

        def finish(result: Any) -> None:
            self._end("")
            then(result)

        self.job = job = Job(function, *arguments, here=here)
        self._show_progress()
        self._timer.start()
        self.show()
        self._dock.wait("job", job.future, finish, self._end)

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self._dock.forget("job")
            self._end("")

    def _end(self, error: str) -> None:
        self.job = None
        self._timer.stop()
        self.hide()
        if error:
            notify(error)

    def _show_progress(self) -> None:
        if self.job:
            done, total, activity = self.job.progress
            self.bar.setRange(0, 1000 if total else 0)
            self.bar.setValue(1000 * done // max(total, 1))
            self.activity.setText(activity)
