"""What people have decided, as it reaches a batch's tables and the commands that read them."""

import shutil
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from batch.archives import add_film, rows_of
from click.testing import CliRunner
from labelling import column, label, marks_at

import shapevote
from shapevote.batch import pipeline
from shapevote.batch.results import read_results
from shapevote.cli import main
from shapevote.io.label_store import Mark
from shapevote.io.readings import compare_files

REVIEWS = {
    "accepted.dcm": "accepted",
    "damaged.dcm": "unreviewed",
    "dragged.dcm": "partly reviewed",
    "hand.dcm": "unreviewed",
    "rejected.dcm": "rejected",
    "renamed.dcm": "corrected",
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory, knee_model_file):
    top = tmp_path_factory.mktemp("reviewed")
    films, out, plain, pacs = top / "films", top / "out", top / "plain", top / "pacs"
    for seed, name in enumerate([*list(REVIEWS)[:-1], "corrected.dcm"]):
        add_film(films / name, seed)
    shapevote.annotate(films, knee_model_file, out, threads=1, export_dicom=pacs)
    results = read_results(out)
    names, found = results.point_names, {each.image: each.points for each in results.objects()}

    for name in ("accepted.dcm", "damaged.dcm"):
        label(films / name, names, marks_at(names, found[name], "accepted"))
        if name == "accepted.dcm":
            sound = set(films.rglob("by-one.json"))
    (damaged,) = set(films.rglob("by-one.json")) - sound
    damaged.write_text("{")
    moved = {"lateral_rim": Mark("placed", tuple((found["corrected.dcm"][5] - (20, 0)).tolist()))}
    label(films / "corrected.dcm", names, marks_at(names, found["corrected.dcm"], "accepted") | moved)
    label(films / "dragged.dcm", names, marks_at(names, found["dragged.dcm"] + 5, "refitted") | moved)
    label(films / "rejected.dcm", names, rejection="implant")
    label(films / "hand.dcm", shapevote.load_recipe("hand").point_names, rejection="wrong anatomy")
    anonymised = pydicom.dcmread(films / "corrected.dcm")
    anonymised.PatientName = "A much longer name than before"
    anonymised.save_as(films / "renamed.dcm")
    (films / "corrected.dcm").unlink()

    summary = shapevote.annotate(films, knee_model_file, out, threads=1, export_dicom=pacs)
    shutil.copytree(out, plain)
    shapevote.annotate(films, knee_model_file, plain, threads=1, corrections=False)
    return SimpleNamespace(**locals())


def width(folder, image):
    return column(folder / "measurements.csv", "value", image=image, measure="plateau_width")[0]


def test_every_table_shows_the_same_review_and_status(batch):
    statuses = {row["image"]: row["status"] for row in rows_of(batch.out / "images.csv")}
    assert list(statuses.values()) == ["ok", "error", "review", "review", "review", "ok"]
    for table in ("images.csv", "measurements.csv", "landmarks.csv"):
        assert {(row["image"], row["review"]) for row in rows_of(batch.out / table)} <= set(REVIEWS.items())
    for row in rows_of(batch.out / "measurements.csv"):
        assert row["status"] == statuses[row["image"]]
    assert "1 corrected, 1 rejected by a person" in batch.summary.describe()
    assert "1 rejected" in (batch.out / "report.html").read_text("utf-8")


def test_a_rejected_object_keeps_its_rows_with_empty_values(batch):
    assert width(batch.out, "rejected.dcm") == ""
    assert column(batch.out / "landmarks.csv", "x", image="rejected.dcm") == [""] * 12
    assert not (batch.pacs / "rejected.dcm.sr.dcm").exists()


@pytest.mark.parametrize("image", ["hand.dcm", "dragged.dcm", "accepted.dcm"])
def test_another_anatomys_rejection_and_an_unaccepted_drag_change_no_value(batch, image):
    assert width(batch.out, image) == width(batch.plain, image) != ""
    assert (batch.pacs / f"{image}.sr.dcm").exists()


def test_a_correction_follows_a_film_that_was_renamed_and_rewritten(batch, knee_model_file, tmp_path):
    assert float(width(batch.out, "renamed.dcm")) > float(width(batch.plain, "renamed.dcm")) + 10
    for source, option, expected in [
        (batch.plain, "--corrections", batch.out),
        (batch.out, "--corrections", batch.out),
        (batch.out, "--no-corrections", batch.plain),
    ]:
        command = ["measure", source, "--model", knee_model_file, "-o", tmp_path / "measurements.csv", option]
        assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
        assert width(tmp_path, "renamed.dcm") == width(expected, "renamed.dcm")
        if option == "--corrections":
            assert rows_of(tmp_path / "measurements.csv") == rows_of(expected / "measurements.csv")


def test_a_damaged_label_file_costs_only_its_own_image(batch):
    assert [image for image, _ in batch.summary.errors] == ["damaged.dcm"]
    dataset = shapevote.read_dataset(batch.films)
    assert [each.name for each in dataset] == ["accepted.dcm", "renamed.dcm"]
    assert [str(batch.damaged) in line for line in dataset.problems] == [True]


def test_a_model_is_not_scored_against_its_own_accepted_suggestions(batch, knee_model):
    for evaluation in (
        shapevote.evaluate(knee_model, shapevote.read_dataset(batch.films)),
        compare_files(batch.out, batch.films),
    ):
        summary = evaluation.summary()
        assert (summary["accepted_points"], summary["point_error"]["count"]) == (23, 1)
        assert np.nanmax(evaluation.errors) == pytest.approx(20 * 0.6, abs=0.01)


def test_a_batch_goes_on_with_its_own_copy_of_a_bundled_model_that_was_replaced(batch, tmp_path, monkeypatch):
    out = shutil.copytree(batch.plain, tmp_path / "out")
    with pytest.raises(shapevote.ShapevoteError, match="different model"):
        shapevote.annotate(batch.films, "hand", out)
    monkeypatch.setitem(pipeline._BUNDLED_IN_0_1_0, pipeline.digest(batch.results.model_bytes)[:12], "hand")
    summary = shapevote.annotate(batch.films, "hand", out, corrections=False)
    assert "earlier version of the model" in summary.describe()
    assert rows_of(out / "measurements.csv") == rows_of(batch.plain / "measurements.csv")
