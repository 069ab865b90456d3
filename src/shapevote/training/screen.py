"""Learning the screen, from the false peaks that the detector really gives."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from shapevote.core.pose import Pose, to_pairs
from shapevote.core.settings import ScreenSettings
from shapevote.search.detector import Detector
from shapevote.search.polish import read_clues
from shapevote.search.screen import HOPELESS, OUTPUTS, Screen
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs

_STEPS, _PEAKS, _ROUNDS = 3, 7, 4
_RIDGE = 60.0
# The scatter of a true candidate's place, in object sizes, and of its log size and its angle.
_PLACE_SD, _SIZE_SD, _ANGLE_SD = 0.13, 0.2, 0.17
# A candidate is clutter if it is this far out in place, or in log zoom. Nearer than half of that, it is not.
_WRONG_PLACE, _WRONG_ZOOM = 0.36, 0.55
# Where other objects may be in view, an upright one may be any that is this many sizes from the labelled.
_ELSEWHERE = 0.7
_AT_ONCE = 1000


class FalseStart(NamedTuple):
    """Clutter in one example's image that the screen liked, with the shape that it would start from."""

    number: int
    pose: Pose
    shape: np.ndarray


def train_screen(
    settings: ScreenSettings, detector: Detector, examples: TrainingSet, jobs: Jobs
) -> tuple[Screen, list[FalseStart]]:
    """Also gives the clutter that came nearest to passing, best first."""
    rng, probes = np.random.default_rng(0), _probes()
    truths = np.array(examples.poses)
    owners = np.resize(rng.permutation(len(truths)), settings.samples)
    errors = rng.normal(size=(4, len(owners))) * [[_PLACE_SD], [_PLACE_SD], [_SIZE_SD], [_ANGLE_SD]]
    near = _moved(truths[owners], errors.T)
    swept = owners[: len(owners) // 5].tolist()
    peaks = jobs.run(
        "screening", 0, [partial(_peaks, detector, examples, *each) for each in enumerate(swept)]
    )
    owners = np.r_[owners, np.repeat(swept, list(map(len, peaks)))]
    poses = np.concatenate([near, *peaks])
    aspects = _aspects(examples, settings.aspects)
    steps = []
    for step in range(_STEPS):
        read = partial(_read, examples, probes, settings.frame_size)
        batches = [slice(first, first + _AT_ONCE) for first in range(0, len(owners), _AT_ONCE)]
        clues = np.concatenate(
            jobs.run("screening", 0, [partial(read, owners[b], poses[b]) for b in batches])
        )
        zooms, centres = truths[owners].T
        wanted = to_pairs(
            np.column_stack([(centres - poses[:, 1]) / poses[:, 0], np.log(zooms / poses[:, 0])])
        )
        wanted = wanted.reshape(-1, 4).astype(np.float32)
        misses = np.maximum(np.hypot(*wanted.T[:2]) / _WRONG_PLACE, np.hypot(*wanted.T[2:]) / _WRONG_ZOOM)
        # The first step must spare whatever the next can still mend.
        is_object, is_clutter = misses < (0.5 if step else 0.8), misses > (1 if step else 1.3)
        weights = np.zeros((settings.aspects, OUTPUTS, clues.shape[1]), np.float32)
        for aspect, own in enumerate(aspects[:, owners]):
            weights[aspect, 0] = _separate(clues[own & is_object], clues[is_clutter])
            weights[aspect, 1:] = _ridge(clues[own & (misses < 1.3)], wanted[own & (misses < 1.3)]).T
        outputs = (clues @ weights.reshape(-1, clues.shape[1]).T).reshape(len(clues), -1, OUTPUTS)
        chosen = outputs[..., 0].argmax(axis=1)
        best = outputs[np.arange(len(clues)), chosen]
        # A little more than will get through is kept, so that later steps have clutter enough to learn from.
        kept = best[:, 0] > HOPELESS - 0.4
        owners, poses = owners[kept], _moved(poses[kept], best[kept, 1:].clip(-1, 1))
        weights[..., -1] = 128 * (weights[..., -1] - weights[..., :-1].sum(axis=-1))
        steps.append(weights)
    shapes = np.array([examples.aligned[own].mean(axis=0) for own in aspects])
    chosen, misses = chosen[kept], misses[kept]
    false_starts = [
        FalseStart(int(owners[row]), Pose(*poses[row].tolist()), shapes[chosen[row]])
        for row in np.argsort(-best[kept, 0])
        if misses[row] > 1.5
    ]
    return Screen(settings.frame_size, probes, np.array(steps), shapes), false_starts


def _probes() -> np.ndarray:
    """Edge strengths in four directions, and brightness."""
    edges, greys = range(-20, 21, 4), range(-18, 19, 3)
    probes = [(plane, x, y) for plane in range(4, 8) for y in edges for x in edges]
    return np.array(probes + [(1, x, y) for y in greys for x in greys], np.int8)


def _aspects(examples: TrainingSet, count: int) -> np.ndarray:
    """(count, S): overlapping shares of the examples, along the way that their shapes differ most."""
    scores = (examples.aligned @ examples.shape.modes[0].conj()).real
    ranks = (np.argsort(np.argsort(scores)) + 0.5) / len(scores) * count
    # The few examples at either extreme are the hardest, and have the most need of a template to themselves.
    ranks = np.interp(ranks, [0, 0.12 * count, 0.88 * count, count], [0, 0.2 * count, 0.8 * count, count])
    return abs(ranks - np.arange(count)[:, None] - 0.5) < 0.65


def _moved(poses: np.ndarray, moves: np.ndarray) -> np.ndarray:
    zooms, centres = poses.T
    return np.column_stack(
        [zooms * np.exp(moves[:, 2:] @ [1, 1j]), centres + zooms * (moves[:, :2] @ [1, 1j])]
    )


def _peaks(detector: Detector, examples: TrainingSet, turn: int, number: int) -> np.ndarray:
    """The detector's best peaks: at about the object's size, at a smaller one, and far from upright."""
    rng, (zoom, centre) = np.random.default_rng(turn), examples.poses[number]
    growths = rng.uniform((-0.4, -1.5, -1.2), (0.6, -0.5, 0.4))
    angles = rng.normal(0, 0.25, 3) + np.array([0, 0, np.pi / 2 * rng.integers(1, 4)])
    *upright, overturned = (zoom * np.exp(growths + 1j * angles)).tolist()
    view, reach = examples.views[number], np.inf if detector.settings.only_object else _ELSEWHERE * abs(zoom)
    found = [each for each in detector.sweep(view, upright, _PEAKS) if abs(each.pose.centre - centre) < reach]
    found += detector.sweep(view, [overturned], _PEAKS)
    return np.array([each.pose for each in found], complex).reshape(-1, 2)


def _read(
    examples: TrainingSet, probes: np.ndarray, frame_size: int, owners: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    """Each candidate's clues, about zero, and then a constant."""
    clues = np.full((len(poses), len(probes) + 1), 256, np.float32)
    for row, number, (zoom, centre) in zip(clues, owners.tolist(), poses.tolist(), strict=True):
        view, pixel = examples.views[number], zoom / frame_size
        row[:-1] = read_clues(probes, view.level(abs(pixel)), view.sign, np.array([centre]), pixel, centre)[
            :-2
        ]
    return clues - 128


def _ridge(clues: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    squares = (clues.T @ clues).astype(float)
    squares[np.diag_indices(len(squares))] += _RIDGE * max(len(clues), 2000)
    return solve(squares, clues.T @ wanted, assume_a="pos")


def _separate(objects: np.ndarray, clutter: np.ndarray) -> np.ndarray:
    """A support vector machine with a squared loss: refit to the rows that are still inside the margin."""
    clues = np.concatenate([objects, clutter])
    signs = np.repeat(np.array([1, -1], np.float32), [len(objects), len(clutter)])
    inside = (signs > 0) | (np.arange(len(signs)) % 3 == 0)
    for _ in range(_ROUNDS):
        weights = _ridge(clues[inside], signs[inside]).astype(np.float32)
        inside = signs * (clues @ weights) < 1
    return weights
