"""Labelled examples made ready for training: checked, aligned, and with only the pixels that are needed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.settings import ForestSettings
from shapevote.core.shape import ShapeModel
from shapevote.forest.features import draw_bank, draw_bank_within
from shapevote.search.view import View
from shapevote.training.misses import steps_to_labels

FOLDS = 4
"""Tree t never sees fold ``t % FOLDS``, so each example can be searched by trees that did not learn it."""


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Objects that all face the same way.

    Attributes
    ----------
    points : (S, N) complex, in each view's coordinates, with missing points filled in by the shape model
    known : (S, N) bool, which of them were labelled
    judged : (S, N) bool, which were placed by a person, and so can show how far a fit is out
    folds : (S,) int
    origins : (S,) int, the data set's example that each came from
    wholes : (S,) int, the same, except that mirrored copies have later numbers of their own
    parts : (S,) int, which of the recipe's parts each is; 0 without parts
    sliding : the curves whose points slide along them, as (points, whether it is closed)
    faces_both_ways : whether the objects did, before they were turned one way
    """

    views: list[View]
    points: np.ndarray
    known: np.ndarray
    judged: np.ndarray
    poses: list[Pose]
    folds: np.ndarray
    origins: np.ndarray
    wholes: np.ndarray
    parts: np.ndarray
    shape: ShapeModel
    people: int
    sliding: tuple[tuple[list[int], bool], ...] = ()
    faces_both_ways: bool = False

    @cached_property
    def aligned(self) -> np.ndarray:
        return np.array([pose.remove(points) for pose, points in zip(self.poses, self.points, strict=True)])

    @property
    def originals(self) -> np.ndarray:
        """Which examples are not mirrored copies."""
        return self.wholes == self.origins

    @cached_property
    def framing(self) -> np.ndarray:
        """(S,) complex: the log of each object's zoom, as a share of its image's longer side."""
        return np.log(
            [pose.zoom / view.longer_side for pose, view in zip(self.poses, self.views, strict=True)]
        )

    @property
    def is_framed_alike(self) -> bool:
        """Whether an image's own size and direction say about how large the object is, and how it stands."""
        return bool(self.framing.real.std() < 0.25 and self.framing.imag.std() < 0.4)

    def in_surroundings(self) -> "TrainingSet":
        """The same with each object at the usual size and angle: a small part's say little of the whole's."""
        if not self.is_framed_alike:
            return self
        zoom = complex(np.exp(self.framing.mean()))
        pairs = zip(self.poses, self.views, strict=True)
        return replace(self, poses=[Pose(zoom * view.longer_side, pose.centre) for pose, view in pairs])

    def draw_bank(self, settings: ForestSettings, seed: tuple[int, ...]) -> np.ndarray:
        """A forest's features. Those of the surroundings stay within the images' edges."""
        rng = np.random.default_rng(seed)
        if not settings.surroundings:
            return draw_bank(settings.patch, settings.features, rng)
        corners = [
            pose.remove(view.centre + view.size * np.array([-0.5, 0.5]))
            for pose, view in zip(self.poses, self.views, strict=True)
        ]
        first, last = np.mean(corners, axis=0) * settings.frame_size
        return draw_bank_within(settings.patch, settings.features, (first, last), rng)

    def steps_to_labels(self, number: int | np.integer, points: np.ndarray) -> np.ndarray:
        """From some points to an example's labels, and NaN where no person placed one."""
        return np.where(
            self.judged[number], steps_to_labels(points, self.points[number], self.sliding), np.nan
        )

    def seen_by(self, tree: int, trees: int) -> np.ndarray:
        """Which examples a tree may learn from. Too few trees cannot cover the folds, and so see them all."""
        seen = self.folds != tree % FOLDS
        return seen if trees >= FOLDS and seen.any() else np.ones_like(seen)

    def draw(self, count: int, tree: int, trees: int, rng: np.random.Generator) -> np.ndarray:
        """Choose the examples of one tree's frames, each about equally often."""
        return np.resize(rng.permutation(np.flatnonzero(self.seen_by(tree, trees))), count)
