"""Rehearsing the whole automatic search on people whom the trees never saw, and making it fail on purpose."""

from functools import partial
from typing import cast

import numpy as np

from shapevote.search.chain import Chain
from shapevote.search.confidence import Doubts
from shapevote.search.trace import Trace
from shapevote.training.chain import Trained
from shapevote.training.confidence import Outcome
from shapevote.training.damage import hidden
from shapevote.training.examples import TrainingSet
from shapevote.training.jobs import Jobs
from shapevote.training.misses import have_strayed
from shapevote.training.trials import search_near_labels

MAX_REHEARSALS = 400
_DAMAGED = 64
_NEAR_LABELS = 0.7


def evenly(numbers: np.ndarray, most: int) -> list[int]:
    return numbers[:: (len(numbers) - 1) // most + 1].tolist() if len(numbers) else []


def tolerance(trained: Trained) -> float:
    """The mean error, in object sizes, beyond which a fit is wrong: three times a well-placed fit's."""
    judged = ~np.isnan(trained.steps).all(axis=1)
    sizes = np.array([abs(trace.zoom) for trace in trained.traces])
    errors = np.nanmean(abs(trained.steps[judged]), axis=1) / sizes[judged]
    usual = np.minimum(errors, 2.5 * np.median(errors)).mean()
    # One point's error varies more than the mean of many, and none is wrong by a few pixels.
    least = 3 / trained.cascade.stages[-1].settings.frame_size
    return float(max((3 + 1.5 / trained.steps.shape[1]) * usual, least))


def rehearse(
    trained: Trained, examples: TrainingSet, jobs: Jobs, share: float
) -> tuple[list[Outcome], list[Doubts]]:
    """The outcome of each whole search, and the doubts of fits that are known to be wrong."""
    numbers = trained.numbers[~np.isnan(trained.steps).all(axis=1)]
    search = partial(_search, trained, examples, tolerance(trained))
    searches = jobs.run(
        "rehearsing", 0.7 * share, [partial(search, n) for n in evenly(numbers, MAX_REHEARSALS)]
    )
    damaged = np.resize(evenly(numbers, _DAMAGED), min(_DAMAGED, 3 * len(numbers))).tolist()
    made = jobs.run(
        "rehearsing", 0.3 * share, [partial(_hide, trained, examples, *each) for each in enumerate(damaged)]
    )
    made += [doubts for _, rivals in searches for doubts in rivals]
    made += [trained.cascade.doubts(trace) for trace in trained.wrong[::4]]
    return [outcome for outcome, _ in searches], made


def _search(
    trained: Trained, examples: TrainingSet, tolerance: float, number: int
) -> tuple[Outcome, list[Doubts]]:
    """Also gives the doubts that the best wrong fit would have raised, had the right one been missed."""
    chain, view = cast(Chain, trained.unseen[examples.folds[number]]), examples.views[number]
    zoom = examples.poses[number].zoom
    labelled = Trace(view, examples.poses[number], examples.points[number])

    def misses(trace: Trace) -> np.ndarray:
        points = view.from_stored(trace.view.to_stored(trace.points))
        return abs(examples.steps_to_labels(number, points))

    def error(trace: Trace) -> float:
        return float(np.nanmean(misses(trace)))

    def is_wanted(start: Trace) -> bool:
        # Another object in the image is no failure, but there are no labels to judge it by.
        return chain.alone or chain.same_object(labelled, start, _NEAR_LABELS)

    best, tried = chain.search(chain.sides(view._replace(mirrored=False)), is_wanted)
    if best is None:
        return Outcome(number, None, np.inf, False), []
    is_right = error(best) <= tolerance * abs(zoom)
    wrong = (
        chain.winner([trace for trace in tried if error(trace) > 2 * tolerance * abs(zoom)])
        if is_right
        else None
    )
    has_stray = bool(have_strayed(misses(best), chain.calibration.radius(best.estimates[-1])))
    return Outcome(number, chain.doubts(best), error(best), is_right, has_stray), [
        chain.doubts(wrong)
    ] if wrong else []


def _hide(trained: Trained, examples: TrainingSet, turn: int, number: int) -> Doubts:
    cascade, rng = trained.unseen[examples.folds[number]], np.random.default_rng(turn)
    zoom, centre = examples.poses[number]
    point = examples.points[number, rng.choice(np.flatnonzero(examples.known[number]))]
    pixel = abs(zoom) / cascade.stages[-1].settings.frame_size
    view = hidden(examples.views[number], point, point - centre, pixel, rng)
    return cascade.doubts(search_near_labels(cascade.searchers, examples, number, view))
