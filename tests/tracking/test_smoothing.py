import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.pose import Pose
from shapevote.tracking.smoothing import OneEuro, Smoother

SHAPE = np.array([-0.5, 0.5, 0.4j, -0.4j])


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=20), st.floats(1e-3, 10))
def test_the_filter_never_overshoots(values, interval_s):
    smooth = OneEuro(values[0], 1.0, 5.0)
    assert all(min(values) - 1e-9 <= smooth(value, interval_s) <= max(values) + 1e-9 for value in values)


def test_a_fast_move_hardly_lags():
    smoother = Smoother(100 * SHAPE, Pose(100, 0))
    for number in range(1, 20):
        pose = Pose(100, 12 * number)
        smoothed = smoother(pose.place(SHAPE), pose, 1 / 30)
    assert abs(smoothed - pose.place(SHAPE)).max() < 1


@given(st.floats(0.01, 100))
def test_smoothing_does_not_depend_on_the_size_of_a_pixel(scale):
    path = np.random.default_rng(0).normal(size=(10, 4)) + 50 * SHAPE

    def run(zoom):
        smoother = Smoother(path[0] * zoom, Pose(50 * zoom, 0))
        return [
            smoother(points * zoom, Pose(50 * zoom, points.mean() * zoom), 0.04) / zoom for points in path
        ]

    np.testing.assert_allclose(run(scale), run(1), atol=1e-9)
