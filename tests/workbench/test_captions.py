from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.recipe import Recipe
from shapevote.io.landmarks import read_landmarks
from shapevote.io.recipe_file import load_recipe
from shapevote.workbench.captions import LINE_PX, captions


@given(st.integers(0, 1000))
def test_only_the_current_points_name_may_cover_another_point(seed):
    points, names = (
        np.random.default_rng(seed).uniform(0, 300, (20, 2)),
        tuple(f"point_{n}" for n in range(20)),
    )
    current, *others = captions(SimpleNamespace(recipe=Recipe(points=names), names=names, current=7), points)
    assert current.text == "point_7" and others
    for each in others:
        apart = np.abs(points - points[each.number] - each.offset_px)
        assert each.text == names[each.number] and (apart > (each.width_px / 2, LINE_PX / 2)).any(1).all()


def test_every_vertebra_is_named_level_with_its_middle(sample_data):
    recipe, points = (
        load_recipe("spine-dxa"),
        read_landmarks(sample_data / "spines" / "landmarks.csv")[0].points,
    )
    points = points * 500 / np.ptp(points[:, 1])
    _, *named = captions(SimpleNamespace(recipe=recipe, names=recipe.point_names, current=0), points)
    assert tuple(each.text for each in named) == recipe.parts
    heights = [points[each.number, 1] + each.offset_px[1] for each in named]
    np.testing.assert_allclose(heights, points[:, 1].reshape(13, -1).mean(1))
