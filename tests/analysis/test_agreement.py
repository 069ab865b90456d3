import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.analysis.agreement import agreement


@given(st.integers(0, 2**32 - 1), st.integers(3, 40))
def test_icc_matches_a_two_way_analysis_of_variance(seed, n):
    rng = np.random.default_rng(seed)
    table = rng.normal(0, 3, (n, 1)) + rng.normal(0, 1, (1, 2)) + rng.normal(0, 1, (n, 2))
    table -= table.mean()
    rows, columns = 2 * (table.mean(1) ** 2).sum(), n * (table.mean(0) ** 2).sum()
    error = ((table**2).sum() - rows - columns) / (n - 1)
    rows /= n - 1
    assert agreement(*table.T).icc == pytest.approx(
        (rows - error) / (rows + error + 2 * (columns - error) / n)
    )


def test_bias_and_limits_count_what_was_missed():
    result = agreement(np.array([11, 22, 33, np.nan, 5]), np.array([10, 20, 30, 40, np.nan]))
    assert result[:6] == pytest.approx((3, 1, 2, 2 - 1.96, 2 + 1.96, 2))


def test_too_few_or_equal_values_leave_figures_undefined():
    assert np.isnan(agreement(np.array([np.nan]), np.ones(1)).bias)
    assert np.isnan(agreement(np.zeros(1), np.ones(1)).lower_limit)
    assert np.isnan(agreement(np.zeros(4), np.zeros(4)).icc)
