"""Images as layers, and layers as images. napari's order is (row, column); the library's is (x, y)."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from napari import layers

from shapevote._napari.units import spacing_of
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.io.image import read_image
from shapevote.workbench.guide import display_range
from shapevote.workbench.page import Page
from shapevote.workbench.stacks import VideoArray

OWN = {"managed_by_shapevote": True}
"""The metadata of image layers that a widget keeps changing, and that are not for Locate to search."""


def placement(image: Image, stacked: bool = False) -> dict[str, Any]:
    unit = "mm" if image.spacing else "pixel"
    scale = image.spacing or (image.pixel_aspect, 1.0)
    return {"scale": (1.0,) * stacked + scale, "units": ("pixel",) * stacked + (unit, unit)}


def image_layer_data(
    frames: Sequence[Image], name: str, path: Path | None = None, frame: int | None = None
) -> tuple[Any, dict, str]:
    first, stacked = frames[0], len(frames) > 1
    if any(each.pixels.shape != first.pixels.shape for each in frames):
        raise ShapevoteError(f"{path or name}: the frames differ in size, so they cannot be stacked")
    settings = {
        "name": name,
        "rgb": False,
        "contrast_limits": display_range(first),
        "interpolation2d": "linear",
        "metadata": {"shapevote": {"path": path, "frame": frame}},
    }
    pixels = np.stack([each.pixels for each in frames]) if stacked else first.pixels
    return pixels, settings | placement(first, stacked), "image"


def image_under(viewer: Any) -> Any:
    """The image layer that is in view on top, leaving out pictures of votes."""
    images = (layer for layer in reversed(viewer.layers) if isinstance(layer, layers.Image) and layer.visible)
    return next((layer for layer in images if layer.metadata != OWN), None)


class LayerFrames:
    """The frames of an image layer. It is made on the window's thread, and may then be read on any."""

    def __init__(self, layer: Any, spacing_mm: float | None = None) -> None:
        if layer.ndim not in (2, 3):
            raise ShapevoteError(f"{layer.name}: has {layer.ndim} dimensions; choose an image or a stack")
        self._data, self._rgb = layer.data[0] if layer.multiscale else layer.data, layer.rgb
        self.stacked = layer.ndim == 3
        self.count = len(self._data) if self.stacked else 1
        origin = layer.metadata.get("shapevote", {})
        source = origin.get("path") or layer.source.path
        self._path, self._frame = Path(source) if source else None, origin.get("frame")
        steps = np.abs(layer.scale[-2:]).tolist()
        self._spacing, self._aspect = spacing_of(layer), steps[0] / steps[1]
        self._spacing_source = "layer" if self._spacing else None
        if spacing_mm:  # It serves unless the file has a spacing of its own.
            self._spacing, self._spacing_source = (spacing_mm * self._aspect, spacing_mm), "given"

    def image(self, frame: int) -> Image:
        pixels = np.asarray(self._data[frame] if self.stacked else self._data)
        return Image(
            pixels[..., 2::-1] if self._rgb else pixels, self._spacing, self._spacing_source, self._aspect
        )

    def page(self, frame: int) -> Page:
        """Prefer the file as shapevote reads it: another reader may have lost its polarity and spacing."""
        shown = self.image(frame)
        if self._path and isinstance(self._data, VideoArray):
            return Page(shown, self._path, frame)
        with suppress(ShapevoteError):
            if self._path and self._path.is_file():
                number = frame if self.stacked else self._frame
                image = read_image(self._path, shown.spacing, number or 0)
                if _same_picture(image.pixels, shown.pixels):
                    return Page(image, self._path, number)
        return Page(shown)


def _same_picture(one: np.ndarray, other: np.ndarray) -> bool:
    if one.shape != other.shape:
        return False
    step = max(1, max(one.shape) // 128)
    samples = [pixels[::step, ::step].ravel() for pixels in (one, other)]
    with np.errstate(all="ignore"):
        return bool(np.array_equal(samples[0], samples[1]) or abs(np.corrcoef(samples)[0, 1]) > 0.99)
