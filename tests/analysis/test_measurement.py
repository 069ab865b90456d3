import itertools
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote import Recipe, ShapevoteError, load_recipe, measure, read_dataset
from shapevote.analysis.measurement import measure_many
from shapevote.core.landmarks import LEVELS_IN_DOUBT, Landmarks
from shapevote.core.measures import Measure

CEPH, DXA, AP = (load_recipe(name) for name in ("ceph", "spine-dxa", "spine-ap"))
seeds = st.integers(0, 2**32 - 1)


def by_name(*arguments, **options):
    return {each.name: each for each in measure(*arguments, **options)}


def on_points(points, *measures, **options):
    recipe = Recipe(points=tuple("abcdefgh"[: len(points)]), measures=measures)
    return by_name(np.array(points, float), recipe, **options)


def lateral_spine(**heights):
    """Vertebrae 30 high, but for those given as (anterior, middle, posterior)."""
    points = np.zeros((13, 38, 2))
    for level, name in enumerate(DXA.parts):
        for x, (upper, lower), height in zip(
            (40, 20, 0), ((10, 19), (5, 24), (0, 29)), heights.get(name, (30, 30, 30)), strict=True
        ):
            points[level, [upper, lower]] = (x, 40 * level), (x, 40 * level + height)
    return points.reshape(-1, 2)


def frontal_spine(tilts_deg):
    corners = np.array([-20 - 10j, 20 - 10j, -20 + 10j, 20 + 10j])
    spine = corners * np.exp(1j * np.radians(tilts_deg))[:, None] + 30j * np.arange(17)[:, None]
    return np.c_[spine.real.ravel(), spine.imag.ravel()]


def test_each_operation_on_a_right_triangle():
    values = on_points(
        [(0, 0), (4, 0), (4, 3)],
        Measure("mid", midpoint=("a", "c")),
        Measure("centre", circle_centre=(0, 1, 2)),
        Measure("apart", distance=("mid", "centre")),
        Measure("r", circle_radius=(0, 1, 2)),
        Measure("ac", distance=("a", "c")),
        Measure("around", path=(0, 1, 2)),
        Measure("corner", angle=(0, 1, 2)),
        Measure("both", sum=("ac", "around")),
        Measure("detour", difference=("around", "ac")),
        Measure("share", ratio=("r", "ac")),
        Measure("half", ratio=("ac", 2)),
        Measure("longest", greatest=("r", "around", "ac")),
        Measure("sharp", grade="corner", at_most=(90, 100), under=(90,)),
    )
    expected = {"apart": 0, "r": 2.5, "ac": 5, "around": 7, "corner": 90, "both": 12, "detour": 2}
    expected |= {"share": 0.5, "half": 2.5, "longest": 7, "sharp": 2}
    assert {name: each.value for name, each in values.items()} == pytest.approx(expected)
    assert [values[name].unit for name in ("half", "corner", "share", "sharp")] == [
        "px",
        "deg",
        "ratio",
        "grade",
    ]
    assert values["longest"].note == "around"


@given(seeds)
def test_a_circle_is_recovered_from_an_arc(seed):
    rng = np.random.default_rng(seed)
    radius, angles = rng.uniform(5, 200), rng.uniform(0, 6) + np.linspace(0, rng.uniform(0.5, 5), 6)
    points = rng.uniform(0, 3000, 2) + radius * np.c_[np.cos(angles), np.sin(angles)]
    assert on_points(points, Measure("r", circle_radius=tuple(range(6))))["r"].value == pytest.approx(radius)


@pytest.mark.parametrize("recipe", [CEPH, DXA, AP, load_recipe("hand")], ids=lambda recipe: recipe.name)
@given(seed=seeds, mirrored=st.booleans())
def test_values_survive_turning_mirroring_and_non_square_pixels(recipe, seed, mirrored):
    rng = np.random.default_rng(seed)
    mm = rng.uniform(0, 200, (len(recipe.point_names), 2))
    turned = (mm @ [1, 1j]) * np.exp(1j * rng.uniform(0, 7))
    row, column = rng.uniform(0.1, 1, 2)
    pixels = np.c_[turned.real * (-1 if mirrored else 1) / column, turned.imag / row]
    plain = measure(mm, recipe, 1.0)
    with_spacing, without = (
        measure(pixels, recipe, (row, column)),
        measure(pixels, recipe, None, row / column),
    )
    for expected, physical, unscaled in zip(plain, with_spacing, without, strict=True):
        assert (physical.unit, physical.note) == (expected.unit, expected.note)
        assert unscaled.unit == expected.unit.replace("mm", "px")
        scaled = unscaled.value * (column if unscaled.unit == "px" else 1)
        np.testing.assert_allclose([physical.value, scaled], expected.value, atol=1e-7)


@pytest.mark.parametrize("palate_deg", [-6, 0, 6])
def test_kims_indicators_follow_their_clinical_signs(palate_deg):
    # Facing right, with a level Frankfort plane. B lies 5 degrees behind A; the jaw slopes down by 25.
    place = {"sella": (-70, 10), "nasion": (0, 0), "porion": (-90, 30), "orbitale": (-15, 30), "A": (0, 60)}
    place |= {"B": (-40 * math.tan(math.radians(5)), 100), "menton": (-10, 120), "PNS": (-50, 50)}
    place |= {"gonion": (-80, 120 - 70 * math.tan(math.radians(25)))}
    place |= {"ANS": (0, 50 + 50 * math.tan(math.radians(palate_deg)))}
    values = by_name(np.array([place.get(name, (0, 0)) for name in CEPH.points]), CEPH)
    assert values["ODI"].value == pytest.approx(70 + palate_deg)
    assert values["APDI"].value == pytest.approx(85 + palate_deg)
    assert values["SNA"].value == pytest.approx(90 - math.degrees(math.atan(1 / 7)))
    assert values["ANB"].value == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(("loss", "grade"), [(0.19, 0), (0.2, 1), (0.249, 1), (0.25, 2), (0.4, 2), (0.41, 3)])
def test_grades_at_their_thresholds(loss, grade):
    low = 30 * (1 - loss)
    values = by_name(
        lateral_spine(T4=(low,) * 3, T8=(low, 30, 30), L1=(30, low, 30), L4=(low,) * 3), DXA, 0.3
    )
    assert [values[f"{name}.grade"].value for name in ("T4", "T8", "L1", "L4", "T5")] == [grade] * 4 + [0]
    assert values["T8.least_ratio"].note == "T8.wedge_ratio"
    assert values["L4.least_ratio"].note == "L4.crush_ratio"


def test_a_missing_point_empties_only_what_needs_it():
    points = lateral_spine(T6=(20, 20, 20))
    points[: 2 * 38] = points[9 * 38 + 5] = np.nan
    values = by_name(points, DXA)
    assert math.isnan(values["L1.grade"].value)
    assert values["L1.grade"].note == "L1.upper_middle is missing"
    assert values["L1.wedge_ratio"].value == 1
    assert values["T6.grade"].value == 2
    assert "without T5.upper_posterior" in values["T6.grade"].note


def test_a_value_carries_the_largest_radius_of_its_own_points():
    radius = np.ones(494)
    radius[9 * 38 + 10], radius[9 * 38 + 1] = 7, 50
    values = by_name(lateral_spine(), DXA, radius=radius)
    names = ("L1.anterior_height", "L1.grade", "L1.posterior_height", "L2.grade")
    assert [values[name].radius for name in names] == [7, 7, 1, 1]


def test_undefined_values_are_empty_with_a_reason():
    measures = (
        Measure("r", circle_radius=(0, 1, 2)),
        Measure("turn", angle=(1, 0, 3)),
        Measure("none", distance=(0, 3)),
        Measure("ab", distance=(0, 1)),
        Measure("share", ratio=("ab", "none")),
        Measure("long", grade="ab", over=(2,)),
    )
    points = [(0, 0), (3, 3), (7, 7), (0, 0)]
    values = on_points(points, *measures)
    for name, reason in {"r": "on a line", "turn": "coincide", "share": "zero", "long": "spacing"}.items():
        assert math.isnan(values[name].value)
        assert reason in values[name].note
    assert on_points(points, *measures, spacing=0.5)["long"].value == 1


def test_cobb_angles_name_their_end_vertebrae():
    values = by_name(frontal_spine(np.interp(range(17), [0, 4, 10, 15, 16], [-8, 20, -25, 12, 5])), AP)
    assert {name: (round(each.value, 6), each.note) for name, each in values.items()} == {
        "cobb_main": (45, "T5 to T11"),
        "cobb_upper": (28, "T1 to T5"),
        "cobb_lower": (37, "T11 to L4"),
        "cobb_max": (45, "T5 to T11"),
    }


def test_a_single_curve_has_no_others():
    values = by_name(frontal_spine(np.linspace(-10, 10, 17)), AP)
    assert math.isnan(values["cobb_upper"].value)
    assert values["cobb_upper"].note == "no opposite bend before cobb_main"


@given(seeds)
def test_cobb_angles_match_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    points = frontal_spine(rng.normal(0, 15, 17)) + rng.normal(0, 2, (68, 2))
    corners = points.reshape(17, 4, 2)
    upper, lower = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 2]
    values = by_name(points, AP)
    uppers, lowers, middles = (
        np.degrees(np.arctan2(*each.T[::-1])) for each in (upper, lower, upper + lower)
    )
    tilts, pairs = (uppers + lowers) / 2, list(itertools.combinations(range(17), 2))

    def is_one_curve(i, j):
        way = np.sign(lowers[j] - uppers[i])
        return all(way * (tilts[a] - tilts[b]) <= 10 for a, b in itertools.combinations(range(i, j + 1), 2))

    assert values["cobb_max"].value == pytest.approx(np.ptp(middles))
    angles = [abs(lowers[j] - uppers[i]) for i, j in pairs if is_one_curve(i, j)]
    assert values["cobb_main"].value == pytest.approx(max(angles))


def test_the_main_cobb_angle_does_not_span_three_curves():
    values = by_name(frontal_spine(np.interp(range(17), [0, 5, 10, 16], [25, -10, 10, -20])), AP)
    assert (round(values["cobb_main"].value), values["cobb_main"].note) == (35, "T1 to T6")
    assert round(values["cobb_max"].value) == 45


def test_cobb_angles_say_which_vertebra_they_lack():
    points = frontal_spine(np.linspace(-8, 8, 17))
    points[-4:] = np.nan
    values = by_name(points, AP)
    assert (round(values["cobb_main"].value), values["cobb_main"].note) == (
        15,
        "T1 to L4 (without L5.upper_left)",
    )
    assert values["cobb_lower"].note == "no opposite bend after cobb_main"


@pytest.mark.parametrize(("other_doubt", "status"), [("", "ok"), ("; a second object is in view", "review")])
def test_a_value_that_needs_no_level_is_ok_when_only_the_levels_are_in_doubt(other_doubt, status):
    extra = (
        Measure("width", distance=("upper_left", "upper_right")),
        Measure("widest", greatest=("*.width",)),
        Measure("of_two", greatest=("T1.width", "T2.width")),
    )
    recipe = msgspec.structs.replace(AP, measures=AP.measures + extra)
    points = frontal_spine(np.linspace(-10, 10, 17))
    values = by_name(Landmarks("", points, status="review", message=LEVELS_IN_DOUBT + other_doubt), recipe)
    for name in ("cobb_main", "widest"):
        assert (values[name].status, values[name].note) == (status, "the levels are not sure")
    assert values["T1.width"].status == values["of_two"].status == "review"


def test_many_at_once_match_one_by_one():
    points = np.random.default_rng(0).uniform(0, 500, (4, 68, 2))
    points[1], points[2, 9] = np.nan, np.nan
    spacings, aspects = [(0.2, 0.3), None, None, None], [1, 1, 1, 2]
    singly = [measure(each, AP, *size) for each, *size in zip(points, spacings, aspects, strict=True)]
    for together, alone in zip(measure_many(points, AP, spacings, aspects), singly, strict=True):
        assert [each.note for each in together] == [each.note for each in alone]
        np.testing.assert_allclose([each.value for each in together], [each.value for each in alone])


def test_wrong_points_or_spacing_are_refused():
    with pytest.raises(ShapevoteError, match="expected 19 points"):
        measure(np.zeros((37, 2)), CEPH)
    with pytest.raises(ShapevoteError, match="above zero"):
        measure(np.zeros((19, 2)), CEPH, 0)


def test_heights_and_grades_agree_with_nhanes(shared_data):
    data = np.load(shared_data / "vfa-outlines.npz")
    rows = measure_many(data["outlines"].reshape(828, -1, 2), DXA, [None] * 828, [1] * 828)
    heights, grades = (
        np.array([[each.value for each in row if each.name.endswith(name)] for row in rows])
        for name in (".posterior_height", ".grade")
    )
    assert np.abs(heights - data["heights"][..., 2]).mean() < 0.4
    assert (grades[data["grade"] > 0] > 0).mean() > 0.69
    assert (grades[data["grade"] == 0] == 0).mean() > 0.995


def test_real_cephalograms_have_usual_means(shared_data):
    rows = [by_name(each.points, CEPH) for each in read_dataset(shared_data / "ceph" / "train")]
    usual = {"SNA": (80, 85), "ANB": (0, 4), "FHI": (0.6, 0.7), "ODI": (62, 76), "APDI": (78, 90)}
    for name, (low, high) in usual.items():
        assert low < np.mean([row[name].value for row in rows]) < high
