"""The statistical shape model: Procrustes alignment, then PCA (Lindner 2015, section 3.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.pose import Pose, align, to_complex, to_pairs


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A shape is ``mean + scores @ modes``, in units of the object's size.

    Attributes
    ----------
    mean : (N,) complex, centred on zero
    modes : (M, N) complex, each one standard deviation long
    residual : the variance, on each axis, of what the modes leave out
    anchored : the points are too few or too close to give a size and an angle, so those come from the image
    """

    mean: np.ndarray
    modes: np.ndarray
    residual: float
    anchored: bool = False

    def __post_init__(self) -> None:
        check_array("mean shape", self.mean, np.complex128, (None,))
        check_array("shape modes", self.modes, np.complex128, (None, len(self.mean)))
        if not (len(self.mean) and self.residual > 0 and (self.anchored or abs(self.mean).max() > 0)):
            raise ValueError("the shape model is empty")

    @property
    def mode_count(self) -> int:
        return len(self.modes)

    @cached_property
    def variances(self) -> np.ndarray:
        return (abs(self.modes) ** 2).sum(axis=1)

    @cached_property
    def bound(self) -> float:
        """The squared Mahalanobis distance that holds 98% of shapes (Wilson and Hilferty's chi-squared)."""
        count = max(self.mode_count, 1)
        return count * (1 - 2 / (9 * count) + 2.0537 * (2 / (9 * count)) ** 0.5) ** 3

    @cached_property
    def pose_weights(self) -> np.ndarray:
        """(2, N): the weights that turn points into their zoom, which is 0 if anchored, and their centre."""
        turning = self.mean.conj() / max(np.vdot(self.mean, self.mean).real, 1e-300)
        return np.array([turning * (not self.anchored), np.full(len(turning), 1 / len(turning))])

    def pose(self, points: np.ndarray, zoom: complex) -> Pose:
        """The pose of a whole shape. Only an anchored model keeps the `zoom` that it is given."""
        own_zoom, centre = self.pose_weights.dot(points).tolist()
        return Pose(zoom if self.anchored else own_zoom, centre)

    def misfits(self, points: np.ndarray, zoom: complex) -> np.ndarray:
        """How many standard deviations each point of a whole shape lies from where the others put it."""
        directions, scales = self.explained
        offsets = (self.pose(points, zoom).remove(points) - self.mean).view(np.float64)
        return abs((offsets - directions.dot(offsets).dot(directions)).view(np.complex128)) * scales

    @cached_property
    def explained(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows that project offsets on what pose and modes explain, and each point's remaining scale."""
        moves = (
            np.outer([1, 1j], np.ones(len(self.mean))),
            np.outer([] if self.anchored else [1, 1j], self.mean),
        )
        _, lengths, rows = np.linalg.svd(
            np.concatenate([*moves, self.modes]).view(np.float64), full_matrices=False
        )
        directions = rows * np.sqrt(lengths**2 / (lengths**2 + self.residual))[:, None]
        shares = (directions**2).sum(axis=0).reshape(-1, 2).mean(axis=1)
        return directions, 1 / np.sqrt(self.residual * np.maximum(1 - shares, 1e-9))

    def complete(self, points: np.ndarray, zoom: complex | None = None) -> np.ndarray:
        """Fill in the points that are NaN with their likeliest places."""
        pose, scores = self._fit(points, zoom)
        return np.where(np.isnan(points), pose.place(self.mean + scores @ self.modes), points)

    def synthesise(self, scores: np.ndarray) -> np.ndarray:
        """The (N, 2) shape with these scores, in standard deviations, on the first modes."""
        return to_pairs(self.mean + np.asarray(scores, float) @ self.modes[: len(scores)])

    def scores(self, points: np.ndarray) -> np.ndarray:
        """The mode scores of (N, 2) points on square pixels, in standard deviations. Mirroring is ignored."""
        shape = to_complex(np.asarray(points, float))
        if np.count_nonzero(~np.isnan(shape)) < 2:
            return np.full(self.mode_count, np.nan)
        both = (shape, -shape.conj())
        misfits = [np.nansum(abs(align(self.mean, each).place(self.mean) - each) ** 2) for each in both]
        return self._fit(both[int(misfits[1] < 0.5 * misfits[0])], None)[1]

    def _fit(self, points: np.ndarray, zoom: complex | None) -> tuple[Pose, np.ndarray]:
        known = ~np.isnan(points)
        modes = self.modes[:, known]
        normal = (modes.conj() @ modes.T).real + self.residual * np.eye(self.mode_count)
        scores = np.zeros(self.mode_count)
        for _ in range(3):
            pose = align(self.mean + scores @ self.modes, points, zoom)
            offsets = (pose.remove(points) - self.mean)[known]
            scores = np.linalg.solve(normal, (modes.conj() @ offsets).real)
        return pose, scores
