"""What is drawn over an image: an editor's points, a model's workings, or a stack's tracks."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari.utils.transforms import Affine
from qtpy.QtCore import QTimer

from shapevote._napari.overlays import COLOURS, Overlays
from shapevote.analysis.drawing import Drawing
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.outlines.editing import drawn_lines, traced_line
from shapevote.workbench.captions import LINE_PX, Caption, captions
from shapevote.workbench.editor import Editor

_PINK = "#ff3d94"  # It shows on bone and on air alike.
_DENSE_FROM = 120
_ZOOM_PAUSE_MS = 200


class Sketch(Overlays):
    def __init__(self, viewer: Any, image_layer: Any) -> None:
        super().__init__(viewer, image_layer)
        self._editor: Editor | None = None
        self._captions: list[Caption] = []
        self._links: Sequence[tuple[int, int]] = ()
        self._draw: Callable[[], list[Drawing]] = list
        self.drawings: list[Drawing] = []
        self._captioned: list[Drawing] = []
        self.clicks = np.empty((0, 2))
        self._after_zoom = QTimer(singleShot=True, interval=_ZOOM_PAUSE_MS)
        self._after_zoom.timeout.connect(self._rename)

    def clear(self) -> None:
        """Show nothing. The layers stay for the next image, since making them again takes a second."""
        self._editor = None
        self.remove("votes")
        for role, layer in list(self.layers.items()):
            if len(layer.data) and layer in self.viewer.layers:
                self.put(role, layer.data[:0])

    def release(self) -> None:
        self._editor = None
        super().release()

    def zoomed(self) -> None:
        super().zoomed()
        self._after_zoom.start()

    def _rename(self) -> None:
        if self._editor and self.layers.get("names") in self.viewer.layers:
            self._show_names(self._editor)
            self.keep_screen_sizes()

    def put_points(self, role: str, xy: np.ndarray) -> None:
        self.put(role, self.coordinates(xy[np.isfinite(xy[:, 0])]))

    def _segments(self, lines: Sequence[np.ndarray]) -> np.ndarray:
        """Polylines as napari's vectors."""
        ends = np.concatenate(
            [np.stack([line[:-1], line[1:]], axis=1) for line in (np.empty((0, 2)), *lines)]
        )
        start, end = (self.coordinates(each) for each in ends[np.isfinite(ends).all((1, 2))].swapaxes(0, 1))
        return np.stack([start, end - start], axis=1)

    def move(self, editor: Editor) -> None:
        """Follow a drag with only what must keep up."""
        self.put_points("points", editor.points)
        self._show_lines(editor)
        self._place_names(editor)

    def _show_lines(self, editor: Editor) -> None:
        links = (editor.points[list(link)] for link in self._links)
        lines = [*drawn_lines(editor.points, editor.recipe), *links, traced_line(self.clicks)]
        self.put("outlines", self._segments(lines))
        self.drawings = self._draw()
        colours = [(*each.colour, 255) for each in self.drawings for line in each.lines for _ in line[1:]]
        vectors = self._segments([line for each in self.drawings for line in each.lines])
        self.put("measures", vectors, **{"edge_color": np.divide(colours, 255)} if colours else {})

    def show(
        self,
        editor: Editor,
        draw: Callable[[], list[Drawing]],
        links: Sequence[tuple[int, int]] = (),
        clicks: Sequence[np.ndarray] = (),
    ) -> None:
        """`draw` gives the measurements. `clicks` are those of an outline that is not yet the editor's."""
        points, radius, names = editor.points, editor.radius, np.array(editor.names, str)
        present = np.flatnonzero(np.isfinite(points[:, 0]))
        origins = [editor.origins[number] for number in present]
        self._editor, self._links, self._draw = editor, links, draw
        self.clicks = np.array([*clicks, *editor.clicks]).reshape(-1, 2)
        self.dense = len(names) >= _DENSE_FROM or bool(editor.recipe.sliding_curves)
        owner = np.full(len(present), editor.proposal.found.object)
        self.put(
            "points",
            self.coordinates(points[present]),
            features={"point": present, "name": names[present], "object": owner},
            face_color=[COLOURS[origin] for origin in origins] or "white",
            metadata={"point_names": editor.names, "image_path": editor.page.path},
        )
        self._show_lines(editor)
        self._captioned = [each for each in self.drawings if each.caption]
        self.put_points("clicks", self.clicks)
        ringed = editor.ringed
        self.put("90% radius", self.coordinates(points[ringed]), size=2 * radius[ringed])
        others = [
            *editor.other_points.values(),
            *(each.points for each in editor.proposal.others),
            np.empty((0, 2)),
        ]
        self.put_points("others", np.concatenate(others))
        self._show_names(editor)
        self.keep_screen_sizes()

    def _anchors(self, editor: Editor) -> np.ndarray:
        return np.vstack([editor.points, *(each.anchor for each in self._captioned)])

    def _show_names(self, editor: Editor) -> None:
        """Names are white on dark plates, since no one colour can be read on both bone and air."""
        self._captions = captions(
            editor, self._anchors(editor) / self.screen_pixel(), [each.caption for each in self._captioned]
        )
        ringed = [each.number == editor.current for each in self._captions[:1]]
        self._place_names(
            editor,
            border_color=["transparent"] * len(self._captions)
            + [_PINK if ring else "transparent" for ring in ringed]
            or "white",
            text={
                "string": [each.text for each in self._captions] + [""] * len(ringed),
                "size": 8,
                "color": "white",
                "anchor": "center",
            },
        )

    def _place_names(self, editor: Editor, **settings: Any) -> None:
        """The names' layer has a point at the middle of each name, and a last one for the ring."""
        pixel, points = self.screen_pixel(), self._anchors(editor)[[each.number for each in self._captions]]
        middles = points + np.reshape([each.offset_px for each in self._captions], (-1, 2)) * pixel
        halves = np.outer([each.width_px / 2 for each in self._captions], (pixel[0], 0))
        start, end = self.coordinates(middles - halves), self.coordinates(middles + halves)
        self.put("name plates", np.stack([start, end - start], axis=1), edge_width=LINE_PX * pixel[1])
        self.put("names", self.coordinates(np.vstack([middles, points[:1]])), **settings)

    def show_tracks(self, frames: Sequence[Sequence[Landmarks]], recipe: Recipe) -> None:
        """Show the objects of every frame of a stack at once."""
        names = recipe.point_names
        points, segments = [np.empty((0, 3))], [np.empty((0, 2, 3))]
        features: dict[str, list[Any]] = {"point": [], "name": [], "object": []}
        colours = []
        for frame, each in ((frame, each) for frame, objects in enumerate(frames) for each in objects):
            self.lead, present = (frame,), np.flatnonzero(np.isfinite(each.points[:, 0])).tolist()
            points.append(self.coordinates(each.points[present]))
            segments.append(self._segments(drawn_lines(each.points, recipe)))
            features["point"] += present
            features["name"] += [names[number] for number in present]
            features["object"] += [each.object] * len(present)
            colours += [COLOURS[each.origins[number]] for number in present]
        self._editor = None
        self.remove("measures", "90% radius", "others", "name plates", "names", "stage", "votes", "clicks")
        settings = {
            "face_color": colours if len(set(colours)) > 1 else next(iter(colours), "white"),
            "metadata": {"point_names": names, "image_name": self.image_layer.name},
        }
        self.put("points", np.concatenate(points), features=features, **settings)
        self.put("outlines", np.concatenate(segments))
        self.keep_screen_sizes()

    def show_votes(self, votes: np.ndarray, to_image_xy: np.ndarray) -> None:
        """Lay a vote map over the image. The 2x3 `to_image_xy` takes the map's (x, y) to the image's."""
        corners = np.array([[0, 0], [0, 1], [1, 0]]) @ to_image_xy[:, :2].T + to_image_xy[:, 2]
        origin, *ends = (
            np.array(self.image_layer.data_to_world(at))[-2:] for at in self.coordinates(corners)
        )
        affine = Affine(linear_matrix=np.column_stack([end - origin for end in ends]), translate=origin)
        self.put("votes", votes, affine=affine, contrast_limits=(0, float(votes.max()) or 1.0))
