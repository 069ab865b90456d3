"""Which way each example faces, and whether that can be told from its points at all."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import align, extent
from shapevote.search.verdict import listed
from shapevote.training.shape_model import procrustes

# In a symmetric object, a point's mirror image lies within this share of the object's size of its partner.
_OFF_LINE = 0.15


def check_mirror_pairs(shapes: np.ndarray, order: np.ndarray, names: tuple[str, ...]) -> None:
    """Refuse pairs that leave out a point which is off the midline: it would be learnt on both sides."""
    shapes = shapes[np.count_nonzero(~np.isnan(shapes), axis=1) > 1]
    if not len(shapes) or np.isnan(shapes).all(axis=0).any():
        return
    mean, paired = procrustes(shapes, None)[0], order != np.arange(len(order))
    # The midline is where the pairs put it.
    across = (mean - mean[order])[paired]
    across = np.sqrt((across**2).sum())
    sideways = ((mean - mean[paired].mean()) * across.conjugate()).real / (abs(across) or 1)
    others = abs(sideways[:, None] + sideways) + abs(abs(mean[:, None] - mean) - 2 * abs(sideways[:, None]))
    has_twin = (
        np.where(paired | np.eye(len(mean), dtype=bool), np.inf, others) < 0.5 * abs(sideways[:, None])
    ).any(1)
    off_line = 2 * abs(sideways) / extent(mean)
    stray = ~paired & ((off_line > _OFF_LINE) | (has_twin & (off_line > _OFF_LINE / 5)))
    if stray.any():
        raise ShapevoteError(
            f"the recipe's `mirror_pairs` leaves out points that are off the midline: "
            f"{listed(names, np.flatnonzero(stray))}; pair them all, or give no pairs"
        )


def mirror_order(mean: np.ndarray) -> np.ndarray | None:
    """For a shape that is symmetric about an upright line, each point's opposite number. Otherwise None."""
    if len(mean) < 2:
        return None
    mirrored = -mean.conj()
    for _ in range(3):
        order = linear_sum_assignment(abs(mean[:, None] - mirrored) ** 2)[1]
        pose = align(mirrored[order], mean)
        mirrored = pose.place(mirrored)
    misfit = np.sqrt(np.mean(abs(mirrored[order] - mean) ** 2) / np.mean(abs(mean) ** 2))
    upright = abs(np.angle(align(-mean.conj()[order], mean).zoom)) < np.radians(20)
    return order if misfit < 0.08 and upright and (order[order] == np.arange(len(mean))).all() else None


def faces_other_way(shapes: np.ndarray) -> np.ndarray:
    """Which of the (S, N) shapes are plainly mirror images of the majority."""
    fullest = np.isnan(shapes).sum(axis=1).argsort(kind="stable")[:5]
    votes = [
        np.array(
            [_misfit(shapes[model], -shape.conj()) < 0.4 * _misfit(shapes[model], shape) for shape in shapes]
        )
        for model in fullest
    ]
    # Each reference votes, and they may themselves face either way.
    agreed = (
        np.mean([vote ^ votes[0][model] for vote, model in zip(votes, fullest, strict=True)], axis=0) > 0.5
    )
    return ~agreed if agreed.mean() > 0.5 else agreed


def _misfit(model: np.ndarray, shape: np.ndarray) -> float:
    """What is left after alignment with a limited turn: a line of points turned over is no mirror image."""
    both = ~np.isnan(model + shape)
    if both.sum() < 2:
        return 1.0
    first, second = model[both] - model[both].mean(), shape[both] - shape[both].mean()
    match = np.vdot(first, second) / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12)
    return float(1.005 - abs(match) * np.cos(max(abs(np.angle(match)) - np.radians(40), 0)))
