"""A forest as it is stored, and as the tree walker reads it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.forest.features import bank_offsets, member_of
from shapevote.forest.jit import kernel
from shapevote.forest.planes import INTENSITY_PLANES, PLANE_COUNT

NODE = np.dtype([("feature", "u2"), ("threshold", "u2"), ("child", "u2")])
"""A walker moves to `child`, or to the node after it if the feature exceeds `threshold`.

A leaf is its own child. Its threshold, which no feature reaches, is FIRST_LEAF plus its number in the tree.
"""
NO_DIFFERENCE, FIRST_LEAF = 255, 512
"""A feature's value is the difference of two bytes, plus NO_DIFFERENCE so that it is never negative."""


class Trees(NamedTuple):
    """A forest as the walker reads it, for frames of one geometry.

    Attributes
    ----------
    roots, first_leaves : where each tree's nodes and leaves start
    offsets, members : for each feature, where its two bytes lie, and in whose patch
    """

    nodes: np.ndarray
    leaves: np.ndarray
    roots: np.ndarray
    first_leaves: np.ndarray
    offsets: np.ndarray
    members: np.ndarray
    depth: int


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of several voters. Each tree's nodes are breadth first, so its links need not be stored.

    Attributes
    ----------
    bank : (F, 2, 3) int8 features
    sizes : (voters, trees) uint16 counts of nodes
    is_split : (nodes,) bool
    feature, threshold : (splits,) uint16 and int8
    leaves : (leaves, votes a leaf, 1 + D) int8: the bits of a uint8 weight, then the outputs
    units : (D,) turn outputs into the targets' units
    binomial : how the planes that it reads are smoothed; see `fill_planes`
    """

    bank: np.ndarray
    sizes: np.ndarray
    is_split: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    leaves: np.ndarray
    units: np.ndarray
    binomial: bool = True

    def __post_init__(self) -> None:
        check_array("feature bank", self.bank, np.int8, (None, 2, 3), (-63, 63))
        check_array("feature planes", self.bank[..., 0], np.int8, (None, 2), (0, PLANE_COUNT - 1))
        check_array("tree sizes", self.sizes, np.uint16, (None, None), (1, 65_535))
        check_array("splits", self.is_split, np.bool_, (int(self.sizes.sum()),))
        splits = int(np.count_nonzero(self.is_split))
        leaves = len(self.is_split) - splits
        check_array("features", self.feature, np.uint16, (splits,), (0, len(self.bank) - 1))
        check_array("thresholds", self.threshold, np.int8, (splits,))
        check_array("vote units", self.units, np.float32, (None,))
        check_array("votes", self.leaves, np.int8, (leaves, None, 1 + len(self.units)))
        if not (self.sizes.size and self.bank.size and self.leaves.size and len(self.units) >= 2):
            raise ValueError("a forest is empty")
        if not np.array_equal(2 * self._splits + 1, self.sizes.ravel()):
            raise ValueError("a tree's nodes do not link up")

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.cumsum(self.sizes, dtype=np.uint32) - self.sizes.ravel()

    @cached_property
    def _splits(self) -> np.ndarray:
        return np.array([np.count_nonzero(tree) for tree in np.split(self.is_split, self._roots[1:])])

    @cached_property
    def reach(self) -> int:
        """How far from a patch's centre any feature reads."""
        return int(abs(self.bank[..., 1:]).max())

    @property
    def planes(self) -> int:
        """How many planes must be filled for it."""
        return PLANE_COUNT if self.bank[..., 0].max() >= INTENSITY_PLANES else INTENSITY_PLANES

    def keeping(self, trees: np.ndarray) -> "Forest":
        """A forest with only those of each voter's trees that the (trees,) mask marks."""
        nodes = np.repeat(np.tile(trees, len(self.sizes)), self.sizes.ravel())
        splits, leaves = nodes[self.is_split], nodes[~self.is_split]
        return Forest(
            self.bank,
            self.sizes.compress(trees, axis=1),
            self.is_split[nodes],
            self.feature[splits],
            self.threshold[splits],
            self.leaves[leaves],
            self.units,
            self.binomial,
        )

    @cached_property
    def _nodes(self) -> np.ndarray:
        nodes = np.empty(len(self.is_split), NODE)
        _link(self.sizes.ravel(), self.is_split, self.feature, self.threshold, nodes)
        return nodes

    def trees(self, depth: int, plane_size: int, stride: int, group_size: int = 1) -> Trees:
        """Make ready to walk frames of one geometry. All geometries share the nodes."""
        leaves = self._splits + 1
        return Trees(
            self._nodes,
            self.leaves,
            self._roots,
            (np.cumsum(leaves) - leaves).astype(np.uint32),
            bank_offsets(self.bank, plane_size, stride),
            member_of(len(self.bank), group_size),
            depth,
        )


@kernel
def _link(
    sizes: np.ndarray, is_split: np.ndarray, feature: np.ndarray, threshold: np.ndarray, nodes: np.ndarray
) -> None:
    at = split = 0
    for size in sizes:
        child, leaf = 1, FIRST_LEAF
        for position in range(size):
            node = nodes[at]
            if is_split[at]:
                node.feature, node.threshold, node.child = (
                    feature[split],
                    threshold[split] + NO_DIFFERENCE,
                    child,
                )
                child, split = child + 2, split + 1
            else:
                node.feature, node.threshold, node.child = 0, leaf, position
                leaf += 1
            at += 1
