"""Training a whole model."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from threadpoolctl import threadpool_limits

from shapevote.core.dataset import Dataset
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.search.cascade import Trace
from shapevote.search.chain import Chain
from shapevote.search.model import Model
from shapevote.search.warm_up import note_cached
from shapevote.training.chain import train_chain
from shapevote.training.configure import check_group_size, configure
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.prepare import align_examples, checked, read_views
from shapevote.training.sequence import guide_examples, train_sequence
from shapevote.training.suspects import Suspect, find_suspects

# Each thread holds a few hundred megabytes of frames, so more than this many must be asked for.
_DEFAULT_THREADS = 8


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
    return run_training(
        dataset, recipe, group_size=group_size, seed=seed, threads=threads, progress=progress
    ).model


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
    dataset, recipe, odd = _with_points(dataset, recipe, progress)
    dataset, recipe = checked(dataset, recipe or Recipe())
    check_group_size(recipe, group_size)
    pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, _DEFAULT_THREADS))
    try:
        with threadpool_limits(1):
            run = _train(dataset, recipe, group_size, seed, Jobs(pool, progress))
            return run._replace(suspects=odd + run.suspects)
    finally:
        pool.shutdown(cancel_futures=True)


def _with_points(
    dataset: Dataset, recipe: Recipe | None, progress: Progress
) -> tuple[Dataset, Recipe | None, list[Suspect]]:
    """Turn any outlines into points, and list those that were left out."""
    if not dataset.has_outlines:
        return dataset, recipe, []
    from shapevote.outlines.points import with_points

    dataset, recipe, odd = with_points(dataset, recipe, progress=progress)
    return (
        dataset,
        recipe,
        [Suspect(each.name, each.object, "far off", each.message, each.points) for each in odd],
    )


def _train(dataset: Dataset, recipe: Recipe, group_size: int | None, seed: int, jobs: Jobs) -> TrainingRun:
    read = read_views(
        dataset, recipe, jobs.pool, partial(jobs.advance, 0.05 / len(dataset), "reading images")
    )
    examples, recipe = align_examples(dataset, [view for view, _ in read], recipe, seed)
    rows = guide_examples(examples, len(recipe.parts)) if recipe.parts else None
    recipe = configure(recipe, examples, rows, group_size)
    if rows:
        chain, sequence, trained = train_sequence(recipe, examples, rows, seed, jobs, 0.94)
    else:
        trained, sequence = train_chain(recipe, examples, (seed,), jobs, 0.94), None
        chain = cast(Chain, trained.cascade)
    summary: dict[str, Any] = {
        "examples": len(dataset),
        "people": examples.people,
        "seed": seed,
        "calibrated": trained.cascade.confidence.calibrated,
    }
    suspects = []
    if recipe.stages[-1].trees >= FOLDS and examples.people > 1:
        summary |= _held_out_errors(
            examples,
            trained.numbers,
            trained.traces,
            [read[origin][1] for origin in examples.origins[trained.numbers]],
        )
        suspects = find_suspects(dataset, recipe, examples, trained)
    jobs.advance(0.01, "checking labels")
    note_cached("training")
    note_cached("search")
    return TrainingRun(Model(recipe, summary, chain, sequence), suspects)


def _held_out_errors(
    examples: TrainingSet, numbers: np.ndarray, traces: list[Trace], mm_per_unit: list[float | None]
) -> dict[str, float]:
    errors = np.array(
        [
            abs(trace.points - examples.points[n])[examples.known[n]].mean()
            for n, trace in zip(numbers, traces, strict=True)
        ]
    )
    sizes = np.array([abs(examples.poses[n].zoom) for n in numbers])
    found = {
        "held_out_error_px": errors.mean(),
        "held_out_error_percent_of_size": 100 * (errors / sizes).mean(),
    }
    if all(mm_per_unit):
        found["held_out_error_mm"] = (errors * np.array(mm_per_unit)).mean()
    return {key: round(float(value), 3) for key, value in found.items()}
