import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from shapevote.core.pose import Pose, align, extent, to_complex, to_pairs
from shapevote.core.shape import ShapeModel

poses = st.builds(
    Pose, st.complex_numbers(min_magnitude=0.1, max_magnitude=500), st.complex_numbers(max_magnitude=1000)
)


def shape_model(modes=3, points=10):
    """Its modes are orthogonal, and neither move, turn nor scale the mean."""
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(points, 2)) @ [0.3, 0.3j]
    mean -= mean.mean()
    rigid = to_pairs(np.array([mean, 1j * mean, 0 * mean + 1, 0 * mean + 1j])).reshape(4, -1)
    directions = np.linalg.qr(np.vstack([rigid, rng.normal(size=(modes, 2 * points))]).T)[0].T[4:]
    return ShapeModel(mean, 0.03 * to_complex(directions.reshape(modes, points, 2)), 1e-8)


@given(poses)
def test_alignment_recovers_a_pose_from_the_known_points(pose):
    shape = shape_model().mean
    points = pose.place(shape)
    points[[1, 4]] = np.nan
    np.testing.assert_allclose(align(shape, points), pose, atol=1e-8)
    np.testing.assert_allclose(align(shape, points, pose.zoom), pose, atol=1e-8)
    np.testing.assert_allclose(pose.remove(pose.place(shape)), shape, atol=1e-8)


def test_extent_is_the_longer_side_of_the_known_points():
    assert extent(np.array([1 + 2j, np.nan, 4 - 5j])) == 7


@given(poses, st.lists(st.floats(-3, 3), min_size=3, max_size=3), st.booleans())
def test_scores_ignore_pose_and_mirroring(pose, scores, mirrored):
    model = shape_model()
    points = to_pairs(pose.place(to_complex(model.synthesise(scores)))) * (-1 if mirrored else 1, 1)
    np.testing.assert_allclose(model.scores(points), scores, atol=0.02)


def test_one_point_has_no_scores():
    points = np.full((10, 2), np.nan)
    points[0] = 1
    assert np.isnan(shape_model().scores(points)).all()


@given(poses)
def test_missing_points_follow_the_modes(pose):
    model = shape_model()
    truth = pose.place(to_complex(model.synthesise([2, -1])))
    filled = model.complete(np.where(np.arange(10) < 8, truth, np.nan))
    assert np.array_equal(filled[:8], truth[:8])
    assert abs(filled - truth).max() < 0.003 * abs(pose.zoom)


@pytest.mark.parametrize("modes", [1, 3, 12])
def test_the_bound_holds_98_percent_of_shapes(modes):
    assert chi2.cdf(shape_model(modes).bound, modes) == pytest.approx(0.98, abs=0.002)
