from dataclasses import replace

import numpy as np
import pytest
from engine_samples import knees, small_recipe, unseen_knee

import shapevote
from shapevote.core.pose import Pose
from shapevote.core.settings import PolishSettings, ScreenSettings
from shapevote.io.model_file import model_from_bytes, model_to_bytes
from shapevote.search.trace import Trace
from shapevote.search.view import View


@pytest.fixture(scope="module")
def model():
    recipe = small_recipe(screen=ScreenSettings(28, 2, 600), polish=PolishSettings((70, 100), 2, 1000))
    return model_from_bytes(model_to_bytes(shapevote.train(knees(40), recipe, threads=1)))


def mean_error(model):
    films = map(unseen_knee, range(8))
    return np.mean([np.linalg.norm(model.locate(film).points - points, axis=1) for film, points in films])


def test_the_polish_brings_points_nearer(model):
    *earlier, last = model.chain.stages
    plain = replace(model, chain=replace(model.chain, stages=(*earlier, replace(last, polish=()))))
    assert mean_error(model) < 0.9 * mean_error(plain)


def test_the_screen_leaves_few_candidates_with_the_object_first(model):
    film, points = unseen_knee()
    view, detector = View.of(film), model.chain.detector
    sizes = detector.sweep_sizes(view, detector.sizes).tolist()
    screened, raw = (each.sweep(view, sizes, 6) for each in (detector, replace(detector, screen=None)))
    best = max(screened, key=lambda each: each.strength).pose
    assert len(screened) < len(raw) / 2
    assert abs(best.centre - view.from_stored(points).mean()) < 0.1 * abs(best.zoom)


def test_the_likeness_tells_the_object_from_a_fit_to_clutter(model):
    film, points = unseen_knee()
    view, chain = View.of(film), model.chain
    zoom, centre = chain.shape.pose(view.from_stored(points), 1)
    right, wrong = (
        Trace(view, pose, pose.place(chain.shape.mean)).through(*chain.searchers).estimates[-1].likeness
        for pose in (Pose(zoom, centre), Pose(-zoom / 2, centre))
    )
    assert right > 0.3 and wrong < -0.3


def test_pinning_a_point_where_it_lies_keeps_the_polish(model):
    fit = model.locate(unseen_knee()[0])
    assert np.median(abs(fit.refit({0: tuple(fit.points[0])}).points - fit.points)) < 0.2


def test_a_tracked_frame_is_polished_as_a_still_is(model):
    film, tracker = unseen_knee()[0], shapevote.Tracker(model)
    (first,), (second,) = tracker.update(film.pixels), tracker.update(film.pixels)
    assert np.linalg.norm(first.raw_points - second.raw_points, axis=1).mean() < 1
