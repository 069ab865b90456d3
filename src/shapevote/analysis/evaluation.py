"""Pairing labels with what a model, or another reader, found in the same images."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shapevote.analysis.comparison import Evaluation
from shapevote.analysis.measurement import MeasuredObject
from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.point_order import examples_for
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe

if TYPE_CHECKING:
    from shapevote.search.model import Model


class Trial(NamedTuple):
    """One labelled object, and what a model made of it."""

    found: MeasuredObject
    label: MeasuredObject
    score: float


def evaluate(
    model: "Model", dataset: Dataset, *, threads: int | None = None, progress: Progress = ignore_progress
) -> Evaluation:
    """Search every image with no help from its labels, and compare."""
    found, labels, scores = zip(*run_trials(model, dataset, threads, progress), strict=True)
    return Evaluation(model.recipe, found, labels, scores)


def run_trials(model: "Model", dataset: Dataset, threads: int | None, progress: Progress) -> list[Trial]:
    images: dict[str, list[Example]] = {}
    for example in examples_for(model.recipe, dataset):
        images.setdefault(example.name, []).append(example)
    trials: list[Trial] = []
    progress(0, len(images), "evaluating")
    pool = ThreadPoolExecutor(threads or os.cpu_count())
    try:
        for done, some in enumerate(pool.map(partial(_try_image, model), images.values()), 1):
            trials += some
            progress(done, len(images), "evaluating")
    finally:
        pool.shutdown(cancel_futures=True)
    return trials


def compare_readings(
    readings: Iterable[MeasuredObject], references: Iterable[MeasuredObject], recipe: Recipe
) -> Evaluation:
    """Compare two sets of labels on the images that both name, and count the others."""
    ours, theirs = _by_image(readings), _by_image(references)
    found, labelled = [], []
    for image in (image for image in theirs if image in ours):
        # Either set may be the one that knows the pixels' size, and a file's own outranks a given one.
        both = theirs[image] + ours[image]
        sized = max(both, key=lambda each: (bool(each.spacing), each.spacing_source != "given"))
        for label, match in zip(theirs[image], _match(theirs[image], ours[image]), strict=True):
            found.append(_not_found(label) if match is None else ours[image][match])
            labelled.append(replace(label, spacing=sized.spacing, pixel_aspect=sized.pixel_aspect))
    if not labelled:
        first, second = (next(iter(names), "nothing") for names in (ours, theirs))
        raise ShapevoteError(f"the two sets of labels share no image: one has {first}, the other {second}")
    unshared = {
        "only_in_first": len(ours.keys() - theirs.keys()),
        "only_in_second": len(theirs.keys() - ours.keys()),
    }
    return Evaluation(recipe, found, labelled, details=unshared)


def _by_image(objects: Iterable[MeasuredObject]) -> dict[str, list[MeasuredObject]]:
    images: dict[str, list[MeasuredObject]] = {}
    for each in objects:
        images.setdefault(each.image, []).append(each)
    return images


def _try_image(model: "Model", examples: list[Example]) -> list[Trial]:
    image = examples[0].load()
    several = len(examples) > 1 or bool(examples[0].object)
    fits = model.locate_objects(image, every=several and not model.recipe.paired)
    blank = MeasuredObject(
        examples[0].name, "", examples[0].points, None, "", image.spacing, "", image.pixel_aspect
    )
    labels = [replace(blank, object=each.object, points=each.points) for each in examples]
    found = [
        replace(blank, object=fit.object, points=fit.points, radius=fit.radius, status=fit.status)
        for fit in fits
    ]
    return [
        Trial(_not_found(label), label, np.nan)
        if match is None
        else Trial(found[match], label, fits[match].score)
        for label, match in zip(labels, _match(labels, found), strict=True)
    ]


def _not_found(label: MeasuredObject) -> MeasuredObject:
    return replace(label, points=np.full(label.points.shape, np.nan), radius=None, status="not_found")


def _match(labels: Sequence[MeasuredObject], found: Sequence[MeasuredObject]) -> list[int | None]:
    """Give each label at most one found object: by side for a pair, and otherwise the nearest in sum."""
    if all(each.object in SIDES for each in (*labels, *found)):
        sides = {each.object: number for number, each in enumerate(found)}
        return [sides.get(each.object) for each in labels]
    if len(labels) == len(found) == 1:
        return [0]
    from scipy.optimize import linear_sum_assignment

    offsets = np.array([[label.points - each.points for each in found] for label in labels])
    distances = np.ma.masked_invalid(np.linalg.norm(offsets, axis=-1)).mean(-1).filled(1e9)
    chosen = dict(zip(*(each.tolist() for each in linear_sum_assignment(distances)), strict=True))
    return [chosen.get(number) for number in range(len(labels))]
