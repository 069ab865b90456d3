"""Comparing two sets of labels on disk, such as two readers' tables."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from shapevote.analysis.comparison import Evaluation
from shapevote.analysis.evaluation import compare_readings
from shapevote.core.arguments import checked
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.point_order import check_has_order, in_recipe_order
from shapevote.core.recipe import Recipe
from shapevote.io.image import IMAGE_SUFFIXES
from shapevote.io.image_finder import without_suffix
from shapevote.io.landmark_formats.base import Context
from shapevote.io.reading import naming
from shapevote.study.objects import read_cohort


@checked
def compare_files(
    first: str | Path,
    second: str | Path,
    recipe: Recipe | None = None,
    spacing_mm: float | None = None,
    pts_convention: str | None = None,
) -> Evaluation:
    """Judge the labels in `first` against those in `second`. Each is a table, or a folder of labelled images.

    A table is taken as it stands and needs no images; a batch's gives the model's own points. Nothing outside
    a folder counts for it. Without a recipe there are no curves or measurements.
    """
    paths, options = [Path(first), Path(second)], Context(spacing_mm, pts_convention)
    sets = [_read(path, recipe or Recipe(), options) for path in paths]
    names = [next((each.names for each in objects if each.names), ()) for objects in sets]
    recipe = recipe or Recipe(points=names[1])
    for path, own, objects in zip(paths, names, sets, strict=True):
        with naming(path):
            if not all(names):
                check_has_order(own)
            objects[:] = in_recipe_order(objects, recipe)
    ours, theirs = _with_suffixes(*sets), _with_suffixes(*sets[::-1])
    with naming(f"{first} against {second}"):
        if ours and theirs and len(ours[0].points) != len(theirs[0].points):
            raise ShapevoteError(f"one has {len(ours[0].points)} points, the other {len(theirs[0].points)}")
        return compare_readings(ours, theirs, recipe)


def _read(source: Path, recipe: Recipe, options: Context) -> list[Landmarks]:
    objects = read_cohort(source, recipe, options, alone=True)
    return [each for each in objects if not (each.rejection or _is_unfinished_reading(each))]


def _is_unfinished_reading(each: Landmarks) -> bool:
    """Whether it is from one reader's own table, and they have points left to decide."""
    return bool(each.reader) and not (each.status or each.finished)


def _with_suffixes(objects: list[Landmarks], others: list[Landmarks]) -> list[Landmarks]:
    """Where the images are absent, the other table may still show a name's suffix."""
    names = {each.image for each in others}
    stems = Counter(without_suffix(name, IMAGE_SUFFIXES) for name in names)
    full = {stem: name for name in names if stems[stem := without_suffix(name, IMAGE_SUFFIXES)] == 1}
    return [replace(each, image=full.get(each.image, each.image)) for each in objects]
