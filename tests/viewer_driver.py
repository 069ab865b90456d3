"""Works a real napari window with mouse and key events, for tests, screenshots and benchmarks."""

import os
import time

import cv2
import napari
import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QApplication, QOpenGLWidget

from shapevote._napari.dock import open_widget
from shapevote.simulate.films import simulate_film

LEFT = Qt.MouseButton.LeftButton


def write_films(folder, count, first_seed=0):
    """Save simulated knees with no labels, and return their true points by file name."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for number in range(count):
        image, truth[f"knee-{number:02}.png"] = simulate_film(first_seed + number)
        cv2.imwrite(str(folder / f"knee-{number:02}.png"), image.pixels)
    return truth


class Driver:
    def __init__(self):
        self.viewer = napari.Viewer(title="shapevote")
        self.window = next(
            w for w in QApplication.topLevelWidgets() if w.windowTitle() == "shapevote" and w.isVisible()
        )
        self.viewer.window.set_geometry(0, 0, 1366, 768)
        self.window.activateWindow()
        self.canvas = self.window.findChild(QOpenGLWidget)
        self.dock = None

    def open(self, name, wait=True):
        self.dock = open_widget(self.viewer, name)
        self.until(lambda: not (wait and self.dock.waiting()))
        return self.dock

    def clear(self):
        for name, widget in list(self.viewer.window.dock_widgets.items()):
            if "shapevote" in name:
                self.viewer.window.remove_dock_widget(widget)
        self.viewer.layers.clear()
        self.dock = None

    def until(self, condition, timeout_s=240):
        deadline = time.monotonic() + timeout_s
        QApplication.processEvents()
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("the viewer did not get there")
            time.sleep(0.002)
            QApplication.processEvents()

    def settle(self):
        """Wait until the widget has nothing in the background."""
        self.until(lambda: not (self.dock and self.dock.waiting()))

    def _pixel(self, layer, xy):
        camera = self.viewer.scene.camera
        world = np.array(layer.data_to_world((*[0] * (layer.ndim - 2), xy[1], xy[0])))[-2:]
        row, column = (world - camera.center[-2:]) * camera.zoom
        return QPoint(round(self.canvas.width() / 2 + column), round(self.canvas.height() / 2 + row))

    def click(self, layer, xy):
        QTest.mouseClick(self.canvas, LEFT, pos=self._pixel(layer, xy))

    def drag(self, layer, start_xy, end_xy, steps=3, during=lambda: None, modifier=None):
        held = getattr(Qt.KeyboardModifier, f"{modifier or 'No'}Modifier")
        QTest.mousePress(self.canvas, LEFT, held, pos=self._pixel(layer, start_xy))
        for xy in np.linspace(start_xy, end_xy, steps + 1)[1:]:
            time.sleep(0.02)  # The canvas drops moves that come faster.
            QTest.mouseMove(self.canvas, self._pixel(layer, xy))
            QApplication.processEvents()
        during()
        QTest.mouseRelease(self.canvas, LEFT, pos=self._pixel(layer, end_xy))

    def key(self, name, modifier=None, wait=True):
        """Press a key wherever the keyboard is: in an open menu, or else in the window."""
        target = QApplication.activePopupWidget() or self.window.focusWidget() or self.window
        held = getattr(Qt.KeyboardModifier, f"{modifier or 'No'}Modifier")
        QTest.keyClick(target, getattr(Qt.Key, f"Key_{name}"), held)
        if wait:
            self.settle()

    def type(self, field, text):
        field = getattr(field, "native", field)
        QTest.mouseClick(field, LEFT)
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)

    def press(self, caption, wait=True):
        """Click the visible button, tick box or tool with this caption."""
        (found,) = (
            b for b in self.dock.findChildren(QAbstractButton) if b.text() == caption and b.isVisible()
        )
        QTest.mouseClick(found, LEFT, pos=QPoint(10, found.height() // 2))
        if wait:
            self.settle()

    def choose(self, box, caption):
        box = getattr(box, "native", box)
        box.setCurrentText(caption)
        assert box.isVisible() and box.currentText() == caption
        box.activated.emit(box.currentIndex())
        self.settle()

    def tab(self, caption, tabs=None):
        bar = (tabs or self.dock.tabs).tabBar()
        (index,) = (n for n in range(bar.count()) if caption in bar.tabText(n))
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())
        self.settle()

    def row(self, table, number, column=0):
        table.scrollTo(table.model().index(number, column))
        QTest.mouseClick(
            table.viewport(), LEFT, pos=table.visualRect(table.model().index(number, column)).center()
        )
        self.settle()

    def look(self, name):
        """Keep a picture of the window, if SHAPEVOTE_SCREENS names a folder for them."""
        if folder := os.environ.get("SHAPEVOTE_SCREENS"):
            self.screenshot(f"{folder}/{name}.png")

    def screenshot(self, path):
        QTest.qWait(100)
        self.viewer.window.screenshot(str(path), flash=False)
