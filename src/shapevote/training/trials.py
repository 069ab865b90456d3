"""Trial searches for calibration: on examples that the voting trees did not see, and on background."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.search.cascade import Trace
from shapevote.search.detector import Detector, distinct
from shapevote.search.stage import Searcher, Stage
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.shape_model import build_shape_model

BACKGROUND_SEARCHES = 24


def held_out_searchers(stages: tuple[Stage, ...], examples: TrainingSet, fold: int) -> list[Searcher]:
    """The stages, with only the trees and the shape modes that never saw this fold."""
    others = examples.aligned[examples.folds != fold]
    shape = build_shape_model(examples.shape.mean, others, examples.shape.anchored) if len(others) else examples.shape
    searchers = []
    for stage in stages:
        # A denser grid makes up for the fewer trees, so that the votes are about as smooth as the whole forest's.
        unseen = {"trees": slice(fold, None, FOLDS), "step": (stage.settings.step + 1) // 2}
        searchers.append(Searcher(stage, shape, **(unseen if stage.settings.trees >= FOLDS else {})))  # type: ignore[arg-type]
    return searchers


def search_near_labels(searchers: list[Searcher], examples: TrainingSet, number: int) -> Trace:
    """Search one example from the mean shape, placed about as wrongly as the detector would."""
    errors, (zoom, centre) = np.random.default_rng(number).normal(size=(2, 2)) @ [1, 1j], examples.poses[number]
    start = Pose(complex(zoom * np.exp(0.04 * errors[0])), complex(centre + 0.02 * zoom * errors[1]))
    trace = _through(Trace(examples.views[number], start, start.place(examples.shape.mean)), searchers)
    # The accumulators are not needed again, and thousands of them would fill the memory.
    return trace._replace(estimates=tuple(each._replace(votes=each.votes[:0].copy()) for each in trace.estimates))


def search_background(detector: Detector, searchers: list[Searcher], examples: TrainingSet, turn: int) -> Trace | None:
    """The best fit to an image on its side or its head, where there is no object to find."""
    number = turn * len(examples.views) // BACKGROUND_SEARCHES
    view, size = examples.views[number], abs(examples.poses[number].zoom)
    zooms = [size * scale * (1j, -1j, -1)[turn % 3] for scale in (1, 0.65)]
    found = [each for zoom in zooms for tile in detector.tiles(view, zoom) for each in detector.scan(view, tile, 3)]
    starts = [Trace(view, each.pose, each.pose.place(examples.shape.mean)).through(searchers[0]) for each in distinct(found, 4)]
    return _through(max(starts, key=lambda trace: trace.strengths[0]), searchers[1:]) if starts else None


def search_mirror_image(searchers: list[Searcher], examples: TrainingSet, turn: int) -> Trace:
    """A fit to the object's mirror image, which a search must not settle for."""
    number = turn * len(examples.views) // BACKGROUND_SEARCHES
    zoom, centre = examples.poses[number]
    start = Pose(zoom.conjugate(), -centre.conjugate())
    return _through(Trace(examples.views[number].flipped(), start, start.place(examples.shape.mean)), searchers)


def _through(trace: Trace, searchers: list[Searcher]) -> Trace:
    for searcher in searchers:
        trace = trace.through(searcher)
    return trace


