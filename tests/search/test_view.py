import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from shapevote import Image
from shapevote.search.view import View

aspects = st.sampled_from([0.3, 0.8, 1.0, 1.75, 4.0])


def view_of(pixels, aspect=1.0, mirrored=False):
    view = View.of(Image(pixels, pixel_aspect=aspect))
    return view.flipped() if mirrored else view


def ramp(x, y):
    return 3.0 * x - 2.0 * y


@given(aspects, st.booleans(), st.floats(-50, 50), st.floats(-50, 50))
def test_stored_points_come_back(aspect, mirrored, x, y):
    view = view_of(np.zeros((30, 50)), aspect, mirrored)
    np.testing.assert_allclose(view.to_stored(view.from_stored(np.array([[x, y]]))), [[x, y]], atol=1e-9)
    np.testing.assert_allclose(view.to_stored(np.array([view.centre])), [[24.5, 14.5]])


@given(aspects, st.booleans())
def test_the_image_ends_half_a_pixel_past_its_last_centres(aspect, mirrored):
    view = view_of(np.zeros((30, 50)), aspect, mirrored)
    inside = np.array([(-0.4, -0.4), (49.4, 29.4)])
    outside = np.array([(-0.6, 3), (49.6, 3), (3, -0.6), (3, 29.6), (np.nan, np.nan)])
    assert view.holds(view.from_stored(inside)).all() and not view.holds(view.from_stored(outside)).any()


@given(aspects, st.booleans(), st.floats(0.3, 9), st.floats(-3, 3), st.booleans())
def test_every_level_samples_the_place_that_was_asked_for(aspect, mirrored, step, angle, trimmed):
    y, x = np.mgrid[:701, :533]
    view = view_of(ramp(x, y), aspect, mirrored)
    first, across = view.centre + 7 - 3j, step * np.exp(1j * angle)
    if trimmed:
        view = view.trimmed(first, 80, step)
    frame = view.resample(first, across, across * 1j, 4, 7)
    down, right = np.mgrid[:4, :7]
    places = view.to_stored(first + right * across + down * across * 1j)
    np.testing.assert_allclose(frame, ramp(places[..., 0], places[..., 1]), atol=0.15 * max(step, 1))


def test_trimming_keeps_the_fine_pixels_of_the_object_alone():
    pixels = np.random.default_rng(0).integers(0, 255, (1500, 1200), np.uint8)
    view = view_of(pixels, mirrored=True)
    trimmed = view.trimmed(-900 + 400j, 100, 1)
    assert np.array_equal(trimmed.resample(-900 + 400j, 1, 1j, 9, 20), pixels[400:409, 900:880:-1])
    assert trimmed.levels[0].pixels.size < pixels.size / 5


def test_a_fine_pattern_is_averaged_and_not_aliased():
    stripes = np.tile(np.array([0, 200], np.uint8), (256, 128))
    np.testing.assert_allclose(view_of(stripes).resample(40 + 40j, 8, 8j, 10, 10), 100, atol=1)


def test_beyond_the_image_is_its_edge():
    frame = view_of(np.full((1, 1), 9, np.uint8)).resample(500 + 0j, 40, 40j, 2, 3)
    assert frame.shape == (2, 3) and (frame == 9).all()


@given(st.integers(0, 9999), st.sampled_from([np.uint8, np.uint16, np.int16, np.float32]))
def test_sampling_is_bilinear_up_to_and_past_the_edges(seed, dtype):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(1, 200, rng.integers(3, 40, 2)).astype(dtype)
    first, across = complex(*rng.uniform(-30, 50, 2)), complex(*rng.uniform(-1, 1, 2))
    down, right = np.mgrid[: rng.integers(1, 110), : rng.integers(1, 110)]
    places = first + (right + 1j * down) * across
    expected = map_coordinates(pixels.astype(float), [places.imag, places.real], order=1, mode="nearest")
    np.testing.assert_allclose(
        view_of(pixels).resample(first, across, across * 1j, *down.shape), expected, atol=0.05
    )


@given(aspects, st.booleans(), st.integers(0, 3), st.booleans(), st.floats(0.5, 6))
def test_a_reoriented_view_still_knows_the_stored_image(aspect, mirrored, turns, negative, step):
    y, x = np.mgrid[:301, :233]
    view = view_of(ramp(x, y), aspect).reoriented(turns, negative)
    view = view.flipped() if mirrored else view
    x, y = view.to_stored(np.array([view.centre + 9 - 5j]))[0]
    seen = view.resample(view.centre + 9 - 5j, step, step * 1j, 1, 1).item()
    assert seen == pytest.approx(ramp(x, y) * (-1 if negative else 1), abs=0.1)
    assert view.from_stored(np.array([x, y])) == pytest.approx(view.centre + 9 - 5j)


@pytest.mark.parametrize("value", [0, 65_535])
def test_blank_margins_are_no_part_of_the_picture(value):
    pixels = np.random.default_rng(0).integers(100, 4000, (90, 60), np.uint16)
    view = view_of(np.pad(pixels, ((5, 30), (0, 12)), constant_values=value))
    assert (view.size, view.centre) == (60 + 90j, 29.5 + 49.5j)


def test_a_plain_background_is_no_margin():
    y, x = np.mgrid[:90, :60]
    assert view_of(200 * (np.hypot(x - 30, y - 40) < 20)).size == 60 + 90j


def test_lettering_is_held_near_the_pictures_own_values():
    pixels = np.random.default_rng(0).integers(1000, 2000, (200, 200), np.uint16)
    pixels[10:30, 10:70] = 65_535
    assert 2000 < view_of(pixels).resample(0j, 4, 4j, 50, 50).max() < 3100
