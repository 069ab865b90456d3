import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.analysis.curves import point_to_curve

SQUARE = np.array([0, 10, 10 + 10j, 10j])
LOOP = [([0, 1, 2, 3], True)]


@given(st.floats(-0.5, 0.5), st.floats(-10, 10), st.integers(10, 100))
def test_sliding_along_a_circle_costs_nothing(slide, off, count):
    labels = 100 * np.exp(2j * np.pi * np.arange(count) / count)
    found = labels * np.exp(1j * slide) * (1 + off / 100)
    np.testing.assert_allclose(
        point_to_curve(found, labels, [(list(range(count)), True)]), abs(off), atol=0.1
    )


def test_corners_stay_sharp():
    np.testing.assert_allclose(point_to_curve(np.array([5, 12 + 5j, 5 + 9j, 5j]), SQUARE, LOOP), [0, 2, 1, 0])


def test_the_curve_stops_at_a_missing_label():
    labels = np.where([False, True, False, False], np.nan, SQUARE)
    found = np.array([5, 10, np.nan, 5j])
    np.testing.assert_allclose(point_to_curve(found, labels, LOOP), [5, np.nan, np.inf, 0])


def test_coincident_labels_and_points_on_no_curve():
    labels = np.array([1j, 1j, 1j, 7])
    np.testing.assert_allclose(point_to_curve(labels + 2, labels, [([0, 1, 2], True)]), [2, 2, 2, np.nan])


def test_a_long_span_beside_a_tight_bend_stays_nearly_straight():
    labels = np.array([-3 + 3j, 0, 200, 203 + 3j])
    assert point_to_curve(np.full(4, 100 + 0j), labels, [([0, 1, 2, 3], False)])[0] < 1.5
