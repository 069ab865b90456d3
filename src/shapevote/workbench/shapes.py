"""Shape statistics of the folder or batch that is open, made ready for a window."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.analysis.morphometry import ShapeStatistics
from shapevote.core.progress import Progress, ignore_progress
from shapevote.study.folders import image_folder, is_batch_folder
from shapevote.study.groups import groups_of
from shapevote.workbench.objects import open_objects

_SUBPIXEL_BITS = 4
_FIGURE_DPI = 110


class Shown(NamedTuple):
    """`figures` are PNG files by name, and `summary` says the main results in words."""

    statistics: ShapeStatistics
    figures: dict[str, bytes]
    summary: str


def analyse_folder(folder: Path, groups: str, ok_only: bool, progress: Progress = ignore_progress) -> Shown:
    """Analyse the very objects that Export would write. `groups` is as for `groups_of`, or empty."""
    from shapevote.report.shape_figures import shape_figures
    from shapevote.report.shape_report import describe_shapes

    progress(0, 0, "Analysing the shapes")
    source = open_objects(image_folder(folder), folder if is_batch_folder(folder) else None)
    objects = list(source)
    statistics = ShapeStatistics(
        objects, source.recipe, groups_of(objects, groups) if groups else (), ok_only
    )
    figures = {}
    for name, figure in shape_figures(statistics):
        figure.savefig(picture := BytesIO(), dpi=_FIGURE_DPI)
        figures[name] = picture.getvalue()
    return Shown(statistics, figures, describe_shapes(statistics))


def export_shapes(statistics: ShapeStatistics, output: Path, progress: Progress = ignore_progress) -> Path:
    from shapevote.report.shape_report import write_shape_report

    progress(0, 0, "Writing the tables and figures")
    write_shape_report(output, statistics)
    return output


def draw_shape(statistics: ShapeStatistics, shape: np.ndarray, width: int, height: int) -> np.ndarray:
    """An RGB picture of a shape, over the mean shape in grey."""
    low, high = statistics.mean.min(0), statistics.mean.max(0)
    zoom = 0.8 * np.min(np.array([width, height]) / np.maximum(high - low, 1e-6))
    picture = np.full((height, width, 3), 20, np.uint8)
    for points, colour in ((statistics.mean, (110, 110, 110)), (shape, (255, 200, 40))):
        placed = np.clip((points - (low + high) / 2) * zoom + (width / 2, height / 2), -1e4, 1e4)
        at = np.round(placed * 2**_SUBPIXEL_BITS).astype(np.int32)
        for numbers, closed in statistics.outlines:
            cv2.polylines(picture, [at[numbers]], closed, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        for point in at.tolist() if len(at) < 60 or not statistics.outlines else ():
            cv2.circle(picture, point, 2 << _SUBPIXEL_BITS, colour, -1, cv2.LINE_AA, _SUBPIXEL_BITS)
    return picture
