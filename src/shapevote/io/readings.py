"""Comparing two sets of labels on disk, such as two readers' tables."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from shapevote.analysis.comparison import Evaluation
from shapevote.analysis.evaluation import compare_readings
from shapevote.analysis.measurement import MeasuredObject
from shapevote.core.errors import ShapevoteError
from shapevote.core.point_order import check_has_order, examples_for
from shapevote.core.recipe import Recipe
from shapevote.io.dataset import images_for, read_dataset
from shapevote.io.image import IMAGE_SUFFIXES, choose_spacing
from shapevote.io.image_finder import without_suffix
from shapevote.io.label_folder import TABLE_NAME
from shapevote.io.landmarks import read_landmarks
from shapevote.io.object_table import IMAGES_TABLE, read_objects, with_image_geometry
from shapevote.io.reading import naming


def compare_files(
    first: str | Path,
    second: str | Path,
    recipe: Recipe | None = None,
    spacing_mm: float | None = None,
    pts_convention: str | None = None,
) -> Evaluation:
    """Judge the labels in `first` against those in `second`. Each is a table, or a folder of labelled images.

    A table is taken as it stands and needs no images. Without a recipe there are no curves or measurements.
    """
    # A folder with an images.csv holds results, whose table keeps the images that were not found.
    paths = [Path(each, TABLE_NAME if Path(each, IMAGES_TABLE).is_file() else "") for each in (first, second)]
    recipe = recipe or _recipe_from_names(paths, spacing_mm, pts_convention)
    ours, theirs = (_read(path, recipe, spacing_mm, pts_convention) for path in paths)
    ours, theirs = _with_suffixes(ours, theirs), _with_suffixes(theirs, ours)
    with naming(f"{first} against {second}"):
        if ours and theirs and len(ours[0].points) != len(theirs[0].points):
            raise ShapevoteError(f"one has {len(ours[0].points)} points, the other {len(theirs[0].points)}")
        return compare_readings(ours, theirs, recipe)


def _recipe_from_names(paths: list[Path], spacing_mm: float | None, pts_convention: str | None) -> Recipe:
    names = [_point_names(path, spacing_mm, pts_convention) for path in paths]
    for path, own in zip(paths, names, strict=True):
        if not all(names):
            with naming(path):
                check_has_order(own)
    return Recipe(points=names[1])


def _with_suffixes(objects: list[MeasuredObject], others: list[MeasuredObject]) -> list[MeasuredObject]:
    """Where the images are absent, the other table may still show a name's suffix."""
    names = {each.image for each in others}
    stems = Counter(without_suffix(name, IMAGE_SUFFIXES) for name in names)
    full = {stem: name for name in names if stems[stem := without_suffix(name, IMAGE_SUFFIXES)] == 1}
    return [replace(each, image=full.get(each.image, each.image)) for each in objects]


def _point_names(source: Path, spacing_mm: float | None, pts_convention: str | None) -> tuple[str, ...]:
    if source.is_dir():
        return read_dataset(source, spacing_mm, pts_convention).point_names or ()
    objects = read_landmarks(source, spacing_mm=spacing_mm, pts_convention=pts_convention)
    return objects[0].names if objects else ()


def _read(
    source: Path, recipe: Recipe, spacing_mm: float | None, pts_convention: str | None
) -> list[MeasuredObject]:
    objects: Iterable[MeasuredObject]
    if source.is_dir():
        spacing, given = choose_spacing(None, spacing_mm)
        objects = [
            MeasuredObject(each.name, each.object, each.points, spacing=spacing, spacing_source=given)
            for each in examples_for(recipe, read_dataset(source, spacing_mm, pts_convention))
        ]
    else:
        objects = read_objects(source, recipe, spacing_mm)
    images = images_for(source)
    return [with_image_geometry(each, images) for each in objects]
