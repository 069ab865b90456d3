"""Fitting the shape model to the votes: Algorithm 1 of Lindner 2015, and its weighted form.

The weighted form treats each peak as a measurement with the covariance of the votes about it, and the shape
model as a Gaussian prior. A point on an edge then holds the shape across the edge and slides along it.
"""

import numpy as np
from numba import uint64

from shapevote.forest.jit import kernel

# The paper's r_t. The weighted form stops sooner: a small disc holds a point to a shape that is
# slightly wrong.
_FINAL_RADIUS, _WEIGHTED_FINAL_RADIUS = 1.5, 6.0
_PAPER_VARIANCE = 0.1


@kernel
def _peak(cells: np.ndarray, x: float, y: float, radius: float) -> tuple[float, float]:
    """The best cell within `radius` of (x, y), moved to the top of a parabola. NaN if there are no votes."""
    last = len(cells) - 2
    best, column, row = np.float32(0), 0, 0
    for j in range(max(int(y - radius + 1), 1), min(int(y + radius), last) + 1):
        half = np.sqrt(max(radius * radius - (j - y) ** 2, 0.0))
        for i in range(max(int(x - half + 1), 1), min(int(x + half), last) + 1):
            value = cells[uint64(j), uint64(i)]
            if value > best:
                best, column, row = value, i, j
    if best == 0:
        return np.nan, np.nan
    left, right, up, down = (
        cells[row, column - 1],
        cells[row, column + 1],
        cells[row - 1, column],
        cells[row + 1, column],
    )
    across = 0.5 * (right - left) / max(2 * best - left - right, abs(right - left), 1e-12)
    along = 0.5 * (down - up) / max(2 * best - up - down, abs(down - up), 1e-12)
    return column + across, row + along


@kernel
def _moments(cells: np.ndarray, out: np.ndarray) -> None:
    """The mean and covariance of the votes to the fourth power, in which the main peaks outweigh the
    scatter.
    """
    total = x = y = xx = xy = yy = np.float32(0)
    for j in range(len(cells)):
        line = line_x = line_xx = np.float32(0)
        for i in range(len(cells)):
            value = cells[j, i] * cells[j, i]
            value *= value
            line += value
            line_x += value * np.float32(i)
            line_xx += value * np.float32(i * i)
        total += line
        x += line_x
        xx += line_xx
        y += line * np.float32(j)
        xy += line_x * np.float32(j)
        yy += line * np.float32(j * j)
    share = 1 / max(float(total), 1e-30)
    out[0], out[1] = x * share, y * share
    out[2], out[3], out[4] = xx * share - out[0] ** 2, xy * share - out[0] * out[1], yy * share - out[1] ** 2


@kernel
def fit_shape(
    basis: np.ndarray,
    pose_modes: int,
    residual: float,
    bound: float,
    targets: np.ndarray,
    covariances: np.ndarray,
    relax: bool,
    fitted: np.ndarray,
) -> None:
    """Find the likeliest offsets from the mean shape, given `targets` (N, 2), of which NaN ones are unseen.

    `basis` is (N, 2, M), with each mode one standard deviation long, and the pose's first. `covariances`
    is (N, 3): xx, xy, yy. With `relax`, points may leave the shape by its `residual` variance.
    """
    count, _, size = basis.shape
    normal, scores = np.zeros((size, size), np.float64), np.zeros(size, np.float64)
    weights = np.zeros((count, 3), np.float64)
    for p in range(count):
        if np.isnan(targets[p, 0]):
            continue
        xx, xy, yy = covariances[p, 0] + residual, covariances[p, 1], covariances[p, 2] + residual
        inverse = 1 / (xx * yy - xy * xy)
        weights[p, 0], weights[p, 1], weights[p, 2] = yy * inverse, -xy * inverse, xx * inverse
        for m in range(size):
            x = weights[p, 0] * basis[p, 0, m] + weights[p, 1] * basis[p, 1, m]
            y = weights[p, 1] * basis[p, 0, m] + weights[p, 2] * basis[p, 1, m]
            scores[m] += x * targets[p, 0] + y * targets[p, 1]
            for n in range(size):
                normal[m, n] += x * basis[p, 0, n] + y * basis[p, 1, n]
    # Cholesky's method, with the prior's identity matrix added on the way.
    for m in range(size):
        for n in range(m + 1):
            value = normal[m, n]
            for k in range(n):
                value -= normal[m, k] * normal[n, k]
            normal[m, n] = np.sqrt(max(value + 1, 1e-9)) if n == m else value / normal[n, n]
        for k in range(m):
            scores[m] -= normal[m, k] * scores[k]
        scores[m] /= normal[m, m]
    distance = 0.0
    for m in range(size - 1, -1, -1):
        scores[m] /= normal[m, m]
        for k in range(m):
            scores[k] -= normal[m, k] * scores[m]
        distance += scores[m] ** 2 if m >= pose_modes else 0.0
    if distance > bound:
        for m in range(pose_modes, size):
            scores[m] *= np.sqrt(bound / distance)
    for p in range(count):
        x = y = 0.0
        for m in range(size):
            x += basis[p, 0, m] * scores[m]
            y += basis[p, 1, m] * scores[m]
        if relax and not np.isnan(targets[p, 0]):
            left_x, left_y = targets[p, 0] - x, targets[p, 1] - y
            x += residual * (weights[p, 0] * left_x + weights[p, 1] * left_y)
            y += residual * (weights[p, 1] * left_x + weights[p, 2] * left_y)
        fitted[p, 0], fitted[p, 1] = x, y


@kernel
def match(
    votes: np.ndarray,
    voted: np.ndarray,
    corners: np.ndarray,
    pins: np.ndarray,
    basis: np.ndarray,
    pose_modes: int,
    residual: float,
    bound: float,
    weighted: bool,
    relax: bool,
    points: np.ndarray,
    stiffness: float,
    carried: np.ndarray,
) -> np.ndarray:
    """Move `points` (N, 2) to the best peaks that make a plausible shape, searching ever smaller discs.

    Accumulator v belongs to point voted[v], and its first cell is at corners[v]. Those of `pins` that are
    not NaN stay put. All positions are offsets from the mean shape. Returns (2, N): the share of each
    point's votes at its final place, and the spread of its votes about that place.
    """
    count, side = len(points), votes.shape[1]
    moments = np.empty((len(voted), 5), np.float64)
    targets, covariances = np.empty((count, 2), np.float64), np.zeros((count, 3), np.float64)
    for v in range(len(voted)):
        _moments(votes[v], moments[v])
    for p in range(count):
        targets[p, 0], targets[p, 1] = pins[p, 0], pins[p, 1]
    radius, last = side / 2, False
    while not last:
        following = radius * (0.5 if weighted else 0.7)
        last = following < (_WEIGHTED_FINAL_RADIUS if weighted else _FINAL_RADIUS)
        for v in range(len(voted)):
            p = voted[v]
            if np.isnan(pins[p, 0]):
                x, y = _peak(votes[v], points[p, 0] - corners[v, 0], points[p, 1] - corners[v, 1], radius)
                if np.isnan(x):
                    targets[p, 0] = np.nan
                    continue
                off_x, off_y, share = moments[v, 0] - x, moments[v, 1] - y, 0.0
                xx, xy, yy = moments[v, 2] + off_x**2, moments[v, 3] + off_x * off_y, moments[v, 4] + off_y**2
                x, y = x + corners[v, 0], y + corners[v, 1]
                if weighted and last:
                    # The votes' mean is a better guess than their peak, unless it lies between two peaks.
                    pull = np.exp(-(off_x**2 + off_y**2) / 32)
                    x, y = x + pull * off_x, y + pull * off_y
                    if len(carried) and carried[p, 2] > 0:
                        share = (xx + yy) / (xx + yy + carried[p, 2] ** 2)
                        x, y = x + share * (carried[p, 0] - x), y + share * (carried[p, 1] - y)
                scale = stiffness * (1 - share) if weighted else 0.0
                covariances[p, 0], covariances[p, 1], covariances[p, 2] = scale * xx, scale * xy, scale * yy
                targets[p, 0], targets[p, 1] = x, y
        variance = residual if weighted else _PAPER_VARIANCE
        fit_shape(basis, pose_modes, variance, bound, targets, covariances, relax and last, points)
        radius = following
    evidence = np.zeros((2, count), np.float64)
    for v in range(len(voted)):
        p = voted[v]
        x, y = points[p, 0] - corners[v, 0], points[p, 1] - corners[v, 1]
        if 0 <= x < side - 1 and 0 <= y < side - 1:
            i, j, cells = int(x), int(y), votes[v]
            upper = cells[j, i] + (x - i) * (cells[j, i + 1] - cells[j, i])
            lower = cells[j + 1, i] + (x - i) * (cells[j + 1, i + 1] - cells[j + 1, i])
            evidence[0, p] = upper + (y - j) * (lower - upper)
        evidence[1, p] = np.sqrt(
            max(moments[v, 2] + moments[v, 4] + (moments[v, 0] - x) ** 2 + (moments[v, 1] - y) ** 2, 0.01)
        )
    return evidence
