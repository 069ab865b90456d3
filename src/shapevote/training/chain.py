"""Training and calibrating a chain, or the stages of one."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shapevote.core.recipe import Recipe
from shapevote.core.shape import ShapeModel
from shapevote.search.calibration import Calibration
from shapevote.search.cascade import MIRROR_COST, Cascade
from shapevote.search.chain import Chain
from shapevote.search.confidence import DEFAULT_CONFIDENCE
from shapevote.search.detector import Detector
from shapevote.search.polish import Polish
from shapevote.search.stage import Searcher, Stage
from shapevote.search.trace import Trace
from shapevote.training import trials
from shapevote.training.calibrate import calibrate, with_leeway
from shapevote.training.detector import DetectorTrainer
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs, Trainer
from shapevote.training.polish import train_polish
from shapevote.training.screen import FalseStart, train_screen
from shapevote.training.stage import StageTrainer

_LEAST_AMONG_OTHERS = 0.2
# A likeness sets clutter far below the object, so the qualities that mean absent and sure can be higher.
_WITH_LIKENESS = (0.3, 0.5)
# A plain wall may show beside an object's edge, so a point must be this much flatter to count as hidden.
_PLAIN_BEHIND = 2.0


class Trained(NamedTuple):
    """A `Chain`, or without a detector a `Cascade`, with the held-out `traces` of the examples `numbers`.

    Attributes
    ----------
    steps : (traces, N) complex, from each trace to its labels; NaN where a label cannot tell
    unseen : for each fold, the cascade with only the trees that never saw it
    wrong : fits to background, and to the mirror image
    has_learnt : whether the votes on the object are any better than on background
    """

    cascade: Cascade
    numbers: np.ndarray
    traces: list[Trace]
    steps: np.ndarray
    unseen: list[Cascade]
    wrong: list[Trace]
    has_learnt: bool


def train_chain(
    recipe: Recipe, examples: TrainingSet, seed: tuple[int, ...], jobs: Jobs, share: float
) -> Trained:
    """Grow the recipe's stages, and its detector if it has one, and calibrate them near the labels."""
    stages, detector = _grow(recipe, examples, seed, jobs, 0.9 * share)
    folds = [trials.held_out(stages, examples, fold, recipe.shape_variance) for fold in range(FOLDS)]
    screen = None
    clutter: list[FalseStart] = []
    if recipe.screen and detector:
        screen, clutter = train_screen(recipe.screen, detector, examples, jobs)
    if recipe.polish:
        for_all, *for_folds = train_polish(recipe.polish, examples, _searchers(folds), screen, clutter, jobs)
        stages = _with_polish(stages, for_all)
        folds = [
            (shape, _with_polish(own, each)) for (shape, own), each in zip(folds, for_folds, strict=True)
        ]
    unseen = _searchers(folds)
    whole = [Searcher(stage, examples.shape) for stage in stages]
    mirrors, turns = recipe.symmetry == "asymmetric", range(0, trials.BACKGROUND_SEARCHES, 2)
    calibrating = partial(jobs.run, "calibrating", 0.025 * share)
    numbers = np.flatnonzero(examples.originals)
    near_labels = partial(trials.search_near_labels, screen=screen)
    traces = calibrating(
        [partial(near_labels, unseen[examples.folds[n]], examples, n) for n in numbers.tolist()]
    )
    # Where images hold anything at all, the level of chance decides what is found, and so needs more trials.
    among_others = bool(recipe.detector and not recipe.detector.only_object)
    tries = trials.BACKGROUND_SEARCHES * (15 if among_others else 1)
    search = partial(trials.search_background, detector, whole, examples)
    background = list(filter(None, calibrating([partial(search, turn, tries) for turn in range(tries)])))
    mirrored = calibrating(
        [partial(trials.search_mirror_image, whole, examples, n) for n in turns if mirrors]
    )
    twice = [partial(trials.search_twice, whole, unseen[n // 2 % FOLDS], examples, n) for n in turns]
    # Trees overlearn their own examples, which would overstate this with very few.
    flattery = np.median(calibrating(twice), axis=0).clip(0, 0.2)
    steps = np.array(
        [examples.steps_to_labels(n, trace.points) for n, trace in zip(numbers, traces, strict=True)]
    )
    calibration = calibrate(
        [folds[examples.folds[n]][0] for n in numbers], stages, traces, steps, flattery, background, mirrored
    )
    calibration = with_leeway(calibration, examples.sliding)
    if recipe.paired and examples.sliding:
        # Every place is tried for a partner, and a long outline's support is too steady to fall so low.
        calibration = replace(calibration, absent=max(calibration.absent, _LEAST_AMONG_OTHERS))
    if among_others and not mirrors:
        calibration = _for_crowds(calibration, stages, len(examples.shape.mean))
    detector = detector and replace(detector, screen=screen)
    parts = (
        examples.shape,
        stages,
        calibration,
        DEFAULT_CONFIDENCE,
        0.0 if examples.faces_both_ways or recipe.paired else _mirror_cost(calibration),
    )
    cascade = (
        Chain(*parts, detector, mirrors, not (among_others or recipe.paired)) if detector else Cascade(*parts)
    )
    # Each fold is judged by what is usual for its own fewer trees.
    flattered = replace(
        calibration,
        usual=calibration.usual + flattery,
        support=replace(
            calibration.support, usual=calibration.support.usual + calibration.pooling @ flattery
        ),
        region_support=replace(
            calibration.region_support,
            usual=calibration.region_support.usual + calibration.pooling @ flattery,
        ),
    )
    by_fold = [replace(cascade, shape=shape, stages=own, calibration=flattered) for shape, own in folds]
    if detector:
        by_fold = [_with_unseen_detector(each, detector, fold) for fold, each in enumerate(by_fold)]
    has_learnt = not background or calibration.usual.sum() > np.median(
        [sum(trace.strengths) for trace in background]
    )
    return Trained(cascade, numbers, traces, steps, by_fold, background, bool(has_learnt))


def _grow(
    recipe: Recipe, examples: TrainingSet, seed: tuple[int, ...], jobs: Jobs, share: float
) -> tuple[tuple[Stage, ...], Detector | None]:
    seen_by = {False: examples, True: examples.in_surroundings()}
    trainers: list[Trainer] = [
        StageTrainer(recipe, stage, seen_by[stage.surroundings], (*seed, n))
        for n, stage in enumerate(recipe.stages, 1)
    ]
    if recipe.detector:
        trainers.append(
            DetectorTrainer(recipe, recipe.detector, seen_by[recipe.detector.surroundings], (*seed, 0))
        )
    grown = jobs.grow(share, trainers)
    return tuple(grown[: len(recipe.stages)]), grown[-1] if recipe.detector else None


def _searchers(folds: list[tuple[ShapeModel, tuple[Stage, ...]]]) -> list[list[Searcher]]:
    return [[Searcher(stage, shape) for stage in own] for shape, own in folds]


def _with_polish(stages: tuple[Stage, ...], polish: tuple[Polish, ...]) -> tuple[Stage, ...]:
    return (*stages[:-1], replace(stages[-1], polish=polish))


def _with_unseen_detector(chain: Any, detector: Detector, fold: int) -> Chain:
    return replace(chain, detector=replace(detector, forest=trials.unseen_trees(detector.forest, fold)))


def _mirror_cost(calibration: Calibration) -> float:
    """The better the mirror image fitted in training, the better it must fit before it is believed."""
    return MIRROR_COST + float(np.clip(2 * (calibration.sure - 0.65), 0, 0.8))


def _for_crowds(calibration: Calibration, stages: tuple[Stage, ...], point_count: int) -> Calibration:
    """Any of several objects is a right answer, so the search need only be clear of chance.

    Nor can a stage of a few points condemn a fit: glasses are enough to hide two pupils.
    """
    hopeless = np.where([len(stage.voted) < point_count for stage in stages], -100, calibration.hopeless)
    absent, sure = _WITH_LIKENESS if stages[-1].has_likeness else (_LEAST_AMONG_OTHERS, 0.35)
    texture = replace(calibration.texture, scatter=_PLAIN_BEHIND * calibration.texture.scatter)
    return replace(
        calibration, hopeless=hopeless, absent=max(calibration.absent, absent), sure=sure, texture=texture
    )
