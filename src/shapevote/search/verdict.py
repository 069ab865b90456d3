"""From a fit's doubts to its score, its sure points, and a message that a reader can act on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.search.confidence import OK_SCORE, Confidence, Doubts

CANNOT_JUDGE = "the model had too few examples, or learnt too little, to judge its fits"
FAILS_OFTEN = "the model's search often failed in training"
_MOST_NAMED = 6
_REASONS = {
    "weak": "the image is unlike those that the model learnt from",
    "vague": "the model can hardly tell this place from others",
    "rival": "a different fit is nearly as good",
    "place": "the object is in an unusual part of the image",
    "size": "the object's size in the image is unusual",
}
ROW_REASONS = _REASONS | {
    "size": "one part's size is unlike the others'",
}


class Verdict(NamedTuple):
    """`reasons` is empty if the fit is `ok`."""

    score: float
    sure: np.ndarray
    reasons: list[str]

    def doubting(self, reason: str, points: np.ndarray | bool = True) -> "Verdict":
        """Add a reason for review that the score does not know of."""
        return Verdict(self.score, self.sure & ~np.asarray(points), [*self.reasons, reason])


def judge(
    confidence: Confidence, doubts: Doubts, names: Sequence[str], wording: dict[str, str] = _REASONS
) -> Verdict:
    score = confidence.score(doubts)
    if score >= OK_SCORE:
        return Verdict(score, np.ones(len(names), bool), [])
    chief, sure = confidence.chief(doubts), confidence.sure_points(doubts)
    reasons = [wording[doubt] for doubt in chief if doubt in wording]
    if len(reasons) < len(chief):
        costs = confidence.point_costs(doubts)
        order = np.argsort(-costs, kind="stable")
        unclear = order[costs[order] >= 0.5 * costs.max()]
        sure[unclear] = False
        reasons.insert(0, f"these points cannot be seen clearly: {listed(names, unclear)}")
    return Verdict(score, sure, reasons)


def listed(names: Sequence[str], numbers: np.ndarray) -> str:
    more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
    return ", ".join(names[number] for number in numbers[:_MOST_NAMED]) + more
