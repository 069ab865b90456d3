"""Measuring a table of landmarks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.analysis.measurement import measure_objects
from shapevote.core.arguments import checked, measured_by
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.core.residuals import Residuals
from shapevote.io.atomic import check_replaceable
from shapevote.io.image_finder import ImageFinder
from shapevote.io.image_table import added_columns, read_image_table
from shapevote.io.landmark_formats.base import Context
from shapevote.io.table import write_table
from shapevote.study.folders import IMAGES, LANDMARKS, image_folder
from shapevote.study.objects import read_objects, with_image_geometry
from shapevote.study.study import Study
from shapevote.study.tables import MeasurementTable, has_both_units, is_measurement_table

if TYPE_CHECKING:
    from shapevote.search.model import Model


@checked
def measure_table(
    landmarks: str | Path,
    recipe: "Model | Recipe | str | Path",
    output: str | Path,
    spacing_mm: float | None = None,
    wide: bool = False,
    progress: Progress = ignore_progress,
    *,
    residuals: Residuals | None = None,
    corrections: bool = True,
    primary_reader: str | None = None,
) -> list[str]:
    """Measure a landmark table, using an images.csv beside it and any corrections that people have made.

    A model, or its `residuals`, gives intervals. Returns one line for each label file that is damaged.
    """
    recipe, own_residuals = measured_by(recipe)
    if not (recipe.measures and recipe.points):
        raise ShapevoteError(f"{recipe.name or 'the recipe'}: needs `points` and `measures` to measure by")
    path = Path(landmarks, LANDMARKS if Path(landmarks).is_dir() else "")
    has_images = (path.parent / IMAGES).is_file()
    added = added_columns(path.parent / IMAGES) if has_images else ()
    check_replaceable(Path(output), "table of measurements", lambda old: is_measurement_table(old, added))
    study = Study(image_folder(path), primary_reader)

    def objects() -> Iterator[Landmarks]:
        found = read_objects(path, recipe, Context(spacing_mm, progress=progress))
        found = found if has_images else _shaped_by_images(found, ImageFinder(path.parent))
        return study.merged(found, recipe.point_names) if corrections else map(Landmarks.as_found, found)

    # Only images.csv can give some objects a spacing and others none. It is far shorter than the landmarks.
    rows = read_image_table(path.parent / IMAGES) if wide and has_images else ()
    may_mix = len({bool(each.spacing) for each in rows if each.status != "error"}) > 1
    table = MeasurementTable(recipe, wide, added, may_mix and has_both_units(objects()))
    measured = measure_objects(objects(), recipe, residuals or own_residuals)
    write_table(output, table.columns, (row for each in measured for row in table.rows(*each)))
    return study.problems


def _shaped_by_images(objects: Iterable[Landmarks], images: ImageFinder) -> Iterator[Landmarks]:
    """Keep angles right on the non-square pixels of images beside a table. Lengths in pixels stay so."""
    for each in objects:
        sized = with_image_geometry(each, images)
        yield each.on(sized) if each.spacing else replace(each, pixel_aspect=sized.pixel_aspect)
