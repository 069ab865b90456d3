"""Which way each example faces, and whether that can be told from its points at all."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from shapevote.core.pose import align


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
