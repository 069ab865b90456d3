"""How far fits lie from their labels, and what follows from that: radii, and the residuals for intervals."""

from collections.abc import Sequence

import numpy as np

from shapevote.core.residuals import Residuals

COVERAGE = 0.9
_RESIDUAL_ROWS = 200
# With this many examples, their residuals count as much as independent ones.
_FEW = 8


def steps_to_labels(
    points: np.ndarray, labels: np.ndarray, curves: Sequence[tuple[list[int], bool]]
) -> np.ndarray:
    """The complex step from each point to its label. On a sliding curve it starts at the nearest place."""
    steps = labels - points
    for members, closed in curves:
        corners = points[[*members, members[0]] if closed else members]
        starts, sides = corners[:-1], np.diff(corners) + 1e-9
        offsets = labels[members, None] - starts
        across = offsets - (offsets / sides).real.clip(0, 1) * sides
        steps[members] = across[
            np.arange(len(members)), np.nan_to_num(abs(across), nan=np.inf).argmin(axis=1)
        ]
    return steps


def have_strayed(misses: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Whether each fit has more points over two radii out than chance gives among so many."""
    return np.count_nonzero(misses > 2 * radii, axis=-1) > misses.shape[-1] // 40


def fit_radius(clues: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress log error on the clues, then scale it so that nine in ten fall inside (split conformal).

    `clues` is (S, N, 2), and `errors` (S, N) is NaN where a label cannot tell.
    """
    known, logs = ~np.isnan(errors), np.log(errors + 0.3)
    offsets = clues[known] - clues[known].mean(axis=0)
    slopes = np.linalg.solve(offsets.T @ offsets + np.eye(2), offsets.T @ logs[known] + [0.5, 0])
    slopes = np.array([max(slopes[0], 0), min(slopes[1], 0)], float)
    left = logs - clues @ slopes
    overall, counts = left[known].mean(), known.sum(axis=0)
    terms = overall + np.where(known, left - overall, 0).sum(axis=0) / (counts + 8)
    # Each example's own part in its point's term is taken out, or few examples would look too well predicted.
    without_own = terms - (left - overall) / (counts + 8)
    ratios = (errors / np.exp(without_own + clues @ slopes))[known]
    level = min(COVERAGE * (1 + 1 / len(ratios)), 1)
    return terms + np.log(max(np.quantile(ratios, level), 1e-3)), slopes


def fit_residuals(mean: np.ndarray, steps: np.ndarray) -> Residuals | None:
    """Make rows to draw from (S, N) steps, which are in radii, on the mean shape's axes, and NaN if unknown.

    The fewer the examples, the more they are mixed with steps of other points, turned at random.
    """
    known = steps[~np.isnan(steps)]
    if not len(known):
        return None
    rng, size = np.random.default_rng(0), (_RESIDUAL_ROWS // 2, len(mean))
    own = steps[np.resize(rng.permutation(len(steps)), size[0])]
    others = rng.choice(known, size) * np.exp(2j * np.pi * rng.random(size))
    share = _FEW / (_FEW + len(steps))
    rows = np.where(np.isnan(own), others, np.sqrt(1 - share) * own + np.sqrt(share) * others)
    # Radii that were fitted on few examples suit those better than new ones.
    rows *= 1 + 2 / len(steps)
    # Each row also serves reversed, so that an interval is not skewed by chance.
    return Residuals(mean, np.concatenate([rows, -rows]).astype(np.complex64))
