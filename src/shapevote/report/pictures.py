"""A report's pictures: the part of an overlay that holds the object, with lines to lay over it."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from shapevote.analysis.drawing import drawings
from shapevote.core.recipe import Recipe
from shapevote.report.overlay import read_overlay
from shapevote.report.tally import Case

_LONGEST_SIDE_PX = 800
_MARGIN = 0.15
_LEAST_SHARE = 0.5  # of the whole picture, so that a fit in the wrong place shows where it is


@dataclass(frozen=True)
class Crop:
    """`address` holds a JPEG. `scale` and `corner` lead from the image's pixels to its own."""

    address: str
    width: int
    height: int
    scale: np.ndarray
    corner: np.ndarray

    def spelt(self, points: np.ndarray) -> list[str]:
        return [f"{x:.1f},{y:.1f}" for x, y in ((points + 0.5) * self.scale - self.corner).tolist()]


@dataclass(frozen=True)
class Picture:
    """`lines` has an SVG path for each value drawn, and `placed` one for the points that a person placed."""

    key: str
    crop: Crop
    lines: list[str]
    placed: str


def crop_of(overlay: Path, points: np.ndarray) -> Crop | None:
    """Cut out the object, or give None if the overlay has been deleted or damaged."""
    picture, scale = read_overlay(overlay)
    if picture is None:
        return None
    corner, far = np.zeros(2, int), np.array(picture.shape[1::-1])
    known = points[np.isfinite(points).all(axis=1)] * scale
    if len(known) and np.isfinite(scale).all():
        low, high = known.min(axis=0), known.max(axis=0)
        half = max((high - low).max() * (0.5 + _MARGIN), far.max() * _LEAST_SHARE / 2)
        corner = np.clip((low + high) / 2 - half, 0, far - 1).astype(int)
        far = np.clip((low + high) / 2 + half, corner + 1, far).astype(int)
    zoom = min(_LONGEST_SIDE_PX / (far - corner).max(), 1.0)
    width, height = np.maximum(np.rint((far - corner) * zoom), 1).astype(int).tolist()
    small = cv2.resize(
        picture[corner[1] : far[1], corner[0] : far[0]], (width, height), interpolation=cv2.INTER_AREA
    )
    jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 75))[1].tobytes()
    return Crop(
        "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(),
        width,
        height,
        scale * zoom,
        corner * zoom,
    )


def picture_of(case: Case, key: str, crop: Crop, recipe: Recipe, positions: Sequence[int]) -> Picture:
    """Draw the values at `positions` among the case's own."""
    if not np.isfinite(crop.scale).all():
        return Picture(key, crop, [], "")
    each = case.found
    lines = [
        "".join(
            "M" + " ".join(crop.spelt(line))
            for drawn in drawings(each, recipe, [position])
            for line in drawn.lines
        )
        for position in positions
    ]
    placed = each.points[np.equal(each.origins, "placed") & np.isfinite(each.points).all(axis=1)]
    return Picture(key, crop, lines, "".join(f"M{place}h0" for place in crop.spelt(placed)))
