from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.pose import Pose
from shapevote.search.column import STEPS, _max_marginals, best_sequences, column_through, naming_gains
from shapevote.search.line import _best_path


@given(st.integers(0, 999), st.integers(2, 4))
def test_viterbi_agrees_with_trying_every_sequence(seed, parts):
    rng, length, shortest, choices = np.random.default_rng(seed), 13, 2, 3
    gains, links = rng.normal(size=(parts, length)), rng.normal(size=(parts - 1, choices, choices))
    expected = np.full(gains.shape, -np.inf)
    for first, *gaps in product(range(length), *[range(choices)] * parts):
        own = np.arange(parts), first + np.cumsum([0, *(shortest + gap for gap in gaps[1:])])
        if own[1][-1] < length:
            worth = gains[own].sum() + links[np.arange(parts - 1), gaps[:-1], gaps[1:]].sum()
            expected[own] = np.maximum(expected[own], worth)
    found = _max_marginals(gains.astype(np.float32), links.astype(np.float32), shortest)
    np.testing.assert_allclose(np.where(found < -1e20, -np.inf, found), expected, atol=1e-5)


def test_an_unseen_part_is_placed_between_its_neighbours():
    gains = np.zeros((3, 6 * STEPS))
    gains[0, 10] = gains[2, 10 + 2 * STEPS] = 20
    assert best_sequences(gains, np.zeros(2)).argmax(axis=1).tolist() == [10, 10 + STEPS, 10 + 2 * STEPS]


@given(st.floats(-1, 1), st.floats(5, 200))
def test_a_straight_row_gives_an_even_line_that_runs_on_past_its_ends(angle, size):
    zoom, gap = size * np.exp(1j * angle), 0.8j
    column = column_through([Pose(zoom, 30 + 5j + part * gap * zoom) for part in range(5)], gap, 2)
    along = (column.centres - (30 + 5j)) / (gap * zoom)
    assert abs(along.imag).max() < 0.01 and along[0].real < -2 and along[-1].real > 6
    np.testing.assert_allclose(np.diff(along.real)[:-1], 1 / STEPS, rtol=0.01)
    np.testing.assert_allclose(column.zooms, zoom, rtol=0.01)


@given(st.integers(0, 999))
def test_naming_gains_count_each_stretch_once(seed):
    looks, parts = np.random.default_rng(seed).normal(size=(5, 8 * STEPS)), np.arange(3)

    def excess(first):
        positions = first + STEPS * parts
        names = np.searchsorted(np.r_[positions - STEPS // 2, positions[-1] + STEPS // 2], range(8 * STEPS))
        return naming_gains(looks)[parts, positions].sum() - looks[names, range(8 * STEPS)].sum() / STEPS

    assert np.isclose(excess(STEPS), excess(4 * STEPS + 5))


def test_the_line_follows_a_sharp_bend_across_a_faint_stretch_and_no_further():
    rows = np.arange(5, 45)
    columns = np.rint(15 + 10 * np.sin(rows / 6)).astype(int)
    gains = np.full((50, 30), -0.4, np.float32)
    gains[rows, columns] = np.where((rows > 20) & (rows < 24), -0.1, 0.6)
    path, first = _best_path(gains)
    assert first == 5 and path.tolist() == columns.tolist()
