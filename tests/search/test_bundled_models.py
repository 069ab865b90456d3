"""Floors under the bundled models' accuracy on real test images. benchmarks/ has the full figures."""

from functools import cache

import numpy as np
import pytest
from engine_samples import error_px, mirrored, moved, unseen_knee

import shapevote
from shapevote.io.model_file import bundled_models

load_model = cache(shapevote.load_model)


@cache
def films(folder, count=8):
    return [(each.load(), each.points) for each in shapevote.read_dataset(folder / "test").examples[:count]]


def hand_error_mm(fit, points):
    return error_px(fit, points) * 50 / np.linalg.norm(points[1] - points[5])


@pytest.mark.parametrize("name", bundled_models())
def test_each_has_a_recipe_and_terms_and_finds_nothing_in_noise(name):
    model = load_model(name)
    assert model.point_names == shapevote.load_recipe(name).point_names
    assert "research" in model.recipe.terms.lower() and model.recipe.credit
    noise = np.random.default_rng(0).integers(0, 256, (300, 240), np.uint8)
    assert [model.locate(pixels).status for pixels in (noise, 0 * noise)] == ["not_found"] * 2
    assert model.locate(unseen_knee()[0]).status != "ok"


def test_ceph(shared_data):
    fits = [(load_model("ceph").locate(image), points) for image, points in films(shared_data / "ceph", 150)]
    assert 0.2 * np.mean([error_px(*each) for each in fits]) < 1.21
    assert sum(fit.status == "ok" for fit, _ in fits) >= 139


def test_hand(shared_data):
    fits = [(load_model("hand").locate(image), points) for image, points in films(shared_data / "hand", 26)]
    assert np.mean([hand_error_mm(*each) for each in fits]) < 0.97
    assert sum(fit.status == "ok" for fit, _ in fits) >= 21


def test_a_hand_gives_the_same_points_however_its_film_comes(shared_data):
    model, (image, _) = load_model("hand"), films(shared_data / "hand")[0]
    pixels, plain = image.pixels, model.locate(image).points
    margin = np.pad(pixels.astype(np.uint16) * 16, 50, constant_values=65_535)
    turned = np.column_stack([plain[:, 1], pixels.shape[1] - 1 - plain[:, 0]])
    for copy, points in ((255 - pixels, plain), (np.rot90(pixels), turned), (margin, plain + 50)):
        assert error_px(model.locate(copy), points) < 0.5


def test_a_hand_at_one_millimetre_a_pixel_is_not_believed(shared_data):
    pixels = films(shared_data / "hand")[0][0].pixels
    assert "pixel spacing" in load_model("hand").locate(shapevote.Image(pixels, (1.0, 1.0))).message
    assert "pixel spacing" not in load_model("hand").locate(shapevote.Image(pixels, (0.2, 0.2))).message


def test_sella_behind_a_collimator_is_named(shared_data):
    for image, points in films(shared_data / "ceph"):
        (x, y), pixels = points[0].astype(int) + 20, image.pixels.copy()
        pixels[:y, :x] = 0
        fit = load_model("ceph").locate(pixels)
        assert fit.status == "review" and "sella" in fit.message and not fit.sure[0]


def test_there_is_no_face_in_a_cephalogram(shared_data):
    assert load_model("face").locate(films(shared_data / "ceph")[0][0]).status == "not_found"


def test_hands_turned_shrunk_mirrored_and_off_centre(shared_data):
    errors = []
    for film, degrees in zip(films(shared_data / "hand"), (25, -25, 10, -10), strict=False):
        image, points = mirrored(*moved(*film, degrees, 0.6, (1300, 1500), (0.35, 0.55)))
        fit = load_model("hand").locate(image)
        assert fit.mirrored
        errors.append(hand_error_mm(fit, points))
    assert np.mean(errors) < 1.3


@pytest.mark.parametrize(("name", "other"), [("hand", "ceph"), ("ceph", "hand")])
def test_the_wrong_anatomy_is_never_ok(shared_data, name, other):
    assert all(load_model(name).locate(image).status != "ok" for image, _ in films(shared_data / other)[:3])
