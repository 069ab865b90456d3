"""Learning how repeated parts follow one another."""


import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS
from shapevote.search.sequence import END_POSITIONS, GUIDE_POINTS, Sequence
from shapevote.training.chain import Trained, train_chain
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.levels import LevelTrainer
from shapevote.training.shape_model import model_shapes


def guide_examples(parts: TrainingSet, count: int) -> TrainingSet:
    """Whole rows, with two points for each of their `count` parts."""
    rows = _by_whole(parts, count, np.array([pose.place(GUIDE_POINTS) for pose in parts.poses]))
    wholes, first = np.unique(parts.wholes, return_index=True)
    shape, points, poses = model_shapes(rows)
    views = [parts.views[number] for number in first]
    return TrainingSet(views, points, ~np.isnan(rows), poses, parts.folds[first], parts.origins[first], wholes, 0 * wholes, shape, parts.people)


def train_sequence(recipe: Recipe, parts: TrainingSet, rows: TrainingSet, seed: int, jobs: Jobs, share: float) -> tuple[Chain, Sequence, Trained]:
    """Train the guide on the `rows`, then the stages and the level forest on the `parts`."""
    assert recipe.sequence
    count = len(recipe.parts)
    gap, log_gaps = _gaps(parts, count)
    names = tuple(map(str, range(2 * count)))
    guide_recipe = Recipe(points=names, symmetry=recipe.symmetry, augmentation=recipe.augmentation, detector=recipe.detector, stages=recipe.sequence.guide)
    guide = train_chain(guide_recipe, rows, (seed, 1), jobs, 0.3 * share).cascade
    assert isinstance(guide, Chain)
    trained = train_chain(amend(recipe, detector=None), parts, (seed, 0), jobs, 0.5 * share)
    (levels,) = jobs.grow(0.2 * share, [LevelTrainer(recipe, recipe.sequence, parts, gap, (seed, 2))])
    whole = model_shapes(_by_whole(parts, count, parts.points))[0]
    seen = np.bincount(parts.parts) / len(rows.poses)
    ends = np.array([_end_odds(parts, part, step, len(rows.poses)) for part, step in ((0, -gap), (count - 1, gap))])
    sequence = Sequence(trained.cascade, whole, levels, np.array([gap.real, gap.imag]), log_gaps, seen, ends)
    return guide, sequence, trained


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
        raise ShapevoteError("each part must be labelled beside the next in some example, and they must lie in a row")
    lengths = np.log(abs(steps / steps.mean()) + 1e-3)
    return complex(steps.mean()), np.array([np.median(lengths[parts.parts[linked] == part]) for part in range(count - 1)])


def _end_odds(parts: TrainingSet, part: int, outward: complex, wholes: int) -> np.ndarray:
    """How far inside the image's edge an end part lies. Films that are framed alike make this a strong clue."""
    positions = np.arange(END_POSITIONS)
    rays = ((parts.views[n], parts.poses[n].place(outward * positions / STEPS)) for n in np.flatnonzero(parts.parts == part))
    distances = np.array([view.holds(ray).sum() for view, ray in rays])
    density = np.exp(-0.5 * ((positions - distances[:, None]) / (STEPS / 6)) ** 2).sum(axis=0) / (2.5 * STEPS / 6)
    # The floor leaves the last word to the image where a film is framed in a new way.
    return np.log(density * END_POSITIONS / (wholes + 20) + 0.15)
