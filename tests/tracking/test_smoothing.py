import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.pose import Pose, to_complex, to_pairs
from shapevote.tracking.hindsight import Hindsight
from shapevote.tracking.smoothing import Smoother
from shapevote.tracking.tracker import Face

SHAPE = np.array([-0.5, 0.5, 0.4j, -0.4j])


@given(st.lists(st.floats(-100, 100), min_size=2, max_size=20), st.floats(1e-3, 10))
def test_the_filter_never_overshoots(values, interval_s):
    pose = Pose(100, 0)
    smoother = Smoother(SHAPE + values[0], pose)
    moves = [(smoother(SHAPE + value, pose, interval_s) - SHAPE).real for value in values]
    assert min(values) - 1e-9 <= np.min(moves) and np.max(moves) <= max(values) + 1e-9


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


def live(path, times_s, strength=1.0):
    smoother = Smoother(path[0], Pose(100, 0), strength)
    steps = zip(path[1:], np.diff(times_s), strict=True)
    return np.array([path[0], *(smoother(points, Pose(100, 0), interval_s) for points, interval_s in steps)])


def recorded(path, times_s, strength=1.0):
    hindsight, done = Hindsight(strength), []
    for number, (points, time_s) in enumerate(zip(to_pairs(path), times_s, strict=True)):
        done += hindsight.add(number, time_s, [Face(0, points, points, 1.0, (), np.ones(len(points)))])
    done += hindsight.finish()
    assert [number for number, _ in done] == list(range(len(path)))
    return to_complex(np.array([face.points for _, (face,) in done]))


@pytest.mark.parametrize(("smooth", "kept"), [(live, 0.8), (recorded, 0.9)])
def test_speech_keeps_its_range_while_wobble_is_removed(smooth, kept):
    times_s = np.arange(90) / 30
    path = 100 * SHAPE + np.random.default_rng(0).normal(0, 0.3, (90, 4))
    path[:, 2] += 5j * np.sin(2 * np.pi * 4 * times_s)
    smoothed = smooth(path, times_s)
    assert np.ptp(smoothed[:, 2].imag) > kept * np.ptp(path[:, 2].imag)
    wobbles = [np.diff(smooth(path, times_s, each)[10:-10, 0].real).std() for each in (0, 1, 4)]
    assert wobbles[0] == pytest.approx(np.diff(path[10:-10, 0].real).std())
    assert wobbles[2] < wobbles[1] < wobbles[0] / 3


@given(st.lists(st.floats(0.01, 0.2), min_size=1, max_size=30), st.floats(-50, 50))
def test_a_recording_has_no_lag_at_any_frame_rate(intervals_s, speed):
    times_s = np.cumsum(intervals_s)
    path = 100 * SHAPE + speed * times_s[:, None]
    np.testing.assert_allclose(recorded(path, times_s), path, atol=1e-9)
