"""Fitting the radius and the status limits, on examples that the voting trees did not see."""


import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.shape import ShapeModel
from shapevote.search.chain import Trace
from shapevote.search.confidence import Confidence, log_support, radius_clues
from shapevote.search.detector import Detector, distinct
from shapevote.search.stage import Searcher, Stage
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.shape_model import build_shape_model

MIN_PEOPLE = 10
BACKGROUND_SEARCHES = 24
_OK_SHARE = 0.93
_COVERAGE = 0.9
_MAX_REGIONS = 64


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
    zooms = [size * scale * (1j, -1, -1j)[turn % 3] for scale in (1, 0.65)]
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


def fit_confidence(
    examples: TrainingSet, numbers: np.ndarray, traces: list[Trace], background: list[Trace], mirrored: list[Trace], calibrated: bool
) -> Confidence:
    """Calibrate on the held-out `traces` of the examples `numbers`."""
    finals = [trace.estimates[-1] for trace in traces]
    strengths = np.array([trace.strengths for trace in traces])
    usual = np.median(strengths, axis=0)
    chance = np.percentile([trace.strengths for trace in background], 80, axis=0) if background else usual - 1
    chance = np.minimum(chance, usual - 0.2)

    def qualities(some: list[Trace]) -> np.ndarray:
        return ((np.array([trace.strengths for trace in some]) - chance) / (usual - chance))[:, -2:].mean(axis=1)

    absent = float(np.clip(np.percentile(qualities(traces), 2) - 0.15, 0.1, 0.3))
    sure = max(0.6, float(qualities(mirrored).max()) + 0.15 if mirrored else 0)
    regions = _regions(examples.shape)
    support = np.array([log_support(final) for final in finals]) @ regions.T
    centre = np.median(support, axis=0)
    scatter = np.mean(abs(support - centre), axis=0) * 1.25
    share = len(traces) / (len(traces) + 10)
    scatter = np.maximum(share * scatter + (1 - share) * np.median(scatter), 0.03)
    doubts = ((centre - support) / scatter).max(axis=1)
    limit = float(np.clip(np.quantile(doubts, _OK_SHARE), 2.0, 3.5))
    errors = np.array([abs(final.points - examples.points[n]) / abs(final.frame.zoom) for n, final in zip(numbers, finals, strict=True)])
    terms, slopes = _fit_radius(np.array([radius_clues(final) for final in finals]), errors, examples.known[numbers])
    return Confidence(usual, chance, absent, sure, regions, centre, scatter, limit, terms, slopes, calibrated)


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
    slopes = np.array([max(slopes[0], 0), min(slopes[1], 0)])
    left = logs - clues @ slopes
    overall = left[known].mean()
    counts = known.sum(axis=0)
    terms = overall + np.where(known, left - overall, 0).sum(axis=0) / (counts + 8)
    # Each example's own part in its point's term is taken out, or few examples would look too well predicted.
    without_own = terms - (left - overall) / (counts + 8)
    ratios = (errors / np.exp(without_own + clues @ slopes))[known]
    level = min(_COVERAGE * (1 + 1 / len(ratios)), 1)
    return terms + np.log(max(np.quantile(ratios, level), 1e-3)), slopes
