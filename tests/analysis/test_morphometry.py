from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.linalg import orthogonal_procrustes

from shapevote import Recipe, ShapevoteError
from shapevote.analysis.morphometry import ShapeStatistics
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Curve

BASE = np.random.default_rng(0).uniform(-50, 50, (9, 2))
MODES = np.random.default_rng(1).normal(size=(3, 9, 2)) * np.array([3, 2, 1])[:, None, None]


def placed(shape, random):
    angle = random.uniform(-3, 3)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return shape @ turn * random.uniform(0.5, 2) + random.uniform(200, 400, 2)


def cohort(count, seed=0, shift=0):
    random = np.random.default_rng(seed)
    shapes = (
        BASE + np.tensordot(random.normal(size=(count, 3)), MODES, 1) + random.normal(0, 0.2, (count, 9, 2))
    )
    shapes[::2, 0] += shift
    return [Landmarks(str(number), placed(shape, random)) for number, shape in enumerate(shapes)]


@pytest.mark.parametrize("count", [12, 60])
def test_the_components_are_those_of_a_textbook_analysis_by_matrices(count):
    objects = cohort(count)
    shapes = np.array([each.points - each.points.mean(0) for each in objects])
    shapes /= (sizes := np.linalg.norm(shapes, axis=(1, 2)))[:, None, None]
    mean = shapes[0]
    for _ in range(20):
        shapes = np.array([each @ orthogonal_procrustes(each, mean)[0] for each in shapes])
        mean = shapes.mean(0)
    scores, lengths, _ = np.linalg.svd((shapes - mean).reshape(count, -1), full_matrices=False)
    found = ShapeStatistics(objects, Recipe())
    assert len(found.variances) == min(count - 1, 2 * 9 - 4)
    np.testing.assert_allclose(found.sizes, sizes)
    np.testing.assert_allclose(found.variances[:3], lengths[:3] ** 2 / (count - 1), rtol=0.05)
    assert all(abs(np.corrcoef(found.scores[:, n], scores[:, n])[0, 1]) > 0.999 for n in range(3))


@given(st.integers(0, 1000))
def test_pose_mirroring_and_the_pixels_shape_change_no_distance(seed):
    objects, random = cohort(10), np.random.default_rng(seed)
    flips, aspects = random.random(10) < 0.3, random.uniform(0.5, 2, 10)
    moved = [
        replace(
            each, points=placed(each.points * (1 - 2 * flip, 1), random) / (1, aspect), pixel_aspect=aspect
        )
        for each, flip, aspect in zip(objects, flips, aspects, strict=True)
    ]
    found = ShapeStatistics(moved, Recipe())
    np.testing.assert_allclose(found.distances, ShapeStatistics(objects, Recipe()).distances, atol=1e-8)
    assert len(set(found.mirrored ^ flips)) == 1 and found.mirrored.sum() <= 5


def test_sliding_removes_where_points_lie_along_an_outline_but_not_its_form():
    random = np.random.default_rng(0)
    widths, angles = (
        random.uniform(0.5, 0.7, (30, 1)),
        (np.arange(40) + random.normal(0, 0.3, (30, 40))) * np.pi / 20,
    )
    objects = [
        Landmarks(str(n), each)
        for n, each in enumerate(100 * np.stack([np.cos(angles), widths * np.sin(angles)], -1))
    ]
    fixed, slid = (
        ShapeStatistics(
            objects,
            Recipe(
                points=tuple(map(str, range(40))),
                curves=(Curve(tuple(range(40)), closed=True, sliding=sliding),),
            ),
        )
        for sliding in (False, True)
    )
    assert fixed.shares[0] < 0.7 and slid.shares[0] > 0.99
    assert abs(np.corrcoef(slid.scores[:, 0], widths[:, 0])[0, 1]) > 0.99


def test_groups_differ_only_when_they_do_and_a_persons_copies_count_once():
    groups = ["a", "b"] * 15
    assert ShapeStatistics(cohort(30, shift=15), Recipe(), groups).tests[0].p_value == 0.001
    by_chance = [ShapeStatistics(cohort(30, seed), Recipe(), groups) for seed in range(40)]
    assert stats.kstest([each.tests[0].p_value for each in by_chance], "uniform").pvalue > 0.01
    sizes = np.log(by_chance[0].sizes)
    assert by_chance[0].tests[1].p_value == pytest.approx(
        stats.f_oneway(sizes[::2], sizes[1::2]).pvalue, abs=0.05
    )
    twice = ShapeStatistics(
        [replace(each, object=side) for side in "lr" for each in cohort(30)], Recipe(), groups * 2
    )
    assert (twice.tests[0].people, twice.tests[0].p_value) == (30, by_chance[0].tests[0].p_value)
    three = ShapeStatistics(cohort(30, shift=15), Recipe(), ["a", "b", "a", "c"] * 7 + ["", ""]).tests[2:]
    assert [(each.groups, each.p_value < 0.01) for each in three] == [
        (("a", "b"), True),
        (("a", "c"), True),
        (("b", "c"), False),
    ]


def test_what_cannot_be_used_is_left_out_with_its_reason_and_a_swap_is_an_outlier():
    objects = cohort(20)
    for each in objects[:10]:
        each.points[8] = np.nan
    objects[0].points[2] = np.nan
    objects[1] = replace(objects[1].emptied("review"), rejection="implant")
    objects[2] = replace(objects[2], duplicate_of="3")
    objects[3] = replace(objects[3], status="review")
    objects[4].points[:2] = objects[4].points[1::-1].copy()
    found = ShapeStatistics(objects, Recipe(), ok_only=True)
    assert [reason for _, reason in found.left_out] == [
        "a point is missing",
        "rejected",
        "a duplicate",
        "needs review",
    ]
    assert (found.absent_points, found.distances.argmax(), found.outliers[0]) == (["8"], 0, True)
    for few, cause in ((objects[:3], "need 3 objects"), (objects[-1:] * 4, "the same shape")):
        with pytest.raises(ShapevoteError, match=cause):
            ShapeStatistics(few, Recipe())
