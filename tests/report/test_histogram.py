import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.report.histogram import Histogram


def filled(values, unit="mm"):
    histogram = Histogram("length", unit)
    for value in values:
        histogram.add(value, ok=True)
    return histogram


@given(st.lists(st.integers(-(10**8), 10**8).map(lambda whole: whole / 1000), min_size=1))
def test_each_value_is_counted_in_its_own_bar(values):
    bars = filled(values).bars()
    assert len(bars) <= 40
    assert [bar.ok for bar in bars] == [sum(bar.low <= value < bar.high for value in values) for bar in bars]
    assert sum(bar.size for bar in bars) == len(values)


def test_many_values_agree_with_numpy():
    values = np.random.default_rng(0).normal(80, 5, 20_000).round(4)
    bars = filled(values.tolist()).bars()
    assert len(bars) > 15
    assert [bar.ok for bar in bars] == np.histogram(values, [*(b.low for b in bars), bars[-1].high])[
        0
    ].tolist()


def test_a_grade_has_a_bar_of_its_own():
    assert [(bar.low, bar.ok) for bar in filled([0, 0, 3, 1], "grade").bars()] == [
        (0, 2),
        (1, 1),
        (2, 0),
        (3, 1),
    ]
