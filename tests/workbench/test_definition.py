import pytest

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Curve, Recipe
from shapevote.io.recipe_file import load_recipe
from shapevote.io.table import read_table
from shapevote.workbench.definition import Definition
from shapevote.workbench.export import export
from shapevote.workbench.project import Project


@pytest.fixture
def definition(project):
    project.set_recipe(Recipe())
    definition = Definition(project, project.page("1.png"))
    for name, xy in (("a", (10, 10)), ("b", (40, 10)), ("c", (40, 50))):
        definition.click(xy, None, name)
    return definition


def pick(definition, tool, *numbers):
    definition.choose_tool(tool)
    for number in numbers:
        definition.click((0, 0), number)


def saved(definition):
    return load_recipe(definition.project.store.recipe_path)


def test_clicks_make_a_recipe_that_measures_the_first_image(definition):
    pick(definition, "Curve", 0, 1, 2, 0)
    pick(definition, "Mirror pair", 0, 1)
    pick(definition, "Distance", 0, 2)
    pick(definition, "Angle", 0, 1, 2)
    assert saved(definition).curves == (Curve(("a", "b", "c"), "curve_1", closed=True),)
    assert saved(definition).mirror_pairs == (("a", "b"),)
    assert [each.value for each in definition.editor.measurements()] == pytest.approx([50, 90])


def test_labels_follow_a_renamed_point(definition):
    pick(definition, "Distance", 0, 2)
    definition.rename(0, "apex")
    assert saved(definition).measures[0].distance == ("apex", "c")
    assert definition.editor.points[0].tolist() == [10, 10]
    with pytest.raises(ShapevoteError, match="already in use"):
        definition.rename(1, "apex")


def test_removing_a_point_removes_what_uses_it_until_undone(definition):
    pick(definition, "Distance", 0, 2)
    definition.remove(0)
    assert (saved(definition).points, saved(definition).measures) == (("b", "c"), ())
    definition.undo()
    assert definition.editor.measurements()[0].value == pytest.approx(50)


def test_a_new_point_never_takes_the_name_of_one_that_was_removed(definition):
    definition.click((1, 1), None)
    definition.remove(3)
    definition.click((2, 2), None)
    definition.remove(3)
    definition.click((3, 3), None)
    assert saved(definition).points[3] == "point_3"


def test_a_recipe_changed_by_another_window_is_not_overwritten(definition):
    Project(definition.project.folder).set_recipe(Recipe(points=("a", "b", "c", "theirs")))
    with pytest.raises(ShapevoteError, match="changed elsewhere"):
        definition.click((1, 1), None, "mine")
    assert definition.recipe.points[3:] == saved(definition).points[3:] == ("theirs",)


def test_a_recipe_that_clicks_cannot_express_is_left_alone(definition):
    definition.project.replace_recipe(load_recipe("spine-ap"))
    with pytest.raises(ShapevoteError, match="text editor"):
        definition.click((1, 1), None)
    assert load_recipe(definition.project.store.path / "recipe-1.toml").points == ("a", "b", "c")


def test_a_measurement_can_be_added_to_a_bundled_recipe_but_no_point(project):
    project.replace_recipe(ceph := load_recipe("ceph"))
    definition = Definition(project, project.page("1.png"))
    for number in range(19):
        definition.click((10 * number, 5), None)
    pick(definition, "Distance", 0, 2)
    assert definition.editor.measurements()[-1].value == pytest.approx(20)
    assert project.with_own_measures(ceph).measures == saved(definition).measures
    with pytest.raises(ShapevoteError, match="their number is fixed"):
        definition.remove(0)


def test_a_curve_takes_clicks_on_the_bare_image_and_a_named_point_may_lie_near_another(definition):
    definition.click((11, 10), 0)
    assert definition.prompt().startswith("That is a.")
    definition.click((11, 10), 0, "close")
    pick(definition, "Curve", 0)
    definition.click((70, 70), None)
    definition.finish()
    assert saved(definition).points[3:] == ("close", "point_1")
    assert saved(definition).curves[0].points == ("a", "point_1")


def values(definition):
    return {each.name: each.value for each in definition.editor.measurements()}


def combine(definition, tool, *names):
    definition.choose_tool(tool)
    for name in names:
        definition.pick_entry([each[1] for each in definition.entries()].index(name))


def test_lines_areas_and_measures_of_measures_follow_a_rename_and_a_removal(definition):
    pick(definition, "Two lines", 0, 1, 0, 2)
    pick(definition, "To line", 1, 0, 2)
    pick(definition, "Distance", 0, 2)
    pick(definition, "Area", 0, 1, 2, 0)
    combine(definition, "Ratio", "to_line_1", "distance_1")
    combine(definition, "Difference", "distance_1", "to_line_1")
    assert list(values(definition).values()) == pytest.approx([53.13, 24, 50, 600, 0.48, 26], abs=0.01)
    with pytest.raises(ShapevoteError, match=r"^ratio cannot mix angle with length"):
        combine(definition, "Ratio", "angle_1", "distance_1")
    definition.rename(4, "height")
    definition.rename(1, "apex")
    assert saved(definition).measures[4].ratio == ("height", "distance_1")
    definition.choose_tool("Point")
    definition.click((90, 90), None, "late")
    definition.remove(1)
    assert list(values(definition)) == ["distance_1"]


def test_a_curve_has_an_area_until_it_is_removed(definition):
    pick(definition, "Curve", 0, 1, 2, 0)
    combine(definition, "Area", "curve_1")
    assert values(definition)["area_1"] == pytest.approx(600)
    definition.remove(3)
    assert not saved(definition).measures


def test_a_ruler_sizes_the_folder_and_another_overrules_it_for_one_image(definition, tmp_path):
    pick(definition, "Distance", 0, 2)
    definition.choose_tool("Ruler")
    with pytest.raises(ShapevoteError, match="ruler's length"):
        definition.click((0, 0), None)
    definition.ruler_mm = 20
    for xy in ((0, 0), (60, 80)):
        definition.click(xy, None)
    assert (definition.project.spacing_mm, values(definition)["distance_1"]) == (0.2, pytest.approx(10))

    editor = definition.editor
    editor.start_ruler(30)
    for xy in ((0, 0), (60, 80)):
        editor.click(xy)
    export(definition.project.folder, None, tmp_path / "out")
    (row,) = read_table(tmp_path / "out" / "measurements.csv", ["value"])
    assert (row.number("value"), row["unit"], row["spacing_source"]) == (pytest.approx(15), "mm", "ruler")
    editor.undo()
    definition.undo()
    assert (definition.project.spacing_mm, values(definition)["distance_1"]) == (None, 50)
