from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve

from shapevote.forest.planes import PLANE_COUNT
from shapevote.forest.simd import LANES
from shapevote.forest.trees import Forest
from shapevote.forest.vote import SUBPIXELS, cast_votes, sweep, walk

ROWS, COLUMNS, REACH, DEPTH, TREES = 32, 48, 4, 4, 3
seeds = st.integers(0, 9999)


def random_tree(rng):
    is_split, width = [], 1
    for depth in range(DEPTH + 1):
        level = (rng.random(width) < 0.8) & (depth < DEPTH)
        is_split, width = [*is_split, *level], 2 * level.sum()
    return np.array(is_split)


def random_forest(rng, voters=1, dimensions=2, votes=1):
    trees = [random_tree(rng) for _ in range(voters * TREES)]
    is_split = np.concatenate(trees)
    splits, leaves = is_split.sum(), (~is_split).sum()
    bank = rng.integers((0, -REACH, -REACH), (PLANE_COUNT, REACH + 1, REACH + 1), (4 * LANES, 2, 3))
    return Forest(
        bank.astype(np.int8),
        np.array([len(tree) for tree in trees], np.uint16).reshape(voters, TREES),
        is_split,
        rng.integers(len(bank), size=splits, dtype=np.uint16),
        rng.integers(-60, 60, splits, np.int8),
        rng.integers(0, 256, (votes, leaves), np.uint8),
        rng.integers(-20, 20, (dimensions, votes, leaves), np.int8),
        np.full(dimensions, 0.25, np.float32),
    )


def random_planes(rng):
    return rng.integers(0, 256, (PLANE_COUNT, ROWS, COLUMNS), np.uint8)


def plain_walk(forest, root, planes, places):
    """The node and the leaf where a tree ends, with its members' patches at these (x, y)."""
    node = root = int(root)
    while forest.is_split[node]:
        split = forest.is_split[:node].sum()
        feature = forest.feature[split]
        x, y = places[feature // LANES % len(places)]
        first, second = (int(planes[plane, y + dy, x + dx]) for plane, dx, dy in forest.bank[feature])
        node = root + 1 + 2 * forest.is_split[root:node].sum() + (first - second > forest.threshold[split])
    return node, (~forest.is_split[:node]).sum()


def blurred(cells):
    return convolve(cells, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="constant")


@given(seeds, st.integers(1, 3))
def test_walk(seed, members):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng), random_planes(rng)
    places, grid = rng.integers((9, 9), (COLUMNS - 9, ROWS - 9), (members, 2)), rng.integers(-5, 6, (7, 2))
    reached, nodes = np.empty((TREES, 7), np.uint32), forest.nodes(ROWS * COLUMNS, COLUMNS, members)
    walk(planes.ravel(), nodes, forest.roots[0], DEPTH, places @ (1, COLUMNS), grid @ (1, COLUMNS), reached)
    assert reached.tolist() == [
        [plain_walk(forest, root, planes, places + step)[0] for step in grid] for root in forest.roots[0]
    ]


@given(seeds, st.sampled_from([1, 3]))
def test_overlapping_voters_share_each_points_accumulator(seed, votes):
    rng, reach, rim = np.random.default_rng(seed), 6, 2
    forest, planes = random_forest(rng, voters=3, dimensions=3, votes=votes), random_planes(rng)
    members, bases = np.array([[0, 1], [1, 2], [3, -1]]), rng.integers(-4, 5, (3, 3, 4)) * 4.0
    centres, grid = rng.integers((9, 9), (COLUMNS - 9, ROWS - 9), (4, 2)), rng.integers(-5, 6, (5, 2))
    side = 2 * (reach + rim) + 1
    cells, totals = np.zeros((4, side, side)), np.zeros(4)
    for voter, group in enumerate(row[row >= 0] for row in members):
        for root, step in ((root, step) for root in forest.roots[voter] for step in grid):
            _, leaf = plain_walk(forest, root, planes, centres[group] + step)
            moves = (forest.outputs[..., leaf].T * forest.units) @ bases[voter] / SUBPIXELS
            for weight, move in zip(forest.weights[:, leaf], moves, strict=True):
                for point, place in zip(group, move.reshape(-1, 2) + step, strict=False):
                    totals[point] += weight
                    if ((-reach <= place) & (place < reach)).all():
                        x, y = (1 - abs(np.arange(side) - reach - rim - place[:, None])).clip(0)
                        cells[point] += weight * np.outer(y, x)
    nodes, table = forest.nodes(ROWS * COLUMNS, COLUMNS, 2), forest.votes(bases)
    cast = cast_votes(
        planes.ravel(), COLUMNS, nodes, forest.roots, DEPTH, table, members, centres, grid, reach, rim
    )
    expected, inner = blurred(blurred(cells / totals[:, None, None])), np.s_[:, rim:-rim, rim:-rim]
    np.testing.assert_allclose(cast[inner], expected[inner], atol=1e-6)


@pytest.mark.parametrize(("seed", "step"), [(0, 1), (1, 2), (2, 4)])
def test_sweep(seed, step):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng, dimensions=4), random_planes(rng)
    cells = np.zeros((3, ROWS // step, COLUMNS // step))
    for y, x in np.mgrid[REACH : ROWS - REACH : step, REACH : COLUMNS - REACH : step].reshape(2, -1).T:
        for root in forest.roots[0]:
            _, leaf = plain_walk(forest, root, planes, [(x, y)])
            outputs = forest.outputs[:, 0, leaf] * forest.units
            column, row = np.floor((outputs[:2] + np.array([x, y])) / step + 0.5).astype(int)
            if 0 < column < cells.shape[2] - 1 and 0 < row < cells.shape[1] - 1:
                cells[:, row, column] += forest.weights[0, leaf] * np.r_[1, outputs[2:] * SUBPIXELS]
    nodes, votes = forest.nodes(ROWS * COLUMNS, COLUMNS), forest.votes(np.eye(4)[None] * SUBPIXELS)
    swept = sweep(planes.ravel(), ROWS, COLUMNS, REACH, step, nodes, forest.roots[0], DEPTH, votes)
    np.testing.assert_allclose(swept[:, 1:-1], blurred(cells)[:, 1:-1], rtol=1e-5, atol=0.01)


@given(seeds)
def test_kept_trees_vote_as_before(seed):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng, voters=2), random_planes(rng)
    kept = forest.keeping(np.array([True, False, True]))
    for old, new in zip(forest.roots[:, ::2].ravel(), kept.roots.ravel(), strict=True):
        before, after = plain_walk(forest, old, planes, [(9, 9)]), plain_walk(kept, new, planes, [(9, 9)])
        assert np.array_equal(forest.outputs[..., before[1]], kept.outputs[..., after[1]])


def test_a_forest_that_would_read_out_of_bounds_cannot_be_built():
    forest = random_forest(np.random.default_rng(1))
    shifted = forest.sizes.astype(int) + np.array([1, -1, 0])
    for cause, change in {
        "features": {"feature": forest.feature + np.uint16(len(forest.bank))},
        "planes": {"bank": forest.bank + np.int8(PLANE_COUNT)},
        "link up": {"sizes": shifted.astype(np.uint16)},
        "votes": {"outputs": forest.outputs[..., 1:]},
    }.items():
        with pytest.raises(ValueError, match=cause):
            replace(forest, **change)
