import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.simulate.outlines import ADDED_ABOVE, extend, fracture, parametric_spine

seeds = st.integers(0, 10**6)


def heights(spine):
    return np.linalg.norm(spine[:, [0, 5, 10]] - spine[:, [29, 24, 19]], axis=2)


def back_of_discs(spine):
    return np.linalg.norm(spine[1:, 0] - spine[:-1, 29], axis=1)


@given(seeds)
def test_a_made_up_spine_is_of_adult_size_and_faces_right(seed):
    spine = parametric_spine(np.random.default_rng(seed))
    assert spine.shape == (13, 38, 2)
    assert 270 < np.ptp(spine[..., 1]) < 470
    assert (spine[:, 10, 0] > spine[:, 0, 0]).all()
    assert (np.diff(spine[..., 1].mean(1)) > 10).all()


@given(seeds, st.integers(0, 12))
def test_a_fracture_lowers_one_vertebra_and_keeps_the_discs(seed, number):
    rng = np.random.default_rng(seed)
    spine = parametric_spine(rng)
    broken = fracture(spine, number, rng)
    kept = heights(broken) / heights(spine)
    assert 0.3 < kept[number].min() < 0.85
    np.testing.assert_allclose(np.delete(kept, number, axis=0), 1)
    np.testing.assert_allclose(back_of_discs(broken), back_of_discs(spine))


@given(seeds)
def test_extending_leaves_the_labelled_vertebrae_and_adds_touching_ones(seed):
    rng = np.random.default_rng(seed)
    spine = parametric_spine(rng)
    column = extend(spine, rng)
    np.testing.assert_array_equal(column[ADDED_ABOVE:-2], spine)
    assert (back_of_discs(column) > 2).all() and (back_of_discs(column) < 9).all()
