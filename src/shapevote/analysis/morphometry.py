"""Statistics of a cohort's shapes: principal components, outliers and differences between groups."""

from collections.abc import Sequence
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from shapevote.analysis.geometry import physical
from shapevote.analysis.procrustes import Curves, align
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe

PERMUTATIONS = 999
MAX_GROUPS = 12
MAX_COORDINATES = 50_000_000
_FEWEST = 3
_LEAST_PRESENT = 0.8
_PERMUTATIONS_AT_ONCE = 111


class GroupTest(NamedTuple):
    """A permutation test of whether the groups' mean shapes, or sizes, differ.

    `explained` is the share of the variance that lies between the groups. `people` is how many were permuted.
    """

    of: str
    groups: tuple[str, ...]
    people: int
    explained: float
    p_value: float


class ShapeStatistics:
    """The shapes of M objects with N points, as K principal components.

    Attributes
    ----------
    objects, groups : those that were analysed, and each one's group, if any
    left_out : the others, each with the reason
    points : the numbers of the N points that were used; the rest are missing from too many objects
    aligned, mean : (M, N, 2) and (N, 2), centred and with a centroid size of 1
    sizes, size_unit : (M,) centroid sizes, in "mm" if every image has a spacing and else in "px"
    mirrored : (M,) which objects were mirrored to face as the others do
    scores, variances, modes : (M, K), (K,) and (K, N, 2)
    distances, outliers : (M,) Procrustes distances from the mean, and which of them are unusually large
    tests : of shape and of size over all the groups, then of shape for each pair
    """

    def __init__(
        self, objects: Sequence[Landmarks], recipe: Recipe, groups: Sequence[str] = (), ok_only: bool = False
    ) -> None:
        reasons, self.points = _choose(objects, ok_only)
        self.objects = [each for each, reason in zip(objects, reasons, strict=True) if not reason]
        self.left_out = [(each, reason) for each, reason in zip(objects, reasons, strict=True) if reason]
        self.groups = np.array(
            [groups[n] if groups else "" for n, reason in enumerate(reasons) if not reason]
        )
        if len(self.objects) < _FEWEST or len(self.points) < _FEWEST:
            raise ShapevoteError(
                f"shape statistics need {_FEWEST} objects that share {_FEWEST} points, and there are "
                f"{len(self.objects)} that share {len(self.points)}"
            )
        names = recipe.point_names or objects[0].names or tuple(map(str, range(len(objects[0].points))))
        self.point_names = [names[point] for point in self.points]
        self.absent_points = np.delete(np.array(names, object), self.points).tolist()
        self.outlines, self.sliding = (
            _among(each, self.points) for each in (recipe.outlines, recipe.sliding_curves)
        )
        self.size_unit = "mm" if all(each.spacing for each in self.objects) else "px"
        shapes, mean, self.sizes, self.mirrored = align(self._physical(), self.sliding)
        self.aligned, self.mean = _pairs(shapes), _pairs(mean)
        self._find_components(shapes, mean)
        lower, upper = np.quantile(self.distances, (0.25, 0.75))
        self.outliers = self.distances > upper + 1.5 * (upper - lower) + 1e-9
        self.group_names = sorted(set(self.groups.tolist()) - {""})
        if len(self.group_names) > MAX_GROUPS:
            raise ShapevoteError(f"{len(self.group_names)} groups is over the limit of {MAX_GROUPS}")
        self.tests = self._test_groups() if len(self.group_names) > 1 else []

    @property
    def shares(self) -> np.ndarray:
        """Each component's share of the variance."""
        return self.variances / self.variances.sum()

    def shape_at(self, scores_sd: Sequence[float] | np.ndarray) -> np.ndarray:
        """The (N, 2) shape with these first scores, in standard deviations."""
        count = min(len(scores_sd), len(self.variances))
        return self.mean + np.tensordot(
            scores_sd[:count] * np.sqrt(self.variances[:count]), self.modes[:count], 1
        )

    def _physical(self) -> np.ndarray:
        widths = [each.spacing[1] if each.spacing and self.size_unit == "mm" else 1 for each in self.objects]
        aspects = [each.pixel_aspect for each in self.objects]
        return physical(
            np.array([each.points[self.points] for each in self.objects]), np.c_[widths], np.c_[aspects]
        )

    def _find_components(self, shapes: np.ndarray, mean: np.ndarray) -> None:
        self.distances = np.linalg.norm(shapes - mean, axis=1)
        # Shapes lie on a sphere, and principal components need the flat space that touches it at the mean.
        tangent = _pairs(shapes - (shapes @ mean.conj()).real[:, None] * mean).reshape(len(shapes), -1)
        tangent -= tangent.mean(0)
        if len(tangent) > tangent.shape[1]:
            squares, vectors = np.linalg.eigh(tangent.T @ tangent)
            squares, modes = squares[::-1], vectors.T[::-1]
        else:
            _, lengths, modes = np.linalg.svd(tangent, full_matrices=False)
            squares = lengths**2
        real = squares > max(1e-10 * squares[0], 1e-20)
        if not real.any():
            raise ShapevoteError("all the objects have the same shape")
        modes = modes[real] * np.sign(modes[real, abs(modes[real]).argmax(1)])[:, None]
        self.scores, self.variances = tangent @ modes.T, squares[real] / (len(tangent) - 1)
        self.modes = modes.reshape(len(modes), -1, 2)

    def _test_groups(self) -> list[GroupTest]:
        """One person's objects are not independent, so each person's mean stands for those in one group."""
        grouped = np.flatnonzero(self.groups != "")
        keys = [(self.groups[n], self.objects[n].person or self.objects[n].image) for n in grouped]
        units, unit, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        means = np.zeros((len(units), 1 + self.scores.shape[1]))
        np.add.at(means, unit.ravel(), np.column_stack([np.log(self.sizes), self.scores])[grouped])
        sizes, shapes, groups = *np.hsplit(means / counts[:, None], [1]), units[:, 0]
        pairs = list(combinations(self.group_names, 2)) if len(self.group_names) > 2 else []
        by_pair = [
            _permute("shape", shapes[np.isin(groups, pair)], groups[np.isin(groups, pair)]) for pair in pairs
        ]
        return [_permute("shape", shapes, groups), _permute("size", sizes, groups), *_holm(by_pair)]


def _choose(objects: Sequence[Landmarks], ok_only: bool) -> tuple[list[str], np.ndarray]:
    """Say why each object is left out, if it is, and which points are used."""
    if sum(each.points.size for each in objects) > MAX_COORDINATES:
        raise ShapevoteError(f"shape statistics take at most {MAX_COORDINATES // 2:,} points in all")
    reasons = [_why_unusable(each, ok_only) for each in objects]
    usable = [
        np.isfinite(each.points[:, 0]) for each, reason in zip(objects, reasons, strict=True) if not reason
    ]
    points = np.flatnonzero(np.mean(usable, axis=0) >= _LEAST_PRESENT) if usable else np.zeros(0, int)
    for number, each in enumerate(objects):
        if not reasons[number] and len(points):
            own = each.points[points]
            reasons[number] = (
                "a point is missing"
                if np.isnan(own).any()
                else "its points coincide" * bool((own == own[0]).all())
            )
    return reasons, points


def _why_unusable(each: Landmarks, ok_only: bool) -> str:
    if each.rejection or not each.has_points:
        return "rejected" if each.rejection else "no points"
    if each.duplicate_of:
        return "a duplicate"
    return "needs review" * (ok_only and each.status == "review")


def _among(curves: Curves, points: np.ndarray) -> list[tuple[list[int], bool]]:
    """Renumber curves for the points that are used. A curve is cut where it lacks one."""
    numbers = {point: number for number, point in enumerate(points.tolist())}
    pieces = []
    for curve, closed in curves:
        runs = [
            [numbers[point] for point in run] for used, run in groupby(curve, numbers.__contains__) if used
        ]
        pieces += [(run, closed and len(run) == len(curve)) for run in runs if len(run) > 1]
    return pieces


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def _permute(of: str, values: np.ndarray, groups: np.ndarray) -> GroupTest:
    """Goodall's test. With the total fixed, its F rises with the sum of squares between the groups."""
    names, member, counts = np.unique(groups, return_inverse=True, return_counts=True)
    centred, random = values - values.mean(0), np.random.default_rng(0)

    def between(members: np.ndarray) -> np.ndarray:
        sums = np.array([(members == group).astype(float) @ centred for group in range(len(names))])
        return (1 / counts) @ (sums**2).sum(2)

    seen, as_large = between(member[None])[0], 1
    for _ in range(PERMUTATIONS // _PERMUTATIONS_AT_ONCE):
        shuffled = random.permuted(np.tile(member, (_PERMUTATIONS_AT_ONCE, 1)), axis=1)
        as_large += int((between(shuffled) >= seen * (1 - 1e-9)).sum())
    explained = seen / max((centred**2).sum(), 1e-300)
    return GroupTest(of, tuple(names.tolist()), len(values), float(explained), as_large / (PERMUTATIONS + 1))


def _holm(tests: list[GroupTest]) -> list[GroupTest]:
    """Allow for there being several tests, by Holm's method."""
    order = np.argsort([each.p_value for each in tests])
    raised = np.maximum.accumulate([tests[n].p_value * (len(tests) - rank) for rank, n in enumerate(order)])
    adjusted = dict(zip(order.tolist(), np.minimum(raised, 1).tolist(), strict=True))
    return [each._replace(p_value=adjusted[number]) for number, each in enumerate(tests)]
