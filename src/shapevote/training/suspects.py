"""Labels that look wrong, judged by trees that never saw them."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from shapevote.core.dataset import Dataset, Example
from shapevote.core.recipe import Recipe
from shapevote.search.chain import Chain
from shapevote.search.trace import Trace
from shapevote.search.view import View
from shapevote.training.chain import Trained
from shapevote.training.examples import TrainingSet

# A point is suspect this many 90% radii from where the trees put it.
_RADII = 3.5
# Labels that are wholly wrong scatter the votes, and the wide radii that follow must not excuse them.
_WIDEST = 2.0
# A fault is plain if the points lie this many radii out, and inside their radii once it is undone.
_PLAIN_RADII = 5.0
Kind = Literal["swapped", "mirrored", "out of order", "far off", "missing"]


class Suspect(NamedTuple):
    """An example whose labels deserve a second look. `points` are the numbers of those concerned.

    One whose fault is plain is `left_out` of training.
    """

    name: str
    object: str
    kind: Kind
    message: str
    points: tuple[int, ...]
    left_out: bool = False

    def explained(self) -> "Suspect":
        return (
            self._replace(message=f"{self.message}; it was left out of training") if self.left_out else self
        )


def find_suspects(dataset: Dataset, recipe: Recipe, examples: TrainingSet, trained: Trained) -> list[Suspect]:
    """List the examples whose labels lie far from their held-out fits, worst first."""
    size, calibration = len(recipe.points), trained.cascade.calibration
    usual = np.median([calibration.radius(trace.estimates[-1]) for trace in trained.traces], axis=0)

    def radius_of(trace: Trace) -> np.ndarray:
        radius = calibration.radius(trace.estimates[-1])
        return radius / max(np.median(radius / usual) / _WIDEST, 1)

    fits: dict[int, tuple[int, np.ndarray, np.ndarray]] = {}
    for number, trace in zip(trained.numbers, trained.traces, strict=True):
        empty = np.full(len(recipe.point_names), np.nan)
        _, found, radius = fits.setdefault(examples.origins[number], (number, empty + 0j, empty))
        own = slice(examples.parts[number] * size, (examples.parts[number] + 1) * size)
        found[own], radius[own] = trace.points, radius_of(trace)
    worst = {
        origin: float(
            np.nanmax(
                abs(examples.views[number].from_stored(dataset.examples[origin].points) - found) / radius
            )
        )
        for origin, (number, found, radius) in fits.items()
        if examples.judged[number].any() or recipe.parts
    }
    # Among many points one is often far by chance, so the limit follows the usual worst.
    limit = max(_RADII, 1.8 * float(np.percentile(list(worst.values()), 60)))
    suspects = []
    for origin in sorted(
        (origin for origin in worst if worst[origin] > limit), key=lambda each: -worst[each]
    ):
        number, found, radius = fits[origin]
        view, unseen = examples.views[number], trained.unseen[examples.folds[number]]
        # Labels that are very wrong misled the search that started from them, so it is made afresh.
        afresh = None
        if isinstance(unseen, Chain) and unseen.alone:
            afresh, _ = unseen.search(unseen.sides(view._replace(mirrored=False)))
        if afresh and unseen.confidence.score(unseen.doubts(afresh)) > 0.1:
            view, found, radius = afresh.view, afresh.points, radius_of(afresh)
        suspects.append(_diagnose(dataset.examples[origin], recipe.point_names, view, found, radius))
    return [each for each in suspects if each]


def _diagnose(
    example: Example, names: tuple[str, ...], view: View, found: np.ndarray, radius: np.ndarray
) -> Suspect | None:
    """Compare an example's labels with the points `found` in a view of its image."""
    labels = view.from_stored(example.points)
    known = np.flatnonzero(~np.isnan(labels + found))
    labels, found, radius = labels[known], found[known], radius[known]
    misses = abs(labels - found) / radius
    if not (misses > _RADII).any():
        return None

    def suspect(kind: Kind, which: np.ndarray, text: str, mended: np.ndarray | None = None) -> Suspect:
        """`mended` are the misses of the points concerned, were the fault undone."""
        listed = ", ".join(names[point] for point in known[which][:6]) + (", ..." if len(which) > 6 else "")
        is_plain = mended is not None and np.median(mended) < 1.2 and np.median(misses[which]) > _PLAIN_RADII
        return Suspect(
            example.name,
            example.object,
            kind,
            text.format(listed),
            tuple(known[which].tolist()),
            bool(is_plain),
        )

    flipped = 2 * view.centre.real - labels.conj()
    if np.median(abs(flipped - found) / radius) < min(2, np.median(misses) / 2):
        return suspect(
            "mirrored",
            np.arange(len(known)),
            "the labels fit the mirror image of this picture",
            abs(flipped - found) / radius,
        )
    costs = np.minimum(abs(labels[:, None] - found) / radius, 2 * _RADII) - 0.75 * np.eye(len(known))
    order = linear_sum_assignment(costs)[1]
    moved = np.flatnonzero(order != np.arange(len(known)))
    if len(moved) and (misses[moved] > _RADII).any() and np.median(costs[moved, order[moved]]) < 1.5:
        mended = costs[moved, order[moved]]
        if len(moved) == 2:
            return suspect("swapped", moved, "these points seem swapped: {}", mended)
        if len(moved) > 0.6 * len(known) and np.mean(order[order[moved]] == moved) > 0.9:
            return suspect("mirrored", moved, "left and right seem exchanged: {}", mended)
        # Where points lie close along an outline, a fit that has failed is near some of them by chance.
        explains_all = costs[np.arange(len(known)), order].max() <= _RADII
        text = "these points seem out of order: {}"
        return suspect("out of order", moved, text, mended if explains_all else None)
    worst = np.argsort(-misses)[: np.count_nonzero(misses > _RADII)]
    return suspect("far off", worst, "these points are far from where the other examples put them: {}")
