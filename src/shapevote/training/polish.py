"""Learning a stage's polish from the errors that its held-out searches really make."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.settings import PolishSettings
from shapevote.search.polish import Polish, read_clues
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.jobs import Jobs

MAX_CLUES = 6000
_EDGE_PLANES, _FINE_PLANE, _COARSE_PLANE = range(4, 8), 1, 2
# Borrowed errors are scaled by this much, at least and at most.
_BORROWED = (0.4, 1.4)
_AT_ONCE = 500


class Polished(NamedTuple):
    """The polish; for each fold, one that never saw it; and the given points as those corrected them."""

    whole: tuple[Polish, ...]
    unseen: list[tuple[Polish, ...]]
    points: np.ndarray


def train_polish(
    settings: PolishSettings, examples: TrainingSet, numbers: np.ndarray, found: np.ndarray, jobs: Jobs
) -> Polished:
    """`found` (S, N) are held-out fits to the examples `numbers`. Other starts borrow their errors."""
    probes, rng = _probes(settings), np.random.default_rng(0)
    if found.shape[1] * (len(probes) + 2) > MAX_CLUES:
        raise ShapevoteError(
            f"`polish` reads over {MAX_CLUES} values; give it fewer points or a smaller `side`"
        )
    zooms = np.array([[pose.zoom] for pose in examples.poses])
    errors, count = (found - examples.points[numbers]) / zooms[numbers], max(settings.samples - len(found), 0)
    # Mirrored copies, which come last, have had no search of their own.
    others = np.resize(np.arange(len(zooms))[::-1], count)
    borrowed = rng.choice(errors, count) * rng.uniform(*_BORROWED, (count, 1)) * zooms[others]
    owners, points = np.r_[numbers, others], np.r_[found, examples.points[others] + borrowed]
    steps = []
    for frame_size in settings.frame_sizes:
        batches = [slice(first, first + _AT_ONCE) for first in range(0, len(owners), _AT_ONCE)]
        read = partial(_read, examples, probes, frame_size)
        parts = jobs.run("polishing", 0, [partial(read, owners[each], points[each]) for each in batches])
        clues, pixels = map(np.concatenate, zip(*parts, strict=True))
        wanted = to_pairs((examples.points[owners] - points) / pixels).reshape(len(points), -1)
        fits, moves = _regress(clues, wanted.astype(np.float32), examples.folds[owners], settings.ridge)
        steps.append([Polish(frame_size, probes, *fit) for fit in fits])
        points = points + to_complex(moves.reshape(len(points), -1, 2)) * pixels
    whole, *unseen = zip(*steps, strict=True)
    return Polished(whole, unseen, points[: len(found)])


def _probes(settings: PolishSettings) -> np.ndarray:
    """A square of edge strengths in four directions, a small one of brightness, and a wide cross of it."""
    line = np.arange(settings.side) - (settings.side - 1) / 2
    square = [(x, y) for y in line for x in line]
    cross = [(x * line[-1], y * line[-1]) for x, y in ((0, -1), (-1, 0), (1, 0), (0, 1))]
    probes = [(plane, 5 * x, 5 * y) for plane in _EDGE_PLANES for x, y in square]
    probes += [(_FINE_PLANE, 2 * x, 2 * y) for x, y in square] + [
        (_COARSE_PLANE, 6 * x, 6 * y) for x, y in cross
    ]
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
    clues: np.ndarray, wanted: np.ndarray, folds: np.ndarray, ridge: float
) -> tuple[list[tuple[np.ndarray, np.ndarray, np.ndarray]], np.ndarray]:
    """Ridge regression on everything, and then without each fold. Also gives each row's held-out answer."""
    usual, mean = clues.mean(axis=0), wanted.mean(axis=0)
    by_fold = [(clues[folds == fold] - usual, wanted[folds == fold] - mean) for fold in range(FOLDS)]
    products = [(x.T @ x, x.T @ y) for x, y in by_fold]
    squares, crosses = (reduce(np.add, each) for each in zip(*products, strict=True))
    squares[np.diag_indices(len(usual))] += ridge * len(clues)
    fits, moves = [], np.empty_like(wanted)
    for fold, (own_squares, own_crosses) in enumerate([(0, 0), *products], -1):
        exact = solve(squares - own_squares, crosses - own_crosses, assume_a="pos", overwrite_a=True).T
        units = np.maximum(abs(exact).max(axis=1) / 127, 1e-12).astype(np.float32)
        weights = np.rint(exact / units[:, None]).astype(np.int8, order="C")
        fits.append((weights, units, mean - weights @ usual * units))
        if fold >= 0:
            moves[folds == fold] = by_fold[fold][0] @ weights.T.astype(np.float32) * units + mean
    return fits, moves
