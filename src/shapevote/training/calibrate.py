"""Learning what votes are usually like, from searches by trees that did not see the example."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapevote.core.shape import ShapeModel
from shapevote.search.calibration import Calibration, Norm, pooled_support, radius_clues
from shapevote.search.cascade import placing
from shapevote.search.shortfall import log_contrast, point_doubts, shortfall
from shapevote.search.stage import Stage
from shapevote.search.trace import Trace
from shapevote.training.misses import fit_radius, have_strayed

_MAX_REGIONS = 48
# By this many scatters, a good fit's worst point should seldom fall short: in support, in its region, and in
# looks. Held-out fits have a quarter of the trees, so their support is less steady than the model's.
_SELDOM_EXCEEDED = (5.5, 5.5, 4.5)
_OUTLINE_LEEWAY = 1.4
_MISFIT_COST = 0.25
# A point's support is pooled over this many of the finest stages, each counting twice the last.
_POOLED_STAGES = 3
# The least scatter of the object's x and y, as shares of the image, and of its log size.
_LEAST_PLACING = (0.015, 0.015, 0.08)


def calibrate(
    shapes: list[ShapeModel],
    stages: tuple[Stage, ...],
    traces: list[Trace],
    steps: np.ndarray,
    flattery: np.ndarray,
    background: list[Trace],
    mirrored: list[Trace],
) -> Calibration:
    """Calibrate on the held-out fits in `traces`, made by the `shapes` that did not see them.

    `steps` (S, N) lead from those fits to their labels.
    """
    shape = shapes[0]
    strengths = np.array([trace.strengths for trace in traces]) - flattery
    usual = np.median(strengths, axis=0)
    chance = np.percentile([trace.strengths for trace in background], 80, axis=0) if background else usual - 1
    chance = np.minimum(chance, usual - 0.2)
    # The strength of a few points varies more than a few examples show.
    has_surroundings = stages[0].settings.surroundings or shape.anchored
    slack = np.array([0.1 + 1.5 / len(stage.voted) ** 0.5 * has_surroundings for stage in stages])
    hopeless = np.minimum(chance - 0.2, np.percentile(strengths, 1, axis=0) - slack)
    is_whole = np.array(
        [len(each.voted) == len(shape.mean) and not each.settings.surroundings for each in stages]
    )
    is_whole[-1] = True
    pooled = is_whole & (np.cumsum(is_whole[::-1])[::-1] <= _POOLED_STAGES)
    weights = pooled * 2.0 ** np.cumsum(pooled)
    pooling, regions = weights / weights.sum(), _regions(shape)
    support = np.array(
        [pooled_support(own, trace, pooling, _MISFIT_COST) for own, trace in zip(shapes, traces, strict=True)]
    )
    support -= pooling @ flattery
    finals = [trace.estimates[-1] for trace in traces]
    texture, calm = np.stack([log_contrast(trace.view, trace.estimates[-1]) for trace in traces], axis=1)
    placings = np.array([placing(trace) for trace in traces])
    calibration = Calibration(
        usual,
        chance,
        hopeless,
        0.0,
        0.0,
        pooling,
        _MISFIT_COST,
        regions,
        _norm(support, 0.12),
        _norm(support @ regions.T, 0.05),
        _norm(texture, 0.25),
        _norm(calm, 0.2),
        Norm(placings.mean(axis=0), np.hypot(placings.std(axis=0) * (1 + 2 / len(traces)), _LEAST_PLACING)),
        *fit_radius(
            np.array([radius_clues(final).T for final in finals]),
            abs(steps) / np.array([[abs(final.frame.zoom)] for final in finals]),
        ),
    )
    calibration = _widened(calibration, traces, steps, support, texture, calm)
    poorest = np.percentile([calibration.quality(each) for each in strengths], [2, 25])
    best_mirrored = max(
        (calibration.quality(trace.strengths, len(stages)) for trace in mirrored), default=-np.inf
    )
    # A few vague points may be no stronger than background. Their fits are then doubted, not dropped.
    absent = np.clip(poorest[0] - 0.3 - 0.7 * has_surroundings, -3.0, 0.3)
    sure = max(np.clip(poorest[1], 0.45, 0.6), best_mirrored + 0.15)
    return replace(calibration, absent=float(absent), sure=float(sure))


def _widened(
    calibration: Calibration, traces: list[Trace], steps: np.ndarray, *values: np.ndarray
) -> Calibration:
    """Widen the points' scatters until few good fits have one that stands out, as among many some will."""
    radii = np.array([calibration.radius(trace.estimates[-1]) for trace in traces])
    good = np.flatnonzero(~have_strayed(abs(steps), radii))
    rows = good if len(good) > len(traces) / 2 else range(len(traces))
    worst = [point_doubts(calibration.norms, *(each[n : n + 1] for each in values)).max(axis=1) for n in rows]
    by_point, _, by_look = np.maximum(np.percentile(worst, 93, axis=0) / _SELDOM_EXCEEDED, 1)
    support, texture, calm = (
        Norm(norm.usual, norm.scatter * factor)
        for norm, factor in (
            (calibration.support, by_point),
            (calibration.texture, by_look),
            (calibration.calm, by_look),
        )
    )
    return replace(calibration, support=support, texture=texture, calm=calm)


def with_leeway(calibration: Calibration, curves: Sequence[tuple[list[int], bool]]) -> Calibration:
    """A point of an outline is held in place by its neighbours, so it must fall further short to matter."""
    factors = np.ones(len(calibration.radius_terms))
    factors[[point for points, _ in curves for point in points]] = _OUTLINE_LEEWAY
    support, texture, calm = (
        Norm(norm.usual, norm.scatter * factors)
        for norm in (calibration.support, calibration.texture, calibration.calm)
    )
    return replace(calibration, support=support, texture=texture, calm=calm)


def _norm(values: np.ndarray, least: float) -> Norm:
    """Of (S, Q) values. Few examples say little of one quantity's scatter, so it is drawn to the others'."""
    usual = np.median(values, axis=0)
    scatter = 1.25 * np.mean(
        [abs(shortfall(row[None], usual, np.ones_like(usual))) for row in values], axis=0
    )
    share = len(values) / (len(values) + 10)
    return Norm(usual, np.maximum(share * scatter + (1 - share) * 1.2 * np.median(scatter), least))


def _regions(shape: ShapeModel) -> np.ndarray:
    """All the points together, then each point with its nearest neighbours, a sixth of the whole."""
    count = len(shape.mean)
    centres = shape.mean[:: -(-count // _MAX_REGIONS)] if count > 6 else shape.mean[:0]
    nearest = np.argsort(abs(centres[:, None] - shape.mean), axis=1, kind="stable")[:, : -(-count // 6)]
    regions = np.zeros((len(centres) + 1, count))
    regions[0] = 1 / count
    np.put_along_axis(regions[1:], nearest, 1 / nearest.shape[1], axis=1)
    return np.unique(regions, axis=0)
