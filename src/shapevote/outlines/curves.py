"""Curves in the plane, as complex numbers x + iy."""

import numpy as np

SAMPLES_PER_SPAN = 8
# A smooth curve through four corners would bulge into a circle, so a turn this sharp stays a corner.
CORNER_DEG = 65
_BEND_REACH = 1.2
_TINY = 1e-12
_PAIRS_AT_ONCE = 250_000


def smooth(points: np.ndarray, closed: bool, samples: int = SAMPLES_PER_SPAN) -> np.ndarray:
    """Sample a cubic curve through points, which run along the first axis. Every `samples`-th is a point.

    Each span depends only on the two points at either end of it, so moving a point changes nothing far away.
    """
    ends = np.concatenate([points, points[:1]]) if closed else points
    chords = np.diff(ends, axis=0)
    lengths = np.maximum(abs(chords), _TINY)
    headings = chords * (1 / lengths)
    # At the start of each span, the tangent of the parabola through that point and its two neighbours.
    earlier, earlier_lengths = np.roll(headings, 1, axis=0), np.roll(lengths, 1, axis=0)
    leaving = earlier * lengths + headings * earlier_lengths
    leaving = leaving * (1 / np.maximum(abs(leaving), _TINY))
    starts_free = (headings * earlier.conj()).real < np.cos(np.radians(CORNER_DEG))
    if not closed:
        starts_free[0] = True
    arriving, ends_free = np.roll(leaving, -1, axis=0), np.roll(starts_free, -1, axis=0)
    # With tangents of this length a span follows a circle, where unit ones would fall inside it.
    leaving, arriving = (
        each * (2 / (1 + (each * headings.conj()).real.clip(0))) for each in (leaving, arriving)
    )
    leaving = np.where(starts_free, np.where(ends_free, headings, (3 * headings - arriving) / 2), leaving)
    arriving = np.where(ends_free, (3 * headings - leaving) / 2, arriving)

    share = (np.arange(samples) / samples).reshape(samples, *[1] * (points.ndim - 1))
    # A tight bend says little about a long span beside it, such as a shaft, which would otherwise bow.
    before, after = (np.minimum(_BEND_REACH * np.roll(lengths, by, axis=0) / lengths, 1) for by in (1, -1))
    leaving = (leaving - headings) * np.where(starts_free, after, before)
    arriving = (arriving - headings) * np.where(ends_free, before, after)
    bulge = leaving[:, None] * (1 - share) - arriving[:, None] * share
    spans = ends[:-1, None] + chords[:, None] * share + lengths[:, None] * share * (1 - share) * bulge
    line = spans.reshape(-1, *points.shape[1:])
    return line if closed else np.concatenate([line, points[-1:]])


def arc_lengths(line: np.ndarray, closed: bool) -> np.ndarray:
    """How far along the line each vertex is. A closed line has one more entry: its whole length."""
    return np.append(0, abs(np.diff(np.append(line, line[0]) if closed else line)).cumsum())


def at_lengths(line: np.ndarray, closed: bool, lengths: np.ndarray) -> np.ndarray:
    """The places that lie these distances along a line."""
    along = arc_lengths(line, closed)
    if closed:
        return np.interp(lengths % along[-1], along, np.append(line, line[0]))
    return np.interp(lengths, along, line)


def evenly(line: np.ndarray, closed: bool, count: int) -> np.ndarray:
    """Evenly spaced places along a line, from its first vertex."""
    return at_lengths(line, closed, np.linspace(0, arc_lengths(line, closed)[-1], count, endpoint=not closed))


def tangents(line: np.ndarray, closed: bool) -> np.ndarray:
    """The unit direction at each vertex."""
    steps = np.roll(line, -1) - np.roll(line, 1) if closed else np.gradient(line)
    return steps / np.maximum(abs(steps), _TINY)


def signed_area(line: np.ndarray) -> np.ndarray:
    """The area inside a polygon along the first axis: positive if it runs clockwise as an image is shown."""
    centred = line - line[0]
    return (centred.conj() * np.roll(centred, -1, axis=0)).imag.sum(0) / 2


def nearest_on(line: np.ndarray, closed: bool, points: np.ndarray) -> np.ndarray:
    """For each of the (N,) points, the nearest place on a line."""
    ends = np.append(line, line[0]) if closed or len(line) == 1 else line
    spans, nearest = np.diff(ends), []
    for some in np.array_split(points, len(points) * len(spans) // _PAIRS_AT_ONCE + 1):
        offsets = some[:, None] - ends[:-1]
        along = ((offsets * spans.conj()).real / np.maximum(abs(spans) ** 2, _TINY)).clip(0, 1)
        misses = offsets - along * spans
        nearest.append(some - misses[np.arange(len(some)), abs(misses).argmin(1)])
    return np.concatenate(nearest)


def known_runs(indices: np.ndarray, known: np.ndarray, closed: bool) -> list[tuple[np.ndarray, bool]]:
    """Cut a curve's point numbers at the points that are not known. Give each run and whether it loops."""
    gaps = np.flatnonzero(~known[indices])
    if closed and len(gaps):
        indices, gaps = np.roll(indices, -gaps[0]), gaps - gaps[0]
    runs = (piece[known[piece]] for piece in np.split(indices, gaps))
    return [(run, closed and not len(gaps)) for run in runs if len(run)]
