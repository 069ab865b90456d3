import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote import Image
from shapevote.core.pyramid import View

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


@pytest.mark.parametrize(("fill", "expected"), [(None, 9), (2.0, 2)])
def test_beyond_the_image_is_the_edge_or_the_fill(fill, expected):
    frame = view_of(np.full((1, 1), 9, np.uint8)).resample(500 + 0j, 40, 40j, 2, 3, fill)
    assert frame.shape == (2, 3) and (frame == expected).all()
