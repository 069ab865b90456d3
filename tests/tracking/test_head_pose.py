import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from shapevote.tracking.head_pose import _FACE, head_pose

NAMES, FACE = tuple(_FACE), np.array(list(_FACE.values()))


@given(st.floats(-60, 60), st.floats(-40, 40), st.floats(-170, 170), st.floats(10, 500))
def test_recovers_the_angles_of_a_projected_face(yaw, pitch, roll, size):
    turned = Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True).apply(FACE)
    assert head_pose(turned[:, :2] * size + 77, NAMES) == pytest.approx((yaw, pitch, roll), abs=1e-6)


def test_the_signs_are_as_documented():
    nose = np.array([name == "nose_tip" for name in NAMES])[:, None]
    assert head_pose(FACE[:, :2] + nose * (0.2, 0), NAMES).yaw > 3
    assert head_pose(FACE[:, :2] + nose * (0, -0.2), NAMES).pitch > 3
    assert head_pose(FACE[:, :2] + FACE[:, :1] * (0, 0.2), NAMES).roll > 3


def test_other_or_missing_points_give_no_pose():
    assert head_pose(FACE[:3, :2], ("a", "b", "c")) is None
    assert head_pose(FACE[:, :2] * np.nan, NAMES) is None
