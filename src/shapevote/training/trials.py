"""Trial searches for calibration, by trees that never saw the example."""

from dataclasses import replace

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.pose import Pose
from shapevote.core.shape import ShapeModel
from shapevote.forest.trees import Forest
from shapevote.search.detector import Detector, distinct
from shapevote.search.screen import Screen
from shapevote.search.stage import Searcher, Stage
from shapevote.search.trace import Trace
from shapevote.search.view import View
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.shape_model import build_shape_model

BACKGROUND_SEARCHES = 24


def unseen_trees(forest: Forest, fold: int) -> Forest:
    """The trees that never saw a fold. With too few trees for that, all of them."""
    count = forest.sizes.shape[1]
    return forest.keeping(np.arange(count) % FOLDS == fold) if count >= FOLDS else forest


def held_out(
    stages: tuple[Stage, ...], examples: TrainingSet, fold: int, shape_variance: float
) -> tuple[ShapeModel, tuple[Stage, ...]]:
    """The shape model and the stages, with only the modes and the trees that never saw this fold."""
    others = examples.aligned[examples.folds != fold]
    shape = examples.shape
    if len(others):
        shape = build_shape_model(shape.mean, others, shape.anchored, shape_variance)
    # A denser grid makes up for the fewer trees, so that the votes are about as smooth as the whole forest's.
    dense = (amend(stage.settings, step=(stage.settings.step + 1) // 2) for stage in stages)
    return shape, tuple(
        replace(stage, settings=settings, forest=unseen_trees(stage.forest, fold))
        for stage, settings in zip(stages, dense, strict=True)
    )


def search_near_labels(
    searchers: list[Searcher],
    examples: TrainingSet,
    number: int,
    view: View | None = None,
    screen: Screen | None = None,
) -> Trace:
    """Search one example, or an altered `view` of it, from the mean shape placed a little wrongly.

    With a `screen`, the start is one of its aspects instead, and mostly the nearest.
    """
    rng, shape = np.random.default_rng(number), examples.shape.mean
    errors = rng.normal(size=(2, 2)) @ [1, 1j]
    if screen:
        seen = examples.aligned[number] + rng.normal(0, 0.4) * examples.shape.modes[0]
        shape = screen.shapes[np.linalg.norm(screen.shapes - seen, axis=1).argmin()]
    zoom, centre = examples.poses[number]
    start = Pose(complex(zoom * np.exp(0.04 * errors[0])), complex(centre + 0.02 * zoom * errors[1]))
    trace = Trace(view or examples.views[number], start, start.place(shape), held=True)
    return without_votes(trace.through(*searchers))


def without_votes(trace: Trace) -> Trace:
    """The accumulators are not needed again, and thousands of them would fill the memory."""
    return trace._replace(
        estimates=tuple(each._replace(votes=each.votes[:0].copy()) for each in trace.estimates)
    )


def search_background(
    detector: Detector | None, searchers: list[Searcher], examples: TrainingSet, turn: int, turns: int
) -> Trace | None:
    """The best fit to an image on its side or its head, where there is no object to find."""
    number = turn * len(examples.views) // turns
    view, (zoom, centre) = examples.views[number], examples.poses[number]
    poses = [Pose(zoom * (1j, -1j)[turn % 2], centre + zoom * (1, -1, 1j)[turn % 3])]
    if detector:
        zooms = [abs(zoom) * scale * (1j, -1j, -1)[turn % 3] for scale in (1, 0.65)]
        poses = [each.pose for each in distinct(detector.sweep(view, zooms, 3), 4)]
    starts = [Trace(view, pose, pose.place(examples.shape.mean)).through(searchers[0]) for pose in poses]
    best = max(starts, key=lambda trace: trace.strengths[0], default=None)
    return without_votes(best.through(*searchers[1:])) if best else None


def search_mirror_image(searchers: list[Searcher], examples: TrainingSet, turn: int) -> Trace:
    """A fit to the object's mirror image, which a search must not settle for."""
    number = turn * len(examples.views) // BACKGROUND_SEARCHES
    zoom, centre = examples.poses[number]
    # The object's likeness may lie in its own place, or opposite it in the image.
    view, places = examples.views[number].flipped(), [-centre.conjugate()]
    opposite = centre - examples.views[number].centre + view.centre
    places += [opposite] if abs(opposite - places[0]) > 0.2 * abs(zoom) else []
    starts = [Pose(zoom.conjugate(), places[0]), *(Pose(zoom, place) for place in places[1:])]
    traces = (Trace(view, start, start.place(examples.shape.mean)).through(*searchers) for start in starts)
    return without_votes(max(traces, key=lambda trace: sum(trace.strengths[-2:])))


def search_twice(
    whole: list[Searcher], quarter: list[Searcher], examples: TrainingSet, turn: int
) -> np.ndarray:
    """How much each stage's strength is flattered when few trees vote, and so agree with themselves."""
    number = turn * len(examples.views) // BACKGROUND_SEARCHES
    few, all_ = (np.array(search_near_labels(each, examples, number).strengths) for each in (quarter, whole))
    return few - all_
