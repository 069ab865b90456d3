"""The line along which repeated parts lie, and placing the parts along it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapevote.core.pose import Pose
from shapevote.forest.jit import kernel

STEPS = 12
"""Parts are tried at this many positions in each usual gap between them."""
_GAPS = np.arange(round(0.6 * STEPS), round(1.6 * STEPS) + 1)
_TAPER = np.hanning(STEPS + 3)[1:-1] ** 1.5


class Column(NamedTuple):
    """Positions along the line, each with the centre and zoom that a part there would have."""

    centres: np.ndarray
    zooms: np.ndarray

    def pose(self, position: int) -> Pose:
        return Pose(complex(self.zooms[position]), complex(self.centres[position]))


def column_through(path: Sequence[Pose], gap: complex, beyond: int) -> Column:
    """Sample a smooth line through the path, and on for `beyond` parts past each end.

    `gap` leads from a part's centre to the next one's, in the part's own units.
    """
    zooms, centres = np.array(path).T
    places = np.concatenate(
        [[0], np.cumsum(abs(np.diff(centres)) / abs((zooms[1:] + zooms[:-1]) / 2 * gap) + 1e-6)]
    )
    knots = np.linspace(0, places[-1], 2 * len(path))
    # A straight line is fitted about each knot, which gives its direction as well as its place.
    offsets = places - knots[:, None]
    weights = np.exp(-0.5 * (offsets / 0.5) ** 2) + 1e-4 / (1 + offsets**4)
    wide = np.exp(-0.5 * (offsets / 2.0) ** 2) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    middle = (weights * offsets).sum(axis=1)
    offsets -= middle[:, None]
    heading = ((weights * offsets) @ centres + 0.05 * (weights @ zooms) * gap) / (
        (weights * offsets**2).sum(axis=1) + 0.05
    )
    local = wide @ abs(zooms) / wide.sum(axis=1) * np.exp(1j * np.angle(heading / gap))
    line = weights @ centres - middle * heading
    # Past its ends the line runs on halfway between its last direction and its overall one.
    ends = local[[0, -1]]
    onward = (ends + abs(ends) * np.exp(1j * np.angle(zooms.mean()))) / 2 * gap * (beyond + 0.5)
    line, local = np.r_[line[0] - onward[0], line, line[-1] + onward[1]], np.r_[ends[0], local, ends[1]]
    along = np.concatenate([[0], np.cumsum(abs(np.diff(line)) / abs(local[1:] * gap) + 1e-9)])
    even = np.arange(0, along[-1] + 1 / STEPS, 1 / STEPS)
    return Column(np.interp(even, along, line), np.interp(even, along, local))


def response(column: Column, in_view: np.ndarray, places: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Merge the probes' supports along the column, as a log that is zero at each peak."""
    shown = np.flatnonzero(in_view)
    offsets = places.reshape(-1, 1).astype(np.complex64) - column.centres[shown].astype(np.complex64)
    nearest = shown[(offsets.real**2 + offsets.imag**2).argmin(axis=1)]
    evidence = np.log(supports / supports.mean(axis=1, keepdims=True).clip(1e-9) + 0.3)
    sums, weights = (
        np.convolve(np.bincount(nearest, (each * _TAPER).ravel(), len(in_view)), [1, 2, 1], "same")
        for each in (evidence, np.ones_like(evidence))
    )
    response = sums / (weights + 0.1)
    return response - sliding_window_view(np.pad(response, STEPS // 2), STEPS + 1).max(axis=1)


def naming_gains(looks: np.ndarray) -> np.ndarray:
    """(parts, positions), from the (before, each part, after; positions) log odds of how the column looks.

    A sequence's gains add up to the looks of the whole column, with each stretch counted once under the name
    that it then has. So nothing is gained by crowding parts into a stretch that is easy to name.
    """
    # One name gives way to the next halfway between two parts, and each of the two has an equal say in where.
    borders, positions = -np.diff(looks.cumsum(axis=1), axis=0) / STEPS, np.arange(looks.shape[1])
    borders[1:-1] /= 2
    before, after = ((positions + shift).clip(0, positions[-1]) for shift in (-STEPS // 2, STEPS // 2))
    return borders[:-1, before] + borders[1:, after]


def best_sequences(gains: np.ndarray, log_gaps: np.ndarray) -> np.ndarray:
    """For each (part, position), the worth of the best sequence that puts that part there.

    Gaps are scored against their usual length and against the gap before, since people differ more from one
    another than a vertebra does from its neighbour. The tails are heavy, since a vertebra may be crushed.
    """
    logs = np.log(_GAPS / STEPS) - log_gaps[:, None]
    alone = -2 * np.log1p(logs**2)
    links = alone[:, None, :].repeat(len(_GAPS), axis=1)
    links[1:] -= 2 * np.log1p(((logs[1:, None, :] - logs[:-1, :, None]) / 0.18) ** 2)
    return _max_marginals(np.ascontiguousarray(gains, np.float32), links.astype(np.float32), int(_GAPS[0]))


@kernel
def _raise(best: np.ndarray, offered: np.ndarray, bonus: np.float32) -> None:
    """Keep the greater at each position. Unlike `max`, this comparison becomes vector instructions."""
    for p in range(min(len(best), len(offered))):
        value = offered[p] + bonus
        best[p] = value if value > best[p] else best[p]


@kernel
def _max_marginals(gains: np.ndarray, links: np.ndarray, shortest: int) -> np.ndarray:
    """Viterbi's passes, forward and back. links[part, a, b] scores gap b after a part that gap a led to."""
    (count, length), choices = gains.shape, links.shape[1]
    # Both include the gain of their own part.
    forward = np.zeros((count, choices, length), np.float32)
    backward = np.zeros((count, choices, length), np.float32)
    best = np.empty(length, np.float32)
    for part in range(count):
        opposite = count - 1 - part
        for gap in range(choices):
            for p in range(length):
                best[p] = -1e30 if part else 0
            for before in range(choices if part else 0):
                _raise(best[shortest + gap :], forward[part - 1, before], links[part - 1, before, gap])
            for p in range(length):
                forward[part, gap, p] = best[p] + gains[part, p]
                best[p] = -1e30 if part else 0
            for after in range(choices if part else 0):
                _raise(best, backward[opposite + 1, after, shortest + after :], links[opposite, gap, after])
            for p in range(length):
                backward[opposite, gap, p] = best[p] + gains[opposite, p]
    worth = np.empty((count, length), np.float32)
    for part in range(count):
        for p in range(length):
            most = np.float32(-1e30)
            for gap in range(choices):
                most = max(most, forward[part, gap, p] + backward[part, gap, p])
            worth[part, p] = most - gains[part, p]
    return worth
