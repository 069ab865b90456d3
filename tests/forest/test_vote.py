from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve

from shapevote.forest.planes import PLANE_COUNT
from shapevote.forest.simd import LANES
from shapevote.forest.trees import Forest
from shapevote.forest.vote import RIM, cast, smooth, sweep, walk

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
        rng.integers(
            [-128] + [-20] * dimensions, [128] + [20] * dimensions, (leaves, votes, 1 + dimensions), np.int8
        ),
        np.full(dimensions, 0.25, np.float32),
    )


def random_planes(rng):
    return rng.integers(0, 256, (PLANE_COUNT, ROWS, COLUMNS), np.uint8)


def plain_walk(forest, tree, planes, places):
    """The leaf where a tree ends, with its members' patches at these (x, y)."""
    node = root = int(forest.sizes.ravel()[:tree].sum())
    while forest.is_split[node]:
        split = forest.is_split[:node].sum()
        feature = forest.feature[split]
        x, y = places[feature // LANES % len(places)]
        first, second = (int(planes[plane, y + dy, x + dx]) for plane, dx, dy in forest.bank[feature])
        node = root + 1 + 2 * forest.is_split[root:node].sum() + (first - second > forest.threshold[split])
    return (~forest.is_split[:node]).sum()


def blurred(cells):
    return convolve(cells, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="constant")


@given(seeds, st.integers(1, 3))
def test_walk(seed, members):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng), random_planes(rng)
    places, grid = rng.integers((9, 9), (COLUMNS - 9, ROWS - 9), (members, 2)), rng.integers(-5, 6, (7, 2))
    reached, trees = np.empty((TREES, 7), np.uint32), forest.trees(DEPTH, ROWS * COLUMNS, COLUMNS, members)
    walk(planes.ravel(), trees, 0, places @ (1, COLUMNS), grid @ (1, COLUMNS), reached)
    assert reached.tolist() == [
        [plain_walk(forest, tree, planes, places + step) for step in grid] for tree in range(TREES)
    ]


@given(seeds, st.sampled_from([1, 3]))
def test_votes_are_shared_between_the_four_nearest_cells(seed, votes):
    rng, side, at = np.random.default_rng(seed), 17, 8 + 7j
    leaves = random_forest(rng, dimensions=3, votes=votes).leaves
    reached, grid = (
        rng.integers(len(leaves), size=(2, 5), dtype=np.uint32),
        rng.integers(-5, 6, (5, 2)) @ [1, 1j],
    )
    moves = rng.integers(-2, 3, (3, 2)) @ [1, 1j] / 8
    places = (leaves[reached][..., 1:] @ moves + grid[:, None] + at).ravel()
    weights, expected = leaves[reached][..., 0].view(np.uint8).ravel(), np.zeros((side, side))
    for weight, x, y in zip(weights, places.real, places.imag, strict=True):
        if min(x, y) >= RIM and max(x, y) < side - RIM - 1:
            expected += weight * np.outer(*(1 - abs(np.arange(side) - np.array([[y], [x]]))).clip(0))
    cells = np.zeros((side, side), np.float32)
    total, variance = cast(leaves, reached, grid.astype(np.complex64), moves.astype(np.complex64), at, cells)
    np.testing.assert_allclose(cells, expected, atol=1e-2)
    assert total == weights.sum()
    assert variance == pytest.approx(np.cov(places, aweights=weights, ddof=0).real, abs=0.01)


@given(seeds, st.integers(9, 30))
def test_smoothing_is_binomial(seed, side):
    cells = np.pad(np.random.default_rng(seed).random((side, side), np.float32), RIM)
    expected = 3 * blurred(blurred(cells[None]))[0]
    smooth(cells, RIM, 3.0)
    np.testing.assert_allclose(cells[RIM:-RIM, RIM:-RIM], expected[RIM:-RIM, RIM:-RIM], atol=1e-5)


@pytest.mark.parametrize(("seed", "step"), [(0, 1), (1, 2), (2, 4)])
def test_sweep(seed, step):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng, dimensions=4), random_planes(rng)
    cells = np.zeros((3, ROWS // step, COLUMNS // step))
    for y, x in np.mgrid[REACH : ROWS - REACH : step, REACH : COLUMNS - REACH : step].reshape(2, -1).T:
        for tree in range(TREES):
            leaf = forest.leaves[plain_walk(forest, tree, planes, [(x, y)]), 0]
            column, row = np.floor((leaf[1:3] / 4 + np.array([x, y])) / step + 0.5).astype(int)
            if 0 < column < cells.shape[2] - 1 and 0 < row < cells.shape[1] - 1:
                cells[:, row, column] += float(leaf.view(np.uint8)[0]) * np.r_[1.0, leaf[3:]]
    swept = sweep(
        planes.ravel(), ROWS, COLUMNS, REACH, step, forest.trees(DEPTH, ROWS * COLUMNS, COLUMNS), 0.25
    )
    np.testing.assert_allclose(swept[:, 1:-1], blurred(cells)[:, 1:-1], rtol=1e-5, atol=0.01)


@given(seeds)
def test_kept_trees_vote_as_before(seed):
    rng = np.random.default_rng(seed)
    forest, planes = random_forest(rng, voters=2), random_planes(rng)
    kept = forest.keeping(np.array([True, False, True]))
    for new, old in enumerate([0, 2, 3, 5]):
        before, after = plain_walk(forest, old, planes, [(9, 9)]), plain_walk(kept, new, planes, [(9, 9)])
        assert np.array_equal(forest.leaves[before], kept.leaves[after])


def test_a_forest_that_would_read_out_of_bounds_cannot_be_built():
    forest = random_forest(np.random.default_rng(1))
    shifted = forest.sizes.astype(int) + np.array([1, -1, 0])
    for cause, change in {
        "features": {"feature": forest.feature + np.uint16(len(forest.bank))},
        "planes": {"bank": forest.bank + np.int8(PLANE_COUNT)},
        "link up": {"sizes": shifted.astype(np.uint16)},
        "votes": {"leaves": forest.leaves[1:]},
    }.items():
        with pytest.raises(ValueError, match=cause):
            replace(forest, **change)
