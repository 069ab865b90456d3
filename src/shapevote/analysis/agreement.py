"""How well two series of one measurement agree."""

from typing import NamedTuple

import numpy as np

_LIMIT_SD = 1.96


class Agreement(NamedTuple):
    """Differences are value minus reference. A figure that needs more pairs than there are is NaN.

    `pairs` have both a value and a reference; `missed` have a reference alone.
    """

    pairs: int
    missed: int
    bias: float
    lower_limit: float
    upper_limit: float
    mean_absolute_error: float
    icc: float


def agreement(values: np.ndarray, references: np.ndarray) -> Agreement:
    """Give Bland and Altman's bias and 95% limits, and the ICC. NaN marks what was not measured."""
    paired = np.isfinite(values) & np.isfinite(references)
    pairs, missed = int(paired.sum()), int((np.isfinite(references) & ~paired).sum())
    if not pairs:
        return Agreement(pairs, missed, np.nan, np.nan, np.nan, np.nan, np.nan)
    values, references = values[paired], references[paired]
    differences = values - references
    bias = differences.mean()
    reach = _LIMIT_SD * differences.std(ddof=1) if pairs > 1 else np.nan
    icc = _icc(values, references) if pairs > 1 else np.nan
    return Agreement(pairs, missed, bias, bias - reach, bias + reach, np.abs(differences).mean(), icc)


def _icc(first: np.ndarray, second: np.ndarray) -> float:
    """Shrout and Fleiss's ICC(2,1), absolute agreement of single readings, for two readers."""
    count, differences = len(first), first - second
    between_subjects = (first + second).var(ddof=1) / 2
    between_readers = count * differences.mean() ** 2 / 2
    residual = differences.var(ddof=1) / 2
    total = between_subjects + residual + 2 * (between_readers - residual) / count
    return (between_subjects - residual) / total if total > 0 else np.nan
