"""Training and calibrating a chain, or the stages of one."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from shapevote.core.recipe import Recipe
from shapevote.search.cascade import Cascade, Trace
from shapevote.search.chain import Chain
from shapevote.search.stage import Searcher
from shapevote.training import trials
from shapevote.training.calibrate import fit_confidence
from shapevote.training.detector import DetectorTrainer
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs, Trainer
from shapevote.training.stage import StageTrainer


class Trained(NamedTuple):
    """A `Chain`, or without a detector a `Cascade`, with the held-out `traces` of the examples `numbers`.

    `unseen` holds, for each fold, the same with only the stages' trees that never saw it.
    """

    cascade: Cascade
    numbers: np.ndarray
    traces: list[Trace]
    unseen: list[Cascade]


def train_chain(
    recipe: Recipe, examples: TrainingSet, seed: tuple[int, ...], jobs: Jobs, share: float
) -> Trained:
    """Grow the recipe's stages, and its detector if it has one."""
    trainers: list[Trainer] = [
        StageTrainer(recipe, stage, examples, (*seed, n)) for n, stage in enumerate(recipe.stages, 1)
    ]
    if recipe.detector:
        trainers.append(DetectorTrainer(recipe, recipe.detector, examples, (*seed, 0)))
    grown = jobs.grow(0.9 * share, trainers)
    stages, detector = tuple(grown[: len(recipe.stages)]), grown[-1] if recipe.detector else None
    folds = [trials.held_out(stages, examples, fold) for fold in range(FOLDS)]
    unseen = [[Searcher(stage, shape) for stage in own] for shape, own in folds]
    whole = [Searcher(stage, examples.shape) for stage in stages]
    mirrors, turns = recipe.symmetry == "asymmetric", range(trials.BACKGROUND_SEARCHES)
    numbers = np.flatnonzero(examples.originals)
    near = [
        partial(trials.search_near_labels, unseen[examples.folds[n]], examples, n) for n in numbers.tolist()
    ]
    traces = jobs.run("calibrating", 0.06 * share, near)
    # Where images hold anything at all, the level of chance decides what is found, and so needs more trials.
    tries = len(turns) * (15 if recipe.detector and not recipe.detector.only_object else 1)
    background = jobs.run(
        "calibrating",
        0.02 * share,
        [partial(trials.search_background, detector, whole, examples, turn, tries) for turn in range(tries)],
    )
    mirrored = jobs.run(
        "calibrating",
        0.01 * share,
        [partial(trials.search_mirror_image, whole, examples, turn) for turn in turns[::2] if mirrors],
    )
    twice = [
        partial(trials.search_twice, whole, unseen[turn // 2 % FOLDS], examples, turn) for turn in turns[::2]
    ]
    # Trees overlearn their own examples, which would overstate this with very few.
    flattery = np.median(jobs.run("calibrating", 0.01 * share, twice), axis=0).clip(0, 0.2)
    held_out = stages[-1].settings.trees >= FOLDS
    confidence = fit_confidence(
        examples, numbers, traces, flattery, [each for each in background if each], mirrored, held_out
    )
    if recipe.detector and not recipe.detector.only_object and not mirrors:
        # Any of several objects is a right answer, so the search need only be clear of chance.
        confidence = replace(confidence, absent=max(confidence.absent, 0.2), sure=0.35)
        # Nor can a stage of a few points condemn a fit: glasses are enough to hide two pupils.
        confidence.hopeless[[len(stage.voted) < len(examples.shape.mean) for stage in stages]] = -100
    cascade = (
        Chain(examples.shape, stages, confidence, detector, mirrors)
        if detector
        else Cascade(examples.shape, stages, confidence)
    )
    return Trained(
        cascade, numbers, traces, [replace(cascade, shape=shape, stages=own) for shape, own in folds]
    )
