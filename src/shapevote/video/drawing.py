"""The picture that the window shows and the annotated video holds."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from shapevote.core.recipe import Recipe
from shapevote.report.overlay import STATUS_COLOURS, draw_points, write_text
from shapevote.search.fit import Fit
from shapevote.tracking.tracker import Face

_WHITE = (255, 255, 255)
_VOTE_COLOUR = np.array([60, 255, 255], np.float32)
_LINE_PX = 20


def draw_frame(
    pixels: np.ndarray,
    faces: Sequence[Face],
    recipe: Recipe,
    caption: str,
    votes: Iterable[Fit] = (),
    zoom: float = 1.0,
) -> np.ndarray:
    """Draw faces, and the votes of some fits, on a copy of a BGR frame that is `zoom` times its size."""
    canvas = cv2.resize(pixels, None, fx=zoom, fy=zoom)
    for fit in votes:
        _draw_votes(canvas, fit, zoom)
    for face in faces:
        points = (face.points + 0.5) * zoom - 0.5
        colour = STATUS_COLOURS["ok" if face.score >= 0.5 else "review"]
        draw_points(canvas, points, recipe, colour)
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        write_text(canvas, f"id {face.id}  score {face.score:.2f}", low - (0, _LINE_PX), colour)
        if pose := face.head_pose:
            text = "yaw {:+d}  pitch {:+d}  roll {:+d}".format(*map(round, pose))
            write_text(canvas, text, np.array([low[0], high[1] + 1.5 * _LINE_PX]), colour)
    write_text(canvas, caption, np.array([0, canvas.shape[0]]), _WHITE)
    return canvas


def _draw_votes(canvas: np.ndarray, fit: Fit, zoom: float) -> None:
    votes, matrix = fit.vote_map()
    matrix = matrix * zoom + [0, 0, (zoom - 1) / 2]
    corner = np.clip(matrix[:, 2], 0, None).astype(int)
    right, bottom = np.clip(matrix @ (*votes.shape[::-1], 1), 0, None).astype(int)
    area = canvas[corner[1] : bottom, corner[0] : right]
    if area.size:
        matrix[:, 2] -= corner
        cover = cv2.warpAffine(votes / (votes.max() + 1e-12), matrix, area.shape[1::-1])[..., None]
        area[:] = area + np.minimum(2 * cover, 1) * (_VOTE_COLOUR - area)
