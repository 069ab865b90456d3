"""Pairing labels with what a model, or another reader, found in the same images."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shapevote.analysis.comparison import Evaluation
from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks, by_image
from shapevote.core.outline import Outline
from shapevote.core.point_order import examples_for
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.outlines.masks import smooth_outlines

if TYPE_CHECKING:
    from shapevote.search.model import Model


Pair = tuple[Landmarks, Landmarks]
"""What was found of an object, and its label."""


def evaluate(
    model: "Model", dataset: Dataset, *, threads: int | None = None, progress: Progress = ignore_progress
) -> Evaluation:
    """Search every image with no help from its labels, and compare."""
    found, labels = zip(*run_trials(model, dataset, threads, progress), strict=True)
    return Evaluation(model.recipe, found, labels)


def run_trials(model: "Model", dataset: Dataset, threads: int | None, progress: Progress) -> list[Pair]:
    if dataset.has_outlines:
        from shapevote.outlines.points import with_points, with_template

        recipe = with_template(model.recipe, model.shape.mean)
        dataset = with_points(dataset, recipe, keep_odd=True, progress=progress).dataset
    images: dict[str, list[Example]] = {}
    for example in examples_for(model.recipe, dataset):
        images.setdefault(example.name, []).append(example)
    trials: list[Pair] = []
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
    readings: Iterable[Landmarks], references: Iterable[Landmarks], recipe: Recipe
) -> Evaluation:
    """Compare two sets of labels on the images that both name, and count the others."""
    ours, theirs = by_image(readings), by_image(references)
    pairs: list[Pair] = []
    for image in (image for image in theirs if image in ours):
        # Either set may be the one that knows the pixels' size, and a file's own outranks a given one.
        both = theirs[image] + ours[image]
        sized = max(both, key=lambda each: (bool(each.spacing), each.spacing_source != "given"))
        pairs += _paired(ours[image], [label.on(sized) for label in theirs[image]])
    if not pairs:
        first, second = (next(iter(names), "nothing") for names in (ours, theirs))
        raise ShapevoteError(f"the two sets of labels share no image: one has {first}, the other {second}")
    unshared = {
        "only_in_first": len(ours.keys() - theirs.keys()),
        "only_in_second": len(theirs.keys() - ours.keys()),
    }
    found, labels = zip(*pairs, strict=True)
    return Evaluation(recipe, found, labels, unshared)


def _try_image(model: "Model", examples: list[Example]) -> list[Pair]:
    image, name = examples[0].load(), examples[0].name
    several = len(examples) > 1 or bool(examples[0].object)
    fits = model.locate_objects(image, every=several and not model.recipe.paired)
    labels = [Landmarks(name, each.points, each.object, origins=_origins(each)) for each in examples]
    labels = [
        replace(label.on(image), outlines=each.outlines or _through_points(label, model.recipe, image))
        for label, each in zip(labels, examples, strict=True)
    ]
    return _paired([Landmarks.from_fit(name, fit) for fit in fits], labels)


def _origins(example: Example) -> tuple[str, ...]:
    return () if example.accepted is None else tuple(np.where(example.accepted, "accepted", "file"))


def _through_points(label: Landmarks, recipe: Recipe, image: Image) -> tuple[Outline, ...]:
    """The regions that a person's own points enclose."""
    points = np.where(np.equal(label.origins, "accepted")[:, None], np.nan, label.points)
    shape = image.pixels.shape[0], image.pixels.shape[1]
    return tuple(each for each in smooth_outlines(points, recipe, shape) if each.closed)


def _paired(found: Sequence[Landmarks], labels: Sequence[Landmarks]) -> list[Pair]:
    return [
        (label.emptied("not_found") if match is None else found[match], label)
        for label, match in zip(labels, _match(labels, found), strict=True)
    ]


def _match(labels: Sequence[Landmarks], found: Sequence[Landmarks]) -> list[int | None]:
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
