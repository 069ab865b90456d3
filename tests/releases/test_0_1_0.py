"""What release 0.1.0 stored, from simulated knees. Every later release must open it, so never remake it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import shapevote
from shapevote.batch import pipeline
from shapevote.batch.results import read_results
from shapevote.io.measurement_table import measure_table
from shapevote.io.table import read_table
from shapevote.workbench.export import export
from shapevote.workbench.project import Project
from shapevote.workbench.walk import ReviewWalk

MODEL = "films/shapevote-labels/model.shapevote"
FILED_NOTCH = (146.874, 146.459)
FOUND_NOTCH = (145.837, 146.797)
PLACED_NOTCH = (140.905, 157.424)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "0.1.0", tmp_path / "stored")


def plateau_widths(table):
    rows = read_table(table, ["image", "measure", "value"])
    return {row["image"]: row.number("value") for row in rows if row["measure"] == "plateau_width"}


def test_the_model_still_places_its_points(stored):
    model = shapevote.load_model(stored / MODEL)
    assert (model.recipe.name, len(model.point_names), model.point_names[2]) == (
        "simulated-knee",
        12,
        "notch",
    )
    film = shapevote.read_dataset(stored / "films" / "filed.pts", own_labels=False).examples[0]
    fit = model.locate(film.load())
    assert (fit.status, fit.mirrored) == ("review", False)
    assert np.linalg.norm(fit.points - film.points, axis=1).mean() < 1.5
    np.testing.assert_allclose(fit.points[2], FOUND_NOTCH, atol=0.5)


def test_the_labels_are_read_from_a_file_and_from_the_store(stored):
    (stored / "films" / "placed.dcm").rename(stored / "films" / "renamed.dcm")
    dataset = shapevote.read_dataset(stored / "films")
    filed, placed = dataset
    assert (filed.name, placed.name, dataset.point_names[-1]) == ("filed.png", "renamed.dcm", "fibula_tip")
    np.testing.assert_allclose([filed.points[2], placed.points[2]], [FILED_NOTCH, PLACED_NOTCH], atol=1e-3)
    assert np.isnan(placed.points[:, 0]).tolist() == [False] * 11 + [True]


def test_the_batch_opens_with_its_model(stored):
    results = read_results(stored / "batch")
    assert [(row.path.name, row.status, row.score) for row in results.rows] == [
        ("rejected.png", "review", 0.5828),
        ("filed.png", "review", 0.7857),
        ("placed.dcm", "review", 0.8277),
    ]
    assert all(row.path.is_file() for row in results.rows)
    np.testing.assert_allclose(results.points(results.rows[1])[0][2], FOUND_NOTCH)
    assert results.load_model().point_names == results.point_names


def test_its_tables_are_measured_with_the_corrections(stored):
    recipe = shapevote.load_model(stored / MODEL).recipe
    measure_table(stored / "batch" / "landmarks.csv", recipe, stored / "measured.csv")
    expected = {"filed.png": 117.6045, "placed.dcm": 74.4531, "rejected.png": np.nan}
    assert plateau_widths(stored / "measured.csv") == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_its_review_is_where_it_was_left(stored):
    project = Project(stored / "films")
    walk = ReviewWalk(project, project.results)
    assert (walk.left, walk.reviews[0]) == (0, "rejected")
    said = export(project.folder, project.results, stored / "exported")
    assert said == "2 labelled, 1 rejected"


@pytest.mark.parametrize("model", [MODEL, "hand"])
def test_the_batch_can_be_continued(stored, monkeypatch, model):
    """As `hand`, its model stands for a bundled one of 0.1.0 that has been trained again since."""
    monkeypatch.chdir(stored)
    monkeypatch.setitem(pipeline._BUNDLED_IN_0_1_0, pipeline.digest(Path(MODEL).read_bytes())[:12], "hand")
    shutil.copyfile(stored / "films" / "filed.png", stored / "films" / "new.png")
    summary = shapevote.annotate(stored / "films", model, stored / "batch", threads=1)
    assert ("earlier version of the model" in summary.describe()) == (model == "hand")
    assert (summary.statuses["review"], summary.reviews["labelled"]) == (3, 1)
    assert set(plateau_widths(stored / "batch" / "measurements.csv")) == {
        "filed.png",
        "new.png",
        "placed.dcm",
        "rejected.png",
    }
