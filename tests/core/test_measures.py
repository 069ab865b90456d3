import pytest

from shapevote import ShapevoteError, load_recipe
from shapevote.analysis.sheet import plan_for


def recipe_with(tmp_path, measures, parts="[]"):
    path = tmp_path / "own.toml"
    known = '{name="ab", distance=["a","b"]}, {name="turn", angle=["a","b","c"]}'
    path.write_text(f'points = ["a","b","c"]\nparts = {parts}\nmeasures = [{known}, {measures}]')
    return load_recipe(path)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("hidden=true", "exactly one of"),
        ('distance=["a","b"], path=["a","b"]', "exactly one of distance, path"),
        ('distance=["a"]', "takes 2 entries"),
        ('distance=["a","z"]', "'z'"),
        ("distance=[0,3]", "names 3"),
        ('distance=["a","ab"]', "works on points"),
        ('sum=["ab","a"]', "works on measures"),
        ('sum=["ab","turn"]', "cannot mix angle with length"),
        ('sum=["ab","m"]', "earlier measure"),
        ("sum=[1,2]", "at least one measure"),
        ('ratio=[1,"ab"]', "divide a constant"),
        ('grade="ab"', "needs thresholds"),
        ('distance=["a","b"], towards=0', "goes only with `angle`"),
        ('greatest_angle=["a","b","a","c"]', "`parts`"),
        ('ratio=["ab","next.ab"]', "'next.ab'"),
    ],
)
def test_a_measure_that_cannot_work_is_refused_by_name(tmp_path, keys, cause):
    with pytest.raises(ShapevoteError, match=r"own\.toml: `measures\[2\]` \(m\)") as caught:
        recipe_with(tmp_path, f'{{name="m", {keys}}}')
    assert cause in str(caught.value)


def test_a_name_is_used_once(tmp_path):
    with pytest.raises(ShapevoteError, match="must differ"):
        recipe_with(tmp_path, '{name="ab", distance=["a","c"]}')


def test_measures_repeat_over_parts_unless_they_name_them(tmp_path):
    measures = """
        {name="gap", distance=[0, "next.a"]},
        {name="span", distance=["P.a", "R.b"]},
        {name="widest", greatest=["*.gap"]},
        {name="share", ratio=["ab", "span"], hidden=true}"""
    assert plan_for(recipe_with(tmp_path, measures, '["P","Q","R"]')).names == [
        *("P.ab", "P.turn", "P.gap", "Q.ab", "Q.turn", "Q.gap", "R.ab", "R.turn"),
        *("span", "widest"),
    ]


def test_a_curve_is_refused_where_a_point_is_wanted(tmp_path):
    path = tmp_path / "own.toml"
    path.write_text(
        'points = ["a","b","c"]\ncurves = [{name="rim", points=[0,1,2]}]\n'
        'measures = [{name="m", distance=["rim","a"]}]'
    )
    with pytest.raises(ShapevoteError, match="cannot take the curve 'rim'"):
        load_recipe(path)
