"""Growing one tree (Lindner 2015, section 3.3.1), or with background a Hough tree (its reference 6).

A tree grows a whole level at a time, so that samples are visited in the order that their pixels are stored.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from shapevote.core.settings import ForestSettings
from shapevote.forest.features import member_of
from shapevote.forest.jit import kernel
from shapevote.forest.simd import LANES, add_above, add_features, prefetch

MAX_NODES = 65_535
# Added to each variance, in square pixels, so that a few samples in a line do not look perfect.
_VARIANCE_FLOOR = 0.3
_FETCH_AHEAD = 100_000


class Samples(NamedTuple):
    """Training patches, and what a tree should say of them.

    Attributes
    ----------
    pixels : flat uint8 planes of many frames, which the samples take in order
    anchors : (S, K) int64, where in `pixels` each member's patch is centred
    targets : (S, D) float32, with D at least 2
    is_object : (S,) bool; a background sample's targets are ignored
    """

    pixels: np.ndarray
    anchors: np.ndarray
    targets: np.ndarray
    is_object: np.ndarray


class Tree(NamedTuple):
    """Nodes in breadth-first order.

    `moments` holds, for each leaf: the count of object samples, the sum of x times y, the count of all
    samples, D sums and D sums of squares. `reached` is the leaf of each sample.
    """

    is_split: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    moments: np.ndarray
    reached: np.ndarray


def grow_tree(
    samples: Samples, offsets: np.ndarray, settings: ForestSettings, rng: np.random.Generator
) -> Tree:
    """Grow a tree by choosing, at each node, the candidate split with the least N log|covariance|."""
    capacity = min(MAX_NODES, 2 ** (settings.depth + 1), 2 * len(samples.targets) + 1)
    tree = Tree(
        np.zeros(capacity, np.bool_),
        np.zeros(capacity, np.uint16),
        np.zeros(capacity, np.int8),
        np.zeros((capacity, 3 + 2 * samples.targets.shape[1]), np.float32),
        np.zeros(len(samples.targets), np.uint32),
    )
    count = _grow(
        *samples,
        *tree,
        offsets,
        member_of(len(offsets), samples.anchors.shape[1]),
        rng.integers(2**31, size=capacity),
        settings.depth,
        settings.min_leaf,
        -(-settings.candidates // LANES),
        settings.thresholds,
        settings.split_samples or len(samples.targets),
    )
    is_split = tree.is_split[:count]
    return Tree(
        is_split,
        tree.feature[:count][is_split],
        tree.threshold[:count][is_split],
        tree.moments[:count][~is_split],
        tree.reached,
    )


@kernel
def _terms(targets: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    """What each sample adds to a node's moments."""
    count, dimensions = targets.shape
    terms = np.zeros((count, 3 + 2 * dimensions), np.float32)
    for s in range(count):
        terms[s, 2] = 1
        if is_object[s]:
            terms[s, 0], terms[s, 1] = 1, targets[s, 0] * targets[s, 1]
            for d in range(dimensions):
                terms[s, 3 + d], terms[s, 3 + dimensions + d] = targets[s, d], targets[s, d] ** 2
    return terms


@kernel
def _best(table: np.ndarray, totals: np.ndarray, by_class: bool, least: float, scratch: np.ndarray) -> int:
    """The cheapest of a node's candidates, or -1 if each leaves fewer than `least` samples on one side."""
    blocks, kinds = len(table), len(totals)
    dimensions, half = (kinds - 3) // 2, blocks * LANES
    # Both sides of every candidate go in one long row, which vectorises well.
    sums, work, costs = scratch[:kinds], scratch[kinds], scratch[kinds + 1]
    bits = work.view(np.int32)
    for m in range(kinds):
        for block in range(blocks):
            for lane in range(LANES):
                sums[m, uint64(block * LANES + lane)] = table[block, uint64(m + 1), lane]
                sums[m, uint64(half + block * LANES + lane)] = totals[m] - table[block, uint64(m + 1), lane]
    for c in range(2 * half):
        mixture = sums[0, c] * (sums[2, c] - sums[0, c]) / max(sums[2, c], float32(1))
        costs[c] = float32(1e20) if sums[2, c] < float32(least) else float32(by_class) * mixture
    # The position has a full covariance. Further dimensions are principal modes, so theirs is diagonal.
    for d in range(1, 0 if by_class else dimensions):
        for c in range(2 * half):
            share = float32(1) / max(sums[0, c], float32(1))
            mean = sums[3 + d, c] * share
            work[c] = max(sums[3 + dimensions + d, c] * share - mean * mean, float32(0)) + float32(
                _VARIANCE_FLOOR
            )
        for c in range(2 * half if d == 1 else 0):
            share = float32(1) / max(sums[0, c], float32(1))
            x, y = sums[3, c] * share, sums[4, c] * share
            variance = sums[3 + dimensions, c] * share - x * x + float32(_VARIANCE_FLOOR)
            work[c] = max(work[c] * variance - (sums[1, c] * share - x * y) ** 2, float32(1e-6))
        # A logarithm read from the float's bits, to 0.005, since a call to log would not vectorise.
        for c in range(2 * half):
            fraction = float32(np.int32(bits[c] & 0x7FFFFF)) * float32(2.0**-23)
            log2 = float32(bits[c]) * float32(2.0**-23) - float32(127)
            costs[c] += sums[0, c] * (log2 + float32(0.346) * fraction * (float32(1) - fraction))
    best, lowest = -1, float32(1e19)
    for c in range(half):
        if costs[c] + costs[uint64(half + c)] < lowest:
            best, lowest = c, costs[c] + costs[uint64(half + c)]
    return best


@kernel
def _grow(
    pixels: np.ndarray,
    anchors: np.ndarray,
    targets: np.ndarray,
    is_object: np.ndarray,
    is_split: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    moments: np.ndarray,
    reached: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    dice: np.ndarray,
    depth: int,
    min_leaf: int,
    feature_blocks: int,
    repeats: int,
    split_samples: int,
) -> int:
    terms = _terms(targets, is_object)
    count, kinds = terms.shape
    blocks, block_size = feature_blocks * repeats, (kinds + 1) * LANES
    # A lone threshold is the mean of a few samples' values, to split evenly. Several are single samples'.
    averaged = 4 if repeats == 1 else 1
    scratch = np.empty((kinds + 2, 2 * blocks * LANES), np.float32)
    order, child = np.empty(count, np.uint32), np.zeros(len(is_split), np.uint32)
    sizes, objects = np.zeros(len(is_split), np.int64), np.zeros(len(is_split), np.int64)
    sizes[0] = count
    for s in range(count):
        objects[0] += is_object[s]
    start, end = 0, 1
    for _ in range(depth):
        nodes = end - start
        ends, every = np.zeros(nodes + 1, np.int64), np.zeros(nodes, np.int64)
        for n in range(1, nodes):
            ends[n + 1] = ends[n] + sizes[start + n - 1]
        for s in range(count):
            if reached[s] >= start:
                n = uint64(reached[s] - start + 1)
                order[uint64(ends[n])] = s
                ends[n] += 1
        table, seen = (
            np.zeros((nodes, blocks, kinds + 1, LANES), np.float32),
            np.zeros((nodes, kinds), np.float32),
        )
        firsts, used = np.empty((nodes, blocks), np.int64), np.zeros(count, np.bool_)
        for n in range(nodes):
            size = sizes[start + n]
            if size < 2 * min_leaf or objects[start + n] == 0:
                continue
            every[n] = (size - 1) // split_samples + 1
            for position in range(ends[n], ends[n + 1], every[n]):
                used[order[uint64(position)]] = True
            lowest = dice[start + n] % (len(offsets) // LANES - feature_blocks + 1)
            for block in range(blocks):
                first = firsts[n, block] = (lowest + block // repeats) * LANES
                for draw in range(block % repeats * averaged, (block % repeats + 1) * averaged):
                    s = order[ends[n] + (2 * draw + 1) * size // (2 * repeats * averaged)]
                    add_features(
                        pixels,
                        anchors[s, members[first]],
                        offsets,
                        first,
                        table,
                        (n * blocks + block) * block_size,
                    )
                for lane in range(LANES):
                    cut = np.floor(table[n, block, 0, lane] / float32(averaged))
                    table[n, block, 0, lane] = min(max(cut, float32(-128)), float32(126))
        # Most of a frame's cache lines are read once many samples are, so the next frames are fetched ahead.
        fetched, lines = 0, len(pixels) // (64 * count) + 1 if 4 * nodes * split_samples > count else 0
        for s in range(count):
            fetched = max(fetched, anchors[s, 0])
            for _ in range(lines if fetched < anchors[s, 0] + _FETCH_AHEAD else 0):
                prefetch(pixels, fetched)
                fetched += 64
            if used[s]:
                n = uint64(reached[s] - start)
                for m in range(kinds):
                    seen[n, m] += terms[s, m]
                for block in range(blocks):
                    first = firsts[n, block]
                    at, row = anchors[s, members[uint64(first)]], (np.int64(n) * blocks + block) * block_size
                    add_above(pixels, at, offsets, first, terms, s, kinds, table, row)
        grown = end
        for n in range(nodes):
            node = start + n
            if every[n] and grown + 2 <= len(is_split):
                by_class = objects[node] < 0.95 * sizes[node] and (dice[node] >> 20) & 3 != 0
                best = _best(table[n], seen[n], by_class, max(min_leaf / every[n], 1.0), scratch)
                if best >= 0:
                    is_split[node], child[node] = True, grown
                    feature[node] = firsts[n, best // LANES] + best % LANES
                    threshold[node] = table[n, best // LANES, 0, best % LANES]
                    grown += 2
        for s in range(count):
            node = reached[s]
            if is_split[node]:
                f = feature[node]
                at = anchors[s, members[f]]
                value = np.int32(pixels[uint64(at + offsets[f, 0])]) - np.int32(
                    pixels[uint64(at + offsets[f, 1])]
                )
                reached[s] = child[node] + (value > threshold[node])
        for s in range(count):
            if reached[s] >= end:
                sizes[reached[s]] += 1
                objects[reached[s]] += is_object[s]
        start, end = end, grown
        if start == end:
            break
    for s in range(count):
        for m in range(kinds):
            moments[reached[s], m] += terms[s, m]
    return end
