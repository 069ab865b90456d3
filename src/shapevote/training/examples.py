"""Labelled examples made ready for training: checked, aligned, and with only the pixels that are needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.pyramid import View
from shapevote.core.shape import ShapeModel

FOLDS = 4
"""Tree t never sees fold ``t % FOLDS``, so each example can be searched by trees that did not learn it."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Objects that all face the same way.

    Attributes
    ----------
    points : (S, N) complex, in each view's coordinates, with missing points filled in by the shape model
    known : (S, N) bool, which of them were labelled
    folds : (S,) int
    origins : (S,) int, the data set's example that each came from
    wholes : (S,) int, the same, except that mirrored copies have later numbers of their own
    parts : (S,) int, which of the recipe's parts each is; 0 without parts
    """

    views: list[View]
    points: np.ndarray
    known: np.ndarray
    poses: list[Pose]
    folds: np.ndarray
    origins: np.ndarray
    wholes: np.ndarray
    parts: np.ndarray
    shape: ShapeModel
    people: int

    @cached_property
    def aligned(self) -> np.ndarray:
        return np.array([pose.remove(points) for pose, points in zip(self.poses, self.points, strict=True)])

    @property
    def originals(self) -> np.ndarray:
        """Which examples are not mirrored copies."""
        return self.wholes == self.origins

    def seen_by(self, tree: int, trees: int) -> np.ndarray:
        """Which examples a tree may learn from. Too few trees cannot cover the folds, and so see them all."""
        seen = self.folds != tree % FOLDS
        return seen if trees >= FOLDS and seen.any() else np.ones_like(seen)

    def draw(self, count: int, tree: int, trees: int, rng: np.random.Generator) -> np.ndarray:
        """Choose the examples of one tree's frames, each about equally often."""
        return np.resize(rng.permutation(np.flatnonzero(self.seen_by(tree, trees))), count)
