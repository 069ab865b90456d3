import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outline_samples import SHAPE, TURN, blob, dataset_of, drawn

from shapevote import Recipe, ShapevoteError
from shapevote.analysis.overlap import overlaps
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.recipe import Curve
from shapevote.outlines.curves import signed_area
from shapevote.outlines.masks import fill, masks, trace_mask
from shapevote.outlines.points import with_points
from shapevote.simulate.films import simulate_outlines


@pytest.fixture(scope="module")
def learnt():
    return with_points(dataset_of([[drawn(blob(n), seed=n)] for n in range(6)]))


def vertex_numbers(points, line):
    return abs(to_complex(points)[:, None] - line).argmin(1)


def slips(first, second):
    return abs((first - second + len(TURN) // 2) % len(TURN) - len(TURN) // 2)


@settings(max_examples=12)
@given(st.integers(10, 99), st.booleans(), st.floats(-np.pi, np.pi))
def test_points_correspond_from_any_start_direction_side_and_turn(learnt, seed, mirrored, angle):
    line = blob(seed, mirrored=mirrored, angle=angle)
    (example,) = with_points(dataset_of([[drawn(line, seed=seed)]]), learnt.recipe).dataset
    usual = vertex_numbers(learnt.dataset.examples[0].points, blob(0))
    assert slips(vertex_numbers(example.points, line), usual).max() <= 6
    assert overlaps(example.points, learnt.recipe, example.outlines)[0].dice > 0.99


def test_points_are_denser_where_the_outline_bends(learnt):
    points = to_complex(learnt.dataset.examples[0].points)
    spans = abs(np.roll(points, -1) - points)
    assert spans[abs(points - blob(0)[0]).argmin()] < 0.5 * spans.max()


def test_a_saved_recipe_gives_the_same_points_among_other_outlines(learnt):
    recipe = msgspec.toml.decode(msgspec.toml.encode(learnt.recipe), type=Recipe)
    again = with_points(dataset_of([[drawn(blob(n), seed=n)] for n in (3, 50)]), recipe)
    assert again.recipe == learnt.recipe
    np.testing.assert_array_equal(again.dataset.examples[0].points, learnt.dataset.examples[3].points)


def test_an_outline_that_fits_no_other_is_named_and_left_out(learnt):
    star = 200 + 200j + (60 + 35 * np.cos(7 * TURN)) * np.exp(1j * TURN)
    outlines = [[drawn(blob(n))] for n in range(4)] + [[drawn(star)], [drawn(blob(9), "bnoe")]]
    matched = with_points(dataset_of(outlines), learnt.recipe)
    assert [(each.name, each.message.split("'")[1]) for each in matched.odd] == [
        ("4.png", "bone"),
        ("5.png", "bnoe"),
    ]
    assert [bool(np.isnan(each.points).all()) for each in matched.dataset] == [False] * 4 + [True] * 2


def test_points_that_the_edge_has_cut_off_are_missing(learnt):
    line = blob(0, centre=455 + 200j)
    (example,) = with_points(
        dataset_of([trace_mask("bone", fill([drawn(line)], SHAPE))]), learnt.recipe
    ).dataset
    whole = learnt.dataset.examples[0].points + np.array([255, 0])
    assert np.isnan(example.points[whole[:, 0] > 506]).all() and (whole[:, 0] > 506).any()
    np.testing.assert_allclose(example.points[whole[:, 0] < 485], whole[whole[:, 0] < 485], atol=5)


def test_a_bone_that_always_runs_off_the_image_is_open_and_its_mask_reaches_the_edge():
    truths = [simulate_outlines((0, n))[0] for n in range(6)]
    shape = truths[0].image_shape
    matched = with_points(dataset_of([trace_mask("femur", fill([each], shape)) for each in truths]))
    (curve,) = matched.recipe.curves
    assert curve.to_edge and not curve.closed and not matched.odd
    for example in matched.dataset:
        assert overlaps(example.points, matched.recipe, example.outlines)[0].dice > 0.98
        assert masks(example.points, matched.recipe, shape)["femur"][0].sum() > 20


def two_blobs(seed, name="bone"):
    return [drawn(blob(seed, 370 + 200j, mirrored=True), name), drawn(blob(seed + 50, 120 + 200j), name)]


def test_pieces_that_every_image_has_are_one_object_with_one_mask():
    matched = with_points(dataset_of([two_blobs(n, "lungs") for n in range(4)]))
    assert [curve.name for curve in matched.recipe.curves] == ["lungs#1", "lungs#2"]
    example = matched.dataset.examples[0]
    assert example.points[0, 0] < 250 < example.points[-1, 0]
    (overlap,) = overlaps(example.points, matched.recipe, example.outlines)
    assert overlap.name == "lungs" and overlap.dice > 0.99


def test_a_second_outline_in_some_images_is_the_other_side(learnt):
    matched = with_points(dataset_of([two_blobs(1), [drawn(blob(2), "Bone")]]), learnt.recipe)
    assert [(each.name, each.object) for each in matched.dataset] == [
        ("0.png", "left"),
        ("0.png", "right"),
        ("1.png", ""),
    ]
    assert all(np.isfinite(each.points).all() for each in matched.dataset)


def test_landmarks_and_open_lines_come_along():
    lines = [blob(n) for n in range(4)]
    outlines = [[drawn(line), drawn(line[40:120] + 30j, "rim", n, False)] for n, line in enumerate(lines)]
    tips = [to_pairs(line[:1]) for line in lines]
    matched = with_points(dataset_of(outlines, tips, ("tip",)))
    assert matched.recipe.points[0] == "tip" and matched.recipe.regions == ["bone"]
    rim = matched.recipe.named_curves[1][1]
    ends = {
        vertex_numbers(e.points[rim[:1]], z + 30j)[0] for e, z in zip(matched.dataset, lines, strict=True)
    }
    assert ends in ({40}, {119})
    np.testing.assert_array_equal([each.points[:1] for each in matched.dataset], tips)


def test_examples_with_points_lend_theirs_to_those_with_outlines():
    recipe = Recipe(points=tuple(f"p{n}" for n in range(40)), curves=(Curve(tuple(range(40)), "bone", True),))
    points = [to_pairs(blob(n)[::6]) for n in range(3)] + [np.full((40, 2), np.nan)]
    matched = with_points(dataset_of([[], [], [], [drawn(blob(7))]], points), recipe)
    np.testing.assert_allclose(matched.dataset.examples[3].points, to_pairs(blob(7)[::6]), atol=5)
    with pytest.raises(ShapevoteError, match="no `template`"):
        with_points(dataset_of([[drawn(blob(7))]]), recipe)


def test_outlines_of_other_names_are_refused(learnt):
    with pytest.raises(ShapevoteError, match="its outlines are heart, but the recipe's are bone"):
        with_points(dataset_of([[drawn(blob(1), "heart")]]), learnt.recipe)


def test_a_recipe_that_never_mirrors_keeps_its_direction_on_a_mirrored_outline(learnt):
    mirrored = dataset_of([[drawn(blob(1, mirrored=True))]])
    recipes = learnt.recipe, msgspec.structs.replace(learnt.recipe, symmetry="symmetric")
    areas = [
        signed_area(to_complex(with_points(mirrored, each).dataset.examples[0].points)) for each in recipes
    ]
    assert areas[0] < 0 < areas[1]
