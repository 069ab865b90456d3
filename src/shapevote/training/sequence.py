"""Learning how repeated parts follow one another."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS
from shapevote.search.sequence import END_POSITIONS, GUIDE_POINTS, SLIP_RADIUS, Limits, Sequence
from shapevote.training.calibrate import COVERAGE
from shapevote.training.chain import Trained, train_chain
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.levels import LevelTrainer
from shapevote.training.shape_model import model_shapes
from shapevote.training.trials import unseen_trees

_MAX_TRIALS = 400
# A numbering is trusted at the margins where no more than this share of the trials slip.
_SLIPS = 0.12
_LEAST_QUALITY = (-0.7, 0.2)
# Fits vary more in size than labels do, so this much oddness is allowed however alike the labels are.
_LEAST_ODDNESS = 0.37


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
        poses,
        parts.folds[first],
        parts.origins[first],
        wholes,
        0 * wholes,
        shape,
        parts.people,
    )


def train_sequence(
    recipe: Recipe, parts: TrainingSet, rows: TrainingSet, seed: int, jobs: Jobs, share: float
) -> tuple[Chain, Sequence, Trained]:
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
        trained.cascade, whole, levels, np.array([gap.real, gap.imag]), log_gaps, seen, ends, Limits()
    )
    unseen = [
        replace(sequence, part=part, levels=replace(levels, forest=unseen_trees(levels.forest, fold)))
        for fold, part in enumerate(trained.unseen)
    ]
    numbers = np.flatnonzero(rows.originals)
    trials = [
        partial(_trial, unseen[rows.folds[n]], cast(Chain, guide.unseen[rows.folds[n]]), parts, rows, n)
        for n in numbers[:: len(numbers) // _MAX_TRIALS + 1]
    ]
    limits = _limits([each for each in jobs.run("calibrating", 0.1 * share, trials) if each])
    limits = limits._replace(oddness=_oddness_limit(sequence, parts))
    return cast(Chain, guide.cascade), replace(sequence, limits=limits), trained


class _Trial(NamedTuple):
    """A whole search of a held-out row, with each point's error and radius as shares of a slip by one
    part.
    """

    quality: float
    margin: float
    errors: np.ndarray
    radii: np.ndarray


def _trial(
    sequence: Sequence, guide: Chain, parts: TrainingSet, rows: TrainingSet, number: int
) -> _Trial | None:
    placing = sequence.find(guide, rows.views[number])
    pairs = [
        (placing.traces[parts.parts[n]], parts.views[n].to_stored(parts.points[n]))
        for n in np.flatnonzero(parts.wholes == rows.wholes[number])
        if placing and parts.parts[n] in placing.traces
    ]
    if not (placing and pairs):
        return None
    errors = np.concatenate([abs(trace.points - trace.view.from_stored(labels)) for trace, labels in pairs])
    radii = np.concatenate([sequence.part.confidence.radius(trace.estimates[-1]) for trace, _ in pairs])
    return _Trial(
        placing.quality, placing.margin, errors / sequence.slip(placing), radii / sequence.slip(placing)
    )


def _limits(trials: list[_Trial]) -> Limits:
    """Trust the margins at which most numberings are right, then widen the radii until they hold."""
    if not trials:
        return Limits(_LEAST_QUALITY[1], 1e3, slip_margin=1e3)
    trials = sorted(trials, key=lambda each: -each.margin)
    slipped = np.array([each.errors.mean() > 0.35 for each in trials])
    trusted = np.flatnonzero(np.cumsum(slipped) <= _SLIPS * np.arange(1, len(trials) + 1))
    margin = max(trials[trusted[-1]].margin, 1.0) if len(trusted) else trials[0].margin + 1
    # A doubted fit's radius covers a slip. An unnoticed slip lies outside any radius, so the rest must
    # make up for it, as far as is sensible.
    unnoticed = np.mean(slipped & [each.margin >= margin for each in trials])
    ratios = [each.errors / each.radii for each, wrong in zip(trials, slipped, strict=True) if not wrong]
    factor = np.quantile(np.concatenate(ratios), min(COVERAGE + unnoticed, 0.96)) if ratios else 1
    factor = float(np.clip(factor, 0.8, 3))
    quality = np.clip(np.percentile([each.quality for each in trials], 1) - 0.35, *_LEAST_QUALITY)
    return Limits(float(quality), margin, factor, slip_margin=max(margin, _slip_margin(trials, factor)))


def _slip_margin(trials: list[_Trial], factor: float) -> float:
    """The least margin that gives the coverage if all radii under it take in a slip. Best trials first."""
    narrow, wide = (
        np.array([np.mean(each.errors <= np.hypot(each.radii * factor, slip)) for each in trials])
        for slip in (0, SLIP_RADIUS)
    )
    covered = wide.mean() - np.cumsum(wide - narrow) / len(trials)
    # A row's points are right or wrong together, so the count of rows sets how sure the coverage is.
    enough = np.flatnonzero(covered >= COVERAGE + np.sqrt(COVERAGE * (1 - COVERAGE) / len(trials)))
    return trials[enough[-1]].margin if len(enough) else trials[0].margin + 1


def _oddness_limit(sequence: Sequence, parts: TrainingSet) -> float:
    rows: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for whole, part, points in zip(parts.wholes, parts.parts, parts.points, strict=True):
        rows[whole][part] = points
    worst = [sequence.oddness(row).max() for row in rows.values()]
    return max(float(np.quantile(worst, 0.99)), _LEAST_ODDNESS)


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
