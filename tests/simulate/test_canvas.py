import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.simulate.canvas import Canvas, blur, rotation, spline

SQUARE = np.array([(-20, -20), (20, -20), (20, 20), (-20, 20)])


@given(st.floats(5, 85), st.floats(-3, 3), st.floats(-3, 3))
def test_a_filled_shape_has_its_own_area_and_centre(degrees, x, y):
    canvas = Canvas((70, 90), np.eye(2, 3))
    canvas.fill(SQUARE @ rotation(degrees) + (45 + x, 35 + y), 1)
    moments = cv2.moments(canvas.density)
    assert moments["m00"] == pytest.approx(1600, rel=0.025)
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx(
        (45 + x, 35 + y), abs=0.3
    )


@pytest.mark.parametrize("width", [0.8, 2, 3, 4.5, 8])
def test_a_line_weighs_as_much_as_its_width(width):
    canvas = Canvas((60, 60), np.eye(2, 3))
    canvas.stroke(np.array([(-10, 25), (70, 31)]), 1, width)
    assert canvas.density.sum(0)[10:50].mean() == pytest.approx(width, rel=0.05)


@pytest.mark.parametrize("shift", [(-200, 30), (200, 30), (30, -200), (30, 200)])
def test_a_shape_out_of_view_leaves_no_mark(shift):
    canvas = Canvas((400, 400), np.array([[1, 0, 0], [0, 1, 0]]))
    canvas.fill(SQUARE + np.multiply(shift, 3), 1, soft_mm=2)
    assert not canvas.density.any()


def test_a_wide_blur_is_close_to_a_gaussian():
    image = np.zeros((200, 160), np.float32)
    image[70:120, 50:90] = 1
    assert np.abs(blur(image, 12) - cv2.GaussianBlur(image, (0, 0), 12)).max() < 0.04


@given(st.integers(2, 12), st.booleans())
def test_a_spline_passes_through_its_points(count, closed):
    points = np.random.default_rng(count).normal(size=(count, 2))
    np.testing.assert_allclose(spline(points, closed, steps=4)[::4], points, atol=1e-12)
