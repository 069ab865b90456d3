"""Learning how repeated parts follow one another."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.search.cascade import Cascade
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS
from shapevote.search.confidence import Doubts
from shapevote.search.sequence import END_POSITIONS, GUIDE_POINTS, Sequence
from shapevote.training.chain import Trained, train_chain
from shapevote.training.confidence import Outcome
from shapevote.training.damage import hidden
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.levels import LevelTrainer
from shapevote.training.misses import COVERAGE
from shapevote.training.rehearsal import MAX_REHEARSALS, evenly
from shapevote.training.shape_model import model_shapes
from shapevote.training.trials import unseen_trees

_LEAST_QUALITY = (-0.7, 0.2)
# A row is wrong if its mean error is this share of the step from one part to the next.
_SLIPPED = 0.35
_DAMAGED = 32


class TrainedRows(NamedTuple):
    """`steps` is (rows, all points): from the right held-out fits to their labels, in radii, on the
    mean's axes.
    """

    guide: Chain
    sequence: Sequence
    parts: Trained
    outcomes: list[Outcome]
    made: list[Doubts]
    steps: np.ndarray


def guide_examples(parts: TrainingSet, count: int) -> TrainingSet:
    """Whole rows, with two points for each of their `count` parts."""
    rows = _by_whole(parts, count, np.array([pose.place(GUIDE_POINTS) for pose in parts.poses]))
    wholes, first = np.unique(parts.wholes, return_index=True)
    shape, points, poses = model_shapes(rows)
    views = [parts.views[number] for number in first]
    return TrainingSet(
        views,
        points,
        ~np.isnan(rows),
        ~np.isnan(rows),
        poses,
        parts.folds[first],
        parts.origins[first],
        wholes,
        0 * wholes,
        shape,
        parts.people,
        faces_both_ways=parts.faces_both_ways,
    )


def train_sequence(
    recipe: Recipe, parts: TrainingSet, rows: TrainingSet, seed: int, jobs: Jobs, share: float
) -> TrainedRows:
    """Train the guide on the `rows`, then the stages and the level forest on the `parts`."""
    assert recipe.sequence
    count = len(recipe.parts)
    gap, log_gaps = _gaps(parts, count)
    guide_recipe = Recipe(
        points=recipe.guide_points,
        symmetry=recipe.symmetry,
        augmentation=recipe.augmentation,
        detector=recipe.detector,
        stages=recipe.sequence.guide,
    )
    guide = train_chain(guide_recipe, rows, (seed, 1), jobs, 0.25 * share)
    trained = train_chain(amend(recipe, detector=None), parts, (seed, 0), jobs, 0.5 * share)
    (levels,) = jobs.grow(0.15 * share, [LevelTrainer(recipe, recipe.sequence, parts, gap, (seed, 2))])
    whole = model_shapes(_by_whole(parts, count, parts.points))[0]
    seen = np.bincount(parts.parts) / len(rows.poses)
    ends = np.array(
        [_end_odds(parts, part, step, len(rows.poses)) for part, step in ((0, -gap), (count - 1, gap))]
    )
    sequence = Sequence(
        trained.cascade, whole, levels, np.array([gap.real, gap.imag]), log_gaps, seen, ends, -1e3
    )
    unseen = [
        replace(sequence, part=part, levels=replace(levels, forest=unseen_trees(levels.forest, fold)))
        for fold, part in enumerate(trained.unseen)
    ]
    trial = partial(_trial, unseen, guide.unseen, parts, rows)
    numbers = np.flatnonzero(rows.originals & np.isin(rows.wholes, parts.wholes[parts.judged.any(axis=1)]))
    trials = jobs.run(
        "rehearsing", 0.08 * share, [partial(trial, n) for n in evenly(numbers, MAX_REHEARSALS)]
    )
    damaged = jobs.run(
        "rehearsing", 0.02 * share, [partial(trial, n, True) for n in evenly(numbers, _DAMAGED)]
    )
    qualities = [each.quality for each in trials if each.outcome.doubts] or [1e3]
    steps = np.array([each.steps for each in trials if each.outcome.is_right]).reshape(-1, len(whole.mean))
    # A part starts less well from the column than from its labels, so the radii are scaled to hold on
    # whole rows.
    factor = float(np.nanquantile(abs(steps), COVERAGE).clip(0.8, 3)) if len(steps) else 1.0
    calibration = sequence.part.calibration
    calibration = replace(calibration, radius_terms=calibration.radius_terms + np.log(factor))
    sequence = replace(
        sequence,
        part=replace(sequence.part, calibration=calibration),
        absent=float(np.clip(np.percentile(qualities, 1) - 0.35, *_LEAST_QUALITY)),
    )
    made = [each.outcome.doubts for each in damaged if each.outcome.doubts]
    outcomes = [each.outcome for each in trials]
    return TrainedRows(cast(Chain, guide.cascade), sequence, trained, outcomes, made, steps / factor)


class _Trial(NamedTuple):
    outcome: Outcome
    quality: float
    steps: np.ndarray


def _trial(
    sequences: list[Sequence],
    guides: list[Cascade],
    parts: TrainingSet,
    rows: TrainingSet,
    number: int,
    damaged: bool = False,
) -> _Trial:
    """A whole search of a held-out row, perhaps with some of it hidden."""
    sequence, guide = sequences[rows.folds[number]], cast(Chain, guides[rows.folds[number]])
    view, own = rows.views[number], np.flatnonzero(parts.wholes == rows.wholes[number])
    size = float(np.median([abs(parts.poses[n].zoom) for n in own]))
    if damaged:
        rng = np.random.default_rng(number)
        view = hidden(view, parts.poses[rng.choice(own)].centre, 1, size / 20, rng)
    row = sequence.find(guide, guide.sides(view._replace(mirrored=False)))
    steps, errors = np.full((len(sequence.seen), parts.points.shape[1]), np.nan + 0j), []
    for n in own:
        if row and (trace := row.traces.get(parts.parts[n])):
            step = parts.steps_to_labels(n, view.from_stored(trace.view.to_stored(trace.points)))
            steps[parts.parts[n]] = step / sequence.part.calibration.radius(trace.estimates[-1])
            errors += abs(step[~np.isnan(step)]).tolist()
    if not (row and errors):
        return _Trial(Outcome(int(own[0]), None, np.inf, False), -np.inf, steps)
    error = float(np.mean(errors))
    is_right = error < _SLIPPED * size * np.hypot(*sequence.gap)
    outcome = Outcome(int(own[0]), sequence.doubts(row), error, bool(is_right))
    return _Trial(outcome, row.quality, steps.ravel() * np.exp(-1j * np.angle(rows.poses[number].zoom)))


def _by_whole(parts: TrainingSet, count: int, points: np.ndarray) -> np.ndarray:
    """Join each part's points into rows, with NaN for the parts that are not labelled."""
    _, whole = np.unique(parts.wholes, return_inverse=True)
    rows = np.full((whole.max() + 1, count, points.shape[1]), np.nan + 0j)
    rows[whole, parts.parts] = points
    return rows.reshape(len(rows), -1)


def _gaps(parts: TrainingSet, count: int) -> tuple[complex, np.ndarray]:
    zooms, centres = np.array(parts.poses).T
    linked = np.flatnonzero((np.diff(parts.wholes) == 0) & (np.diff(parts.parts) == 1))
    steps = (centres[linked + 1] - centres[linked]) / ((zooms[linked] + zooms[linked + 1]) / 2)
    if len(set(parts.parts[linked])) < count - 1 or abs(steps.mean()) < 0.05:
        raise ShapevoteError(
            "each part must be labelled beside the next in some example, and they must lie in a row"
        )
    lengths = np.log(abs(steps / steps.mean()) + 1e-3)
    return complex(steps.mean()), np.array(
        [np.median(lengths[parts.parts[linked] == part]) for part in range(count - 1)]
    )


def _end_odds(parts: TrainingSet, part: int, outward: complex, wholes: int) -> np.ndarray:
    """How far inside the image's edge an end part lies. Films that are framed alike make this a strong
    clue.
    """
    positions = np.arange(END_POSITIONS)
    rays = (
        (parts.views[n], parts.poses[n].place(outward * positions / STEPS))
        for n in np.flatnonzero(parts.parts == part)
    )
    distances = np.array([view.holds(ray).sum() for view, ray in rays])
    density = np.exp(-0.5 * ((positions - distances[:, None]) / (STEPS / 6)) ** 2).sum(axis=0) / (
        2.5 * STEPS / 6
    )
    # The first entry also stands for all the places beyond the edge, a few parts' worth of which are likely.
    density[0] += (wholes - len(distances)) / (2 * STEPS)
    # The floor leaves the last word to the image where a film is framed in a new way.
    return np.log(density * END_POSITIONS / (wholes + 20) + 0.15)
