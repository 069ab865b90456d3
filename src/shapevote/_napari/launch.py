"""Opening the widgets, from napari's menus and from `shapevote view`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from shapevote._napari.dock import open_widget
from shapevote._napari.files import read
from shapevote._napari.units import watch_units
from shapevote.workbench.project import Choices

_ROOMY_WINDOW = (1366, 768)


def open_paths(viewer: Any, paths: Sequence[Path], choices: Choices) -> None:
    """A folder, or nothing, opens in the workbench. Files open as layers, beside Locate."""
    files = [path for path in paths if not path.is_dir()]
    folders = [path for path in paths if path.is_dir()]
    watch_units(viewer)
    for path in files:
        for data, settings, kind in read(path, choices.spacing_mm, choices.pts_convention):
            viewer.add_layer(napari.layers.Layer.create(data, settings, kind))
    if files:
        open_widget(viewer, "Locate").choose(choices)
    if folders or not files:
        bench = open_widget(viewer, "Workbench")
        for folder in folders:
            bench.open_folder(folder, choices)


def run_viewer(paths: Sequence[Path], choices: Choices) -> None:
    viewer = napari.Viewer(title="shapevote", show=False)
    try:
        open_paths(viewer, paths, choices)
    except BaseException:
        viewer.close()
        raise
    viewer.show()
    width, height = viewer.window.geometry()[2:]
    screen = QApplication.primaryScreen().availableSize()
    roomy = min(_ROOMY_WINDOW[0], screen.width()), min(_ROOMY_WINDOW[1], screen.height())
    if width < roomy[0]:  # napari's first window leaves the image little room beside a dock.
        viewer.window.resize(roomy[0], max(height, roomy[1]))
    napari.run()
