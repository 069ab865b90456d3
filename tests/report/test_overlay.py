from types import SimpleNamespace

import numpy as np
import pytest

from shapevote import Image, Recipe, load_recipe
from shapevote.core.recipe import Curve
from shapevote.report.overlay import draw_overlay, draw_points


def fit(points, status="ok"):
    points = np.array(points, float)
    return SimpleNamespace(
        points=points,
        radius=points[:, 0] * 0 + 6,
        status=status,
        score=0.9,
        object="",
        mirrored=False,
        message="",
        read_as="",
        sure=np.zeros(len(points), bool),
    )


def centre_of(mask):
    return np.argwhere(mask).mean(0)


@pytest.mark.parametrize("spacing", [None, (0.6, 0.2), (0.2, 0.5)])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_a_point_lands_on_its_pixel_and_its_radius_is_round(spacing, dtype):
    pixels = np.full((90, 150), 1000, dtype)
    pixels[28:33, 98:103] = 4000
    image = Image(pixels, spacing, window=(1000, 4000))
    bare = draw_overlay(image, [], Recipe(), 600)
    assert bare.shape[0] / bare.shape[1] == pytest.approx(0.6 * image.pixel_aspect, abs=0.01)
    assert (bare.min(), bare.max()) == (0, 255)
    drawn = np.ptp(draw_overlay(image, [fit([(100, 30)])], Recipe(), 600)[: len(bare)], axis=2) > 40
    np.testing.assert_allclose(centre_of(drawn), centre_of(bare[..., 0] > 127), atol=0.6)
    np.testing.assert_allclose(*np.ptp(np.argwhere(drawn), axis=0), atol=1)


def test_twelve_bits_without_a_window_use_the_whole_range():
    picture = draw_overlay(np.tile(np.arange(2000, 2400, dtype=np.uint16), (50, 1)), [], Recipe(), 400)
    assert (picture[0, 0, 0], picture[0, -1, 0]) == (0, 255)
    assert abs(int(picture[0, 200, 0]) - 128) < 3


def test_an_outline_breaks_at_a_missing_point():
    canvas = np.zeros((100, 100, 3), np.uint8)
    recipe = Recipe(points=tuple("abcd"), curves=(Curve((0, 1, 2, 3), closed=True),))
    draw_points(canvas, np.array([(10, 10), (90, 10), (np.nan, np.nan), (10, 90)]), recipe)
    assert canvas[10, 50].any() and canvas[50, 10].any()
    assert not canvas[20:, 20:].any()


def test_a_fit_that_was_not_found_shows_only_its_status():
    picture = draw_overlay(
        np.zeros((200, 200), np.uint8),
        [fit(np.full((494, 2), np.nan), "not_found")],
        load_recipe("spine-dxa"),
        200,
    )
    assert not picture[:200].any()
    assert picture[200:, :, 2].max() > 200
