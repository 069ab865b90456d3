"""Rows of repeated parts, on simulated scans of six vertebrae."""

from dataclasses import replace

import numpy as np
import pytest
from engine_samples import (
    CORNERS,
    LEVELS,
    dataset_of,
    error_px,
    mirrored,
    relabelled,
    spine_films,
    spine_model,
    spine_recipe,
    unseen_knee,
)
from msgspec.structs import replace as amend

import shapevote
from shapevote import Recipe, ShapevoteError
from shapevote.core.landmarks import LEVELS_IN_DOUBT
from shapevote.core.pose import Pose
from shapevote.core.settings import SequenceSettings
from shapevote.forest.trees import Forest
from shapevote.search.column import column_through
from shapevote.search.levels import Levels
from shapevote.search.view import View


@pytest.fixture(scope="module", params=["given settings", "automatic settings"])
def model(request):
    if request.param == "given settings":
        return spine_model()
    return shapevote.train(dataset_of(spine_films(12)), Recipe(points=CORNERS, parts=LEVELS))


def test_every_level_is_found_and_named(model):
    assert model.point_names[4:6] == ("T12.upper_back", "T12.upper_front")
    for image, points in spine_films(3, seed=1):
        (fit,) = model.locate_all(image)
        assert error_px(fit, points) < 1.5 and (fit.radius > 0).all()
        assert np.array_equal(fit.steps[-1][1], fit.points) and fit.vote_map()[0].max() > 0


@pytest.mark.parametrize("shift", [-1, 0, 1])
@pytest.mark.parametrize("whole", [False, True], ids=["two points", "all points"])
def test_start_keeps_the_level_names_that_it_is_given(model, shift, whole):
    image, points = spine_films(3, seed=1)[0]
    padded = np.pad(points, ((4, 4), (0, 0)), constant_values=np.nan)
    renamed = padded[4 + 4 * shift :][: len(points)]
    fit = model.locate(image, renamed if whole else {8: renamed[8], 9: renamed[9]})
    assert error_px(fit, renamed) < 2


def test_refit_moves_only_the_pinned_part(model):
    fit = model.locate(spine_films(3, seed=1)[0][0])
    assert np.array_equal(fit.refit({}).points, fit.points)
    moved = (fit.refit({9: fit.points[9] + 3}).points != fit.points).any(axis=1)
    assert np.flatnonzero(moved).tolist() == [8, 9, 10, 11]


def test_a_part_of_an_unlikely_size_stands_out(model):
    row = model.sequence.find(model.chain, [View.of(spine_films(3, seed=1)[0][0])])
    last = row.traces[2].estimates[-1]
    swollen = row.traces[2]._replace(estimates=(last, last._replace(points=1.7 * last.points)))
    assert model.sequence.doubts(row).size < 0.5
    assert model.sequence.doubts(row._replace(traces=row.traces | {2: swollen})).size > 1


def test_the_levels_tell_the_row_from_what_lies_beside_it(model):
    view, sequence = View.of(spine_films(3, seed=1)[0][0]), model.sequence
    row, gap = sequence.find(model.chain, [view]), complex(*sequence.gap)
    column = column_through([each.start for each in row.traces.values()], gap, 0)
    on, beside = (
        sequence.levels.along(view, each, view.holds(each.centres), gap).presence.mean()
        for each in (column, column._replace(centres=column.centres + 1.5 * column.zooms))
    )
    assert on > 0 > beside


def test_an_older_models_forest_still_names_the_parts():
    def array(values, dtype):
        return np.array(values, dtype)

    bank, votes = np.zeros((1, 2, 3), np.int8), array([[[1, 0, 8, 16, 0]]], np.int8)
    tree = array([[1]], np.uint16), array([False], bool), array([], np.uint16), array([], np.int8)
    levels = Levels(SequenceSettings(), Forest(bank, *tree, votes, np.ones(4, np.float32)))
    view, column = View.of(spine_films(3, seed=1)[0][0]), column_through([Pose(9, 50j), Pose(9, 70j)], 1j, 0)
    looks = levels.along(view, column, np.ones(len(column.centres), bool), 1j)
    assert levels.part_count == 2 and looks.presence == pytest.approx(12)
    assert np.exp(looks.names[:, 0]) == pytest.approx(4 * np.array([0, 0.2, 0.8, 0]) + 0.1)


def test_smoothing_draws_a_tilted_part_back_and_leaves_its_centre(model):
    row, levels = (
        model.sequence.find(model.chain, [View.of(spine_films(3, seed=1)[0][0])]),
        model.sequence.levels,
    )
    sequence = replace(
        model.sequence, levels=replace(levels, settings=amend(levels.settings, smoothing=0.75))
    )
    own = row.traces[2]
    tilted = own.ending_at(own.centre + (own.points - own.centre) * np.exp(0.4j))
    drawn = sequence._smoothed(row.traces | {2: tilted})[2]
    assert drawn.centre == pytest.approx(own.centre)
    assert abs(drawn.points - own.points).mean() < 0.5 * abs(tilted.points - own.points).mean()


def test_other_images_are_not_found(model):
    noise = np.random.default_rng(0).random((220, 150))
    for pixels in (np.zeros((220, 150)), np.ones((1, 1)), noise, noise[:2], unseen_knee()[0]):
        assert model.locate(pixels).status == "not_found"
    assert model.locate(np.ones((1, 1)), {8: (0, 0), 9: (20, 3)}).status != "ok"


def test_labels_that_face_both_ways_show_that_square_parts_are_not_symmetric():
    films = [mirrored(*film) if number % 2 else film for number, film in enumerate(spine_films(12))]
    model, film = shapevote.train(dataset_of(films), spine_recipe()), spine_films(3, seed=1)[0]
    assert model.recipe.symmetry == "asymmetric"
    for image, points in (film, mirrored(*film)):
        assert error_px(model.locate(image), points) < 1.5


def test_parts_out_of_view_are_missing():
    def cropped(image, points, row):
        points = (points - (0, row)).reshape(-1, 4, 2)
        points[(points[..., 1] < 0).any(axis=1)] = np.nan
        return image.pixels[row:], points.reshape(-1, 2)

    films = [cropped(*film, 30 * (number % 3)) for number, film in enumerate(spine_films(12))]
    model = shapevote.train(
        dataset_of((shapevote.Image(each), points) for each, points in films), spine_recipe()
    )
    image, points = spine_films(3, seed=1)[0]
    pixels, points = cropped(image, points, int(points[4:8, 1].mean()))
    fit = model.locate(pixels)
    assert np.isnan(fit.points[:8]).all() and np.isnan(fit.radius[:8]).all() and error_px(fit, points) < 1.5


def test_the_numbering_is_a_doubt_of_its_own(model):
    row = model.sequence.find(model.chain, [View.of(spine_films(3, seed=1)[0][0])])
    sure, tied = (model.report(row._replace(margin=margin)) for margin in (30.0, 0.0))
    assert LEVELS_IN_DOUBT not in sure.message and LEVELS_IN_DOUBT in tied.message
    assert tied.status == "review" and tied.score < 0.5 and not tied.sure.any()
    assert np.array_equal(sure.radius, tied.radius)


def test_a_faint_stretch_needs_review_however_clear_the_rest(model):
    row = model.sequence.find(model.chain, [View.of(spine_films(3, seed=1)[0][0])])
    clear, faint = (model.report(row._replace(clarity=np.repeat([1.3, own], 3))) for own in (0.9, 0.5))
    assert "a stretch" not in clear.message and "a stretch" in faint.message
    assert faint.score < 0.5 and not faint.sure.any()


def test_a_row_with_few_of_its_parts_in_view_needs_review(model):
    row = model.sequence.find(model.chain, [View.of(spine_films(3, seed=1)[0][0])])
    fit = model.report(row._replace(traces={part: row.traces[part] for part in (0, 1, 2)}))
    assert fit.status == "review" and "only 3 of the 6 parts are in view" in fit.message


def test_a_part_that_is_never_labelled_is_refused():
    def without_t12(_, points):
        points[4:8] = np.nan
        return points

    with pytest.raises(ShapevoteError, match="T12"):
        shapevote.train(relabelled(dataset_of(spine_films(12)), without_t12), spine_recipe())
