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


def test_the_interval_holds_the_true_icc_about_nineteen_times_in_twenty():
    rng = np.random.default_rng(0)
    tables = (
        rng.normal(0, 3, (1000, 30, 1)) + rng.normal(0, 0.2, (1000, 1, 2)) + rng.normal(0, 1, (1000, 30, 2))
    )
    results = [agreement(*table.T) for table in tables]
    assert 0.93 < np.mean([each.icc_low < 9 / 10.04 < each.icc_high for each in results]) < 0.97


def test_the_icc_and_its_interval_are_those_of_pingouin():
    """The figures are its ICC(A,1) for this table."""
    rng = np.random.default_rng(1)
    table = rng.normal(0, 3, (6, 1)) + rng.normal(0, 1, (6, 2)) + (0, 2)
    assert agreement(*table.T)[-3:] == pytest.approx((0.68171481, -0.02269568, 0.95458577), abs=1e-7)
