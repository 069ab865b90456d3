"""Walking trees and casting their votes (Lindner 2015, section 3.1; Bromiley 2016, section 2.4)."""

import numpy as np
from numba import float32, uint8, uint32, uint64

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import kernel
from shapevote.forest.simd import prefetch
from shapevote.forest.trees import FIRST_LEAF, NO_DIFFERENCE, Trees
from shapevote.forest.vectors import FLOAT_LANES, as_bytes, load_floats, store

RIM = 2
"""Accumulators have a rim this wide, and are smoothed this many times."""


@kernel
def walk(
    pixels: np.ndarray, trees: Trees, first: int, anchors: np.ndarray, grid: np.ndarray, reached: np.ndarray
) -> None:
    """Set reached[t, g] to the leaf where tree `first` + t ends, with patches at the anchors plus grid[g].

    All walkers take a step before any takes the next, without branches, and each fetches its next node
    ahead, so that cache misses overlap.
    """
    nodes, offsets, members, is_single = trees.nodes, trees.offsets, trees.members, len(anchors) == 1
    for t in range(len(reached)):
        for g in range(len(grid)):
            reached[t, g] = trees.roots[first + t]
    anchor = anchors[0]
    for _ in range(trees.depth):
        for t in range(len(reached)):
            root = trees.roots[first + t]
            for g in range(len(grid)):
                node = nodes[reached[t, g]]
                at = (anchor if is_single else anchors[members[node.feature]]) + grid[g]
                value = np.int32(pixels[uint64(at + offsets[node.feature, 0])]) + NO_DIFFERENCE
                value -= np.int32(pixels[uint64(at + offsets[node.feature, 1])])
                child = uint32(root + node.child + uint32(value > node.threshold))
                reached[t, g] = child
                prefetch(nodes, child)
    leaf_size = trees.leaves.shape[1] * trees.leaves.shape[2]
    for t in range(len(reached)):
        for g in range(len(grid)):
            # Only in a damaged model does a walker end short of a leaf.
            leaf = max(nodes[reached[t, g]].threshold - FIRST_LEAF, 0)
            reached[t, g] = trees.first_leaves[first + t] + leaf
            prefetch(trees.leaves, reached[t, g] * leaf_size)


@kernel
def cast(
    leaves: np.ndarray,
    reached: np.ndarray,
    grid: np.ndarray,
    moves: np.ndarray,
    at: complex,
    cells: np.ndarray,
) -> tuple[float, float]:
    """Add the reached leaves' votes for one point to its square accumulator.

    The point's patches lay at `at` plus the complex `grid`, in cells, and each of a leaf's outputs moves it
    by one of the complex `moves`. Returns the votes' weight, and their weighted variance in square cells.
    """
    side = len(cells)
    low, high, start = float32(RIM), float32(side - RIM - 1), np.complex64(at)
    total = sum_x = sum_y = squares = float32(0)
    for t in range(len(reached)):
        for g in range(len(grid)):
            leaf = reached[t, g]
            for v in range(leaves.shape[1]):
                x, y = start.real + grid[g].real, start.imag + grid[g].imag
                # The first two outputs are the whole group's move, and there are seldom others.
                x += float32(leaves[leaf, v, 1]) * moves[0].real + float32(leaves[leaf, v, 2]) * moves[1].real
                y += float32(leaves[leaf, v, 1]) * moves[0].imag + float32(leaves[leaf, v, 2]) * moves[1].imag
                for d in range(2, len(moves)):
                    output = float32(leaves[leaf, v, uint64(1 + d)])
                    x, y = x + output * moves[uint64(d)].real, y + output * moves[uint64(d)].imag
                weight = float32(uint8(leaves[leaf, v, 0]))
                total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
                squares += weight * (x * x + y * y)
                if (low <= x) & (x < high) & (low <= y) & (y < high):
                    column, row = uint32(x), uint32(y)
                    right, lower = x - float32(column), (y - float32(row)) * weight
                    cells[row, column] += (weight - lower) * (float32(1) - right)
                    cells[row, uint32(column + 1)] += (weight - lower) * right
                    cells[uint32(row + 1), column] += lower * (float32(1) - right)
                    cells[uint32(row + 1), uint32(column + 1)] += lower * right
    share = 1 / max(total, float32(1))
    return float(total), float(squares * share - (sum_x * share) ** 2 - (sum_y * share) ** 2)


@kernel
def smooth(cells: np.ndarray, passes: int, gain: float) -> None:
    """Blur 2-D cells in place by [1, 2, 1] / 4 on each axis, and scale them. They need an empty rim."""
    size, stride = cells.size, cells.shape[1]
    if size < 2 * stride + FLOAT_LANES:
        return
    spare = zeros(cells.shape, np.float32)
    for turn in range(2 * passes):
        source, target, gap = (spare, cells, stride) if turn & 1 else (cells, spare, 1)
        factor = float32(0.25 * gain if turn == 0 else 0.25)
        for i in range(gap, size - gap, FLOAT_LANES):
            at = min(i, size - gap - FLOAT_LANES)
            sides = load_floats(source, at - gap) + load_floats(source, at + gap)
            store(target, at, (load_floats(source, at) * 2 + sides) * factor)


@kernel
def sweep(
    pixels: np.ndarray, rows: int, stride: int, margin: int, step: int, trees: Trees, unit: float
) -> np.ndarray:
    """Vote from a grid over a whole frame, into cells `step` pixels wide. `unit` is a leaf's, in pixels.

    Returns (D - 1, rows / step, stride / step), smoothed: the weight in each cell, then the weighted sums of
    the outputs that follow the position.
    """
    leaves = trees.leaves
    down, across, kinds = rows // step, stride // step, leaves.shape[2] - 2
    cells = zeros((kinds, down, across), np.float32)
    count = max((stride - 2 * margin + step - 1) // step, 0)
    anchors, grid = empty(1, np.int64), empty(count, np.int64)
    reached = empty((len(trees.roots), count), np.uint32)
    for g in range(count):
        grid[g] = margin + g * step
    for row in range(margin, rows - margin, step):
        anchors[0] = row * stride
        walk(as_bytes(pixels), trees, np.int64(0), anchors, grid, reached)
        for t in range(len(reached)):
            for g in range(count):
                leaf = reached[t, g]
                weight = float32(uint8(leaves[leaf, 0, 0]))
                if weight > 0:
                    x = int((grid[g] + leaves[leaf, 0, 1] * unit) / step + 0.5)
                    y = int((row + leaves[leaf, 0, 2] * unit) / step + 0.5)
                    if 0 < x < across - 1 and 0 < y < down - 1:
                        cells[0, y, x] += weight
                        for kind in range(1, kinds):
                            cells[kind, y, x] += weight * leaves[leaf, 0, 2 + kind]
    for kind in range(kinds):
        smooth(cells[kind], np.int64(1), 1.0)
    return cells


@kernel
def strongest_peaks(cells: np.ndarray, most: int) -> np.ndarray:
    """A sweep's highest local maxima, best first: the weight, column and row, then the mean outputs."""
    kinds, down, across = cells.shape
    peaks, count = zeros((most + 1, kinds + 2), np.float64), 0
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
