from dataclasses import replace
from io import BytesIO

import numpy as np
import pydicom
import pytest

import shapevote
from shapevote.analysis.choices import shifted_choices
from shapevote.analysis.drawing import GRADE_COLOURS, drawings
from shapevote.analysis.measurement import measure
from shapevote.core.landmarks import LEVELS_IN_DOUBT, Landmarks
from shapevote.io.dicom_export import presentation_state
from shapevote.io.landmarks import read_landmarks


def scattered(recipe, seed=0):
    points = np.random.default_rng(seed).uniform(0, 500, (len(recipe.point_names), 2))
    return Landmarks("", points, spacing=(0.2, 0.1), pixel_aspect=2)


def values_of(each, recipe):
    return {value.name: value for value in measure(each, recipe)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["ceph", "hand", "spine-ap", "leg"])
def test_a_line_is_as_long_as_its_value_and_an_arc_turns_as_far(name, seed):
    recipe = shapevote.load_recipe(name)
    each = scattered(recipe, seed)
    for position, value in enumerate(measure(each, recipe)):
        if np.isnan(value.value):
            assert not drawings(each, recipe, [position])
            continue
        (drawn,) = drawings(each, recipe, [position])
        steps = np.diff(drawn.lines[-1], axis=0) @ (0.1, 0.2j)
        if value.unit == "mm":
            assert np.abs(steps).sum() == pytest.approx(value.value)
        elif value.unit == "deg" and sum(len(line) > 3 for line in drawn.lines) == 1:
            turn = np.angle(steps[1] / steps[0], deg=True) * len(steps)
            assert abs(turn) == pytest.approx(abs(value.value))


def test_a_vertebra_has_three_heights_in_the_colour_of_the_readers_grade(sample_data):
    recipe = shapevote.load_recipe("spine-dxa")
    each = read_landmarks(sample_data / "spines" / "landmarks.csv")[0]
    measured = values_of(each, recipe)["L1.grade"].value
    each = replace(each, choices={"L1.grade": "3", "L2.grade": "9"})
    values = values_of(each, recipe)
    assert (values["L1.grade"].value, values["L2.grade"].note) == (3, "")
    assert values["L1.grade"].note == f"measured as {measured:g}; chosen by the reader"
    overview = drawings(each, recipe)
    for part in recipe.parts:  # A crush ratio uses a neighbour's height, but must not take it over.
        assert sum(len(one.lines) for one in overview if one.name.startswith(f"{part}.")) == 3
    own = [one for one in overview if one.name.startswith("L1.")]
    assert {one.colour for one in own} == {GRADE_COLOURS[3]}
    assert [one.caption for one in own if one.caption] == ["L1.grade 3"]


def test_chosen_end_vertebrae_give_the_angle_and_bound_the_next_curve():
    recipe = shapevote.load_recipe("spine-ap")
    each = replace(scattered(recipe), choices={"cobb_main": "T5 to T9"})
    at = dict(zip(recipe.point_names, each.points @ (0.1, 0.2j), strict=True))
    turn = (at["T9.lower_right"] - at["T9.lower_left"]) / (at["T5.upper_right"] - at["T5.upper_left"])
    values = values_of(each, recipe)
    assert values["cobb_main"].value == pytest.approx(abs(np.angle(turn, deg=True)))
    assert values["cobb_main"].note == "T5 to T9; chosen by the reader"
    assert recipe.parts.index(values["cobb_lower"].note.split()[0]) >= recipe.parts.index("T9")
    assert np.isnan(values_of(each.emptied("review"), recipe)["cobb_main"].value)


def test_a_caption_names_no_end_vertebrae_when_the_levels_are_in_doubt():
    recipe = shapevote.load_recipe("spine-ap")
    sure = scattered(recipe)
    doubted = replace(sure, status="review", message=LEVELS_IN_DOUBT, origins=("model",) * 68)
    named, unnamed = (drawings(each, recipe)[0].caption for each in (sure, doubted))
    assert named == f"{unnamed}, {values_of(sure, recipe)['cobb_main'].note}"


def test_choices_stay_with_their_bones_when_the_levels_are_renamed():
    choices = {"cobb": "a to b", "other": "a to c", "a.grade": "1", "c.grade": "2"}
    shifted = {name: choice for name, choice in shifted_choices(choices, "abc", 1).items() if choice}
    assert shifted == {"cobb": "b to c", "b.grade": "1"}


def test_a_presentation_state_colours_grades_and_cuts_lines_at_the_edge(sample_data):
    each = read_landmarks(sample_data / "spines" / "landmarks.csv")[0]
    each = replace(each, points=each.points - (195, 0), choices={"L3.grade": "2"})
    source = sample_data / "spines" / each.image
    state = pydicom.dcmread(BytesIO(presentation_state(source, [each], shapevote.load_recipe("spine-dxa"))))
    layers = {one.GraphicLayer: one for one in state.GraphicAnnotationSequence}
    assert len(layers["GRADE_MIDDLE"].GraphicObjectSequence) == 2  # The third height is off the image.
    assert layers["GRADE_MIDDLE"].TextObjectSequence[0].UnformattedTextValue == "L3.grade 2"
    assert min(min(line.GraphicData) for line in layers["GRADE_NONE"].GraphicObjectSequence) == 0
