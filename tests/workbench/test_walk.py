from dataclasses import replace

import numpy as np
import pytest
from labelling import column

from shapevote.core.errors import ShapevoteError
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.measurement_table import measure_table
from shapevote.io.model_file import save_model
from shapevote.io.readings import compare_files
from shapevote.simulate.films import simulate_film
from shapevote.study.dataset import read_dataset
from shapevote.study.study import Study
from shapevote.workbench.definition import Definition
from shapevote.workbench.editor import Editor
from shapevote.workbench.export import export
from shapevote.workbench.proposal import Proposal
from shapevote.workbench.shapes import analyse_folder
from shapevote.workbench.stacks import track_frames
from shapevote.workbench.survey import survey_folder
from shapevote.workbench.tasks import annotate_folder
from shapevote.workbench.walk import LabelWalk, ReviewWalk


def open_at(walk, position):
    return walk.editor(walk.go(position).result())


def test_labelling_starts_at_the_first_image_without_labels(project, tmp_path):
    write_landmarks(project.folder / "1.pts", [Landmarks("1.png", simulate_film(1)[1])])
    survey = survey_folder(project.folder)
    assert survey.images == ["1.png", "2.png", "3.png", "10.png"]
    walk = LabelWalk(project, survey)
    assert (walk.position, walk.left) == (1, 3)
    assert walk.guide(50).draw(0).shape == (50, 102, 3)
    before = (project.folder / "1.pts").read_bytes()
    open_at(walk, 0).drop(0, (3, 4))
    assert (project.folder / "1.pts").read_bytes() == before
    assert read_dataset(project.folder).examples[0].points[0].tolist() == [3, 4]
    export(project.folder, None, tmp_path / "out")
    assert column(tmp_path / "out" / "landmarks.csv", "origin")[:2] == ["placed", "file"]
    project.set_reader("two", blind=True)
    blind = LabelWalk(project, survey)
    assert blind.left == 4 and np.isnan(open_at(blind, 0).points).all()


def test_a_review_survives_a_rerun_and_reaches_every_table(project, knee_model, tmp_path):
    save_model(knee_model, project.store.model_path)
    (project.folder / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    results = annotate_folder(project.folder)
    walk = ReviewWalk(project, results)
    scores = [row.score for row in walk.rows]
    assert (walk.left, walk.unreadable, scores) == (4, 1, sorted(scores))
    rejected, corrected, accepted, unseen = (image for image, _ in walk.items)
    open_at(walk, 0).reject("implant")
    editor = open_at(walk, 1)
    editor.drop(5, editor.points[5] - (20, 0))
    editor.delete([11])
    editor.accept()
    width = editor.measurements()[0].value
    open_at(walk, 2).accept()

    project.set_spacing(0.5)
    again = annotate_folder(project.folder)
    assert again != results
    assert (ReviewWalk(project, again).left, len(read_dataset(project.folder))) == (1, 2)
    measure_table(again / "landmarks.csv", knee_model.recipe, tmp_path / "measured.csv")
    out = tmp_path / "out"
    export(project.folder, again, out)
    for table in (again / "measurements.csv", tmp_path / "measured.csv", out / "measurements.csv"):
        assert set(column(table, "value", image=rejected)) == {""}
        assert float(column(table, "value", image=corrected)[0]) == pytest.approx(width / 2, abs=1e-2)
    reviews = [
        column(out / "images.csv", "review", image=each)[0]
        for each in (rejected, corrected, accepted, unseen)
    ]
    assert reviews == ["rejected", "corrected", "accepted", "unreviewed"]
    assert column(out / "images.csv", "rejection", image=rejected) == ["implant"]
    assert column(out / "landmarks.csv", "origin", image=corrected)[5::3] == ["placed", "accepted", "missing"]
    assert set(column(out / "landmarks.csv", "origin", image=unseen)) == {"model"}
    assert set(column(out / "reader-one.csv", "image")) == {corrected, accepted}
    assert export(project.folder, again, tmp_path / "few", True) == "1 accepted, 1 corrected, 1 rejected"
    assert {each.image for each in analyse_folder(again, "", False).statistics.objects} == {
        corrected,
        accepted,
        unseen,
    }
    for taken, cause in ((out, "overwrites nothing"), (project.folder / "tables", "among the images")):
        with pytest.raises(ShapevoteError, match=cause):
            export(project.folder, again, taken)


def test_a_review_never_puts_the_models_points_over_a_landmark_file(project, knee_model, tmp_path):
    labels = simulate_film(2)[1].round() + 9
    write_landmarks(project.folder / "2.pts", [Landmarks("2.png", labels)])
    save_model(knee_model, project.store.model_path)
    results = annotate_folder(project.folder)
    walk = ReviewWalk(project, results)
    assert walk.left == 3
    out = tmp_path / "out"
    assert export(project.folder, results, out) == "1 labelled, 3 unreviewed"
    assert column(out / "landmarks.csv", "origin", image="2.png") == ["file"] * 12
    assert list(map(float, column(out / "landmarks.csv", "x", image="2.png"))) == labels[:, 0].tolist()
    open_at(walk, walk.items.index(("2.png", ""))).accept()
    np.testing.assert_array_equal(read_dataset(project.folder).examples[0].points, labels)


def test_review_and_export_agree_after_a_new_pixel_size_and_tell_of_a_new_model(
    project, knee_model, tmp_path
):
    save_model(knee_model, project.store.model_path)
    project.set_recipe(knee_model.recipe)
    project.set_spacing(1.0)
    results = annotate_folder(project.folder)
    project.set_spacing(0.5)
    walk = ReviewWalk(project, results)
    editor = open_at(walk, 0)
    export(project.folder, results, tmp_path / "out")
    image, shown = walk.items[0][0], editor.measurements()[0].value
    for folder, factor in ((tmp_path / "out", 1), (results, 2)):
        written = column(folder / "measurements.csv", "value", image=image)[0]
        assert float(written) == pytest.approx(shown * factor, abs=1e-3)
    assert not walk.outdated
    save_model(replace(knee_model, summary=knee_model.summary | {"examples": 99}), project.store.model_path)
    assert "not the present model's" in ReviewWalk(project, results).outdated


def test_a_second_blind_reader_sees_nothing_of_the_first_and_replaces_nothing(project, tmp_path):
    survey, truth = survey_folder(project.folder), simulate_film(1)[1]
    for reader, shift in (("one", 0), ("two", 4)):
        project.set_reader(reader, blind=True)
        walk = LabelWalk(project, survey)
        assert walk.guide(50) is None
        editor = open_at(walk, 0)
        for xy in truth + shift:
            editor.click(xy)
        assert walk.guide(50)
    for primary, shift in (("", 0), ("two", 4), ("mean", 2)):
        project.set_primary_reader(primary)
        export(project.folder, None, out := tmp_path / f"by-{primary}")
        assert float(column(out / "landmarks.csv", "x")[0]) == pytest.approx(truth[0, 0] + shift, abs=1e-2)
    assert column(out / "images.csv", "review") == ["labelled"]
    assert compare_files(out / "reader-one.csv", out / "reader-two.csv").errors == pytest.approx(
        32**0.5, abs=1e-2
    )


def test_renaming_a_point_keeps_the_suggestions_and_reaches_the_models_tables(project, knee_model):
    project.set_recipe(knee_model.recipe)
    Definition(project, project.page("1.png")).rename(2, "groove")
    walk = LabelWalk(project, survey_folder(project.folder))
    walk.use_model(knee_model)
    open_at(walk, 1).accept()
    (merged,) = Study(project.folder).merged([Landmarks.blank("2.png", 12)], knee_model.point_names)
    assert merged.review == "accepted"


def test_tracking_again_keeps_an_accepted_correction(project, knee_model):
    pages = [project.page("1.png")] * 3
    proposal = Proposal.from_fits(knee_model, knee_model.locate_objects(pages[0].image), "")
    editor = Editor(pages[0], knee_model.recipe, "one", proposal)
    editor.drop(0, editor.points[0] + 7)
    editor.accept()
    (tracked,) = track_frames(knee_model, pages.__getitem__, 3)[-1]
    assert tracked.review == "corrected"
    np.testing.assert_array_equal(tracked.points, editor.points)
