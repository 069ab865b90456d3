"""All of an object's work on a tracked frame in one call, from the same kernels as a still's search."""

from typing import NamedTuple

import numpy as np

from shapevote.forest.jit import kernel
from shapevote.forest.sampling import Level, halve, is_too_fine
from shapevote.search.match import Prior, match
from shapevote.search.polish import Regression, polish
from shapevote.search.shortfall import Norms, measure_contrast, point_doubts
from shapevote.search.voting import Voters, vote
from shapevote.tracking.likeness import THUMBNAIL_STEP, thumbnail


class Plan(NamedTuple):
    """A chain as the kernel reads it, made once for a video. The first five have an entry for each stage.

    The two rows of `pose_weights` turn points into their zoom and centre. A first row of zeros keeps the
    zoom. `polish` holds the fields of the last stage's regressions, each stacked, so that one compiled kernel
    serves any number of them.
    """

    voters: tuple[Voters, ...]
    priors: tuple[Prior, ...]
    frame_sizes: np.ndarray
    fuses: np.ndarray
    pooling: np.ndarray
    pose_weights: np.ndarray
    norms: Norms
    polish: tuple[np.ndarray, ...]


@kernel
def follow(plan: Plan, finest: Level, sign: float, points: np.ndarray, zoom: complex, keep: bool) -> tuple:
    """Search once with each stage.

    Returns the points, with their zoom and centre; the stages' strengths; the last one's evidence and pixel;
    the thumbnail; and the doubts at the worst points. Handing arrays to Python is slow, so only with `keep`
    does a last list hold each stage's points, evidence, votes, corners, pixel and origin.
    """
    levels, stages, strengths = [finest], [], np.zeros(len(plan.frame_sizes), np.float64)
    unfused = spread = np.zeros(len(points), np.float64)
    support = np.zeros((1, len(points)), np.float64)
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
            support[0, p] += plan.pooling[number] * evidence[0, p]
        if len(prior.voted) < len(points) and number == 0:
            # A few points say where the object went, but the last frame knows its shape better.
            for p in range(len(points)):
                fitted[p] = points[p] + move
        points, spread = fitted, evidence[1]
        if number == len(plan.frame_sizes) - 1:
            points = _polished(plan, levels, sign, points, zoom)
        if keep:
            stages.append((points, evidence, votes, corners, pixel, origin))
    contrast = measure_contrast(level, sign, points, pixel, origin, zoom)
    zoom, centre = _pose(plan.pose_weights, points, zoom)
    picture = thumbnail(_level_for(levels, abs(zoom) * THUMBNAIL_STEP), sign, zoom, centre)
    doubts, worst = (
        point_doubts(plan.norms, support, contrast[:1], contrast[1:]),
        np.zeros((3, 1), np.float64),
    )
    for kind in range(3):
        for p in range(len(points)):
            worst[kind, 0] = max(worst[kind, 0], doubts[kind, p])
    return points, zoom, centre, strengths, evidence, abs(pixel), picture, worst, stages


@kernel
def _polished(plan: Plan, levels: list[Level], sign: float, points: np.ndarray, zoom: complex) -> np.ndarray:
    frame_sizes, probes, weights, units, biases = plan.polish
    for n in range(len(frame_sizes)):
        zoom, origin = _pose(plan.pose_weights, points, zoom)
        regression = Regression(frame_sizes[n], probes[n], weights[n], units[n], biases[n])
        pixel = zoom * (1 / frame_sizes[n])
        points = polish(regression, _level_for(levels, abs(pixel)), sign, points, pixel, origin)
    return points


@kernel
def _pose(weights: np.ndarray, points: np.ndarray, zoom: complex) -> tuple[complex, complex]:
    own_zoom = centre = 0j
    for p in range(len(points)):
        own_zoom += weights[0, p] * points[p]
        centre += weights[1, p] * points[p]
    return own_zoom if own_zoom != 0 else zoom, centre


@kernel
def _level_for(levels: list[Level], step: float) -> Level:
    number = 0
    while is_too_fine(levels[number], step):
        number += 1
        if number == len(levels):
            levels.append(halve(levels[-1]))
    return levels[number]
