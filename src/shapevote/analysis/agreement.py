"""How well two series of one measurement agree."""

from typing import NamedTuple

import numpy as np

_LIMIT_SD = 1.96
ICC_FORM = "ICC(2,1): two-way random effects, absolute agreement, single readings"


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
    icc_low: float
    icc_high: float


class Series(NamedTuple):
    """One measurement of the same objects, twice."""

    name: str
    unit: str
    values: np.ndarray
    references: np.ndarray


def agreement(values: np.ndarray, references: np.ndarray) -> Agreement:
    """Give Bland and Altman's bias and limits, and the ICC with its interval. NaN marks a missing value."""
    paired = np.isfinite(values) & np.isfinite(references)
    pairs, missed = int(paired.sum()), int((np.isfinite(references) & ~paired).sum())
    if not pairs:
        return Agreement(pairs, missed, *[np.nan] * 7)
    values, references = values[paired], references[paired]
    differences = values - references
    bias = differences.mean()
    reach = _LIMIT_SD * differences.std(ddof=1) if pairs > 1 else np.nan
    icc = _icc(values, references) if pairs > 1 else (np.nan,) * 3
    return Agreement(pairs, missed, bias, bias - reach, bias + reach, np.abs(differences).mean(), *icc)


def _icc(first: np.ndarray, second: np.ndarray) -> tuple[float, float, float]:
    """Shrout and Fleiss's ICC(2,1) for two readers, and its interval by Satterthwaite's approximation."""
    from scipy.special import fdtri

    count, differences = len(first), first - second
    between_subjects = (first + second).var(ddof=1) / 2
    between_readers = count * differences.mean() ** 2 / 2
    residual = differences.var(ddof=1) / 2
    total = between_subjects + residual + 2 * (between_readers - residual) / count
    icc = (between_subjects - residual) / total if total > 0 else np.nan
    if not icc < 1:
        return icc, icc, icc
    readers_part = 2 * icc * between_readers
    residual_part = (count * (1 + icc) - 2 * icc) * residual
    with np.errstate(invalid="ignore", divide="ignore"):
        freedom = (readers_part + residual_part) ** 2 / (readers_part**2 + residual_part**2 / (count - 1))
        scaled = between_subjects / fdtri(count - 1, freedom, np.array([0.975, 0.025]))
        low, high = (
            count * (scaled - residual) / (2 * between_readers + (count - 2) * residual + count * scaled)
        )
    return icc, low, high
