"""Reading a landmark table of any size as objects, with what an images.csv beside it says of each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.point_order import in_recipe_order
from shapevote.core.recipe import Recipe
from shapevote.io.image import choose_spacing, open_image
from shapevote.io.image_finder import ImageFinder
from shapevote.io.image_table import read_image_table
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmarks import read_with
from shapevote.io.reading import naming
from shapevote.io.spool import open_spool
from shapevote.study.dataset import read_labels
from shapevote.study.folders import IMAGES, LANDMARKS, image_folder, is_batch_folder
from shapevote.study.study import Study

_POINT_FIELDS = ("points", "names", "person", "origins", "radius", "model_points")


def read_objects(path: Path, recipe: Recipe, options: Context) -> Iterator[Landmarks]:
    """Give the objects image by image, with the recipe's points. Those that were not found have NaN.

    The spacing in `options` serves the images to which images.csv gives none of their own.
    """
    # A batch's table is in pixels, so its images, which may be very many, need not be listed.
    images = ImageFinder(path.parent if is_batch_folder(path.parent) else image_folder(path))
    with naming(path):
        objects = in_recipe_order(read_with(path, path.name, images, options), recipe)
        if (path.parent / IMAGES).is_file():
            objects = _joined(objects, path.parent / IMAGES, len(recipe.point_names))
        yield from (each.with_spacing(options.spacing_mm) for each in objects)


def read_cohort(source: Path, recipe: Recipe, options: Context, alone: bool = False) -> list[Landmarks]:
    """The objects of a table, a folder of results or a labelled folder, under people's labels.

    Taken `alone`, a folder has only the labels kept inside it, and a batch's table the model's own points.
    """
    path = source / LANDMARKS if (source / IMAGES).is_file() else source
    images = ImageFinder(image_folder(path))
    study = Study(images.folder, alone=alone)
    if path.is_dir():
        labels = read_labels(path, options, study, recipe)
        with naming(path):
            objects = [each.with_spacing(options.spacing_mm) for each in in_recipe_order(labels, recipe)]
    elif alone:
        objects = [each.as_found() for each in read_objects(path, recipe, options)]
    else:
        objects = list(read_objects(path, recipe, options))
        numbers = (
            each.names or tuple(map(str, range(len(each.points)))) for each in objects if each.has_points
        )
        objects = list(study.merged(objects, next(numbers, ())))
    # A batch has read every header already, but another table's names may lack their suffixes.
    return (
        objects if is_batch_folder(path.parent) else [with_image_geometry(each, images) for each in objects]
    )


def with_image_geometry(each: Landmarks, images: ImageFinder) -> Landmarks:
    """Take the image's full name, pixel aspect and own spacing from its file, if that can be found."""
    with naming(images.folder):
        found = images.find(each.image)
    if found is None:
        return each
    if each.spacing and each.spacing_source != "given":
        return replace(each, image=found.name)
    header = open_image(found.path)
    spacing, source = choose_spacing(header, each.spacing[1] if each.spacing else None, found.frame or 0)
    aspect = spacing[0] / spacing[1] if spacing else header.pixel_aspect
    return replace(each, image=found.name, spacing=spacing, spacing_source=source, pixel_aspect=aspect)


def _joined(objects: Iterator[Landmarks], image_table: Path, count: int) -> Iterator[Landmarks]:
    unlisted, pointless, by_reader = "", "", False
    with open_spool() as images:
        images.extend((each.image, each) for each in read_image_table(image_table))
        for first in islice(objects, 1):
            count, by_reader = len(first.points), bool(first.reader)
            images.extend((each.image, each) for each in chain([first], objects))
        for image, both in images.items():
            listed = [each for each in both if not len(each.points)]
            rows = {each.object: each for each in listed}
            if len(rows) < len(listed):
                raise ShapevoteError(f"{IMAGES} beside it repeats the image {image!r}")
            placed = {each.object: each for each in both if len(each.points)}
            # images.csv tells of the reader who counts, so another's table takes only the pixels from it.
            for name in placed if by_reader else rows | placed:
                if name not in rows:  # It has no status, but it has its image's pixels.
                    yield placed[name].on(listed[0]) if listed else placed[name]
                elif by_reader:
                    yield placed[name].on(rows[name])
                elif name in placed:
                    yield _with_row(placed[name], rows[name])
                elif rows[name].status in ("not_found", "error") or rows[name].rejection:
                    yield _with_row(Landmarks.blank(image, count, name), rows[name])
                elif not placed:
                    pointless = image
            unlisted = unlisted or image * (not listed)
    if unlisted and pointless:  # One image, spelled two ways, would silently lose its spacing.
        raise ShapevoteError(
            f"has {unlisted!a}, which {IMAGES} beside it lacks, though that lists {pointless!a}; "
            "name the images alike, or move it away"
        )


def _with_row(each: Landmarks, row: Landmarks) -> Landmarks:
    joined = replace(
        row, sure=each.sure | (row.status == "ok"), **{key: getattr(each, key) for key in _POINT_FIELDS}
    )
    # A format that holds no origins calls every point a label, but only a model's results have a score.
    return replace(joined, origins=()) if np.isfinite(row.score) and not row.reader else joined
