"""Images in millimetres and in pixels in one viewer, which napari can draw only in one unit."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from napari import layers


def watch_units(viewer: Any = None) -> None:
    """From now on, call `keep_units_alike` when a layer is added to a viewer, by default the current one."""
    if viewer := viewer or napari.current_viewer():
        on_insert(viewer, _on_insert)


def on_insert(viewer: Any, callback: Callable[[Any], None]) -> None:
    """Hear of a new layer before the canvas does, which would warn at once if its units differ."""
    inserted = viewer.layers.events.inserted
    inserted.connect(callback, after=inserted.callbacks[0], position="first")


def _on_insert(event: Any) -> None:
    keep_units_alike(event.source)


def keep_units_alike(stack: Any) -> None:
    """Beside an image that has no pixel size, show all but others' images in pixels. Lengths stay in mm."""
    if not any(isinstance(layer, layers.Image) and _in_pixels(layer) for layer in stack):
        return
    for layer in stack:
        # What is drawn on an image must shrink with it, whoever made that layer.
        is_foreign = (
            isinstance(layer, layers.Image) and not {"shapevote", "point_names"} & layer.metadata.keys()
        )
        if not (is_foreign or _in_pixels(layer)):
            if "shapevote" in layer.metadata:
                layer.metadata["shapevote"]["spacing"] = spacing_of(layer)
            factors = np.append(np.ones(layer.ndim - 2), [abs(layer.scale[-1])] * 2)
            layer.scale, layer.translate = layer.scale / factors, layer.translate / factors
            layer.units = ("pixel",) * layer.ndim


def _in_pixels(layer: Any) -> bool:
    return str(layer.units[-1]) == "pixel"


def spacing_of(layer: Any) -> tuple[float, float] | None:
    """An image layer's (row, column) spacing in millimetres, if it has or had one."""
    if not all(unit.is_compatible_with("mm") for unit in layer.units[-2:]):
        return layer.metadata.get("shapevote", {}).get("spacing")
    row, column = (
        float((abs(step) * unit).to("mm").magnitude)
        for unit, step in zip(layer.units[-2:], layer.scale[-2:], strict=True)
    )
    return row, column
