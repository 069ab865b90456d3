import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapevote import Recipe, measure
from shapevote.core.measures import Measure
from shapevote.core.pose import to_pairs
from shapevote.core.recipe import Curve

RING = tuple(f"ring_{n}" for n in range(16))
RECIPE = Recipe(
    points=(*RING, "a", "b", "c"),
    curves=(Curve(RING, "ring", closed=True), Curve(("a", "b", "c"), "floor")),
    measures=(
        Measure("area", area=("ring",)),
        Measure("perimeter", path=("ring",)),
        Measure("width", extent=("ring",), along=("a", "c")),
        Measure("centre", circle_centre=("ring_13:ring_3",)),
        Measure("radius", circle_radius=("ring_13:ring_3",)),
        Measure("height", to_line=("centre", "a", "c")),
        Measure("depth", to_line=("b", "ring_0", "ring_8"), towards="ring_12"),
        Measure("gap", gap=("ring", "floor")),
        Measure("reach", gap=("ring", "a")),
    ),
)


def scene(floor=30):
    ring = 20 * np.exp(2j * np.pi * (np.arange(16) + 0.5) / 16)
    return np.append(ring, np.array([-40, 3, 40]) + 1j * floor)


def values(places, recipe=RECIPE, **geometry):
    return {each.name: each for each in measure(to_pairs(places), recipe, **geometry)}


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(-3, 3), st.booleans(), st.floats(0.5, 2))
def test_values_follow_the_smooth_curve_however_the_film_lies(angle, mirrored, aspect):
    places = (scene().conj() if mirrored else scene()) * np.exp(1j * angle) + 100
    found = values(places.real + 1j * places.imag / aspect, spacing=(0.5 * aspect, 0.5))
    tilt = np.pi / 16
    expected = {
        "area": 100 * np.pi,
        "perimeter": 20 * np.pi,
        "width": 20,
        "radius": 10,
        "height": 15,
        "depth": -(30 * np.cos(tilt) - 3 * np.sin(tilt)) / 2,
        "gap": 5,
        "reach": 15,
    }
    assert {name: each.value for name, each in found.items()} == pytest.approx(expected, rel=0.004)
    assert found["area"].unit == "mm2"


def test_curves_that_cross_have_no_gap():
    assert values(scene(floor=7))["gap"].value == 0


def test_a_missing_point_empties_what_depends_on_it_and_is_named():
    places = scene()
    places[6] = np.nan
    found = values(places)
    assert np.isnan(found["area"].value) and found["gap"].note == "ring_6 is missing"
    assert found["radius"].value == pytest.approx(20) and found["area"].unit == "px2"


@pytest.mark.parametrize("turn", [0.2, 0.2 + np.pi / 2])
def test_an_extent_can_keep_to_the_nearer_axis_of_the_image(turn):
    span = Measure("span", extent=("a", "b"), along=("a", "b"), image_axis=True)
    found = values(np.array([0, 10]) * np.exp(1j * turn), Recipe(points=("a", "b"), measures=(span,)))
    assert found["span"].value == pytest.approx(10 * np.cos(0.2))


def test_each_part_has_its_own_curve():
    recipe = Recipe(
        points=("a", "b", "c", "d"),
        parts=("P", "Q"),
        curves=(Curve((0, 1, 2, 3), "body", closed=True),),
        measures=(Measure("size", area=("body",)), Measure("disc", gap=("body", "next.body"))),
    )
    square = np.array([0, 2, 2 + 2j, 2j])
    found = values(np.append(square, 2 * square + 5j), recipe)
    assert {name: each.value for name, each in found.items()} == {"P.size": 4, "P.disc": 3, "Q.size": 16}


def test_a_gap_needs_only_what_is_in_view_of_a_curve_that_runs_off_the_image():
    curves = (RECIPE.curves[0], Curve(("a", "b", "c"), "floor", to_edge=True))
    measures = (Measure("gap", gap=("ring", "floor")), Measure("length", path=("floor",)))
    places = scene()
    places[-1] = np.nan
    found = values(places, Recipe(points=RECIPE.points, curves=curves, measures=measures))
    assert found["gap"].value == pytest.approx(10, rel=0.01) and np.isnan(found["length"].value)
