"""A set of result layers over one image layer. They take its placement, and are updated in place."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari import layers

from shapevote._napari.images import OWN
from shapevote._napari.units import keep_units_alike

COLOURS = {
    "model": "#ff9d1c",
    "refitted": "#ff9d1c",
    "placed": "#19d3ff",
    "accepted": "#3ddc6f",
    "theirs": "#d9a0ff",
}
_PLACEMENT = ("scale", "translate", "rotate", "shear", "units")
_VOTE_COLOURS = {"name": "votes", "colors": ["#7a1fa200", "#7a1fa2b0", "#ff5a1fe0", "#ffff80ff"]}
# From the bottom of the layer list to the top.
_STYLES: dict[str, tuple[type, dict[str, Any]]] = {
    "votes": (
        layers.Image,
        {"colormap": _VOTE_COLOURS, "gamma": 0.5, "interpolation2d": "linear", "metadata": OWN},
    ),
    "outlines": (layers.Vectors, {"vector_style": "line", "edge_color": "#2f7dff", "opacity": 1}),
    "90% radius": (
        layers.Points,
        {"face_color": "transparent", "border_color": "#ff9d1c90", "border_width_is_relative": False},
    ),
    "others": (layers.Points, {"symbol": "x", "face_color": COLOURS["theirs"], "border_width": 0}),
    "stage": (layers.Points, {"symbol": "diamond", "face_color": "#ffee33", "border_color": "black"}),
    "clicks": (layers.Points, {"symbol": "square", "face_color": COLOURS["placed"], "border_width": 0}),
    "points": (layers.Points, {"border_color": "black", "border_width": 0.12}),
    "measures": (layers.Vectors, {"vector_style": "line", "opacity": 1}),
    "name plates": (layers.Vectors, {"vector_style": "line", "edge_color": "black", "opacity": 0.65}),
    "names": (layers.Points, {"face_color": "transparent", "border_width": 0.1}),
}
_WIDTHS = {"outlines": "edge_width", "measures": "edge_width", "90% radius": "border_width"}
_SCREEN_SIZES_PX = {
    "outlines": 1.6,
    "measures": 1.6,
    "90% radius": 1,
    "others": 9,
    "stage": 9,
    "clicks": 10,
    "names": 19,
    "points": 8,
}


class Overlays:
    """One layer for each role, made when it is first needed and again if the user deletes it.

    Attributes
    ----------
    lead : the frame that the points lie in, for a stack
    added : hears of each new layer
    updating : whether a layer's change is this object's doing and not the user's
    dense : whether the points are so many that they are drawn smaller
    """

    def __init__(self, viewer: Any, image_layer: Any) -> None:
        self.viewer, self.image_layer = viewer, image_layer
        self.layers: dict[str, Any] = {}
        self.lead: tuple[int, ...] = ()
        self.added: Callable[[Any], None] = lambda layer: None
        self.updating = self.dense = False
        self._settings: dict[str, dict[str, Any]] = {}
        self._camera = viewer.scene.camera
        self._view_before_looking: tuple[Any, float] | None = None
        self._listen("connect")

    def _listen(self, verb: str) -> None:
        for name in (*_PLACEMENT, "affine"):
            getattr(getattr(self.image_layer.events, name), verb)(self._follow_image)
        getattr(self.image_layer.events.visible, verb)(self._show_with_image)
        getattr(self._camera.events.zoom, verb)(self.zoomed)

    def release(self) -> None:
        """Stop following the image. The layers stay."""
        self._listen("disconnect")

    def move_to(self, image_layer: Any) -> None:
        """Lie over another image. Layers are slow to make, so they are kept unless they cannot fit it."""
        if image_layer.ndim != self.image_layer.ndim:
            self.remove()
        self.release()
        self.image_layer = image_layer
        self._listen("connect")
        self._follow_image()
        stack = self.viewer.layers
        own = [layer for layer in stack if layer in self.layers.values()]
        later = stack[stack.index(image_layer) + 1 :]
        covered = any(isinstance(layer, layers.Image) and layer not in own for layer in later)
        # Under another image, its points would seem to be that image's.
        if covered or any(layer not in later for layer in own):
            stack.move(stack.index(image_layer), len(stack))
            if own:
                stack.move_multiple([stack.index(layer) for layer in own], len(stack))

    def replace_image(self, pixels: np.ndarray, settings: dict[str, Any], usual: tuple[float, float]) -> None:
        """Show other pixels in the image layer, zoomed and with its contrast changed as the user had these.

        `usual` is the contrast that the present pixels came with.
        """
        layer, before = self.image_layer, self.image_layer.extent.world
        centre, zoom = self._view_before_looking or (self._camera.center, self._camera.zoom)
        low, high = settings["contrast_limits"]
        contrast = low + (high - low) * (np.array(layer.contrast_limits) - usual[0]) / (usual[1] - usual[0])
        layer.data, self._view_before_looking = pixels, None
        layer.reset_contrast_limits_range()
        layer.name, layer.metadata, layer.contrast_limits = (
            settings["name"],
            settings["metadata"],
            contrast.tolist(),
        )
        if tuple(layer.scale) != settings["scale"]:
            layer.scale = settings["scale"]
        if (str(layer.units[0]) == "pixel") != (settings["units"][0] == "pixel"):
            layer.units = settings["units"]
        keep_units_alike(self.viewer.layers)
        sizes = [np.maximum(np.ptp(extent, axis=0), 1e-6) for extent in (before, layer.extent.world)]
        canvas = np.array(self.viewer.canvas.size)
        self._camera.center = tuple(layer.extent.world[0] + (centre[-2:] - before[0]) * sizes[1] / sizes[0])
        self._camera.zoom = zoom * (canvas / sizes[1]).min() / (canvas / sizes[0]).min()

    def remove(self, *roles: str) -> None:
        going = [self.layers.pop(role) for role in roles or list(self.layers) if role in self.layers]
        if going := [layer for layer in going if layer in self.viewer.layers]:
            with self.viewer.layers.batched_update():  # napari collects garbage once, not for each layer.
                for layer in going:
                    self.viewer.layers.remove(layer)

    def to_xy(self, world: Sequence[float]) -> np.ndarray:
        return np.array(self.image_layer.world_to_data(world))[:-3:-1]

    def coordinates(self, xy: np.ndarray) -> np.ndarray:
        return np.column_stack([np.tile(self.lead, (len(xy), 1)), xy[:, ::-1]])

    def screen_pixel(self) -> np.ndarray:
        """The size of a pixel of the screen, along x and y, in pixels of the image."""
        return 1 / (self._camera.zoom * np.abs(self.image_layer.scale[:-3:-1]))

    def look_at(self, xy: np.ndarray, zoom: float) -> None:
        """Go to a point. Unlike the user's own zoom, this lasts only until the next image."""
        self._view_before_looking = self._view_before_looking or (self._camera.center, self._camera.zoom)
        self._camera.center = tuple(self.image_layer.data_to_world(self.coordinates(xy)[0]))[-2:]
        self._camera.zoom *= zoom

    def bring_into_view(self, xy: np.ndarray) -> None:
        """Pan to a (2,) place, unless it can be seen already."""
        offset_px = (xy - self.to_xy((*self.lead, *self._camera.center[-2:]))) / self.screen_pixel()
        if (np.abs(offset_px) > 0.45 * np.array(self.viewer.canvas.size)[::-1]).any():
            self.look_at(xy[None], zoom=1)

    def activate(self) -> None:
        """Select the image, so that clicks and keys arrive, and its contrast is the control on show."""
        if self.image_layer in self.viewer.layers and self.viewer.layers.selection.active != self.image_layer:
            self.viewer.layers.selection.active = self.image_layer

    def _placement(self) -> dict[str, Any]:
        placement = {name: getattr(self.image_layer, name) for name in _PLACEMENT}
        return placement | {"affine": np.array(self.image_layer.affine.affine_matrix)}

    def _follow_image(self) -> None:
        self.remove("votes")
        for name, value in self._placement().items():
            for layer in self.layers.values():
                now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
                if str(now) != str(value) if name == "units" else not np.array_equal(now, value):
                    setattr(layer, name, value)

    def _show_with_image(self) -> None:
        for layer in self.layers.values():
            layer.visible = self.image_layer.visible

    def _show_plates_with_names(self) -> None:
        if "name plates" in self.layers:
            self.layers["name plates"].visible = self.layers["names"].visible

    def zoomed(self) -> None:
        self.keep_screen_sizes()

    def keep_screen_sizes(self) -> None:
        """napari sizes points and lines in image pixels, so zooming in would let them hide the anatomy."""
        pixel = float(self.screen_pixel()[0])
        for role, size_px in _SCREEN_SIZES_PX.items():
            if (layer := self.layers.get(role)) is not None and len(layer.data):
                name = _WIDTHS.get(role, "size")
                size = size_px * pixel * (0.55 if self.dense and name == "size" else 1)
                if not np.allclose(getattr(layer, name), size, rtol=0.2, atol=0):
                    setattr(layer, name, size)

    def put(self, role: str, data: np.ndarray, **settings: Any) -> None:
        """Show data in a role's layer. Each change of a layer is slow, so only what differs is set."""
        layer = self.layers.get(role)
        if layer is None or layer not in self.viewer.layers:
            if len(data) or role == "points":
                self._add(role, data, settings)
            return
        self.updating = True
        try:
            if data.shape != layer.data.shape or role == "votes":
                layer.data, self._settings[role] = data, {}
            elif not np.array_equal(data, layer.data):
                # Assigning `data` would have napari work out the whole viewer's extent again.
                layer.data[:] = data
                layer.refresh(thumbnail=False, highlight=False, extent=False)
            for name, value in settings.items():
                if not _equal(self._settings[role].get(name), value):
                    setattr(layer, name, value)
            self._settings[role] |= settings
        finally:
            self.updating = False

    def forget_settings(self, role: str) -> None:
        """Make the next `put` set everything, because the layer was changed from outside."""
        self._settings[role] = {}

    def _add(self, role: str, data: np.ndarray, settings: dict[str, Any]) -> None:
        kind, style = _STYLES[role]
        placed = {"units": self.image_layer.units[-2:]} if kind is layers.Image else self._placement()
        if kind is layers.Points:
            placed |= {"ndim": self.image_layer.ndim, "canvas_size_limits": (0, 10000)}
        layer = self.layers[role] = kind(data, name=role, **placed | style | settings)
        self._settings[role] = settings
        stack, roles = self.viewer.layers, list(_STYLES)
        above = [self.layers.get(other) for other in roles[roles.index(role) + 1 :]]
        stack.append(layer)  # Inserting it in its place would have Qt warn the user about its list model.
        if places := [stack.index(each) for each in above if each in stack]:
            stack.move(len(stack) - 1, min(places))
        if role == "names":
            layer.events.visible.connect(self._show_plates_with_names)
        self.added(layer)
        self.activate()


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    return bool(np.array_equal(one, other))
