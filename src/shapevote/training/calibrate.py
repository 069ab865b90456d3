"""Fitting the radius and the status limits, on examples that the voting trees did not see."""

from dataclasses import replace

import numpy as np

from shapevote.core.shape import ShapeModel
from shapevote.search.cascade import Trace
from shapevote.search.confidence import Confidence, pooled_support, radius_clues
from shapevote.training.examples import TrainingSet

MIN_PEOPLE = 10
_OK_SHARE = 0.95
COVERAGE = 0.9
_MAX_REGIONS = 64


def fit_confidence(
    examples: TrainingSet,
    numbers: np.ndarray,
    traces: list[Trace],
    flattery: np.ndarray,
    background: list[Trace],
    mirrored: list[Trace],
    held_out: bool,
) -> Confidence:
    """Calibrate on the held-out `traces` of the examples `numbers`."""
    finals = [trace.estimates[-1] for trace in traces]
    strengths = np.array([trace.strengths for trace in traces]) - flattery
    usual = np.median(strengths, axis=0)
    chance = np.percentile([trace.strengths for trace in background], 80, axis=0) if background else usual - 1
    # Labels that nothing in the images explains give votes no better than background's.
    learnt = bool((usual - chance)[-2:].mean() > 0)
    chance = np.minimum(chance, usual - 0.2)
    # The strength of a few close points varies more than a few examples show.
    slack = 0.5 if examples.shape.anchored else 0.1
    hopeless = np.minimum(chance - 0.2, np.percentile(strengths, 1, axis=0) - slack)
    regions = _regions(examples.shape)
    support = np.array([pooled_support(trace.estimates) for trace in traces]) @ regions.T - flattery.mean()
    centre = np.median(support, axis=0)
    scatter = np.mean(abs(support - centre), axis=0) * 1.25
    share = len(traces) / (len(traces) + 10)
    scatter = np.maximum(share * scatter + (1 - share) * np.median(scatter), 0.03)
    doubts = ((centre - support) / scatter).max(axis=1)
    limit = float(np.clip(np.quantile(doubts, _OK_SHARE), 3.3, 4.0))
    errors = np.array(
        [
            abs(final.points - examples.points[n]) / abs(final.frame.zoom)
            for n, final in zip(numbers, finals, strict=True)
        ]
    )
    terms, slopes = _fit_radius(
        np.array([radius_clues(final) for final in finals]), errors, examples.known[numbers]
    )
    calibrated = held_out and learnt and examples.people >= MIN_PEOPLE
    confidence = Confidence(
        usual, chance, hopeless, 0.0, 0.0, regions, centre, scatter, limit, terms, slopes, calibrated
    )
    poorest = np.percentile([confidence.quality(each) for each in strengths], [2, 25])
    best_mirrored = max((confidence.quality(trace.strengths) for trace in mirrored), default=-np.inf)
    # A few vague points may be no stronger than background. Their fits are then doubted, not dropped.
    absent, sure = (
        np.clip(poorest[0] - 0.3, -1.0, 0.3),
        max(np.clip(poorest[1], 0.45, 0.6), best_mirrored + 0.15),
    )
    return replace(confidence, absent=float(absent), sure=float(sure))


def _regions(shape: ShapeModel) -> np.ndarray:
    """All the points together, then each point with its nearest neighbours, a sixth of the whole."""
    count = len(shape.mean)
    centres = shape.mean[:: -(-count // _MAX_REGIONS)]
    nearest = np.argsort(abs(centres[:, None] - shape.mean), axis=1, kind="stable")[:, : -(-count // 6)]
    regions = np.zeros((len(centres) + 1, count))
    regions[0] = 1 / count
    np.put_along_axis(regions[1:], nearest, 1 / nearest.shape[1], axis=1)
    return np.unique(regions, axis=0)


def _fit_radius(clues: np.ndarray, errors: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress log error on the clues, then scale it so that nine in ten fall inside (split conformal)."""
    logs = np.log(errors + 0.3)
    centre = clues[known].mean(axis=0)
    offsets = clues[known] - centre
    slopes = np.linalg.solve(offsets.T @ offsets + np.eye(2), offsets.T @ logs[known] + [0.5, 0])
    slopes = np.array([max(slopes[0], 0), min(slopes[1], 0)], float)
    left = logs - clues @ slopes
    overall = left[known].mean()
    counts = known.sum(axis=0)
    terms = overall + np.where(known, left - overall, 0).sum(axis=0) / (counts + 8)
    # Each example's own part in its point's term is taken out, or few examples would look too well predicted.
    without_own = terms - (left - overall) / (counts + 8)
    ratios = (errors / np.exp(without_own + clues @ slopes))[known]
    level = min(COVERAGE * (1 + 1 / len(ratios)), 1)
    return terms + np.log(max(np.quantile(ratios, level), 1e-3)), slopes
