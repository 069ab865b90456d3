"""All of an object's work on a tracked frame in one call, from the same kernels as a still's search."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numba.typed import List

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import helper, kernel
from shapevote.forest.sampling import Level, halve, is_too_fine
from shapevote.search.calibration import point_radius
from shapevote.search.confidence import beyond_ordinary
from shapevote.search.match import Prior, match
from shapevote.search.polish import Regression, polish
from shapevote.search.shortfall import Norms, measure_contrast, point_doubts
from shapevote.search.voting import Voters, vote
from shapevote.tracking.likeness import THUMBNAIL_STEP, thumbnail

register_jitable(point_radius)
register_jitable(beyond_ordinary)


class Judge(NamedTuple):
    """What gives a fit its radii and its doubts at each point.

    `directions` and `misfit_costs` are from `ShapeModel.explained`, and `weights` are the confidence's for
    the three kinds of doubt.
    """

    pooling: np.ndarray
    mean: np.ndarray
    directions: np.ndarray
    misfit_costs: np.ndarray
    norms: Norms
    weights: np.ndarray
    radius_terms: np.ndarray
    radius_slopes: np.ndarray


class Plan(NamedTuple):
    """A chain as the kernel reads it, made once for a video. The first four have an entry for each stage.

    The two rows of `pose_weights` turn points into their zoom and centre. A first row of zeros keeps the
    zoom. `polish` holds the fields of the last stage's regressions, each stacked, so that one compiled kernel
    serves any number of them.
    """

    voters: tuple[Voters, ...]
    priors: tuple[Prior, ...]
    frame_sizes: np.ndarray
    fuses: np.ndarray
    pose_weights: np.ndarray
    polish: tuple[np.ndarray, ...]
    judge: Judge


@kernel
def held(plan: Plan) -> List:
    """The plan in a list of numba's own, so that its many arrays are not unpacked on each frame."""
    plans = List()
    plans.append(plan)
    return plans


@kernel
def follow(plans: List, finest: Level, sign: float, points: np.ndarray, zoom: complex, keep: bool) -> tuple:
    """Search once with each stage of the `held` plan.

    Returns the points, with their zoom, centre and radii; the stages' strengths; the thumbnail; and the
    doubts at the worst point. Handing arrays to Python is slow, so only with `keep` does a last list hold
    each stage's points, evidence, votes, corners, pixel, origin and likeness.
    """
    plan = plans[0]
    levels, stages, strengths = [finest], [], zeros(len(plan.frame_sizes), np.float64)
    unfused = spread = zeros(len(points), np.float64)
    support, likeness = zeros((1, len(points)), np.float64), 0.0
    for number in range(len(plan.frame_sizes)):
        zoom, origin = _pose(plan.pose_weights, points, zoom)
        pixel, prior = zoom * (1 / plan.frame_sizes[number]), plan.priors[number]
        level = _level_for(levels, abs(pixel))
        votes, corners = vote(plan.voters[number], level, sign, points, pixel, origin)
        earlier = spread if plan.fuses[number] else unfused
        fitted, evidence = match(
            prior, votes, corners, pixel, origin, points, points, earlier, np.bool_(True)
        )
        move = 0j
        for p in prior.voted:
            move += (fitted[p] - points[p]) * (1 / len(prior.voted))
            strengths[number] += evidence[0, p] / len(prior.voted)
            support[0, p] += plan.judge.pooling[number] * evidence[0, p]
        if len(prior.voted) < len(points) and number == 0:
            # A few points say where the object went, but the last frame knows its shape better.
            for p in range(len(points)):
                fitted[p] = points[p] + move
        points, spread = fitted, evidence[1]
        if number == len(plan.frame_sizes) - 1:
            points, likeness = _polished(plan, levels, sign, points, zoom)
            strengths[number] += likeness
        if keep:
            stages.append((points, evidence, votes, corners, pixel, origin, likeness))
    contrast = measure_contrast(level, sign, points, pixel, origin, zoom)
    zoom, centre = _pose(plan.pose_weights, points, zoom)
    picture = thumbnail(_level_for(levels, abs(zoom) * THUMBNAIL_STEP), sign, zoom, centre)
    _charge_misfits(plan.judge, points, zoom, centre, support[0])
    radius, terms, slopes = empty(len(points), np.float64), plan.judge.radius_terms, plan.judge.radius_slopes
    for p in range(len(points)):
        radius[p] = point_radius(terms[p], slopes, evidence[0, p], evidence[1, p], abs(pixel))
    return points, zoom, centre, radius, strengths, picture, _worst(plan.judge, support, contrast), stages


@helper
def _polished(
    plan: Plan, levels: list[Level], sign: float, points: np.ndarray, zoom: complex
) -> tuple[np.ndarray, float]:
    (frame_sizes, probes, weights, units, biases), likeness = plan.polish, 0.0
    for n in range(len(frame_sizes)):
        zoom, origin = _pose(plan.pose_weights, points, zoom)
        regression = Regression(frame_sizes[n], probes[n], weights[n], units[n], biases[n])
        pixel = zoom * (1 / frame_sizes[n])
        points, likeness = polish(regression, _level_for(levels, abs(pixel)), sign, points, pixel, origin)
    return points, likeness


@helper
def _charge_misfits(
    judge: Judge, points: np.ndarray, zoom: complex, centre: complex, support: np.ndarray
) -> None:
    offsets, inverse = empty(2 * len(points), np.float64), zoom.conjugate() * (1 / abs(zoom) ** 2)
    for p in range(len(points)):
        offset = (points[p] - centre) * inverse - judge.mean[p]
        offsets[2 * p], offsets[2 * p + 1] = offset.real, offset.imag
    # The directions are at right angles, so they can be taken away one after another.
    for m in range(len(judge.directions)):
        share = 0.0
        for n in range(len(offsets)):
            share += judge.directions[m, n] * offsets[n]
        for n in range(len(offsets)):
            offsets[n] -= share * judge.directions[m, n]
    for p in range(len(points)):
        support[p] -= judge.misfit_costs[p] * np.sqrt(offsets[2 * p] ** 2 + offsets[2 * p + 1] ** 2)


@helper
def _worst(judge: Judge, support: np.ndarray, contrast: np.ndarray) -> tuple[float, float, float]:
    """As the last three of `Doubts.worst`."""
    doubts = point_doubts(judge.norms, support, contrast[:1], contrast[1:])
    worst, greatest = (0.0, 0.0, 0.0), 0.0
    for p in range(doubts.shape[1]):
        own = beyond_ordinary(doubts[0, p]), beyond_ordinary(doubts[1, p]), beyond_ordinary(doubts[2, p])
        cost = judge.weights[0] * own[0] + judge.weights[1] * own[1] + judge.weights[2] * own[2]
        if cost > greatest:
            worst, greatest = own, cost
    return worst


@helper
def _pose(weights: np.ndarray, points: np.ndarray, zoom: complex) -> tuple[complex, complex]:
    own_zoom = centre = 0j
    for p in range(len(points)):
        own_zoom += weights[0, p] * points[p]
        centre += weights[1, p] * points[p]
    return own_zoom if own_zoom != 0 else zoom, centre


@helper
def _level_for(levels: list[Level], step: float) -> Level:
    number = 0
    while is_too_fine(levels[number], step):
        number += 1
        if number == len(levels):
            levels.append(halve(levels[-1]))
    return levels[number]
