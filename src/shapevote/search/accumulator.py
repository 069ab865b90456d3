"""Reading an accumulator: the square of cells that holds one point's votes."""

import numpy as np

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import helper, kernel
from shapevote.forest.vectors import (
    FLOAT_LANES,
    greater,
    lane,
    load_floats,
    ramp,
    total,
    truncated,
    where_greater,
)


@helper
def summarise(votes: np.ndarray) -> np.ndarray:
    """(accumulators, 7): the mean x and y, the covariance xx, xy and yy, and the highest cell's x and y.

    The moments are those of the votes to the fourth power, in which the main peaks outweigh the scatter.
    """
    count, side, _ = votes.shape
    summaries = empty((count, 7), np.float64)
    for v in range(count):
        mass = x = y = xx = xy = yy = best = best_at = ramp() * 0
        cells = ramp()
        # The few cells past the last whole vector are in the rim.
        for first in range(v * side * side, (v + 1) * side * side - FLOAT_LANES + 1, FLOAT_LANES):
            values, rows = load_floats(votes, first), truncated((cells + 0.5) * (1 / side))
            best, best_at = greater(values, best), where_greater(values, best, cells, best_at)
            columns, cells = cells - rows * side, cells + FLOAT_LANES
            # The floor keeps the powers clear of subnormal numbers, which are slow.
            values = greater(values, 1e-7) * greater(values, 1e-7)
            values = values * values
            mass, x, y = mass + values, x + values * columns, y + values * rows
            xx, xy, yy = (
                xx + values * columns * columns,
                xy + values * columns * rows,
                yy + values * rows * rows,
            )
        share, highest = 1 / total(mass), 0
        mean_x, mean_y = total(x) * share, total(y) * share
        for number in range(FLOAT_LANES):
            highest = number if lane(best, number) > lane(best, highest) else highest
        out, cell = summaries[v], int(lane(best_at, highest))
        out[0], out[1], out[5], out[6] = mean_x, mean_y, cell % side, cell // side
        out[2], out[4] = total(xx) * share - mean_x**2, total(yy) * share - mean_y**2
        out[3] = total(xy) * share - mean_x * mean_y
    return summaries


@helper
def peak_near(cells: np.ndarray, summary: np.ndarray, place: complex, radius: float) -> complex:
    """The best cell within `radius` of a place, moved to the top of a parabola. NaN if there are no votes."""
    last, x, y = len(cells) - 2, place.real, place.imag
    column, row = int(summary[5]), int(summary[6])
    best = cells[row, column]
    if not (0 < column <= last and 0 < row <= last and (column - x) ** 2 + (row - y) ** 2 < radius**2):
        best = np.float32(0)
        if abs(x) + abs(y) < 1e6:
            for j in range(max(int(y - radius + 1), 1), min(int(y + radius), last) + 1):
                half = np.sqrt(max(radius * radius - (j - y) ** 2, 0.0))
                for i in range(max(int(x - half + 1), 1), min(int(x + half), last) + 1):
                    if cells[j, i] > best:
                        best, column, row = cells[j, i], i, j
    if best == 0:
        return complex(np.nan, np.nan)
    left, right = cells[row, column - 1], cells[row, column + 1]
    up, down = cells[row - 1, column], cells[row + 1, column]
    across = 0.5 * (right - left) / max(2 * best - left - right, abs(right - left), 1e-12)
    along = 0.5 * (down - up) / max(2 * best - up - down, abs(down - up), 1e-12)
    return complex(column + across, row + along)


@kernel
def support_at(cells: np.ndarray, place: complex) -> float:
    """The share of the votes that fell at a place, which is 0 beyond the accumulator."""
    x, y = place.real, place.imag
    if not (0 <= x < len(cells) - 1 and 0 <= y < len(cells) - 1):
        return 0.0
    i, j = int(x), int(y)
    upper = cells[j, i] + (x - i) * (cells[j, i + 1] - cells[j, i])
    lower = cells[j + 1, i] + (x - i) * (cells[j + 1, i + 1] - cells[j + 1, i])
    return upper + (y - j) * (lower - upper)


@kernel
def mean_support(votes: np.ndarray, places: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The accumulators' mean support at their places, were all moved by each of the shifts."""
    means = zeros(len(shifts), np.float64)
    for s in range(len(shifts)):
        for v in range(len(votes)):
            means[s] += support_at(votes[v], places[v] + shifts[s]) / len(votes)
    return means
