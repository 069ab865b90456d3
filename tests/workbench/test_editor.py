from pathlib import Path

import numpy as np
import pytest

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io import label_store
from shapevote.simulate.films import simulate_film
from shapevote.study.dataset import read_dataset
from shapevote.workbench.editor import Editor
from shapevote.workbench.proposal import Proposal

TRUTH = simulate_film(1)[1]
SPINE = Recipe(points=("top", "bottom"), parts=("T12", "L1", "L2"))
LEVELS = np.array([[50.0, y] for y in (10, 20, 30, 40, 50, 60)])


def open_editor(project, points=None, reader="one", blind=False, recipe=None):
    recipe = recipe or project.recipe
    found = (
        Landmarks.blank("", len(recipe.point_names)) if points is None else Landmarks("", points, status="ok")
    )
    return Editor(project.page("1.png"), recipe, reader, Proposal(found), blind)


def with_model(project, model):
    page = project.page("1.png")
    return Editor(page, model.recipe, "one", Proposal.from_fits(model, model.locate_objects(page.image), ""))


def test_clicks_place_the_points_in_order_and_are_saved_at_once(project):
    editor = open_editor(project)
    editor.click(TRUTH[0])
    editor.delete([editor.current])
    with pytest.raises(ShapevoteError, match="click notch first"):
        editor.accept()
    for xy in (*TRUTH[2:], (0, 0)):
        editor.click(xy)
    again = open_editor(project)
    assert again.complete
    assert again.origins[:3] == ["placed", "missing", "placed"]
    np.testing.assert_allclose(np.delete(again.points, 1, 0), np.delete(TRUTH, 1, 0), atol=1e-3)


def test_undo_and_redo_reach_the_disk(project):
    editor = open_editor(project, TRUTH)
    editor.drop(3, (5, 5))
    editor.reject("implant")
    editor.undo()
    editor.undo()
    assert open_editor(project, TRUTH).untouched
    editor.redo()
    again = open_editor(project, TRUTH)
    assert (again.points[3].tolist(), again.rejection) == ([5, 5], "")


def test_a_new_prediction_moves_no_point_that_a_person_decided(project):
    open_editor(project, TRUTH).accept()
    np.testing.assert_allclose(open_editor(project, TRUTH + 30).points, TRUTH, atol=1e-3)


def test_a_second_window_overwrites_nothing(project):
    first, second = open_editor(project, TRUTH), open_editor(project, TRUTH)
    first.drop(0, (1, 1))
    second.drop(1, (2, 2))
    first.accept()
    first.undo()
    assert open_editor(project, TRUTH).points[:2].tolist() == [[1, 1], [2, 2]]
    second.drop(0, (3, 3))
    first.undo()
    assert open_editor(project, TRUTH).points[0].tolist() == [3, 3]


def test_readers_are_kept_apart_and_a_blind_one_sees_nothing(project):
    open_editor(project, TRUTH).accept()
    sighted = open_editor(project, reader="two")
    assert list(sighted.other_points) == ["one"]
    blind = open_editor(project, TRUTH, reader="two", blind=True)
    assert np.isnan(blind.points).all() and not blind.other_points
    blind.click((9, 9))
    np.testing.assert_allclose(open_editor(project).points, TRUTH, atol=1e-3)


def test_only_its_reader_lifts_a_rejection(project):
    open_editor(project, TRUTH).reject("implant")
    with pytest.raises(ShapevoteError, match="Rejected by one: implant"):
        open_editor(project, TRUTH, reader="two").accept()
    open_editor(project, TRUTH).accept()
    assert len(read_dataset(project.folder)) == 1


def test_levels_shift_and_a_level_can_be_unreadable(project):
    editor = open_editor(project, LEVELS, recipe=SPINE)
    editor.drop(0, (51, 10))
    editor.shift_levels(1)
    again = open_editor(project, LEVELS, recipe=SPINE)
    np.testing.assert_array_equal(again.points, [[np.nan] * 2] * 2 + [[51, 10], *LEVELS[1:4]])
    assert again.origins[2:4] == ["placed", "refitted"]
    editor.undo()
    editor.current = 3
    editor.mark_part_unreadable()
    assert editor.origins == ["placed", "model", "missing", "missing", "model", "model"]
    np.testing.assert_array_equal(editor.points[4:], LEVELS[4:])


def test_an_edit_that_cannot_be_saved_is_not_shown(project, monkeypatch):
    editor = open_editor(project, TRUTH)

    def full_disk(path, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(label_store, "write_file", full_disk)
    with pytest.raises(ShapevoteError, match="No space left"):
        editor.drop(0, (1, 1))
    np.testing.assert_array_equal(editor.points, TRUTH)


def test_a_read_only_folder_is_known_before_the_first_click(project, monkeypatch):
    def refuse(path, exist_ok):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "touch", refuse)
    editor = open_editor(project)
    assert "labels cannot be saved here" in editor.read_only
    with pytest.raises(ShapevoteError, match="cannot be saved"):
        editor.click((1, 1))


def test_a_drag_pins_one_point_and_the_rest_follow_but_are_not_trained_on(project, knee_model):
    editor = with_model(project, knee_model)
    before = editor.points.copy()
    editor.grab()
    editor.drag(0, before[0] + 9)
    preview = editor.points.copy()
    editor.drop(0, before[0] + 9)
    np.testing.assert_allclose(editor.points, preview, atol=1e-3)
    np.testing.assert_allclose(editor.points[0], before[0] + 9, atol=1e-3)
    assert np.abs(editor.points[1:] - before[1:]).max() > 0.01
    np.testing.assert_array_equal(with_model(project, knee_model).points, editor.points)
    with pytest.raises(ShapevoteError, match="holds no labels"):
        read_dataset(project.folder)


def test_two_clicks_start_a_model_that_missed(project, knee_model):
    editor = Editor(project.page("1.png"), knee_model.recipe, "one", Proposal.from_fits(knee_model, [], ""))
    editor.start_from_clicks()
    for _ in range(2):
        editor.click(TRUTH[editor.wanted])
    assert editor.wanted is None
    assert np.linalg.norm(editor.points - TRUTH, axis=1).mean() < 4


def test_an_unaccepted_drags_followers_give_way_to_a_new_models_points(project):
    editor = open_editor(project, LEVELS, recipe=SPINE)
    editor.drop(0, (51, 10))
    editor.shift_levels(1)
    editor = open_editor(project, LEVELS + 3, recipe=SPINE)
    assert editor.origins == ["model", "model", "placed", "model", "model", "model"]
    editor.accept()
    np.testing.assert_array_equal(np.delete(editor.in_tables.points, 2, 0), np.delete(LEVELS + 3, 2, 0))
