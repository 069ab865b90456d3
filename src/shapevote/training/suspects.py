"""Labels that look wrong, judged by trees that never saw them."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from shapevote.core.dataset import Example
from shapevote.core.pyramid import View

# A point is suspect this many 90% radii from where the trees put it.
_RADII = 3.5


class Suspect(NamedTuple):
    """An example whose labels deserve a second look. `points` are the numbers of those concerned."""

    name: str
    object: str
    kind: Literal["swapped", "mirrored", "out of order", "far off"]
    message: str
    points: tuple[int, ...]


def is_doubtful(labels: np.ndarray, found: np.ndarray, radius: np.ndarray) -> bool:
    return bool((abs(labels - found) > _RADII * radius).any())


def diagnose(example: Example, names: tuple[str, ...], view: View, found: np.ndarray, radius: np.ndarray) -> Suspect | None:
    """Compare an example's labels with the points `found` in a view of its image."""
    labels = view.from_stored(example.points)
    known = np.flatnonzero(~np.isnan(labels + found))
    labels, found, radius = labels[known], found[known], radius[known]
    misses = abs(labels - found) / radius
    if not (misses > _RADII).any():
        return None

    def suspect(kind: Literal["swapped", "mirrored", "out of order", "far off"], which: np.ndarray, text: str) -> Suspect:
        listed = ", ".join(names[point] for point in known[which][:6]) + (", ..." if len(which) > 6 else "")
        return Suspect(example.name, example.object, kind, text.format(listed), tuple(known[which].tolist()))

    flipped = 2 * view.centre.real - labels.conj()
    if np.median(abs(flipped - found) / radius) < min(2, np.median(misses) / 2):
        return suspect("mirrored", np.arange(len(known)), "the labels fit the mirror image of this picture")
    costs = np.minimum(abs(labels[:, None] - found) / radius, 2 * _RADII) - 0.75 * np.eye(len(known))
    order = linear_sum_assignment(costs)[1]
    moved = np.flatnonzero(order != np.arange(len(known)))
    if len(moved) and (misses[moved] > _RADII).any() and np.median(costs[moved, order[moved]]) < 1.5:
        if len(moved) == 2:
            return suspect("swapped", moved, "these points seem swapped: {}")
        if len(moved) > 0.6 * len(known) and np.mean(order[order[moved]] == moved) > 0.9:
            return suspect("mirrored", moved, "left and right seem exchanged: {}")
        return suspect("out of order", moved, "these points seem out of order: {}")
    worst = np.argsort(-misses)[: np.count_nonzero(misses > _RADII)]
    return suspect("far off", worst, "these points are far from where the other examples put them: {}")


def find_suspects(dataset, recipe, examples, trained):
    return []
