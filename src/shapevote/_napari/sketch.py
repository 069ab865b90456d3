"""The layers that show results over one image layer. They take its placement and are updated in place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari import layers
from napari.utils.transforms import Affine

from shapevote.workbench.editor import Editor
from shapevote.workbench.proposal import outline_links
from shapevote.workbench.stacks import Tracked

COLOURS = {
    "model": "#ff9d1c",
    "refitted": "#ff9d1c",
    "placed": "#19d3ff",
    "accepted": "#3ddc6f",
    "theirs": "#d9a0ff",
}
_MOST_NAMES = 40
_PLACEMENT = ("scale", "translate", "rotate", "shear", "units")
_STYLES: dict[str, tuple[type, dict[str, Any]]] = {
    "votes": (
        layers.Image,
        {
            "metadata": {"votes": True},
            "colormap": "inferno",
            "blending": "additive",
            "interpolation2d": "linear",
        },
    ),
    "outlines": (layers.Vectors, {"vector_style": "line", "edge_color": "#ffe14d", "opacity": 0.8}),
    "90% radius": (
        layers.Points,
        {"face_color": "#ff9d1c26", "border_width": 0, "canvas_size_limits": (0, 10000)},
    ),
    "others": (
        layers.Points,
        {"symbol": "x", "face_color": COLOURS["theirs"], "border_width": 0, "canvas_size_limits": (9, 9)},
    ),
    "stage": (
        layers.Points,
        {"symbol": "diamond", "face_color": "#ff4fa3", "border_width": 0, "canvas_size_limits": (9, 9)},
    ),
    "names": (layers.Points, {"face_color": "transparent", "canvas_size_limits": (18, 18)}),
    "points": (layers.Points, {"border_color": "black", "canvas_size_limits": (8, 8)}),
}


class Sketch:
    """`lead` is the frame that the points lie in, for a stack. `added` hears of each new layer."""

    def __init__(self, viewer: Any, image_layer: Any, prefix: str = "") -> None:
        self.viewer, self.image_layer, self._prefix = viewer, image_layer, prefix
        self.layers: dict[str, Any] = {}
        self.lead: tuple[int, ...] = ()
        self.added: Callable[[Any], None] = lambda layer: None
        self.updating = False
        self._shown: dict[str, Any] = {}
        self._sources = [getattr(image_layer.events, name) for name in (*_PLACEMENT, "affine")]
        for source in self._sources:
            source.connect(self._follow_image)
        viewer.scene.camera.events.zoom.connect(self._keep_lines_thin)

    def release(self) -> None:
        """Stop following the image. The layers stay."""
        for source in self._sources:
            source.disconnect(self._follow_image)
        self.viewer.scene.camera.events.zoom.disconnect(self._keep_lines_thin)

    def remove(self, *roles: str) -> None:
        for role in roles or list(self.layers):
            if (layer := self.layers.pop(role, None)) is not None and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def to_xy(self, world: Sequence[float]) -> np.ndarray:
        return np.array(self.image_layer.world_to_data(world))[:-3:-1]

    def screen_pixel(self) -> np.ndarray:
        """The size of a pixel of the screen, along x and y, in pixels of the image."""
        return 1 / (self.viewer.scene.camera.zoom * np.abs(self.image_layer.scale[:-3:-1]))

    def coordinates(self, xy: np.ndarray) -> np.ndarray:
        return np.column_stack([np.tile(self.lead, (len(xy), 1)), xy[:, ::-1]])

    def fit_view(self) -> None:
        """Fill the canvas with this image, whatever other layers there are."""
        self.viewer.fit_to_view(layers=[self.image_layer])

    def look_at(self, xy: np.ndarray, zoom: float) -> None:
        camera = self.viewer.scene.camera
        camera.center = tuple(self.image_layer.data_to_world(self.coordinates(xy)[0]))[-2:]
        camera.zoom *= zoom

    def _follow_image(self) -> None:
        for role, layer in self.layers.items():
            for name in _PLACEMENT if role != "votes" else ():
                if not np.array_equal(getattr(layer, name), value := getattr(self.image_layer, name)):
                    setattr(layer, name, value)
            if role != "votes" and not np.array_equal(layer.affine.affine_matrix, self._affine()):
                layer.affine = self._affine()

    def _affine(self) -> np.ndarray:
        return np.array(self.image_layer.affine.affine_matrix)

    def _keep_lines_thin(self) -> None:
        if (layer := self.layers.get("outlines")) is not None:
            width = 1.5 * float(self.screen_pixel().mean())
            if not 0.8 < layer.edge_width / width < 1.25:
                layer.edge_width = width

    @contextmanager
    def _editing(self) -> Iterator[None]:
        self.updating = True
        try:
            yield
        finally:
            self.updating = False

    def put(self, role: str, data: np.ndarray, **settings: Any) -> None:
        """Show data in a role's layer, which is made when first needed and again if the user deleted it."""
        layer = self.layers.get(role)
        if layer is not None and layer in self.viewer.layers:
            before = self._shown[role]
            resized = len(data) != len(layer.data)
            with self._editing():
                for name, value in ({"data": data} | settings).items():
                    if resized or not _equal(before.get(name), value):
                        setattr(layer, name, value)
            before.update(settings, data=data)
        elif len(data) or role == "points":
            kind, style = _STYLES[role]
            placed = {name: getattr(self.image_layer, name) for name in _PLACEMENT} | {
                "affine": self._affine()
            }
            if role == "votes":
                placed = {"units": self.image_layer.units[-2:]}
            else:
                placed |= {"ndim": self.image_layer.ndim} if not len(data) else {}
            layer = kind(data, name=self._prefix + role, **placed | style | settings)
            self.layers[role], self._shown[role] = layer, {"data": data} | settings
            above = [self.layers.get(other) for other in list(_STYLES)[list(_STYLES).index(role) + 1 :]]
            places = [self.viewer.layers.index(each) for each in above if each in self.viewer.layers]
            self.viewer.layers.insert(min(places, default=len(self.viewer.layers)), layer)
            self.added(layer)
            self._keep_lines_thin()
            self.activate()

    def forget_shown(self, role: str) -> None:
        """Make the next `put` set everything, because the layer was changed from outside."""
        self._shown[role] = {}

    def activate(self) -> None:
        """Select the points, so that clicks and keys reach them."""
        if (points := self.layers.get("points")) is not None and points in self.viewer.layers:
            self.viewer.layers.selection.active = points

    def put_points(self, role: str, xy: np.ndarray) -> None:
        self.put(role, self.coordinates(xy[np.isfinite(xy[:, 0])]))

    def segments(self, points: np.ndarray, links: Sequence[tuple[int, int]]) -> np.ndarray:
        ends = points[np.array(links, int).reshape(-1, 2)]
        start, end = (self.coordinates(each) for each in ends[np.isfinite(ends).all((1, 2))].swapaxes(0, 1))
        return np.stack([start, end - start], axis=1)

    def move(self, editor: Editor, links: Sequence[tuple[int, int]] = ()) -> None:
        """Follow a drag with only what must keep up."""
        self.put_points("points", editor.points)
        self.put("outlines", self.segments(editor.points, [*outline_links(editor.recipe), *links]))

    def show(self, editor: Editor, links: Sequence[tuple[int, int]] = ()) -> None:
        points, names = editor.points, np.array(editor.names, str)
        present = np.flatnonzero(np.isfinite(points[:, 0]))
        origins = [editor.origins[number] for number in present]
        dense = len(names) > 3 * _MOST_NAMES
        self.put(
            "points",
            self.coordinates(points[present]),
            features={
                "point": present,
                "name": names[present],
                "origin": np.array(origins, str),
                "object": np.full(len(present), editor.proposal.object),
            },
            face_color=[COLOURS[origin] for origin in origins] or "white",
            canvas_size_limits=(5, 5) if dense else (8, 8),
            metadata={"point_names": editor.names, "image_path": editor.page.path},
        )
        self.put("outlines", self.segments(points, [*outline_links(editor.recipe), *links]))
        doubtful = np.flatnonzero(editor.radius > 0)
        self.put("90% radius", self.coordinates(points[doubtful]), size=2 * editor.radius[doubtful])
        others = [*editor.other_points.values(), *editor.proposal.others.values(), np.empty((0, 2))]
        self.put_points("others", np.concatenate(others))
        self._show_names(editor, present)

    def _show_names(self, editor: Editor, present: np.ndarray) -> None:
        """Name every point if there are few, or else each part; and ring the current point."""
        captions = {n: editor.names[n] for n in present.tolist()} if len(editor.names) <= _MOST_NAMES else {}
        for place, part in enumerate(() if captions else editor.recipe.parts):
            members = present[present // len(editor.recipe.points) == place]
            if len(members):
                captions[int(members[editor.points[members, 0].argmax()])] = part
        if editor.current in present:
            captions.setdefault(editor.current, editor.names[editor.current] * (not editor.recipe.parts))
        self.put(
            "names",
            self.coordinates(editor.points[list(captions)]),
            border_color=["white" if n == editor.current else "transparent" for n in captions] or "white",
            text=caption_style([f"   {caption}" for caption in captions.values()]),
        )

    def show_tracks(
        self, found: Sequence[Tracked], names: Sequence[str], links: Sequence[tuple[int, int]]
    ) -> None:
        """Show the objects of every frame of a stack at once."""
        points, segments = [np.empty((0, 3))], [np.empty((0, 2, 3))]
        for each in found:
            self.lead = (each.frame,)
            points.append(self.coordinates(each.points))
            segments.append(self.segments(each.points, links))
        features = {
            "point": np.tile(np.arange(len(names)), len(found)),
            "name": np.tile(np.array(names, str), len(found)),
            "object": np.repeat([str(each.id) for each in found], len(names)),
        }
        self.remove("90% radius", "others", "names", "stage", "votes")
        metadata = {"point_names": names, "image_name": self.image_layer.name}
        self.put(
            "points",
            np.concatenate(points),
            features=features,
            face_color=COLOURS["model"],
            metadata=metadata,
        )
        self.put("outlines", np.concatenate(segments))

    def show_votes(self, votes: np.ndarray, to_image_xy: np.ndarray) -> None:
        """Lay a vote map over the image. The 2x3 `to_image_xy` takes the map's (x, y) to the image's."""
        corners = np.array([[0, 0], [0, 1], [1, 0]]) @ to_image_xy[:, :2].T + to_image_xy[:, 2]
        origin, *ends = (
            np.array(self.image_layer.data_to_world(at))[-2:] for at in self.coordinates(corners)
        )
        affine = Affine(linear_matrix=np.column_stack([end - origin for end in ends]), translate=origin)
        self.put("votes", votes, affine=affine, contrast_limits=(0, float(votes.max()) or 1.0))


def caption_style(string: Any) -> dict[str, Any]:
    return {"string": string, "size": 8, "color": "white", "anchor": "upper_left"}


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    return bool(np.array_equal(one, other))
