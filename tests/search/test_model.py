"""A model of simulated knees, trained with no recipe, as its users call it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engine_samples import automatic_run, error_px, mirrored, moved, side_by_side, unseen_knee

from shapevote import ShapevoteError
from shapevote.simulate.films import POINT_NAMES, simulate_film

NOISE = np.random.default_rng(0).integers(0, 256, (320, 256), np.uint8)


@pytest.fixture(scope="module")
def model():
    return automatic_run().model


def test_unseen_films_are_accurate_and_mostly_ok_and_their_radii_hold(model):
    films = [unseen_knee(number) for number in range(16)]
    fits = [model.locate(image) for image, _ in films]
    errors = np.linalg.norm(
        [fit.points - points for fit, (_, points) in zip(fits, films, strict=True)], axis=2
    )
    assert model.point_names == POINT_NAMES and errors.mean() < 1.1
    assert 0.78 < np.mean(errors < [fit.radius for fit in fits]) < 0.99
    assert sum(fit.status == "ok" for fit in fits) >= 12 and not any(fit.mirrored for fit in fits)
    assert all((fit.status == "ok") == (fit.score >= 0.5) == (fit.message == "") for fit in fits)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    ("degrees", "scale", "canvas", "centre"),
    [
        (25, 1, (320, 256), (0.5, 0.5)),
        (-25, 1.8, (700, 600), (0.5, 0.5)),
        (0, 0.55, (320, 256), (0.5, 0.5)),
        (10, 1, (600, 800), (0.2, 0.7)),
    ],
)
def test_turned_scaled_mirrored_and_off_centre(model, degrees, scale, canvas, centre, mirror):
    film = moved(*unseen_knee(1), degrees, scale, canvas, centre)
    image, points = mirrored(*film) if mirror else film
    fit = model.locate(image)
    assert error_px(fit, points) < 1.5 * scale and fit.mirrored == mirror


@pytest.mark.parametrize("spacing_mm", [(0.9, 0.4), (0.4, 0.9)])
def test_non_square_pixels(model, spacing_mm):
    image, points = mirrored(*simulate_film((1, 1), spacing_mm))
    assert np.linalg.norm((model.locate(image).points - points) * spacing_mm[::-1], axis=1).mean() < 0.9


@pytest.mark.parametrize(
    "stored",
    [
        lambda pixels: pixels.astype(np.uint16) * 200 + 5000,
        lambda pixels: pixels.astype(np.int16) * 10 - 1000,
        lambda pixels: pixels / 255,
        lambda pixels: pixels + 1e6,
        lambda pixels: np.dstack([pixels] * 3),
        np.asfortranarray,
    ],
    ids=["16-bit", "signed", "float", "offset", "colour", "columns first"],
)
def test_the_way_that_values_are_stored_makes_no_difference(model, stored):
    image, _ = unseen_knee(1)
    assert error_px(model.locate(stored(image.pixels)), model.locate(image).points) < 0.3


@pytest.mark.parametrize(
    "pixels",
    [np.zeros((300, 200)), NOISE, np.ones((1, 1)), NOISE[:1], NOISE[:, :2], np.full((50, 50), np.nan)],
    ids=["blank", "noise", "one pixel", "one row", "two columns", "NaN"],
)
def test_no_object_is_not_found(model, pixels):
    fit = model.locate(pixels)
    assert (fit.status, fit.score, fit.points.shape) == ("not_found", 0, (12, 2)) and fit.message
    assert np.isnan(fit.points).all() and np.isnan(fit.radius).all()
    assert fit.steps == [] and not fit.vote_map()[0].any()
    assert model.locate_all(pixels) == []
    assert [each.status for each in model.locate_objects(pixels, every=True)] == ["not_found"]


def test_a_hidden_or_cut_off_part_is_not_ok(model):
    image, points = unseen_knee(1)
    x, y = points[10:].mean(axis=0).astype(int)
    covered = image.pixels.copy()
    covered[y - 25 : y + 25, x - 25 : x + 25] = 255
    assert model.locate(covered).status != "ok"
    assert model.locate(image.pixels[: y - 12]).status != "ok"


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("given", [[2], [0, 4], [1, 6], list(range(12))])
def test_start_chooses_between_two_objects(model, given, mirror):
    other = mirrored(*unseen_knee(1)) if mirror else unseen_knee(1)
    image, *both = side_by_side(unseen_knee(0), other)
    slips = np.random.default_rng(0).uniform(-3, 3, (12, 2))
    for points in both:
        as_array = np.where(np.isin(np.arange(12), given)[:, None], points + slips, np.nan)
        fit = model.locate(image, {number: tuple(as_array[number]) for number in given})
        assert error_px(fit, points) < 1.6
        assert np.array_equal(model.locate(image, as_array).points, fit.points)


def test_two_clicks_in_one_place_count_as_one(model):
    image, points = unseen_knee(1)
    assert error_px(model.locate(image, {1: points[1], 6: points[1] + 0.01}), points) < 1.5


@pytest.mark.parametrize("start", [{0: (9e5, 9e5)}, {0: (-9e5, 0), 4: (9e5, 0)}, {0: (5, 5), 4: (6, 5)}])
def test_an_absurd_start_is_not_ok(model, start):
    assert model.locate(unseen_knee()[0], start).status != "ok"


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({12: (1, 2)}, "no point 12"),
        ({"notch": (1, 2)}, "numbered 0 to 11"),
        ({0: (1, 2, 3)}, "two numbers"),
        ({0: 5}, "two numbers"),
        (np.zeros((2, 12)), r"shape \(12, 2\)"),
        ({}, "holds no point"),
    ],
)
def test_a_bad_start_is_refused(model, start, cause):
    with pytest.raises(ShapevoteError, match=cause):
        model.locate(NOISE, start)


@pytest.fixture(scope="module")
def awkward_fit(model):
    """On a mirrored film with tall pixels, where a slip between coordinates shows."""
    image, points = mirrored(*simulate_film((1, 1), (0.9, 0.5)))
    return model.locate(image), points


def test_steps_lead_to_the_points(model, awkward_fit):
    fit, points = awkward_fit
    names, steps = zip(*fit.steps, strict=True)
    assert names == ("start", *(stage.name for stage in model.recipe.stages))
    assert np.array_equal(steps[-1], fit.points)
    assert error_px(fit, points) < np.linalg.norm(steps[0] - points, axis=1).mean() < 15


def test_the_vote_map_peaks_at_the_points(awkward_fit):
    fit, _ = awkward_fit
    picture, matrix = fit.vote_map()
    places = np.stack(np.mgrid[: picture.shape[0], : picture.shape[1]][::-1], axis=-1) @ matrix[:, :2].T
    for point in fit.points[[0, 2, 4, 11]]:
        distances = np.linalg.norm(places + matrix[:, 2] - point, axis=-1)
        assert distances.flat[np.argmax(picture * (distances < 6))] < 2


def test_refit_holds_the_pins_and_leaves_the_fit_alone(awkward_fit):
    fit, _ = awkward_fit
    before, pin = fit.points.copy(), fit.points[10] + (6, 4)
    refitted = fit.refit({10: tuple(pin)})
    assert np.array_equal(refitted.points[10], pin) and refitted.radius[10] == 0
    moves = refitted.points - before
    assert moves[11] @ (6, 4) > 0 and abs(moves[:5]).max() < 1.5
    assert np.array_equal(fit.points, before) and np.array_equal(fit.refit({}).points, before)


def test_every_object_is_found_once_and_numbered(model):
    image, left, right = side_by_side(unseen_knee(0), mirrored(*unseen_knee(1)))
    fits = model.locate_objects(image, every=True)
    assert [fit.object for fit in fits] == ["0", "1"]
    plain, mirror = sorted(fits, key=lambda fit: fit.mirrored)
    assert error_px(plain, left) < 1.5 and error_px(mirror, right) < 1.5
    assert [fit.object for fit in model.locate_objects(image)] == [""]


def test_threads_share_a_model(model):
    images = [unseen_knee(number % 4)[0] for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for image, fit in zip(images, pool.map(model.locate, images), strict=True):
            assert np.array_equal(fit.points, model.locate(image).points)


def test_running_a_model_never_imports_the_trainer():
    script = (
        "import sys, numpy, shapevote; shapevote.load_model('ceph').locate(numpy.ones((9, 9)));"
        "print([name for name in sys.modules if name.startswith('shapevote.training')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
