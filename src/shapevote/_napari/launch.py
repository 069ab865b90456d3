"""Opening the widgets, from napari's menus and from `shapevote view`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari

from shapevote._napari.files import read


def open_widget(viewer: Any, name: str) -> Any:
    """Dock one of the plugin's widgets on top of the others, or bring it to the front."""
    dock, widget = viewer.window.add_plugin_dock_widget("shapevote", name, tabify=True)
    dock.show()
    dock.raise_()
    return widget


def open_paths(
    viewer: Any, paths: Sequence[Path], reader: str | None = None, blind: bool | None = None
) -> None:
    """A folder, or nothing, opens in the workbench. Files open as layers, beside Locate."""
    files = [path for path in paths if not path.is_dir()]
    folders = [path for path in paths if path.is_dir()]
    for path in files:
        for data, settings, kind in read(path):
            viewer.add_layer(napari.layers.Layer.create(data, settings, kind))
    if files:
        open_widget(viewer, "Locate")
    if folders or not files:
        bench = open_widget(viewer, "Workbench")
        for folder in folders:
            bench.open_folder(folder, reader, blind)


def run_viewer(paths: Sequence[Path], reader: str | None, blind: bool | None) -> None:
    viewer = napari.Viewer(title="shapevote", show=False)
    try:
        open_paths(viewer, paths, reader, blind)
    except BaseException:
        viewer.close()
        raise
    viewer.show()
    napari.run()
