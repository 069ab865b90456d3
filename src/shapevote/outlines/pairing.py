"""Pairing the samples of two curves in order, by dynamic programming."""

import numpy as np

from shapevote.forest.jit import kernel

# One sample of the first curve may take up to this many of the second's.
_MOST_TAKEN = 6


def pair_in_order(costs: np.ndarray, closed: bool, unevenness: float) -> tuple[np.ndarray, np.ndarray]:
    """Give each row of `costs` a run of columns, so that the runs follow one another round the columns.

    Returns each run's last column and its length; a run of 0 shares the previous row's column. Every column
    that is passed is paid for, so no spur of the second curve is cut off for nothing. `unevenness` is the
    cost of a run's length differing from 1.
    """
    count = len(costs)
    # A loop has no first row. Going a quarter further at either end lets the start settle by itself.
    lead = count // 4 if closed else 0
    columns, taken = _cheapest_path(costs, np.arange(-lead, count + lead) % count, unevenness)
    return columns[lead : lead + count], taken[lead : lead + count]


@kernel
def _cheapest_path(costs: np.ndarray, rows: np.ndarray, unevenness: float) -> tuple[np.ndarray, np.ndarray]:
    width = costs.shape[1]
    totals = np.empty((len(rows), width))
    choices = np.ones((len(rows), width), np.int64)
    for column in range(width):
        totals[0, column] = costs[rows[0], column]
    for step in range(1, len(rows)):
        own, before = costs[rows[step]], totals[step - 1]
        for column in range(width):
            best, choice, passed = before[column] + own[column] + unevenness, 0, 0.0
            for length in range(1, _MOST_TAKEN + 1):
                passed += own[column - length + 1]  # a negative index goes round the loop
                total = before[column - length] + passed + unevenness * (length - 1)
                if total < best:
                    best, choice = total, length
            totals[step, column], choices[step, column] = best, choice
    columns, taken = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    column = totals[-1].argmin()
    for step in range(len(rows) - 1, -1, -1):
        columns[step], taken[step] = column, choices[step, column]
        column = (column - taken[step]) % width
    return columns, taken
