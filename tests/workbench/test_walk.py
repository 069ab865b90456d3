import numpy as np
import pytest

from shapevote.core.errors import ShapevoteError
from shapevote.io.dataset import read_dataset
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.measurement_table import measure_table
from shapevote.io.model_file import save_model
from shapevote.io.table import read_table
from shapevote.simulate.films import simulate_film
from shapevote.workbench.export import export
from shapevote.workbench.modes import mode_scores
from shapevote.workbench.survey import survey_folder
from shapevote.workbench.tasks import annotate_folder
from shapevote.workbench.walk import LabelWalk, ReviewWalk


def open_at(walk, position):
    return walk.editor(walk.go(position).result())


def column(path, name, **where):
    return [row[name] for row in read_table(path, [name]) if all(row[key] == where[key] for key in where)]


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
        assert rejected not in column(table, "image")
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
    assert {row[0] for row in mode_scores(str(project.store.model_path), again)[1]} == {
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
