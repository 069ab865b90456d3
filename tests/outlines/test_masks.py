import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from outline_samples import SHAPE, TURN, blob, drawn

from shapevote import Recipe
from shapevote.analysis.overlap import overlaps
from shapevote.core.pose import to_pairs
from shapevote.core.recipe import Curve
from shapevote.outlines.masks import fill, masks, trace_mask


@given(st.integers(0, 99), st.floats(-40, 540), st.floats(-40, 440))
def test_a_mask_holds_the_pixels_whose_centres_are_inside_and_is_traced_back(seed, x, y):
    outline = drawn(blob(seed, complex(x, y))[::4], seed=seed)
    mask = fill([outline], SHAPE)
    centres = np.argwhere(np.ones(SHAPE))[::7]
    inside = Path(outline.vertices).contains_points(centres[:, ::-1])
    np.testing.assert_array_equal(mask[tuple(centres.T)], inside)
    assert (fill(trace_mask("bone", mask), SHAPE) != mask).sum() <= 0.15 * mask.sum() * (
        mask.sum() < 3000
    ) + 4


def test_specks_and_holes_are_dropped():
    clean = fill([drawn(blob(1))], SHAPE)
    dirty = clean.copy()
    dirty[195:205, 195:205], dirty[20:26, 30:36], dirty[390, 7] = False, True, True
    np.testing.assert_array_equal(fill(trace_mask("bone", dirty), SHAPE), clean)


RING = Recipe(points=tuple(map(str, range(20))), curves=(Curve(tuple(range(20)), "ring", closed=True),))


def test_dice_and_distance_of_two_circles():
    circle = np.exp(1j * TURN)
    (overlap,) = overlaps(
        to_pairs(50 * circle[::12] + 200 + 200j), RING, [drawn(53 * circle + 200 + 200j, "ring")]
    )
    assert overlap[1:] == pytest.approx((2 * 50**2 / (50**2 + 53**2), 3, 3), rel=0.01)


def test_an_outline_that_was_not_found_has_an_empty_mask_and_counts_as_a_failure():
    nothing = np.full((20, 2), np.nan)
    assert not masks(nothing, RING, SHAPE)["ring"].any()
    assert overlaps(nothing, RING, [drawn(blob(0), "ring")]) == [("ring", 0, np.inf, np.inf)]


def test_a_curve_that_leaves_by_two_edges_takes_in_the_corner():
    recipe = Recipe(points=tuple("abcd"), curves=(Curve((0, 1, 2, 3), "wing", to_edge=True),))
    mask = masks([(10, 90), (35, 65), (65, 35), (90, 10)], recipe, SHAPE)["wing"]
    assert mask[0, 0] and mask.sum() == pytest.approx(101**2 / 2, rel=0.02)
