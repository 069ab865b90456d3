import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.search.match import Prior, fit_shape, match

SIDE = 25


def prior(basis, residual, bound=np.inf, weighted=True):
    count = basis.shape[1]
    voted = np.arange(count, dtype=np.int32)
    return Prior(
        np.zeros(count, complex), np.ascontiguousarray(basis), 2, voted, residual, bound, weighted, True, 1.0
    )


@given(st.integers(0, 999), st.booleans(), st.sampled_from([np.inf, 0.05]))
def test_fit_shape_is_generalised_least_squares_with_a_prior(seed, relax, bound):
    rng, residual = np.random.default_rng(seed), 0.4
    basis, targets = rng.normal(size=(7, 2, 5)), 3 * rng.normal(size=(7, 2))
    roots = rng.normal(size=(7, 2, 2))
    covariances = roots @ roots.transpose(0, 2, 1)
    weights = np.linalg.inv(covariances + residual * np.eye(2))
    weights[3] = 0
    normal = np.einsum("pam,pab,pbn->mn", basis, weights, basis) + np.eye(5)
    scores = np.linalg.solve(normal, np.einsum("pam,pab,pb->m", basis, weights, targets))
    scores[2:] *= min(np.sqrt(bound / (scores[2:] ** 2).sum()), 1)
    expected = basis @ scores
    expected += relax * residual * np.einsum("pab,pb->pa", weights, targets - expected)
    targets[3], fitted = np.nan, np.empty(7, complex)
    packed = np.ascontiguousarray(covariances.reshape(7, 4)[:, [0, 1, 3]])
    fit_shape(
        prior(basis[:, 0].T + 1j * basis[:, 1].T, residual, bound), targets @ [1, 1j], packed, relax, fitted
    )
    np.testing.assert_allclose(fitted, expected @ [1, 1j], atol=1e-8)


def blob(x, y, across=1.2, down=1.2):
    rows, columns = np.mgrid[:SIDE, :SIDE] - SIDE // 2
    return np.exp(-0.5 * (((columns - x) / across) ** 2 + ((rows - y) / down) ** 2)) / 10


def matched(votes, weighted, pins=None):
    """Fit a shape that can only move as a whole."""
    count = len(votes)
    held = np.full(count, np.nan + 0j) if pins is None else pins @ [1, 1j]
    points, (log_support, spread) = match(
        prior(np.outer([20, 20j], np.ones(count)), 0.05, weighted=weighted),
        np.array(votes, np.float32),
        np.full(count, -(SIDE // 2) * (1 + 1j)),
        *(1 + 0j, 0j, np.zeros(count, complex), held, np.where(np.isnan(held), 0.0, -1.0), True),
    )
    return np.column_stack([points.real, points.imag]), np.exp(log_support), spread


@given(st.floats(-6, 6), st.floats(-6, 6), st.booleans())
def test_peaks_are_found_to_a_fraction_of_a_pixel(x, y, weighted):
    points, support, _ = matched([blob(x, y)] * 3, weighted)
    np.testing.assert_allclose(points, [(x, y)] * 3, atol=0.1)
    assert (support > 0.08).all()


@pytest.mark.parametrize("weighted", [True, False])
def test_the_shape_overrules_a_stronger_stray_peak(weighted):
    points, _, spread = matched([blob(3, -2) + 1.3 * blob(-7, 5), *[blob(3, -2)] * 7], weighted)
    np.testing.assert_allclose(points, [(3, -2)] * 8, atol=0.3)
    assert spread[0] > 5 * spread[1]


@pytest.mark.parametrize("weighted", [True, False])
def test_a_point_with_no_votes_follows_the_others(weighted):
    points, support, _ = matched([np.zeros((SIDE, SIDE)), blob(3, -2), blob(3, -2)], weighted)
    np.testing.assert_allclose(points[0], (3, -2), atol=0.1)
    assert support[0] < 1e-3


def test_points_on_edges_hold_the_shape_only_across_them():
    points, *_ = matched([blob(3, 1, down=8), blob(0, -2, across=8)], True)
    np.testing.assert_allclose(points, [(3, -2)] * 2, atol=0.3)


def test_a_pin_stays_put_against_its_votes():
    points, *_ = matched([blob(3, -2)] * 2, True, np.array([[1.0, 1], [np.nan, np.nan]]))
    np.testing.assert_allclose(points[0], (1, 1), atol=1e-6)
