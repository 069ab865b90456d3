"""Walking trees and casting their votes (Lindner 2015, section 3.1; Bromiley 2016, section 2.4)."""

import numpy as np
from numba import float32, uint32, uint64

from shapevote.forest.jit import kernel
from shapevote.forest.simd import prefetch

SUBPIXELS = 16
"""Votes are whole numbers of these fractions of a pixel."""


@kernel
def walk(
    pixels: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    depth: int,
    anchors: np.ndarray,
    grid: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Set reached[t, g] to the node where tree t ends, with each member's patch at its anchor plus grid[g].

    All walkers take a step before any takes the next, without branches, and each fetches its next node
    ahead, so that cache misses overlap.
    """
    for t in range(len(roots)):
        for g in range(len(grid)):
            reached[t, g] = roots[t]
    for _ in range(depth):
        for t in range(len(roots)):
            root = roots[t]
            for g in range(len(grid)):
                node = nodes[reached[t, g]]
                at = anchors[node.member] + grid[g]
                value = np.int32(pixels[uint64(at + node.first)]) - np.int32(pixels[uint64(at + node.second)])
                child = uint32(root + node.child + uint32(value > node.threshold))
                reached[t, g] = child
                prefetch(nodes, child)


@kernel
def smooth(cells: np.ndarray, stride: int, passes: int) -> None:
    """Blur flat accumulators in place by [1, 2, 1] / 4 on each axis. Rows run together, so leave a rim."""
    spare = np.zeros(len(cells), np.float32)
    for turn in range(2 * passes):
        source, target, gap = (spare, cells, stride) if turn & 1 else (cells, spare, 1)
        here, after, out = source[gap:], source[2 * gap :], target[gap:]
        for i in range(len(cells) - 2 * gap):
            out[i] = float32(0.25) * (source[i] + after[i]) + float32(0.5) * here[i]


@kernel
def cast_votes(
    pixels: np.ndarray,
    stride: int,
    nodes: np.ndarray,
    roots: np.ndarray,
    depth: int,
    votes: np.ndarray,
    members: np.ndarray,
    centres: np.ndarray,
    grid: np.ndarray,
    reach: int,
    rim: int,
) -> np.ndarray:
    """Let every voter vote from every grid position, into an accumulator about each point's centre.

    `members` is (voters, K), padded with -1. `centres` (N, 2) and `grid` (G, 2) are whole pixels. Returns
    (N, S, S), with S = 2 (reach + rim) + 1: the smoothed share of each point's votes that fell in each cell.
    """
    side = 2 * (reach + rim) + 1
    cells = np.zeros(len(centres) * side * side, np.float32)
    totals = np.zeros(len(centres), np.float32)
    anchors, steps = np.empty(members.shape[1], np.int64), np.empty(len(grid), np.int64)
    reached = np.empty((roots.shape[1], len(grid)), np.uint32)
    for g in range(len(grid)):
        steps[g] = grid[g, 1] * stride + grid[g, 0]
    limit, leaf_size = uint64(2 * reach * SUBPIXELS), votes[0].size
    for voter in range(len(members)):
        count = 0
        for k in range(members.shape[1]):
            count += members[voter, k] >= 0
            point = members[voter, k % count]
            anchors[k] = centres[point, 1] * stride + centres[point, 0]
        walk(pixels, nodes, roots[voter], depth, anchors, steps, reached)
        for t in range(len(reached)):
            for g in range(len(grid)):
                prefetch(votes, reached[t, g] * leaf_size)
        for k in range(count):
            point = members[voter, k]
            corner, total = (point * side + rim) * side + rim, 0
            for t in range(len(reached)):
                for g in range(len(grid)):
                    leaf = reached[t, g]
                    for v in range(votes.shape[1]):
                        total += votes[leaf, v, 0]
                        x = (grid[g, 0] + reach) * SUBPIXELS + votes[leaf, v, uint64(1 + 2 * k)]
                        y = (grid[g, 1] + reach) * SUBPIXELS + votes[leaf, v, uint64(2 + 2 * k)]
                        if uint64(x) < limit and uint64(y) < limit:
                            weight = float32(votes[leaf, v, 0])
                            right = float32(x & (SUBPIXELS - 1)) * float32(1 / SUBPIXELS)
                            lower = float32(y & (SUBPIXELS - 1)) * float32(1 / SUBPIXELS) * weight
                            at = corner + y // SUBPIXELS * side + x // SUBPIXELS
                            cells[uint64(at)] += (weight - lower) * (float32(1) - right)
                            cells[uint64(at + 1)] += (weight - lower) * right
                            cells[uint64(at + side)] += lower * (float32(1) - right)
                            cells[uint64(at + side + 1)] += lower * right
            totals[point] += total
    for point in range(len(centres)):
        own, share = cells[point * side * side :], float32(1) / max(totals[point], float32(1))
        for i in range(side * side):
            own[i] *= share
    smooth(cells, side, rim)
    return cells.reshape(len(centres), side, side)


@kernel
def sweep(
    pixels: np.ndarray,
    rows: int,
    stride: int,
    margin: int,
    step: int,
    nodes: np.ndarray,
    roots: np.ndarray,
    depth: int,
    votes: np.ndarray,
) -> np.ndarray:
    """Vote from a grid over a whole frame, into cells `step` pixels wide.

    Returns (E - 1, rows / step, stride / step), smoothed: the weight in each cell, then the weighted sums of
    the outputs that follow the position.
    """
    down, across, kinds = rows // step, stride // step, votes.shape[2] - 2
    cells = np.zeros(kinds * down * across, np.float32)
    count = max((stride - 2 * margin + step - 1) // step, 0)
    anchors, steps = np.empty(1, np.int64), np.empty(count, np.int64)
    reached = np.empty((len(roots), count), np.uint32)
    for g in range(count):
        steps[g] = margin + g * step
    per_cell = float32(1 / (SUBPIXELS * step))
    for row in range(margin, rows - margin, step):
        anchors[0] = row * stride
        walk(pixels, nodes, roots, depth, anchors, steps, reached)
        for t in range(len(roots)):
            for g in range(count):
                leaf = reached[t, g]
                weight = float32(votes[leaf, 0, 0])
                if weight > 0:
                    x = int(float32(steps[g] * SUBPIXELS + votes[leaf, 0, 1]) * per_cell + float32(0.5))
                    y = int(float32(row * SUBPIXELS + votes[leaf, 0, 2]) * per_cell + float32(0.5))
                    if 0 < x < across - 1 and 0 < y < down - 1:
                        cells[uint64(y * across + x)] += weight
                        for kind in range(1, kinds):
                            cells[uint64((kind * down + y) * across + x)] += weight * votes[leaf, 0, 2 + kind]
    smooth(cells, across, 1)
    return cells.reshape(kinds, down, across)


@kernel
def strongest_peaks(cells: np.ndarray, most: int) -> np.ndarray:
    """A sweep's highest local maxima, best first: the weight, column and row, then the mean outputs."""
    kinds, down, across = cells.shape
    peaks, count = np.zeros((most + 1, kinds + 2), np.float64), 0
    for row in range(down):
        for column in range(across):
            weight = highest = cells[0, row, column]
            if weight <= peaks[most - 1, 0]:
                continue
            for j in range(max(row - 1, 0), min(row + 2, down)):
                for i in range(max(column - 1, 0), min(column + 2, across)):
                    highest = max(highest, cells[0, j, i])
            if weight < highest:
                continue
            at, count = count, min(count + 1, most)
            while at > 0 and peaks[at - 1, 0] < weight:
                for k in range(kinds + 2):
                    peaks[at, k] = peaks[at - 1, k]
                at -= 1
            peaks[at, 0], peaks[at, 1], peaks[at, 2] = weight, column, row
            for kind in range(1, kinds):
                peaks[at, kind + 2] = cells[kind, row, column] / weight
    return peaks[:count]
