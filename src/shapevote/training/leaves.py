"""What leaves vote in the four styles of Lindner 2015, section 3.1, and packing trees as a forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.forest.grow import Samples, Tree
from shapevote.forest.trees import Forest

_SPREAD_VOTES = 16


class VotingTree(NamedTuple):
    """A tree with its leaves, as a `Forest` holds them."""

    is_split: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    leaves: np.ndarray


def fill_leaves(tree: Tree, samples: Samples, style: str, units: np.ndarray) -> VotingTree:
    """Give each leaf its votes. The "hough" style weighs a vote by the leaf's share of object samples."""
    moments = tree.moments.T
    objects, product, everything = moments[:3]
    mean, squares = np.split(moments[3:] / np.maximum(objects, 1), 2)
    # A leaf's few samples understate its spread, so they are pooled with a share of the root's.
    root = (squares[:2] @ objects).mean() / max(objects.sum(), 1)
    floor = 1 + 0.1 * root / np.maximum(objects, 1)
    xx, yy = np.maximum(squares[:2] - mean[:2] ** 2, 0) + floor
    xy = product / np.maximum(objects, 1) - mean[0] * mean[1]
    certainty = np.maximum(xx * yy - xy**2, 1e-6) ** -0.5
    outputs, weights = mean[:, None], np.ones((1, len(objects)))
    if style == "weighted":
        weights = np.maximum(certainty[None], 1 / 255)
    elif style == "hough":
        weights = (objects / (everything + 1))[None] ** 2 * np.minimum(2 * np.sqrt(certainty), 1)
    elif style == "gaussian":
        # Gauss-Hermite points stand in for the Gaussian, so that one kernel casts every style.
        places, shares = np.polynomial.hermite_e.hermegauss(4)
        across, down = (axis.reshape(-1, 1) for axis in np.meshgrid(places, places))
        outputs = np.repeat(outputs, _SPREAD_VOTES, axis=1)
        outputs[0] += across * np.sqrt(xx)
        outputs[1] += across * xy / np.sqrt(xx) + down * np.sqrt(np.maximum(yy - xy**2 / xx, 0))
        weights = np.outer(shares, shares).reshape(-1, 1) / shares.max() ** 2 * weights
    elif style == "samples":
        counts = everything.astype(int)
        picks = np.cumsum(counts) - counts + np.arange(_SPREAD_VOTES)[:, None] * counts // _SPREAD_VOTES
        outputs = samples.targets[np.argsort(tree.reached, kind="stable")[picks]].transpose(2, 0, 1)
        weights = np.repeat(weights, _SPREAD_VOTES, axis=0)
    # Weights take few values, each 1.4 times the last, which makes the file smaller.
    rounded = 255 * 2 ** (np.rint(2 * np.log2(np.clip(weights, 1e-6, 1))) / 2)
    bits = np.rint(rounded).astype(np.uint8).view(np.int8)
    steps = np.clip(np.rint(outputs / units[:, None, None]), -127, 127).astype(np.int8)
    return VotingTree(tree.is_split, tree.feature, tree.threshold, np.concatenate([bits[None], steps]).T)


def pack_forest(bank: np.ndarray, rounds: Sequence[Sequence[VotingTree]], units: np.ndarray) -> Forest:
    """Join trees that were grown in rounds, each of which holds one tree for every voter."""
    trees = [tree for voter in zip(*rounds, strict=True) for tree in voter]
    sizes = np.array([len(tree.is_split) for tree in trees], np.uint16).reshape(-1, len(rounds))
    is_split, feature, threshold, leaves = map(np.concatenate, zip(*trees, strict=True))
    return Forest(bank, sizes, is_split, feature, threshold, np.ascontiguousarray(leaves), units)
