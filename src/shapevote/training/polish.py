"""Learning a stage's polish from the errors that its held-out searches really make."""

from functools import partial, reduce

import numpy as np
from scipy.linalg import solve

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.settings import PolishSettings
from shapevote.search.polish import Polish, read_clues
from shapevote.search.screen import Screen
from shapevote.search.stage import Searcher
from shapevote.search.trace import Trace
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.screen import FalseStart
from shapevote.training.trials import search_near_labels

MAX_CLUES = 6000
_EDGE_PLANES, _FINE_PLANE, _COARSE_PLANE = range(4, 8), 1, 2
# Borrowed errors are scaled by this much, at least and at most.
_BORROWED = (0.4, 1.4)
# A start that is further out than this many times the usual counts for less.
_FAR = 1.5
_LIKENESS_RIDGE, _LIKENESS_ROUNDS = 300.0, 3
# One more clue that is always this large gives the bias, and is hardly held back by the ridge.
_CONSTANT = np.float32(200)
_AT_ONCE = 500


def train_polish(
    settings: PolishSettings,
    examples: TrainingSet,
    unseen: list[list[Searcher]],
    screen: Screen | None,
    clutter: list[FalseStart],
    jobs: Jobs,
) -> list[tuple[Polish, ...]]:
    """The polish, and then for each fold one that never saw it. `unseen` are each fold's held-out stages.

    Given `clutter`, the last step also learns to tell fits to that from fits to the object.
    """
    probes, count = _probes(settings), settings.samples
    if len(examples.shape.mean) * (len(probes) + 2) > MAX_CLUES:
        raise ShapevoteError(
            f"`polish` reads over {MAX_CLUES} values; give it fewer points or a smaller `side`"
        )
    owners, points = _starts(count, examples, unseen, screen, jobs)
    if clutter := clutter[: count // 2]:
        false_fits = jobs.run("polishing", 0, [partial(_fit, examples, unseen, each) for each in clutter])
        owners, points = np.r_[owners, [each.number for each in clutter]], np.r_[points, false_fits]
    folds, labels, steps = examples.folds[owners], examples.points[owners[:count]], []
    batches = [slice(first, first + _AT_ONCE) for first in range(0, len(owners), _AT_ONCE)]
    for number, frame_size in enumerate(settings.frame_sizes, 1):
        read = partial(_read, examples, probes, frame_size)
        parts = jobs.run("polishing", 0, [partial(read, owners[each], points[each]) for each in batches])
        clues, pixels = map(np.concatenate, zip(*parts, strict=True))
        usual = clues[:count].mean(axis=0)
        clues = np.column_stack([clues - usual, np.full(len(clues), _CONSTANT)])
        wanted = to_pairs((labels - points[:count]) / pixels[:count]).reshape(count, -1).astype(np.float32)
        misses = np.linalg.norm(wanted, axis=1)
        weights = np.minimum(_FAR * np.median(misses) / (misses + 1e-9), 1)
        fits = _regress(clues[:count], wanted, weights, folds[:count], settings.ridge * weights.sum())
        moves = _held_out(fits, clues, folds)
        points = points + to_complex(moves.reshape(len(points), -1, 2)) * pixels
        if clutter and number == len(settings.frame_sizes):
            likenesses = _separate(clues, np.r_[weights**2, -np.ones(len(clutter), np.float32)], folds)
            fits = [np.hstack(pair) for pair in zip(fits, likenesses, strict=True)]
        steps.append([_packed(frame_size, probes, fit, usual) for fit in fits])
    return list(zip(*steps, strict=True))


def _starts(
    count: int, examples: TrainingSet, unseen: list[list[Searcher]], screen: Screen | None, jobs: Jobs
) -> tuple[np.ndarray, np.ndarray]:
    """Whose each start is, and its points. Once every example has had a search, the rest borrow errors."""
    rng, zooms = np.random.default_rng(0), np.array([[pose.zoom] for pose in examples.poses])
    searched, others = np.split(np.resize(rng.permutation(len(zooms)), count), [len(zooms)])

    def search(number: int) -> np.ndarray:
        return search_near_labels(unseen[examples.folds[number]], examples, number, screen=screen).points

    found = np.array(jobs.run("polishing", 0, [partial(search, number) for number in searched.tolist()]))
    errors = rng.choice((found - examples.points[searched]) / zooms[searched], len(others))
    borrowed = examples.points[others] + errors * rng.uniform(*_BORROWED, (len(others), 1)) * zooms[others]
    return np.r_[searched, others], np.r_[found, borrowed]


def _fit(examples: TrainingSet, unseen: list[list[Searcher]], start: FalseStart) -> np.ndarray:
    trace = Trace(examples.views[start.number], start.pose, start.pose.place(start.shape))
    return trace.through(*unseen[examples.folds[start.number]]).points


def _probes(settings: PolishSettings) -> np.ndarray:
    """A square of edge strengths in four directions, a small one of brightness, and a wide cross of it."""
    line = np.arange(settings.side) - (settings.side - 1) / 2
    square = [(x, y) for y in line for x in line]
    cross = [(x * line[-1], y * line[-1]) for x, y in ((0, -1), (-1, 0), (1, 0), (0, 1))]
    probes = [(plane, 4 * x, 4 * y) for plane in _EDGE_PLANES for x, y in square]
    probes += [(_FINE_PLANE, 3 * x / line[-1], 3 * y / line[-1]) for x, y in square]
    probes += [(_COARSE_PLANE, 6 * x, 6 * y) for x, y in cross]
    return np.rint(probes).astype(np.int8)


def _read(
    examples: TrainingSet, probes: np.ndarray, frame_size: int, owners: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clues about each start, and its frame's pixel."""
    clues, pixels = [], []
    for number, points in zip(owners.tolist(), starts, strict=True):
        view, (zoom, centre) = (
            examples.views[number],
            examples.shape.pose(points, examples.poses[number].zoom),
        )
        pixel = zoom / frame_size
        clues.append(read_clues(probes, view.level(abs(pixel)), view.sign, points, pixel, centre))
        pixels.append([pixel])
    return np.array(clues), np.array(pixels)


def _regress(
    clues: np.ndarray, wanted: np.ndarray, weights: np.ndarray, folds: np.ndarray, ridge: float
) -> list[np.ndarray]:
    """Weighted ridge regression on everything, and then without each fold. Each is (clues, outputs)."""
    products, roots = [], np.sqrt(weights)[:, None]
    for fold in range(FOLDS):
        own = (folds == fold) & (weights > 0)
        x, y = clues[own] * roots[own], wanted[own] * roots[own]
        products.append((x.T @ x, x.T @ y))
    squares, crosses = (reduce(np.add, each) for each in zip(*products, strict=True))
    squares[np.diag_indices(len(squares))] += ridge
    return [
        solve(squares - own_squares, crosses - own_crosses, assume_a="pos", overwrite_a=True)
        for own_squares, own_crosses in [(0, 0), *products]
    ]


def _held_out(fits: list[np.ndarray], clues: np.ndarray, folds: np.ndarray) -> np.ndarray:
    answers = np.empty((len(clues), fits[0].shape[1]), np.float32)
    for fold, fit in enumerate(fits[1:]):
        answers[folds == fold] = clues[folds == fold] @ fit
    return answers


def _separate(clues: np.ndarray, signed_weights: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
    """As `_regress`, for a support vector machine: refit to the rows that are still inside the margin."""
    signs, inside = np.sign(signed_weights)[:, None], np.ones(len(clues), bool)
    for _ in range(_LIKENESS_ROUNDS):
        fits = _regress(clues, signs, abs(signed_weights) * inside, folds, _LIKENESS_RIDGE * len(clues))
        inside = (signs * (clues @ fits[0]) < 1).ravel()
    return fits


def _packed(frame_size: int, probes: np.ndarray, fit: np.ndarray, usual: np.ndarray) -> Polish:
    units = np.maximum(abs(fit[:-1]).max(axis=0) / 127, 1e-12).astype(np.float32)
    weights = np.rint(fit[:-1] / units).T.astype(np.int8, order="C")
    return Polish(frame_size, probes, weights, units, fit[-1] * _CONSTANT - weights @ usual * units)
