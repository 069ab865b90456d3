"""That `ok` means right: films as they come, hidden points, look-alikes and unbelievable sizes."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest
from engine_samples import automatic_run, dataset_of, error_px, mirrored, side_by_side, unseen_knee

from shapevote import Image, train
from shapevote.report.model_text import advice, held_out_error


@pytest.fixture(scope="module")
def model():
    return automatic_run().model


@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_negative_or_turned_film_gives_the_same_points(model, turns, negative):
    image, _ = unseen_knee(1)
    plain, pixels = model.locate(image), 255 - image.pixels if negative else image.pixels
    expected = plain.points
    for _ in range(turns):
        expected, pixels = (
            np.column_stack([expected[:, 1], pixels.shape[1] - 1 - expected[:, 0]]),
            np.rot90(pixels),
        )
    fit = model.locate(pixels)
    assert error_px(fit, expected) < 0.05 and fit.status == plain.status == "ok"
    assert ("negative" in fit.read_as, f"turned {90 * turns} " in fit.read_as) == (negative, turns > 0)


def test_bit_depth_changes_nothing_and_margins_and_lettering_do_no_harm(model):
    image, _ = unseen_knee(1)
    plain, deep = model.locate(image), image.pixels.astype(np.uint16) * 16
    for copy in (deep, image.pixels.astype(np.uint16) * 257):
        assert np.array_equal(model.locate(copy).points, plain.points)
    assert error_px(model.locate(np.pad(deep, 30, constant_values=65_535)), plain.points + 30) < 1e-3
    deep[cv2.putText(0 * image.pixels, "L AP", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 3) > 127] = 65_535
    lettered = model.locate(deep)
    assert error_px(lettered, plain.points) < 0.5 and lettered.status == "ok"


@pytest.mark.parametrize(("point", "value"), [(0, 0), (2, 255), (7, 120), (11, 0)])
def test_a_hidden_point_is_named_and_the_far_ones_stay_sure(model, point, value):
    image, points = unseen_knee(1)
    fit = model.locate(cv2.circle(image.pixels.copy(), points[point].astype(int), 14, value, cv2.FILLED))
    assert fit.status != "ok" and model.point_names[point] in fit.message and not fit.sure[point]
    assert fit.sure[np.linalg.norm(points - points[point], axis=1).argmax()]


@pytest.mark.parametrize("mirror", [False, True])
def test_a_second_object_needs_review(model, mirror):
    image, *_ = side_by_side(unseen_knee(0), mirrored(*unseen_knee(1)) if mirror else unseen_knee(1))
    fit = model.locate(image)
    assert fit.status == "review" and "second object" in fit.message


def test_the_side_can_be_forced(model):
    image, _ = unseen_knee(1)
    assert [model.locate(image, mirror=each).mirrored for each in (None, False, True)] == [False, False, True]


def test_an_unbelievable_size_needs_review(model):
    image, _ = unseen_knee(1)
    fit = model.locate(replace(image, spacing=(5.0, 5.0)))
    assert model.locate(image).status == "ok" and fit.status == "review" and "pixel spacing" in fit.message


def test_intervals_hold_about_nine_labelled_values_in_ten(model):
    held = []
    for image, labels in map(unseen_knee, range(16)):
        fit = model.locate(image)
        draws = model.residuals.draws(fit.points, fit.radius)
        low, high = np.percentile(np.linalg.norm(draws - np.roll(draws, 3, axis=1), axis=2), [5, 95], axis=0)
        lengths = np.linalg.norm(labels - np.roll(labels, 3, axis=0), axis=1)
        held.append((low <= lengths) & (lengths <= high))
    assert 0.82 < np.mean(held) < 0.98


def test_a_fit_pickles_to_its_results(model):
    fit = model.locate(unseen_knee(1)[0])
    data = pickle.dumps(fit)
    copy = pickle.loads(data)
    assert len(data) < 2000 and np.array_equal(copy.points, fit.points) and copy.sure.all()
    assert fit.vote_map()[0].any() and np.array_equal(copy.refit({0: (5, 6)}).points[0], (5, 6))


def beads(number, marker):
    """A simulated row of look-alike beads, and the third one's centre. A bar may mark the row's start."""
    rng = np.random.default_rng(number)
    pixels, first = np.full((120, 300), 60, np.uint8), rng.uniform((40, 45), (130, 75))
    for bead in range(5) if marker else range(-6, 12):
        cv2.circle(pixels, np.rint(first + np.array([28 * bead, 0])).astype(int), 8, 180, cv2.FILLED)
    if marker:
        cv2.line(pixels, (first - (25, 30)).astype(int), (first - (25, -30)).astype(int), 220, 7)
    noisy = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1) + rng.normal(0, 5, pixels.shape)
    return Image(noisy), np.rint(first + np.array([[56, 0]]))


def test_a_small_object_is_told_from_its_look_alikes_by_its_surroundings():
    model = train(dataset_of([beads(number, True) for number in range(12)]))
    fits = [
        (model.locate(image), point) for image, point in (beads(number, True) for number in range(50, 62))
    ]
    assert max(error_px(*each) for each in fits) < 2 and sum(fit.status == "ok" for fit, _ in fits) >= 8
    assert model.summary["held_out_error_px"] < 2 and not advice(model)


def test_a_model_that_often_fails_says_so_and_gives_review():
    model = train(dataset_of([beads(number, False) for number in range(12)]))
    assert model.summary["held_out_error_px"] > 10 and "of 12 searches failed" in held_out_error(
        model.summary
    )
    assert "label more people" in advice(model)
    assert all(model.locate(beads(number, False)[0]).status != "ok" for number in range(50, 56))
