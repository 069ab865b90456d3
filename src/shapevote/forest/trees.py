"""A forest as it is stored, and as the tree walker reads it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.forest.features import bank_offsets, member_of
from shapevote.forest.jit import kernel
from shapevote.forest.planes import PLANE_COUNT

NODE = np.dtype([("first", "i4"), ("second", "i4"), ("child", "u2"), ("threshold", "i1"), ("member", "u1")])
"""A walker moves to `child`, or the node after it if the feature exceeds `threshold`. A leaf is its own
child.
"""


@dataclass(frozen=True, eq=False)
class Forest:
    """The trees of several voters. Each tree's nodes are breadth first, so its links need not be stored.

    Attributes
    ----------
    bank : (F, 2, 3) int8 features
    sizes : (voters, trees) uint16 counts of nodes
    is_split : (nodes,) bool
    feature, threshold : (splits,) uint16 and int8
    weights : (votes a leaf, leaves) uint8
    outputs : (D, votes a leaf, leaves) int8, which `units` (D,) turn into the targets' units
    """

    bank: np.ndarray
    sizes: np.ndarray
    is_split: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    weights: np.ndarray
    outputs: np.ndarray
    units: np.ndarray

    def __post_init__(self) -> None:
        check_array("feature bank", self.bank, np.int8, (None, 2, 3), (-63, 63))
        check_array("feature planes", self.bank[..., 0], np.int8, (None, 2), (0, PLANE_COUNT - 1))
        check_array("tree sizes", self.sizes, np.uint16, (None, None), (1, 65_535))
        check_array("splits", self.is_split, np.bool_, (int(self.sizes.sum()),))
        splits = int(np.count_nonzero(self.is_split))
        leaves = len(self.is_split) - splits
        check_array("features", self.feature, np.uint16, (splits,), (0, len(self.bank) - 1))
        check_array("thresholds", self.threshold, np.int8, (splits,))
        check_array("vote weights", self.weights, np.uint8, (None, leaves))
        check_array("vote units", self.units, np.float32, (None,))
        check_array("votes", self.outputs, np.int8, (len(self.units), *self.weights.shape))
        if not (self.sizes.size and self.bank.size and self.weights.size and len(self.units) >= 2):
            raise ValueError("a forest is empty")
        if not np.array_equal(
            2 * np.add.reduceat(self.is_split, self.roots.ravel().astype(np.intp), dtype=np.int64) + 1,
            self.sizes.ravel(),
        ):
            raise ValueError("a tree's nodes do not link up")

    @cached_property
    def roots(self) -> np.ndarray:
        """(voters, trees) uint32: where each tree starts."""
        return (np.cumsum(self.sizes, dtype=np.uint32) - self.sizes.ravel()).reshape(self.sizes.shape)

    @cached_property
    def reach(self) -> int:
        """How far from a patch's centre any feature reads."""
        return int(abs(self.bank[..., 1:]).max())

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
            self.weights.compress(leaves, axis=-1),
            self.outputs.compress(leaves, axis=-1),
            self.units,
        )

    def nodes(self, plane_size: int, stride: int, group_size: int = 1) -> np.ndarray:
        """Lay the trees out for frames of one geometry."""
        nodes = np.empty(len(self.is_split), NODE)
        offsets = bank_offsets(self.bank, plane_size, stride)
        _link(
            self.sizes.ravel(),
            self.is_split,
            self.feature,
            self.threshold,
            offsets,
            member_of(len(offsets), group_size),
            nodes,
        )
        return nodes

    def votes(self, bases: np.ndarray) -> np.ndarray:
        """Expand each leaf's outputs through its voter's (D, E) basis.

        Returns int16 (nodes, votes a leaf, 1 + E): the weight, then the rounded products.
        """
        votes = np.zeros((len(self.is_split), len(self.weights), 1 + bases.shape[2]), np.int16)
        scaled = (bases * self.units[:, None]).astype(np.float32)
        _expand(
            self.sizes.sum(axis=1, dtype=np.int64), self.is_split, self.weights, self.outputs, scaled, votes
        )
        return votes


@kernel
def _link(
    sizes: np.ndarray,
    is_split: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
) -> None:
    at = split = 0
    for size in sizes:
        child = 1
        for position in range(size):
            node = nodes[at]
            if is_split[at]:
                f = feature[split]
                node.first, node.second, node.member = offsets[f, 0], offsets[f, 1], members[f]
                node.child, node.threshold = child, threshold[split]
                child += 2
                split += 1
            else:
                node.first, node.second, node.member, node.child, node.threshold = 0, 0, 0, position, 127
            at += 1


@kernel
def _expand(
    sizes: np.ndarray,
    is_split: np.ndarray,
    weights: np.ndarray,
    outputs: np.ndarray,
    bases: np.ndarray,
    votes: np.ndarray,
) -> None:
    at = leaf = 0
    for voter in range(len(sizes)):
        for _ in range(sizes[voter]):
            if not is_split[at]:
                for v in range(len(weights)):
                    votes[at, v, 0] = weights[v, leaf]
                    for e in range(bases.shape[2]):
                        total = np.float32(0)
                        for d in range(len(outputs)):
                            total += np.float32(outputs[d, v, leaf]) * bases[voter, d, e]
                        votes[at, v, 1 + e] = np.int32(np.rint(total))
                leaf += 1
            at += 1
