"""Fitting the probability that a fit is right, and saying whether the model can be trusted at all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shapevote.search.confidence import DEFAULT_CONFIDENCE, Confidence, Doubts

# How far training may move the start and each weight from its default, as a standard deviation.
_FREEDOM = np.r_[0.25, 0.5, 0.5, 0.25, 0.4, 0.4, 0.1, 0.1, 0.1]
# A wrong fit that is called `ok` is as bad as this many right ones that are sent for review.
_FAILURE_COST = 6.0
# Failures that were brought about on purpose weigh, together, this share of the searches.
_MADE_SHARE = 0.5
# A model fails often if so many of its held-out searches fail, or so many that would have been `ok`.
_OFTEN, _OFTEN_UNNOTICED = 0.2, 0.15


class Outcome(NamedTuple):
    """One held-out search. `doubts` is None if it found nothing, and `error` is the mean, in the view.

    A fit that is right may still have a stray point, far outside its radius. It is no example of a good fit.
    """

    number: int
    doubts: Doubts | None
    error: float
    is_right: bool
    has_stray: bool = False


def fit_confidence(outcomes: Sequence[Outcome], made: Sequence[Doubts]) -> Confidence:
    """A logistic regression that is drawn towards the defaults. `made` are the failures made on purpose."""
    found = [
        (each.doubts, each.is_right)
        for each in outcomes
        if each.doubts and not (each.is_right and each.has_stray)
    ]
    if not found:
        return DEFAULT_CONFIDENCE
    doubts = np.array(
        [each.worst(DEFAULT_CONFIDENCE.weights) for each in [*(doubts for doubts, _ in found), *made]]
    )
    terms = np.column_stack([np.ones(len(doubts)), -doubts])
    is_right = np.array([right for _, right in found] + [False] * len(made))
    weights = np.where(is_right, 1.0, _FAILURE_COST)
    weights[len(found) :] = _MADE_SHARE * len(found) / max(len(made), 1)
    default = np.r_[DEFAULT_CONFIDENCE.start, DEFAULT_CONFIDENCE.weights]
    best = fit_odds(terms, is_right, weights, default, _FREEDOM, 0.0)
    return Confidence(float(best[0]), best[1:])


def fit_odds(
    terms: np.ndarray,
    is_right: np.ndarray,
    weights: np.ndarray,
    default: np.ndarray,
    freedom: np.ndarray,
    least: float | None = None,
) -> np.ndarray:
    """The values, near `default`, for which ``terms @ values`` best gives the log odds of being right."""

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = terms @ values, (values - default) / freedom
        misfit = weights @ (np.logaddexp(0, odds) - is_right * odds)
        return misfit + moved @ moved / 2, (weights * (expit(odds) - is_right)) @ terms + moved / freedom

    return minimize(
        cost, default, jac=True, method="L-BFGS-B", bounds=[(least, None)] * len(default)
    ).x.round(4)


def fails_often(outcomes: Sequence[Outcome], right: int, confidence: Confidence) -> bool:
    """Among few searches, failures are too few to show that the score can tell them, so all of them count.

    `right` counts the searches that were wholly right, which for a row includes its numbering.
    """
    passed = [each.is_right for each in outcomes if each.doubts and confidence.score(each.doubts) >= 0.5]
    if len(outcomes) < 60:
        return len(outcomes) - right >= _OFTEN * len(outcomes)
    return passed.count(False) > _OFTEN_UNNOTICED * len(passed)
