import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.settings import ForestSettings
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.simd import LANES

PATCH = 40


def problem(seed, count=300, dimensions=2, members=1):
    """Random patches, 32 features, and correlated targets that depend on several of them."""
    rng = np.random.default_rng(seed)
    pixels = rng.integers(70, 190, count * members * PATCH, np.uint8)
    anchors = np.arange(count * members).reshape(count, members) * PATCH + PATCH // 2
    offsets = rng.integers(-PATCH // 2, PATCH // 2, (2 * LANES, 2), np.int32)
    boxes = pixels[anchors[:, np.arange(2 * LANES) // LANES % members, None] + offsets].astype(int)
    values = boxes[..., 0] - boxes[..., 1]
    targets = values @ rng.normal(size=(2 * LANES, dimensions)) ** 3 / 150
    targets[:, 1] += targets[:, 0]
    return Samples(pixels, anchors, targets.astype(np.float32), np.ones(count, bool)), offsets, values


def grown(samples, offsets, **settings):
    settings = ForestSettings(**{"candidates": 2 * LANES, "split_samples": 0} | settings)
    return grow_tree(samples, offsets, settings, np.random.default_rng(0))


def cost(targets):
    """N log|covariance|, where only the first two dimensions covary."""
    covariance = np.cov(targets.T, bias=True) + 0.3 * np.eye(targets.shape[1])
    return len(targets) * np.log2(np.linalg.det(covariance[:2, :2]) * np.diag(covariance)[2:].prod())


@given(st.integers(0, 999), st.sampled_from([2, 4]), st.sampled_from([1, 2]), st.sampled_from([1, 5]))
def test_the_split_has_the_least_n_log_covariance(seed, dimensions, members, thresholds):
    samples, offsets, values = problem(seed, 300, dimensions, members)
    tree = grown(samples, offsets, depth=1, min_leaf=10, thresholds=thresholds)

    def split_cost(feature, threshold):
        above = values[:, feature] > threshold
        enough = 10 <= above.sum() <= 290
        return cost(samples.targets[above]) + cost(samples.targets[~above]) if enough else np.inf

    cuts = values[30::60] if thresholds == 5 else [np.floor(values[[37, 112, 187, 262]].mean(axis=0))]
    least = min(split_cost(feature, cut) for row in cuts for feature, cut in enumerate(row))
    # The kernel's logarithm is good to 0.005 for each sample and each factor.
    assert split_cost(tree.feature[0], tree.threshold[0]) == pytest.approx(least, abs=1.5 * dimensions)


@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 12), st.sampled_from([1, 2]))
def test_leaves_hold_the_moments_of_the_samples_that_reach_them(seed, depth, min_leaf, members):
    samples, offsets, values = problem(seed, 200, 3, members)
    samples.is_object[::3] = False
    tree = grown(samples, offsets, depth=depth, min_leaf=min_leaf)
    nodes, splits_before = np.zeros(200, int), np.cumsum(tree.is_split) - tree.is_split
    for _ in range(depth):
        moving = np.flatnonzero(tree.is_split[nodes])
        split = splits_before[nodes[moving]]
        nodes[moving] = 1 + 2 * split + (values[moving, tree.feature[split]] > tree.threshold[split])
    assert np.array_equal(nodes, tree.reached)
    for leaf, moments in zip(np.flatnonzero(~tree.is_split), tree.moments, strict=True):
        own, everything = samples.targets[(nodes == leaf) & samples.is_object], np.sum(nodes == leaf)
        expected = [len(own), own[:, 0] @ own[:, 1], everything, *own.sum(axis=0), *(own**2).sum(axis=0)]
        np.testing.assert_allclose(moments, expected, rtol=1e-3, atol=0.05)
        assert everything >= min_leaf


def test_a_hough_tree_tells_object_from_background():
    samples, offsets, values = problem(0, 1000)
    samples.is_object[:] = values[:, 5] > 0
    objects, _, everything = grown(samples, offsets, depth=4, thresholds=8).moments.T[:3]
    assert np.minimum(objects, everything - objects).sum() < 50


def test_flat_patches_give_one_leaf():
    samples, offsets, _ = problem(0)
    samples.pixels[:] = 9
    assert grown(samples, offsets).is_split.tolist() == [False]
