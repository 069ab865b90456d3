"""A model's modes of variation: a picture of a shape, and each image's scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.atomic import check_replaceable
from shapevote.io.model_file import load_model
from shapevote.io.table import read_table, write_table
from shapevote.study.folders import image_folder, is_batch_folder
from shapevote.workbench.objects import open_objects
from shapevote.workbench.proposal import outline_links

if TYPE_CHECKING:
    from shapevote.search.model import Model

LIMIT_SD = 3.0
LEADING_COLUMNS = ("image", "object", "status")
_SUBPIXEL_BITS = 4


def draw_shape(model: "Model", scores: np.ndarray, width: int, height: int) -> np.ndarray:
    """An RGB picture of the shape with these scores, over the mean shape in grey."""
    mean = model.shape.synthesise(np.zeros(0))
    low, high = mean.min(0), mean.max(0)
    zoom = 0.75 * np.min(np.array([width, height]) / np.maximum(high - low, 1e-6))
    picture = np.full((height, width, 3), 20, np.uint8)
    for points, colour in ((mean, (110, 110, 110)), (model.shape.synthesise(scores), (255, 200, 40))):
        placed = np.clip((points - (low + high) / 2) * zoom + (width / 2, height / 2), -1e4, 1e4)
        at = np.round(placed * 2**_SUBPIXEL_BITS).astype(int).tolist()
        for a, b in outline_links(model.recipe):
            cv2.line(picture, at[a], at[b], colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        for point in at if len(at) < 100 or not model.recipe.curves else ():
            cv2.circle(picture, point, 2 << _SUBPIXEL_BITS, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture


def mode_scores(
    source: str, folder: Path, progress: Progress = ignore_progress
) -> tuple[list[str], list[list[Any]]]:
    """Each object's mode scores in standard deviations, from a batch's folder or a labelled one."""
    model = load_model(source)
    objects = open_objects(image_folder(folder), folder if is_batch_folder(folder) else None)
    if len(objects.recipe.point_names) != len(model.point_names):
        raise ShapevoteError(
            f"{folder}: holds no labels or results with this model's {len(model.point_names)} points"
        )
    rows = []
    for number, each in enumerate(each for each in objects if each.has_points):
        if number % 50 == 0:
            progress(min(number, objects.count), objects.count, "Scoring")
        scores = model.shape.scores(each.points * (1, each.pixel_aspect))
        rows.append([each.image, each.object, each.status, *scores.tolist()])
    return [*LEADING_COLUMNS, *(f"mode_{n + 1}" for n in range(model.shape.mode_count))], rows


def save_scores(path: Path, columns: list[str], rows: list[list[Any]]) -> None:
    """Write the scores, over nothing but an earlier table of scores."""
    check_replaceable(
        path, "table of mode scores", lambda old: read_table(old, columns[:4]).columns == columns
    )
    write_table(path, columns, rows)
