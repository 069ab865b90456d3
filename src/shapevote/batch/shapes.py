"""Shape statistics of a batch, a table of landmarks or a labelled folder: the public call."""

from pathlib import Path

from shapevote.analysis.morphometry import ShapeStatistics
from shapevote.batch.results import read_results
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.io.landmark_formats.base import Context
from shapevote.io.reading import naming
from shapevote.report.shape_report import check_shape_folder, write_shape_report
from shapevote.study.dataset import recipe_for
from shapevote.study.folders import is_batch_folder
from shapevote.study.groups import groups_of
from shapevote.study.objects import read_cohort


def shape_statistics(
    landmarks: str | Path,
    output: str | Path | None = None,
    *,
    groups: str | Path | None = None,
    recipe: Recipe | None = None,
    ok_only: bool = False,
    spacing_mm: float | None = None,
    pts_convention: str | None = None,
    progress: Progress = ignore_progress,
) -> ShapeStatistics:
    """Analyse how a cohort's shapes vary, with people's corrections, and write the results into `output`.

    Parameters
    ----------
    landmarks : a batch's folder, a folder of labelled images, or a file of landmarks
    groups : a table with the columns image and group, or "folders" to group the images by subfolder
    recipe : gives the outlines to draw, and to slide points along; by default the batch's or the folder's
    ok_only : leave out the fits that still need review
    """
    source = Path(landmarks)
    if output:
        check_shape_folder(Path(output))
    folder = source if source.is_dir() else source.parent
    if recipe is None:
        recipe = (
            read_results(folder).recipe if is_batch_folder(folder) else recipe_for(source, None) or Recipe()
        )
    objects = read_cohort(source, recipe, Context(spacing_mm, pts_convention, progress=progress))
    grouped = groups_of(objects, groups) if groups else ()
    with naming(source):
        statistics = ShapeStatistics(objects, recipe, grouped, ok_only)
    if output:
        progress(0, 1, "drawing")
        write_shape_report(Path(output), statistics)
    return statistics
