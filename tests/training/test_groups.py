import numpy as np
import pytest
from engine_samples import FINE, knees, mean_error_px, relabelled, small_model, small_recipe
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace as amend

from shapevote import Recipe, ShapevoteError, train
from shapevote.core.recipe import Curve
from shapevote.io.model_file import model_to_bytes
from shapevote.training.groups import choose_groups, group_modes


def groups_for(count, curves=(), **stage):
    mean = np.random.default_rng(count).normal(size=(count, 2)) @ [1, 1j]
    return choose_groups(
        Recipe(points=tuple(map(str, range(count))), curves=curves), amend(FINE, **stage), mean
    )


def test_groups_run_along_curves_with_half_overlap():
    assert groups_for(7, (Curve(tuple(range(7))),), group_size=4) == [
        [0, 1, 2, 3],
        [2, 3, 4, 5],
        [3, 4, 5, 6],
    ]
    ring = Curve((5, 4, 3, 2, 1, 0), closed=True)
    assert groups_for(6, (ring,), group_size=4) == [[5, 4, 3, 2], [3, 2, 1, 0], [1, 0, 5, 4]]


def test_listed_groups_are_kept_and_the_other_points_stand_alone():
    assert groups_for(5, groups=((0, "3"), (3, 4, 0))) == [[0, 3], [3, 4, 0], [1], [2]]


@given(st.integers(2, 40), st.integers(1, 12), st.integers(2, 40), st.booleans())
def test_every_point_gets_a_full_group_and_few_get_many(count, size, curve_length, closed):
    size, curve = min(size, count), Curve(tuple(range(min(curve_length, count))), closed=closed)
    groups = groups_for(count, (curve,), group_size=size)
    assert {len(set(group)) for group in groups} == {size} and len(groups) <= 2 * count / size + 3
    assert {point for group in groups for point in group} == set(range(count))


def test_without_curves_near_points_share_a_group():
    clusters = np.r_[np.arange(4), 100 + np.arange(4)] - 50 + 0j
    groups = choose_groups(Recipe(points=tuple("abcdefgh")), amend(FINE, group_size=3), clusters)
    assert all(np.ptp(clusters[group].real) < 4 for group in groups)


def test_a_groups_modes_are_translation_and_those_that_move_half_a_pixel():
    stretch, bend, shift = np.random.default_rng(0).normal(size=(3, 400, 1))
    shapes = np.array([-9, 0, 9]) + 2 * stretch * [-1, 0, 1] + 0.2j * bend * [1, -2, 1] + 5 * shift
    modes, deviations = group_modes(shapes)
    assert np.array_equal(modes[:2], [[1] * 3, [1j] * 3]) and len(modes) == 3
    np.testing.assert_allclose(abs(modes[2]) * deviations[0], [2, 0, 2], atol=0.15)


@pytest.mark.parametrize(("size", "limit_px"), [(2, 2.2), (4, 2.8), (12, 4.5)])
def test_larger_groups_make_smaller_models_that_still_fit(size, limit_px):
    model = train(knees(), small_recipe({"iterations": 2}), group_size=size)
    assert mean_error_px(model) < limit_px and model.chain.stages[-1].members.shape[1] == size
    assert size == 2 or len(model_to_bytes(model)) < len(model_to_bytes(small_model()))


def test_listed_groups_of_different_sizes_train():
    groups = (("lateral_condyle", "lateral_plateau"), (5, 10, 11))
    model = train(knees(), small_recipe({"groups": groups, "iterations": 2}))
    assert model.chain.stages[-1].members[:3].tolist() == [[1, 6, -1], [5, 10, 11], [0, -1, -1]]
    assert mean_error_px(model) < 2


def never_together(number, points):
    points[number % 2] = np.nan
    return points


@pytest.mark.parametrize(
    ("stage", "group_size", "cause"),
    [
        ({}, 0, "from 1 to 12"),
        ({}, 13, "from 1 to 12"),
        ({"group_size": 13}, None, r"`stages\[0\].group_size` is more than the 12 points"),
        ({"groups": ((2, 99),)}, None, r"`stages\[0\].groups` names the unknown point 99"),
        ({"groups": ((0, 1),)}, None, "no example has all of these points, which share a group: 0, 1"),
    ],
)
def test_groups_that_cannot_work_are_refused_before_any_tree_grows(stage, group_size, cause):
    data, activities = relabelled(knees(), never_together), set()
    with pytest.raises(ShapevoteError, match=cause):
        train(data, small_recipe(stage), group_size=group_size, progress=lambda *a: activities.add(a[2]))
    assert activities <= {"reading images"}
