"""Training and calibrating a chain, or the stages of one."""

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
    """A `Chain`, or without a detector a `Cascade`, with the held-out `traces` of the examples `numbers`."""

    cascade: Cascade
    numbers: np.ndarray
    traces: list[Trace]


def train_chain(recipe: Recipe, examples: TrainingSet, seed: tuple[int, ...], jobs: Jobs, share: float) -> Trained:
    """Grow the recipe's stages, and its detector if it has one."""
    trainers: list[Trainer] = [StageTrainer(recipe, stage, examples, (*seed, n)) for n, stage in enumerate(recipe.stages, 1)]
    if recipe.detector:
        trainers.append(DetectorTrainer(recipe, recipe.detector, examples, (*seed, 0)))
    grown = jobs.grow(0.9 * share, trainers)
    stages, detector = tuple(grown[: len(recipe.stages)]), grown[-1] if recipe.detector else None
    unseen = [trials.held_out_searchers(stages, examples, fold) for fold in range(FOLDS)]
    whole = [Searcher(stage, examples.shape) for stage in stages]
    mirrors, turns = recipe.symmetry == "asymmetric", range(trials.BACKGROUND_SEARCHES if detector else 0)
    numbers = np.flatnonzero(examples.originals)
    near = [partial(trials.search_near_labels, unseen[examples.folds[n]], examples, n) for n in numbers]
    traces = jobs.run("calibrating", 0.07 * share, near)
    background = jobs.run("calibrating", 0.02 * share, [partial(trials.search_background, detector, whole, examples, turn) for turn in turns])
    mirrored = jobs.run("calibrating", 0.01 * share, [partial(trials.search_mirror_image, whole, examples, turn) for turn in turns[::2] if mirrors])
    held_out = stages[-1].settings.trees >= FOLDS
    confidence = fit_confidence(examples, numbers, traces, [each for each in background if each], mirrored, held_out)
    cascade = Chain(examples.shape, stages, confidence, detector, mirrors) if detector else Cascade(examples.shape, stages, confidence)
    return Trained(cascade, numbers, traces)
