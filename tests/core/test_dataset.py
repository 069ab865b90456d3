import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote import Dataset, Example, Recipe, ShapevoteError
from shapevote.core.point_order import examples_for


def named(names, point_names=None):
    points = np.arange(2.0 * len(point_names or "abc")).reshape(-1, 2)
    return Dataset(tuple(Example(name, points, None) for name in names), point_names, "films")


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(0, 99))
def test_folds_are_even_and_keep_a_person_together(people, seed):
    dataset = named(f"site/{person}-{n}.png" for n, person in enumerate(people)).with_people(r"^(\d+)-")
    pairs = set(zip(people, dataset.folds(4, seed), strict=True))
    assert len(pairs) == len(set(people))
    assert np.ptp(np.bincount([fold for _, fold in pairs], minlength=4)) <= 1


def test_a_broken_person_pattern_is_named():
    with pytest.raises(ShapevoteError, match="no regular expression"):
        named(["a"]).with_people("(")


def test_points_are_matched_to_the_recipe_by_name():
    (example,) = examples_for(Recipe(points=("top_left", "b", "c")), named(["x"], ("C", "Top left")))
    np.testing.assert_array_equal(example.points, [[2, 3], [np.nan, np.nan], [0, 1]])


def test_too_few_unnamed_points_are_refused():
    with pytest.raises(ShapevoteError, match="films: has 3 points, but the recipe has 4"):
        examples_for(Recipe(points=tuple("wxyz")), named(["x"]))


@pytest.mark.parametrize(("from_headers", "people"), [(False, ["stated", "2"]), (True, ["1", "2"])])
def test_a_recipes_pattern_yields_to_a_stated_person_but_not_to_a_header(from_headers, people):
    examples = Example("1-a", None, None, person="stated"), Example("2-a", None, None)
    dataset = Dataset(examples, people_from_headers=from_headers).with_default_people(r"^(\d)-")
    assert [each.person for each in dataset] == people
