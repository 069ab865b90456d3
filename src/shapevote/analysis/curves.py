"""Point-to-curve error: how far each found point lies from a spline through the labels."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from shapevote.analysis.geometry import turn_deg

# A smooth curve through four corners would bulge into a circle, so a turn this sharp stays a corner.
_CORNER_DEG = 65
_SAMPLES_PER_SPAN = 12
_POINTS_AT_ONCE = 64


def point_to_curve(
    found: np.ndarray, labels: np.ndarray, outlines: Sequence[tuple[list[int], bool]]
) -> np.ndarray:
    """Give each point's distance from its own labelled outline. Both sets are (N,) complex numbers.

    It is NaN for a point that is unlabelled or on no outline, and infinite for one that was not found.
    """
    distances = np.full(len(labels), np.nan)
    for outline, closed in outlines:
        for run, is_loop in _labelled_runs(np.array(outline), np.isfinite(labels), closed):
            line = _spline(labels[run], is_loop)
            for some in np.split(run, range(_POINTS_AT_ONCE, len(run), _POINTS_AT_ONCE)):
                distances[some] = np.fmin(distances[some], _distance_to_polyline(found[some], line))
            distances[run[~np.isfinite(found[run])]] = np.inf
    return distances


def _labelled_runs(
    outline: np.ndarray, labelled: np.ndarray, closed: bool
) -> Iterator[tuple[np.ndarray, bool]]:
    """Cut an outline at its missing labels, since nobody has said where it runs there."""
    gaps = np.flatnonzero(~labelled[outline])
    if closed and len(gaps):
        outline, gaps = np.roll(outline, -gaps[0]), gaps - gaps[0]
    for piece in np.split(outline, gaps):
        if labelled[piece].any():
            yield piece[labelled[piece]], closed and not len(gaps)


def _spline(knots: np.ndarray, closed: bool) -> np.ndarray:
    """Sample a cubic spline by chord length, broken at corners."""
    from scipy.interpolate import CubicSpline

    knots = np.append(knots, knots[0]) if closed else knots
    knots = knots[np.append(True, np.abs(np.diff(knots)) > 1e-9)]
    if len(knots) < 3:
        return knots[[0, -1]]
    chords = np.diff(knots)
    sharp = np.abs(turn_deg(np.roll(chords, 1), chords)) > _CORNER_DEG
    if closed:
        start = int(sharp.argmax())
        knots, sharp = np.roll(knots[:-1], -start), np.roll(sharp, -start)
        knots = np.append(knots, knots[0])
    ends = "periodic" if closed and not sharp.any() else "natural"
    pieces = []
    for first, last in pairwise([0, *(np.flatnonzero(sharp[1:]) + 1), len(knots) - 1]):
        piece = knots[first : last + 1]
        if len(piece) > 2:
            along = np.append(0, np.abs(np.diff(piece)).cumsum())
            steps = np.linspace(0, len(piece) - 1, (len(piece) - 1) * _SAMPLES_PER_SPAN + 1)
            piece = CubicSpline(along, piece, bc_type=ends)(np.interp(steps, np.arange(len(piece)), along))
        pieces.append(piece)
    return np.concatenate(pieces)


def _distance_to_polyline(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    offsets, spans = points[:, None] - line[:-1], np.diff(line)
    along = (offsets * spans.conj()).real / np.maximum(np.abs(spans) ** 2, 1e-30)
    return np.abs(offsets - along.clip(0, 1) * spans).min(1)
