import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.pose import Pose
from shapevote.tracking.changes import Changes

WALL = np.random.default_rng(0).integers(90, 110, (240, 320), np.uint8)


def place_of(x, y, side, followed=(), since=1):
    changes, later = Changes(*WALL.shape), WALL.copy()
    later[y - side // 2 : y + side // 2, x - side // 2 : x + side // 2] = 200
    changes.watch(WALL, 1, [])
    changes.watch(later, 2, followed)
    return changes.hiding_places(np.array([[0.0, 0, 320, 240]]), np.array([40.0]), np.array([since]))[0]


@given(st.integers(30, 290), st.integers(30, 210))
def test_a_new_object_lies_in_a_small_hiding_place(x, y):
    left, top, right, bottom = place_of(x, y, 40)
    assert left <= x <= right and top <= y <= bottom and max(right - left, bottom - top) < 80


def test_small_old_and_explained_changes_hide_nothing():
    places = place_of(99, 99, 12), place_of(99, 99, 40, since=2), place_of(99, 99, 40, [Pose(40, 99 + 99j)])
    assert np.isnan(places).all()
