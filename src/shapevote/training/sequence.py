"""Learning how repeated parts follow one another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.search.cascade import Cascade
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS, column_through
from shapevote.search.confidence import Doubts
from shapevote.search.levels import Levels
from shapevote.search.sequence import END_POSITIONS, GUIDE_POINTS, Row, Sequence
from shapevote.search.view import View
from shapevote.training.chain import Trained, train_chain
from shapevote.training.confidence import Outcome, fit_odds
from shapevote.training.crops import cut
from shapevote.training.damage import hidden
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.levels import train_levels, unseen_levels
from shapevote.training.line import LineTrainer
from shapevote.training.misses import COVERAGE
from shapevote.training.rehearsal import evenly
from shapevote.training.shape_model import model_shapes
from shapevote.training.trials import unseen_trees

# The quality below which there is no row lies between these. It may reach the second only with so many
# people, since the networks of a few are often puzzled by a new one.
_LEAST_QUALITY, _ENOUGH_PEOPLE = (0.1, 0.25), 60
# A row is misnumbered if its mean error is this share of the step from one part to the next.
_SLIPPED = 0.45
# It lies on the parts if this share of the labels have a part within this share of a step.
_MOST, _ASTRAY = 0.85, 0.6
_SEARCHES, _SHORTENED, _DAMAGED = 200, 100, 32
_NAMING, _NAMING_FREEDOM = np.array([-2.5, 0.6]), np.array([1.0, 0.3])
# A misnumbered row that is called `ok` is as bad as this many right ones that are sent for review.
_MISNAMING_COST = 8.0


class TrainedRows(NamedTuple):
    """A trained row, and its held-out searches, of which `named` had the right numbering.

    `steps` is (rows, all points): from those fits to their labels, in radii, on the mean's axes.
    """

    guide: Chain
    sequence: Sequence
    parts: Trained
    outcomes: list[Outcome]
    named: int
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
    """Train the guide on the `rows`, then the stages and the networks on the `parts`."""
    assert recipe.sequence and recipe.sequence.line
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
    levels = train_levels(recipe, parts, gap, (seed, 2), jobs, 0.1 * share)
    (line,) = jobs.grow(0.05 * share, [LineTrainer(recipe, recipe.sequence.line, parts, gap, (seed, 3))])
    whole = model_shapes(_by_whole(parts, count, parts.points))[0]
    seen = np.bincount(parts.parts) / len(rows.poses)
    ends = np.array(
        [_end_odds(parts, part, step, len(rows.poses)) for part, step in ((0, -gap), (count - 1, gap))]
    )
    sequence = Sequence(
        trained.cascade,
        whole,
        levels,
        np.array([gap.real, gap.imag]),
        log_gaps,
        seen,
        ends,
        -1e3,
        line,
        _NAMING,
        *_usual_looks(levels, parts, gap),
    )
    unseen = [
        replace(
            sequence,
            part=part,
            levels=unseen_levels(levels, fold),
            line=replace(line, forest=unseen_trees(line.forest, fold)),
        )
        for fold, part in enumerate(trained.unseen)
    ]
    trial = partial(_trial, unseen, guide.unseen, parts, rows)
    numbers = np.flatnonzero(rows.originals & np.isin(rows.wholes, parts.wholes[parts.judged.any(axis=1)]))
    trials, shortened, damaged = (
        jobs.run("rehearsing", own * share, [partial(trial, n, alter) for n in evenly(numbers, most)])
        for alter, most, own in (
            (None, _SEARCHES, 0.06),
            (_shortened, _SHORTENED, 0.03),
            (_damaged, _DAMAGED, 0.01),
        )
    )
    qualities = [each.row.quality for each in trials if each.row] or [1e3]
    steps = np.array([each.steps for each in trials if each.is_named]).reshape(-1, len(whole.mean))
    # A part starts less well from the column than from its labels, so the radii are scaled to hold on
    # whole rows.
    factor = float(np.nanquantile(abs(steps), COVERAGE).clip(0.8, 3)) if len(steps) else 1.0
    calibration = sequence.part.calibration
    calibration = replace(calibration, radius_terms=calibration.radius_terms + np.log(factor))
    strictest = np.interp(parts.people, (0, _ENOUGH_PEOPLE), _LEAST_QUALITY)
    sequence = replace(
        sequence,
        part=replace(sequence.part, calibration=calibration),
        naming=_fit_naming([each for each in trials + shortened if each.outcome.is_right]),
        absent=float(np.clip(0.8 * np.percentile(qualities, 10), _LEAST_QUALITY[0], strictest)),
    )
    made = [each.outcome.doubts for each in damaged if each.outcome.doubts]
    outcomes, named = [each.outcome for each in trials], sum(each.is_named for each in trials)
    return TrainedRows(cast(Chain, guide.cascade), sequence, trained, outcomes, named, made, steps / factor)


class _Trial(NamedTuple):
    """The `outcome` is right if the row lies on the parts. It `is_named` if their numbers are right too."""

    outcome: Outcome
    row: Row | None
    is_named: bool
    steps: np.ndarray


def _damaged(view: View, poses: list[Pose], rng: np.random.Generator) -> View:
    size = float(np.median([abs(pose.zoom) for pose in poses]))
    return hidden(view, poses[rng.integers(len(poses))].centre, 1, size / 20, rng)


def _shortened(view: View, poses: list[Pose], rng: np.random.Generator) -> View:
    """Cut one or two parts from one end, so that the numbering's score is not flattered by the framing."""
    centres = [pose.centre for pose in poses][:: rng.choice([-1, 1])]
    lost = min(int(rng.integers(1, 3)), (len(centres) - 1) // 3)
    return (
        cut(view, (centres[lost - 1] + centres[lost]) / 2, centres[-1] - centres[0], 0, 1e3) if lost else view
    )


def _trial(
    sequences: list[Sequence],
    guides: list[Cascade],
    parts: TrainingSet,
    rows: TrainingSet,
    number: int,
    alter: Callable[[View, list[Pose], np.random.Generator], View] | None,
) -> _Trial:
    """A whole search of a held-out row, perhaps in an altered image."""
    sequence, guide = sequences[rows.folds[number]], cast(Chain, guides[rows.folds[number]])
    view, own = rows.views[number], np.flatnonzero(parts.wholes == rows.wholes[number])
    poses = [parts.poses[n] for n in own]
    if alter:
        view = alter(view, poses, np.random.default_rng(number))
    row = sequence.find(guide, guide.sides(view._replace(mirrored=False)))
    steps, errors = np.full((len(sequence.seen), parts.points.shape[1]), np.nan + 0j), []
    found = {
        part: view.from_stored(each.view.to_stored(each.points))
        for part, each in (row.traces if row else {}).items()
    }
    for n in own:
        if row and (trace := row.traces.get(parts.parts[n])):
            step = parts.steps_to_labels(n, found[parts.parts[n]])
            steps[parts.parts[n]] = step / sequence.part.calibration.radius(trace.estimates[-1])
            errors += abs(step[~np.isnan(step)]).tolist()
    if not (row and errors):
        return _Trial(Outcome(int(own[0]), None, np.inf, False), None, False, steps)
    gap, error = (
        np.median([abs(pose.zoom) for pose in poses]) * np.hypot(*sequence.gap),
        float(np.mean(errors)),
    )
    # Each label is set against whichever part was placed nearest to it.
    misses = abs(parts.points[own, None] - np.array(list(found.values()))).mean(axis=2).min(axis=1)
    lies_on_parts = (
        np.quantile(
            misses[view.holds(parts.points[own]).all(axis=1)].tolist() or [np.inf], _MOST, method="lower"
        )
        < _ASTRAY * gap
    )
    is_named = bool(error < _SLIPPED * gap)
    outcome = Outcome(int(own[0]), sequence.doubts(row), error, bool(lies_on_parts or is_named))
    steps = steps.ravel() * np.exp(-1j * np.angle(rows.poses[number].zoom))
    return _Trial(outcome, row._replace(traces={}), is_named, steps)


def _fit_naming(trials: list[_Trial]) -> np.ndarray:
    """A logistic regression on the margin, which few trials can move only a little from the default."""
    terms = np.array([(1, min(each.row.margin, 30)) for each in trials if each.row]).reshape(-1, 2)
    is_named = np.array([each.is_named for each in trials], bool)
    return fit_odds(terms, is_named, np.where(is_named, 1, _MISNAMING_COST), _NAMING, _NAMING_FREEDOM)


def _usual_looks(levels: Levels, parts: TrainingSet, gap: complex) -> tuple[float, float]:
    """The usual log odds of a part's own name and of its being on a row, where it was held out."""
    means = []
    for whole in evenly(np.unique(parts.wholes[parts.originals]), 40):
        own = np.flatnonzero(parts.wholes == whole)
        view, poses = parts.views[own[0]], [parts.poses[n] for n in own]
        column = column_through(poses, gap, 0)
        if (in_view := view.holds(column.centres)).any():
            unseen = unseen_levels(levels, parts.folds[own[0]])
            positions = [abs(column.centres - pose.centre).argmin() for pose in poses]
            names, _, presence = unseen.along(view, column, in_view, gap)
            means.append((names[parts.parts[own] + 1, positions].mean(), presence[positions].mean()))
    likeness, presence = np.median(means or [(0, 0)], axis=0).tolist()
    return likeness, max(presence, 1.0)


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
    """How far inside the image's edge an end part lies: a strong clue in films that are framed alike."""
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
