"""Fitting the shape model to the votes: Algorithm 1 of Lindner 2015, and its weighted form.

The weighted form treats each peak as a measurement with the covariance of the votes about it, and the shape
model as a Gaussian prior. A point on an edge then holds the shape across the edge and slides along it.
"""

from typing import NamedTuple

import numpy as np

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import helper, kernel
from shapevote.search.accumulator import peak_near, summarise, support_at

# The paper's r_t. The weighted form stops sooner: a small disc holds a point to a slightly wrong shape.
_FINAL_RADIUS, _WEIGHTED_FINAL_RADIUS = 1.5, 6.0
_PAPER_VARIANCE = 0.1
LEAST_SUPPORT = 3e-4
"""A point with next to no votes is no worse than one with very few."""


class Prior(NamedTuple):
    """A shape model as the matching kernel reads it, in frame pixels.

    Attributes
    ----------
    basis : (M, N) complex ways to change the `mean`, each one standard deviation long, the pose's first
    voted : the point of each accumulator
    residual : the variance by which, with `relax`, points may leave the shape
    bound : the greatest squared Mahalanobis distance of the shape
    """

    mean: np.ndarray
    basis: np.ndarray
    pose_modes: int
    voted: np.ndarray
    residual: float
    bound: float
    weighted: bool
    relax: bool
    stiffness: float


@kernel
def match(
    prior: Prior,
    votes: np.ndarray,
    corners: np.ndarray,
    pixel: complex,
    origin: complex,
    start: np.ndarray,
    earlier: np.ndarray,
    earlier_spread: np.ndarray,
    is_last: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Move points from `start` to the best peaks that make a plausible shape, searching ever smaller discs.

    Frame pixel z lies at ``z * pixel + origin`` in the view. A point whose `earlier_spread` is above zero is
    averaged with its `earlier` place, and one whose spread is negative is pinned there. Returns the points,
    and (2, N): the log of the share of each one's votes at its place, and their spread about it in the view.
    """
    count, voted, scale = len(start), prior.voted, abs(pixel)
    inverse, points = pixel.conjugate() * (1 / scale**2), empty(count, np.complex128)
    for p in range(count):
        points[p] = (start[p] - origin) * inverse
    summaries = summarise(votes)
    targets, covariances = empty(len(voted), np.complex128), zeros((len(voted), 3), np.float64)
    radius, is_final = votes.shape[1] / 2, False
    while not is_final:
        following = radius * (0.5 if prior.weighted else 0.7)
        is_final = following < (_WEIGHTED_FINAL_RADIUS if prior.weighted else _FINAL_RADIUS)
        for v in range(len(voted)):
            p = voted[v]
            before = (earlier[p] - origin) * inverse
            if earlier_spread[p] < 0:
                targets[v] = before
                continue
            peak = peak_near(votes[v], summaries[v], points[p] - corners[v], radius)
            targets[v] = peak + corners[v]
            if prior.weighted:
                off = complex(summaries[v, 0], summaries[v, 1]) - peak
                xx, yy = summaries[v, 2] + off.real**2, summaries[v, 4] + off.imag**2
                share = 0.0
                if is_final:
                    # The votes' mean is a better guess than their peak, unless it lies between two peaks.
                    targets[v] += off * np.exp(-(off.real**2 + off.imag**2) / 32)
                    if earlier_spread[p] > 0:
                        share = (xx + yy) / (xx + yy + (earlier_spread[p] / scale) ** 2)
                        targets[v] += share * (before - targets[v])
                doubt = prior.stiffness * (1 - share)
                covariances[v, 0], covariances[v, 2] = doubt * xx, doubt * yy
                covariances[v, 1] = doubt * (summaries[v, 3] + off.real * off.imag)
        fit_shape(prior, targets, covariances, prior.relax and is_last and is_final, points)
        radius = following
    evidence = zeros((2, count), np.float64)
    for v in range(len(voted)):
        cell = points[voted[v]] - corners[v]
        variance = (summaries[v, 0] - cell.real) ** 2 + (summaries[v, 1] - cell.imag) ** 2
        evidence[0, voted[v]] = np.log(support_at(votes[v], cell) + LEAST_SUPPORT)
        evidence[1, voted[v]] = scale * np.sqrt(max(variance + summaries[v, 2] + summaries[v, 4], 0.01))
    for p in range(count):
        points[p] = points[p] * pixel + origin
    return points, evidence


@kernel
def fit_shape(
    prior: Prior, targets: np.ndarray, covariances: np.ndarray, relax: bool, fitted: np.ndarray
) -> None:
    """Find the likeliest shape, given the voted points' `targets`, of which NaN ones are unseen.

    `covariances` is (voted, 3): xx, xy, yy. With `relax`, points may leave the shape.
    """
    size, count = len(prior.basis), len(targets)
    residual = prior.residual if prior.weighted else _PAPER_VARIANCE
    # Each point's two equations are scaled by the inverse of its covariance's Cholesky factor.
    factors, rows = zeros((count, 3), np.float64), zeros((size + 1, 2 * count), np.float64)
    for v in range(count):
        if not np.isnan(targets[v].real):
            p, xx = prior.voted[v], covariances[v, 0] + residual
            slope = covariances[v, 1] / xx
            a, b = 1 / np.sqrt(xx), 1 / np.sqrt(covariances[v, 2] + residual - slope * covariances[v, 1])
            factors[v, 0], factors[v, 1], factors[v, 2] = a, b, slope
            for m in range(size + 1):
                move = prior.basis[m, p] if m < size else targets[v] - prior.mean[p]
                rows[m, 2 * v], rows[m, 2 * v + 1] = a * move.real, b * (move.imag - slope * move.real)
    scores, distance = _solve(rows), 0.0
    for m in range(prior.pose_modes, size):
        distance += scores[m] ** 2
    for p in range(len(fitted)):
        fitted[p] = prior.mean[p]
    for m in range(size):
        is_bounded = m >= prior.pose_modes and distance > prior.bound
        score = scores[m] * np.sqrt(prior.bound / distance) if is_bounded else scores[m]
        for p in range(len(fitted)):
            fitted[p] += complex(prior.basis[m, p].real * score, prior.basis[m, p].imag * score)
    for v in range(count):
        if relax and factors[v, 0] > 0:
            left, slope = targets[v] - fitted[prior.voted[v]], factors[v, 2]
            y = factors[v, 1] ** 2 * (left.imag - slope * left.real)
            fitted[prior.voted[v]] += residual * complex(factors[v, 0] ** 2 * left.real - slope * y, y)


@helper
def _solve(rows: np.ndarray) -> np.ndarray:
    """The weights of all rows but the last that best add up to it, under a unit Gaussian prior."""
    size = len(rows) - 1
    # Cholesky's method. Carried into the last row, it also makes the forward substitution.
    lower = empty((size + 1, size), np.float64)
    for m in range(size + 1):
        for n in range(min(m + 1, size)):
            value = 0.0
            for k in range(rows.shape[1]):
                value += rows[m, k] * rows[n, k]
            for k in range(n):
                value -= lower[m, k] * lower[n, k]
            lower[m, n] = 1 / np.sqrt(max(value + 1, 1e-9)) if n == m else value * lower[n, n]
    scores = lower[size]
    for m in range(size - 1, -1, -1):
        scores[m] *= lower[m, m]
        for k in range(m):
            scores[k] -= lower[m, k] * scores[m]
    return scores
