import numpy as np
import pytest

from shapevote import Image, Recipe, ShapevoteError, read_dataset
from shapevote.analysis.overlap import overlaps
from shapevote.core.pose import to_complex, to_pairs
from shapevote.io.recipe_file import load_recipe
from shapevote.outlines.curves import evenly
from shapevote.simulate.films import simulate_outlines
from shapevote.simulate.samples import write_masked_films
from shapevote.workbench.definition import Definition
from shapevote.workbench.editor import Editor
from shapevote.workbench.page import Page
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal, search_sides
from shapevote.workbench.survey import survey_folder
from shapevote.workbench.walk import LabelWalk
from shapevote.workbench.wording import status_line


def patella_clicks(seed, count=7):
    return to_pairs(evenly(to_complex(simulate_outlines(seed)[2].vertices), True, count))


def dice(editor, seed):
    return {each.name: each.dice for each in overlaps(editor.points, editor.recipe, simulate_outlines(seed))}


def editor_at(project, position):
    walk = LabelWalk(project, survey_folder(project.folder))
    return walk.editor(walk.read(position))


@pytest.fixture
def definition(project):
    project.set_recipe(Recipe())
    definition = Definition(project, project.page("1.png"))
    definition.click((20, 30), None, "tip")
    definition.choose_tool("Outline")
    for xy in patella_clicks(1):
        definition.click(xy, None)
    definition.finish("patella", closed=True)
    return definition


@pytest.fixture
def fitted(project, outline_model):
    page = project.page("2.png")
    proposal = Proposal.from_fits(outline_model, outline_model.locate_objects(page.image), "")
    return Editor(page, outline_model.recipe, "one", proposal)


def test_a_few_clicks_define_an_outline_of_evenly_spaced_points(definition):
    assert [entry[:2] for entry in definition.entries()] == [("point", "tip"), ("outline", "patella")]
    spans = np.linalg.norm(np.diff(definition.editor.points[1:], axis=0), axis=1)
    assert spans.max() < 1.05 * spans.min() and dice(definition.editor, 1)["patella"] > 0.98
    definition.choose_sides("never mirror")
    assert load_recipe(definition.project.store.recipe_path).symmetry == "symmetric"
    definition.remove(1)
    assert definition.recipe.points == ("tip",) and len(definition.recipe.template) == 1


def test_tracing_the_next_image_from_anywhere_gives_the_same_points(definition, project):
    editor = editor_at(project, 1)
    editor.click((25, 30))
    for xy in np.roll(patella_clicks(2), 3, axis=0)[::-1]:
        editor.click(xy)
    editor.click((0, 0))
    editor.undo()
    with pytest.raises(ShapevoteError, match="trace patella first"):
        editor.accept()
    editor.finish_trace()
    assert editor.complete and dice(editor, 2)["patella"] > 0.98
    first, second = (to_complex(each.points[1:]) for each in (definition.editor, editor))
    assert abs(np.angle((first - first.mean()) / (second - second.mean()))).max() < 0.6


def test_a_drag_pulls_a_stretch_and_leaves_no_spike(definition):
    editor, before = definition.editor, definition.editor.points.copy()
    editor.drop(5, before[5] + (0, 14))
    moves = np.linalg.norm(editor.points - before, axis=1)
    assert moves[5] == pytest.approx(14, abs=0.01) and moves[[4, 6]].min() > 10
    assert moves[0] == 0 and moves[1:].min() < 3
    editor.undo()
    np.testing.assert_array_equal(editor.points, before)


def test_an_outline_is_moved_whole_and_fitted_again(fitted):
    before = fitted.points.copy()
    (_, patella, _) = fitted.recipe.named_curves[1]
    fitted.drop(patella[0], before[patella[0]] + (8, -9), whole=True)
    moves = fitted.points - before
    np.testing.assert_allclose(moves[patella], [(8, -9)] * len(patella), atol=0.01)
    assert not np.nan_to_num(np.delete(moves, patella, axis=0)).any()
    moved = dice(fitted, 2)["patella"]
    fitted.fit_again()
    assert dice(fitted, 2)["patella"] > max(moved, 0.88)


def test_a_dragged_point_stays_when_its_neighbour_is_pulled(fitted):
    first, second = fitted.points[10] + (5, 0), fitted.points[13] - (0, 6)
    fitted.drop(10, first)
    fitted.drop(13, second)
    np.testing.assert_allclose(fitted.points[[10, 13]], [first, second], atol=0.01)
    assert fitted.origins.count("placed") == 2


def test_a_folder_of_masks_opens_as_labels_and_corrections_reach_training(tmp_path):
    write_masked_films(tmp_path, count=4)
    project = Project(tmp_path / "train")
    survey = survey_folder(project.folder)
    assert len(survey.images) == 4 and survey.recipe.regions == ["femur", "patella", "tibia"]
    project.adopt_outlines(survey.recipe)
    corrected = editor_at(project, 0)
    corrected.drop(10, corrected.points[10] + (9, 0))
    editor_at(project, 1).reject("poor image")
    examples = read_dataset(project.folder).examples
    assert [bool(each.outlines) for each in examples] == [False, True, True]
    np.testing.assert_allclose(examples[0].points, corrected.points, atol=0.01)


def test_a_bone_traced_from_edge_to_edge_stays_open_and_its_mask_reaches_the_edge(project):
    def clicks(seed):
        line = simulate_outlines(seed)[0].vertices
        return to_pairs(evenly(to_complex(line[line[:, 1] > 1]), False, 22))

    project.set_recipe(Recipe())
    definition = Definition(project, project.page("1.png"))
    definition.choose_tool("Outline")
    for xy in clicks(1):
        definition.click(xy, None)
    definition.finish("femur", closed=True)
    editor = editor_at(project, 1)
    for xy in clicks(2):
        editor.click(xy)
    editor.finish_trace()
    assert definition.recipe.curves[0].to_edge
    assert min(dice(definition.editor, 1)["femur"], dice(editor, 2)["femur"]) > 0.97


def test_a_fit_is_flipped_and_says_that_it_is_mirrored(project, outline_model):
    pixels = project.page("2.png").image.pixels
    page = Page(Image(pixels[:, ::-1]), project.folder / "left.png")
    fits = [outline_model.locate(page.image, mirror=True)]
    editor = Editor(page, outline_model.recipe, "one", Proposal.from_fits(outline_model, fits, ""))
    assert "mirrored" in status_line(editor)
    editor.flip()
    assert "mirrored" not in status_line(editor)
    editor.flip()
    assert np.nanmedian(abs(editor.points - fits[0].points)) < 1 and editor.mirrored
    assert not search_sides(outline_model, page.image, False, "never mirror")[0].mirrored
    both = search_sides(outline_model, Image(np.hstack([pixels, pixels])), False, "both sides")
    assert [(fit.object, np.nanmean(fit.points[:, 0]) > 256) for fit in both] == [("left", 0), ("right", 1)]
