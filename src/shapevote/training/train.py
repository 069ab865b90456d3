"""Training a whole model."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.dataset import Dataset
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.search.chain import Chain
from shapevote.search.model import Model
from shapevote.search.verdict import CANNOT_JUDGE, FAILS_OFTEN
from shapevote.search.warm_up import note_cached
from shapevote.training.chain import Trained, train_chain
from shapevote.training.confidence import Outcome, fails_often, fit_confidence
from shapevote.training.configure import check_group_size, configure
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.misses import fit_residuals
from shapevote.training.prepare import (
    MIN_EXAMPLES,
    Read,
    align_examples,
    checked,
    read_images,
    with_copies_as_one_person,
    without_zeros,
)
from shapevote.training.rehearsal import rehearse
from shapevote.training.sequence import guide_examples, train_sequence
from shapevote.training.suspects import Suspect, find_suspects

# Each thread holds a few hundred megabytes of frames, so more than this many must be asked for.
_DEFAULT_THREADS = 8
MIN_PEOPLE = 10
# Sizes this far below the least in training, or above the greatest, are still believable.
_BELIEVABLE = (0.6, 1.6)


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
    dataset, zeros = without_zeros(dataset)
    dataset, recipe = checked(dataset, recipe or Recipe())
    check_group_size(recipe, group_size)
    pool = ThreadPoolExecutor(threads or min(os.cpu_count() or 1, _DEFAULT_THREADS))
    try:
        jobs = Jobs(pool, progress)
        reads = read_images(
            dataset, recipe, pool, partial(jobs.advance, 0.05 / len(dataset), "reading images")
        )
        dataset = with_copies_as_one_person(dataset, reads)
        model, suspects = _train(dataset, reads, recipe, group_size, seed, jobs)
        faulty = {(each.name, each.object) for each in suspects if each.left_out}
        kept = [n for n, each in enumerate(dataset) if (each.name, each.object) not in faulty]
        if faulty and len(kept) >= MIN_EXAMPLES:
            dataset, reads = (
                replace(dataset, examples=tuple(dataset.examples[n] for n in kept)),
                [reads[n] for n in kept],
            )
            model, others = _train(dataset, reads, recipe, group_size, seed, Jobs(pool, progress))
            suspects = [each for each in suspects if each.left_out] + [
                each._replace(left_out=False) for each in others
            ]
        elif faulty:
            suspects = [each._replace(left_out=False) for each in suspects]
    finally:
        pool.shutdown(cancel_futures=True)
    note_cached("training")
    note_cached("search")
    return TrainingRun(model, [each.explained() for each in suspects] + odd + zeros)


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


def _train(
    dataset: Dataset, reads: list[Read], recipe: Recipe, group_size: int | None, seed: int, jobs: Jobs
) -> TrainingRun:
    examples, recipe = align_examples(dataset, [each.view for each in reads], recipe, seed)
    rows = guide_examples(examples, len(recipe.parts)) if recipe.parts else None
    recipe = configure(recipe, examples, rows, group_size)
    if rows:
        chain, sequence, trained, outcomes, right, made, steps = train_sequence(
            recipe, examples, rows, seed, jobs, 0.94
        )
        confidence = fit_confidence(outcomes, made)
        sequence = replace(sequence, part=replace(sequence.part, confidence=confidence))
    else:
        trained, sequence = train_chain(recipe, examples, (seed,), jobs, 0.82), None
        outcomes, made = rehearse(trained, examples, jobs, 0.12)
        confidence, steps = fit_confidence(outcomes, made), _steps_in_radii(trained)
        right = sum(each.is_right for each in outcomes)
        chain = replace(cast(Chain, trained.cascade), confidence=confidence)
    is_held_out = recipe.stages[-1].trees >= FOLDS and examples.people > 1
    can_judge = is_held_out and trained.has_learnt and examples.people >= MIN_PEOPLE
    caveat = (
        CANNOT_JUDGE if not can_judge else FAILS_OFTEN if fails_often(outcomes, right, confidence) else ""
    )
    summary: dict[str, Any] = {
        "examples": len(dataset),
        "people": examples.people,
        "seed": seed,
        "calibrated": can_judge,
    }
    mm_per_unit = np.array([reads[origin].mm_per_unit or np.nan for origin in examples.origins])
    suspects, residuals = [], None
    if is_held_out:
        summary |= _held_out(outcomes, right, examples, mm_per_unit)
        suspects = find_suspects(dataset, recipe, examples, trained)
        residuals = fit_residuals((sequence.whole if sequence else chain.shape).mean, steps)
    if not (recipe.size_mm or np.isnan(mm_per_unit).any()):
        sizes = (
            np.percentile(np.abs([pose.zoom for pose in examples.poses]) * mm_per_unit, [1, 99]) * _BELIEVABLE
        )
        recipe = amend(recipe, size_mm=tuple(float(f"{size:.3g}") for size in sizes))
    jobs.advance(0.01, "checking labels")
    return TrainingRun(Model(recipe, summary, chain, sequence, caveat, residuals), suspects)


def _steps_in_radii(trained: Trained) -> np.ndarray:
    """The held-out steps to the labels, on the mean shape's axes."""
    radii = [trained.cascade.calibration.radius(trace.estimates[-1]) for trace in trained.traces]
    turns = np.exp(1j * np.angle([[trace.zoom] for trace in trained.traces]))
    return (trained.steps / (radii * turns))[~np.isnan(trained.steps).all(axis=1)]


def _held_out(
    outcomes: list[Outcome], right: int, examples: TrainingSet, mm_per_unit: np.ndarray
) -> dict[str, float]:
    """How often the whole search failed, and its mean error over all the fits that it found."""
    facts: dict[str, float] = {
        "searches": len(outcomes),
        "failures": len(outcomes) - right,
    }
    if found := [each for each in outcomes if each.doubts]:
        errors, numbers = np.array([each.error for each in found]), [each.number for each in found]
        means = {
            "px": errors.mean(),
            "percent_of_size": 100 * (errors / np.abs([examples.poses[n].zoom for n in numbers])).mean(),
            "mm": (errors * mm_per_unit[numbers]).mean(),
        }
        facts |= {
            f"held_out_error_{unit}": round(float(mean), 3) for unit, mean in means.items() if mean >= 0
        }
    return facts
