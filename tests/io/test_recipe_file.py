import msgspec
import pytest
from engine_samples import small_recipe
from hypothesis import given
from hypothesis import strategies as st

from shapevote import Recipe, ShapevoteError, load_recipe, save_recipe
from shapevote.io.recipe_file import bundled_recipes, save_choices

POINTS = 'points = ["a", "b", "c"]\n'
PARTS = 'parts = ["p", "q"]\n'


@pytest.mark.parametrize("name", bundled_recipes())
def test_bundled_recipes_load_and_survive_saving(name, tmp_path):
    recipe = load_recipe(name)
    save_recipe(recipe, tmp_path / "copy.toml")
    assert recipe.name == name and load_recipe(tmp_path / "copy.toml") == recipe


def test_a_file_saved_by_notepad(tmp_path):
    (tmp_path / "r.toml").write_bytes('name = "Štern"\r\n[[stages]]\r\nangle = 5\r\n'.encode("utf-8-sig"))
    recipe = load_recipe(tmp_path / "r.toml")
    assert (recipe.name, recipe.stages[0].angle) == ("Štern", 5)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("name = ", "line 1"),
        ("nmae = 'x'", "`nmae`"),
        ("symmetry = 'both'", "`symmetry`"),
        ("[[stages]]\n[[stages]]\ntress = 4", "`tress` - at `stages[1]`"),
        ("[[stages]]\ntrees = 0", "`stages[0].trees`"),
        ("[[stages]]\ntrees = 'four'", "`stages[0].trees`"),
        ("[[stages]]\nscale = nan", "`stages[0].scale`"),
        ("[[stages]]\nmin_leaf = 100000000000000000000", "`stages[0].min_leaf`"),
        ("[[stages]]\nvoting = 'loud'", "`stages[0].voting`"),
        ("[detector]\nstep = 60", "`detector.step`"),
        ("[detector]\nsizes = [0.9, 0.2]", "`sizes`"),
        ("[detector]\nusual_sizes = [0.9, 0.2]", "`usual_sizes`"),
        ("points = ['a', 'a']", "`points` holds 'a' twice"),
        ("parts = ['p']", "`parts`"),
        (PARTS + "paired = true", "`paired`"),
        ("[sequence]", "`sequence` needs `parts`"),
        (PARTS + "[[sequence.guide]]\npoints = ['x']", "`sequence.guide[0].points`"),
        (PARTS + "[[sequence.guide]]\ngroup_size = 5", "`sequence.guide[0].group_size`"),
        (POINTS + "mirror_pairs = [['a', 'z']]", "`mirror_pairs` names the unknown point 'z'"),
        (POINTS + "mirror_pairs = [[0, 1], [1, 2]]", "`mirror_pairs` names a point twice"),
        (POINTS + "mirror_pairs = [[0, 1]]\nsymmetry = 'asymmetric'", "`mirror_pairs`"),
        (POINTS + "reference = { pairs = [[0, 3]] }", "`reference.pairs`"),
        (POINTS + "curves = [{ points = ['a'] }]", "`curves[0].points`"),
        (POINTS + "curves = [{ points = ['a', 0] }]", "`curves[0].points` names a point twice"),
        (POINTS + "[[stages]]\npoints = ['a']", "`stages[0].points`: the last stage"),
        (POINTS + "[[stages]]\npoints = ['a']\ngroup_size = 2\n[[stages]]", "`stages[0].group_size`"),
        (POINTS + "[[stages]]\ngroups = [[0, -1]]", "`stages[0].groups`"),
    ],
)
def test_errors_name_the_file_and_the_key(tmp_path, text, key):
    path = tmp_path / "mine.toml"
    path.write_text(text + "\n")
    with pytest.raises(ShapevoteError) as caught:
        load_recipe(path)
    message = str(caught.value)
    assert message.startswith(str(path)) and key in message and "\n" not in message


def test_a_missing_recipe_lists_the_bundled_ones():
    with pytest.raises(ShapevoteError, match=r"hnad: no such file.*ceph.*hand"):
        load_recipe("hnad")


@given(st.integers(0, 2000), st.integers(0, 12), st.binary(max_size=4) | st.sampled_from([b"-", b"9", b'"']))
def test_any_damage_gives_a_recipe_or_one_line(tmp_path_factory, start, length, inserted):
    text, path = msgspec.toml.encode(load_recipe("spine-ap")), tmp_path_factory.mktemp("recipe") / "r.toml"
    path.write_bytes(text[:start] + inserted + text[start + length :])
    try:
        assert isinstance(load_recipe(path), Recipe)
    except ShapevoteError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


def test_chosen_settings_never_replace_an_edited_file(tmp_path):
    model, recipe = tmp_path / "knee.shapevote", small_recipe()
    first = save_choices(recipe, model)
    assert save_choices(recipe, model) == first == tmp_path / "knee.recipe.toml"
    first.write_text("# edited")
    assert load_recipe(save_choices(recipe, model)) == recipe and first.read_text() == "# edited"
