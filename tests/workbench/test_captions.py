from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.recipe import Recipe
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
