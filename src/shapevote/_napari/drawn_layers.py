"""Outlines from napari's own Shapes and Labels layers."""

from typing import Any

import numpy as np
from napari import layers

from shapevote._napari.sketch import Sketch
from shapevote.core.errors import ShapevoteError
from shapevote.core.outline import Outline
from shapevote.outlines.masks import trace_mask

_NAME_COLUMNS = ("name", "label")
_CIRCLE = np.linspace(0, 2 * np.pi, 64, endpoint=False)


def drawn_outlines(sketch: Sketch) -> list[Outline]:
    """The outlines of the selected Shapes or Labels layer, or else of the topmost, in the image's pixels."""
    stack = sketch.viewer.layers
    drawn = [each for each in stack if isinstance(each, layers.Shapes | layers.Labels)]
    if not drawn:
        raise ShapevoteError("first add a Shapes or Labels layer, and draw on it")
    layer = stack.selection.active if stack.selection.active in drawn else drawn[-1]
    if layer.ndim != 2:
        raise ShapevoteError(f"the layer {layer.name!r} has {layer.ndim} dimensions, and outlines need 2")
    shape = sketch.image_layer.data.shape[-2:]
    pieces = _shapes(layer) if isinstance(layer, layers.Shapes) else _labels(layer)
    if not pieces:
        raise ShapevoteError(f"the layer {layer.name!r} holds no outline")
    # Both placements are affine, so three places fix the way from the layer's pixels to the image's.
    origin, *ends = (sketch.to_xy(layer.data_to_world(at)) for at in ((0, 0), (0, 1), (1, 0)))
    return [Outline(name, xy @ (ends - origin) + origin, shape, closed) for name, xy, closed in pieces]


def _shapes(layer: Any) -> list[tuple[str, np.ndarray, bool]]:
    column = next((name for name in _NAME_COLUMNS if name in layer.features), None)
    pieces = []
    for number, (corners, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True)):
        xy = np.asarray(corners, float)[:, ::-1]
        if kind == "ellipse":
            xy = (
                xy.mean(0) + np.column_stack([np.cos(_CIRCLE), np.sin(_CIRCLE)]) @ np.diff(xy[:3], axis=0) / 2
            )
        name = layer.features[column].iloc[number] if column else ""
        pieces.append((name if name and isinstance(name, str) else f"outline_{number + 1}", xy, kind))
    return [(name, xy, kind != "path") for name, xy, kind in pieces if kind != "line"]


def _labels(layer: Any) -> list[tuple[str, np.ndarray, bool]]:
    values = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    outlines = (
        one
        for value in np.unique(values[values > 0])
        for one in trace_mask(f"label_{value}", values == value)
    )
    return [(each.name, each.vertices, True) for each in outlines]
