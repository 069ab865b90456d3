"""Training a whole model."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from shapevote.core.dataset import Dataset
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.search.chain import Chain, Trace
from shapevote.search.model import Model
from shapevote.search.stage import Searcher
from shapevote.search.warm_up import note_cached
from shapevote.training import calibrate
from shapevote.training.configure import check_group_size, configure
from shapevote.training.detector import DetectorTrainer
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.prepare import align_examples, checked, read_views
from shapevote.training.stage import StageTrainer
from shapevote.training.suspects import Suspect, diagnose, is_doubtful

# Each thread holds a few hundred megabytes of frames, so more than this many must be asked for.
_DEFAULT_THREADS = 8
_Result = TypeVar("_Result")


class TrainingRun(NamedTuple):
    """A model, and the labels that look wrong. They stay apart because a model holds no file names."""

    model: Model
    suspects: list[Suspect]


def train(
    dataset: Dataset,
    recipe: Recipe | None = None,
    *,
    group_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> Model:
    """Train and calibrate a model.

    Parameters
    ----------
    dataset : five or more labelled examples, from `read_dataset`
    recipe : from `load_recipe`; whatever it leaves out is chosen from the data
    group_size : how many points each forest votes for, in place of the recipe's
    seed : the same seed gives the same model, on any number of `threads`
    progress : called with (done, total, activity); it may raise `Cancelled`
    """
    return run_training(dataset, recipe, group_size=group_size, seed=seed, threads=threads, progress=progress).model


def run_training(
    dataset: Dataset,
    recipe: Recipe | None = None,
    *,
    group_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> TrainingRun:
    """As `train`, and also list the labels that look wrong."""
    if seed < 0 or (threads is not None and threads < 1):
        raise ShapevoteError("the seed must be 0 or more, and the threads 1 or more")
    dataset, recipe = checked(dataset, recipe or Recipe())
    check_group_size(recipe, group_size)
    pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, _DEFAULT_THREADS))
    try:
        with threadpool_limits(1):
            return _train(dataset, recipe, group_size, seed, _Jobs(pool, progress))
    finally:
        pool.shutdown(cancel_futures=True)


class _Jobs:
    """Runs a phase's jobs on the pool, and reports progress in thousandths of the whole training."""

    def __init__(self, pool: Executor, progress: Progress) -> None:
        self.pool, self._progress, self._done = pool, progress, 0.0

    def advance(self, share: float, activity: str) -> None:
        self._done += share
        self._progress(min(round(1000 * self._done), 1000), 1000, activity)

    def run(self, activity: str, share: float, jobs: list[Callable[[], _Result]], costs: Iterable[int] = ()) -> list[_Result]:
        weights = list(costs) or [1] * len(jobs)
        self.advance(0 if jobs else share, activity)
        results, total = [], sum(weights)
        for weight, future in zip(weights, [self.pool.submit(job) for job in jobs], strict=True):
            results.append(future.result())
            self.advance(share * weight / total, activity)
        return results


def _train(dataset: Dataset, recipe: Recipe, group_size: int | None, seed: int, jobs: _Jobs) -> TrainingRun:
    read = read_views(dataset, recipe, jobs.pool, partial(jobs.advance, 0.05 / len(dataset), "reading images"))
    examples, recipe = align_examples(dataset, [view for view, _ in read], recipe, seed)
    recipe = configure(recipe, examples, group_size)
    assert recipe.detector
    trainers: list[Any] = [StageTrainer(recipe, stage, examples, (seed, number)) for number, stage in enumerate(recipe.stages, 1)]
    trainers.insert(0, DetectorTrainer(recipe, recipe.detector, examples, (seed, 0)))
    # The longest rounds go first, so that threads finish together.
    rounds = sorted(((each, tree) for each in trainers for tree in range(each.settings.trees)), key=lambda job: -job[0].round_cost)
    grown = jobs.run("growing trees", 0.85, [partial(each.grow, tree) for each, tree in rounds], (each.round_cost for each, _ in rounds))
    detector, *rest = (each.finish([trees for job, trees in zip(rounds, grown, strict=True) if job[0] is each]) for each in trainers)
    stages = tuple(rest)

    unseen = [calibrate.held_out_searchers(stages, examples, fold) for fold in range(FOLDS)]
    whole = [Searcher(stage, examples.shape) for stage in stages]
    mirrors, turns = recipe.symmetry == "asymmetric", range(calibrate.BACKGROUND_SEARCHES)
    numbers = np.flatnonzero(examples.originals)
    traces = jobs.run("calibrating", 0.06, [partial(calibrate.search_near_labels, unseen[examples.folds[n]], examples, n) for n in numbers])
    background = jobs.run("calibrating", 0.02, [partial(calibrate.search_background, detector, whole, examples, turn) for turn in turns])
    mirrored = jobs.run("calibrating", 0.01, [partial(calibrate.search_mirror_image, whole, examples, turn) for turn in turns[:: 2] if mirrors])
    people = len({example.person or example.name for example in dataset})
    held_out = stages[-1].settings.trees >= FOLDS and people > 1
    confidence = calibrate.fit_confidence(examples, numbers, traces, [each for each in background if each], mirrored, held_out and people >= calibrate.MIN_PEOPLE)
    chain = Chain(examples.shape, detector, stages, confidence, mirrors)
    summary = {"examples": len(dataset), "people": people, "seed": seed, "calibrated": confidence.calibrated}
    if held_out:
        summary |= _held_out_errors(examples, numbers, traces, [read[origin][1] for origin in examples.origins[numbers]])
    checks = [partial(_check_labels, dataset, recipe, chain, unseen[examples.folds[n]], examples, n, trace) for n, trace in zip(numbers, traces, strict=True)]
    suspects = [each for each in jobs.run("checking labels", 0.01, checks) if each]
    note_cached("training")
    note_cached("search")
    return TrainingRun(Model(recipe, summary, chain), suspects)


def _held_out_errors(examples: TrainingSet, numbers: np.ndarray, traces: list[Trace], mm_per_unit: list[float | None]) -> dict[str, float]:
    errors = np.array([abs(trace.points - examples.points[n])[examples.known[n]].mean() for n, trace in zip(numbers, traces, strict=True)])
    sizes = np.array([abs(examples.poses[n].zoom) for n in numbers])
    found = {"held_out_error_px": errors.mean(), "held_out_error_percent_of_size": 100 * (errors / sizes).mean()}
    if all(mm_per_unit):
        found["held_out_error_mm"] = (errors * np.array(mm_per_unit)).mean()
    return {key: round(float(value), 3) for key, value in found.items()}


def _check_labels(dataset: Dataset, recipe: Recipe, chain: Chain, unseen: list[Searcher], examples: TrainingSet, number: int, trace: Trace) -> Suspect | None:
    labels = np.where(examples.known[number], examples.points[number], np.nan)
    if not is_doubtful(labels, trace.points, chain.confidence.radius(trace.estimates[-1])):
        return None
    return diagnose(dataset.examples[examples.origins[number]], recipe.point_names, trace.view, trace.points, chain.confidence.radius(trace.estimates[-1]))
