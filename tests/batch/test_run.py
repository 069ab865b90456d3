import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pydicom
import pytest
from batch import faulty_tasks
from batch.archives import add_film, add_films, contents_of, rows_of, tables_of
from click.testing import CliRunner

import shapevote
from shapevote import ShapevoteError
from shapevote.batch import tasks
from shapevote.batch.results import read_results
from shapevote.cli import main
from shapevote.simulate.films import simulate_film

FORMULA = "=cmd() é,'.dcm"


@pytest.fixture(scope="module")
def untidy(tmp_path_factory, knee_model_file):
    """An archive with one of everything, annotated through the command."""
    top = tmp_path_factory.mktemp("untidy")
    archive, output = top / "archive", top / "archive" / "out"
    truth = {
        "a/IM1": add_film(archive / "a" / "IM1", 1),
        "b/IM1": add_film(archive / "b" / "IM1", 2, (0.4, 0.8)),
        FORMULA: add_film(archive / FORMULA, 3),
    }
    shutil.copy(archive / "a" / "IM1", archive / "b" / "copy")
    (archive / "cut.dcm").write_bytes((archive / "a" / "IM1").read_bytes()[:5000])
    (archive / "empty.dcm").touch()
    (archive / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0 thumbnails")
    (archive / "a" / "IM1.pts").write_text("not even a landmark file")
    cv2.imwrite(str(archive / "blank.png"), np.full((320, 256), 90, np.uint8))
    cv2.imwritemulti(str(archive / "stack.tif"), [simulate_film(seed)[0].pixels for seed in (4, 5)])
    sources = contents_of(archive)
    command = ["annotate", str(archive), "--model", str(knee_model_file), "-o", str(output)]
    command += ["--overlays", "--spacing", "0.5", "--threads", "2"]
    result = CliRunner().invoke(main, command)
    images = {row["image"]: row for row in rows_of(output / "images.csv")}
    return SimpleNamespace(**locals())


def test_each_image_has_a_row_in_order_and_other_files_are_counted(untidy):
    names = [FORMULA, "a/IM1", "b/IM1", "b/copy", "blank.png", "cut.dcm", "empty.dcm"]
    assert list(untidy.images) == [*names, "stack.tif#0", "stack.tif#1"]
    assert [row["file"] for row in rows_of(untidy.output / "skipped.csv")] == ["Thumbs.db", "a/IM1.pts"]
    assert "2 files skipped" in untidy.result.stdout


def test_tables_have_the_contracts_columns(untidy):
    starts = {
        "landmarks.csv": "image,object,point,name,x,y,x_mm,y_mm,radius",
        "images.csv": "image,object,status,score,mirrored,row_spacing_mm,column_spacing_mm,spacing_source,"
        "pixel_aspect,message",
        "measurements.csv": "image,object,measure,value,unit,status,radius,spacing_source",
    }
    for name, start in starts.items():
        assert (untidy.output / name).read_text("utf-8-sig").startswith(start)


def test_points_are_the_models_own_and_millimetres_follow_each_axis(untidy, knee_model_file):
    rows = [row for row in rows_of(untidy.output / "landmarks.csv") if row["image"] == "b/IM1"]
    table = np.array([[float(row[key]) for key in ("x", "y", "x_mm", "y_mm", "radius")] for row in rows])
    fit = shapevote.load_model(knee_model_file).locate(shapevote.read_image(untidy.archive / "b" / "IM1"))
    np.testing.assert_allclose(table[:, [0, 1, 4]], np.column_stack([fit.points, fit.radius]), atol=1e-3)
    np.testing.assert_allclose(table[:, 2:4], fit.points * (0.8, 0.4), atol=1e-3)
    assert np.linalg.norm(table[:, :2] - untidy.truth["b/IM1"], axis=1).mean() < 6


def test_spacing_serves_only_files_without_their_own(untidy):
    assert untidy.images["a/IM1"]["row_spacing_mm"] == "0.6"
    assert untidy.images["stack.tif#0"]["row_spacing_mm"] == "0.5"


def test_bad_files_get_error_rows_one_line_each_and_exit_status_1(untidy):
    assert untidy.result.exit_code == 1
    assert [name for name, row in untidy.images.items() if row["status"] == "error"] == [
        "cut.dcm",
        "empty.dcm",
    ]
    assert untidy.result.stderr.splitlines()[1:] == ["Error: empty.dcm: the file is empty"]
    assert [untidy.images[name]["mirrored"] for name in ("a/IM1", "cut.dcm")] == ["false", ""]
    assert untidy.images["blank.png"]["status"] == "not_found"
    with_points = {row["image"] for row in rows_of(untidy.output / "landmarks.csv")}
    assert with_points == set(untidy.images) - {"cut.dcm", "empty.dcm", "blank.png"}


def test_only_the_second_copy_is_marked(untidy):
    assert {name: row["duplicate_of"] for name, row in untidy.images.items() if row["duplicate_of"]} == {
        "b/copy": "a/IM1"
    }


def test_a_formula_stays_text_and_sources_are_untouched(untidy):
    for name in ("images.csv", "landmarks.csv", "measurements.csv"):
        assert "\"'=cmd()" in (untidy.output / name).read_text("utf-8")
    assert all(path.read_bytes() == data for path, data in untidy.sources.items())


def test_each_readable_image_has_an_overlay(untidy):
    folder = untidy.output / "overlays"
    drawn = {path.relative_to(folder).as_posix() for path in folder.rglob("*.jpg")}
    assert drawn == {f"{name}.jpg" for name, row in untidy.images.items() if row["status"] != "error"}


def test_results_open_most_doubtful_first_and_lead_to_their_sources(untidy, knee_model_file):
    results = read_results(untidy.output)
    assert [results.rows[0].status, results.rows[-1].status] == ["not_found", "error"]
    assert np.isnan(results.points(results.rows[0])[0]).all()
    row = next(row for row in results.rows if row.image == "stack.tif#1")
    fit = results.load_model().locate(shapevote.read_image(row.path, results.spacing_mm, row.frame))
    np.testing.assert_allclose(results.points(row)[0], fit.points, atol=1e-3)


def test_a_second_run_does_not_take_its_own_overlays_for_films(untidy):
    before = tables_of(untidy.output)
    assert CliRunner().invoke(main, untidy.command).exit_code == 1
    assert tables_of(untidy.output) == before


def test_a_crash_a_hang_or_a_huge_allocation_costs_one_row(tmp_path, knee_model_file, monkeypatch):
    names = ["a", "crashes", "hangs", "killed-once", "raises", "z", *["swells"] * (sys.platform == "linux")]
    for seed, name in enumerate(names):
        add_film(tmp_path / "in" / f"{name}.dcm", seed)
    monkeypatch.setattr(tasks, "annotate_file", faulty_tasks.annotate_or_fail)
    summary = shapevote.annotate(tmp_path / "in", knee_model_file, tmp_path / "out", threads=2, timeout_s=3)
    errors = dict(summary.errors)
    assert summary.images == len(names)
    assert "crashed" in errors.pop("crashes.dcm")
    assert "hung" in errors.pop("hangs.dcm")
    assert errors.pop("raises.dcm") == "it caused an unexpected KeyError"
    if "swells" in names:
        assert "4 GB" in errors.pop("swells.dcm")
    assert not errors


def test_filters_read_no_pixels_and_a_model_object_serves(tmp_path, knee_model_file):
    archive = add_films(tmp_path / "in", 3)
    unwanted = archive / "patient-1" / "film-001.dcm"
    header = pydicom.dcmread(unwanted)
    header.Modality, header.PixelData = "CT", header.PixelData[:100]
    header.save_as(unwanted)
    model = shapevote.load_model(knee_model_file)
    options = {"filters": ["modality=ot,dx", "SeriesDescription=*NEE"], "every": True, "wide": True}
    summary = shapevote.annotate(archive, model, tmp_path / "out", threads=1, **options)
    assert (summary.images, summary.error_count) == (2, 0)
    assert summary.skipped == {"does not pass the filter on Modality": 1}
    assert [row["object"] for row in rows_of(tmp_path / "out" / "measurements.csv")] == ["0", "0"]


def test_an_empty_folder_gives_empty_tables(tmp_path, knee_model_file):
    (tmp_path / "in").mkdir()
    summary = shapevote.annotate(tmp_path / "in", knee_model_file, tmp_path / "out", threads=1)
    assert summary.failed and summary.describe() == "No images found."
    assert all(table.count(b"\n") == 1 for table in tables_of(tmp_path / "out").values())


def test_a_script_needs_no_main_guard_and_never_imports_numba(tmp_path, knee_model_file):
    (tmp_path / "notes.txt").write_text("asked for by name, so not to be skipped in silence")
    (tmp_path / "script.py").write_text(
        "import sys, threading, shapevote\n"
        "print('ran')\n"
        "call = lambda: print(shapevote.annotate('notes.txt', sys.argv[1], 'out').errors)\n"
        "thread = threading.Thread(target=call); thread.start(); thread.join()\n"
        "print(sorted({'numba', 'pydicom', 'scipy', 'distributed'} & set(sys.modules)))\n"
    )
    command = [sys.executable, "script.py", os.fspath(knee_model_file)]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert ran.stdout.splitlines() == ["ran", "[('notes.txt', 'is not an image in a known format')]", "[]"]


def test_a_damaged_model_is_named_and_does_not_claim_the_folder(tmp_path, films, knee_model_file):
    data = bytearray(knee_model_file.read_bytes())
    data[len(data) // 2] ^= 0xFF  # in an array, which only a worker unpacks
    (tmp_path / "bad.shapevote").write_bytes(data)
    film = next(films.rglob("*.dcm"))
    with pytest.raises(ShapevoteError, match=r"bad\.shapevote: damaged"):
        shapevote.annotate(film, tmp_path / "bad.shapevote", tmp_path / "out")
    assert shapevote.annotate(film, knee_model_file, tmp_path / "out").images == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spacing_mm": 0}, "spacing must be above zero"),
        ({"spacing_mm": float("nan")}, "spacing must be above zero"),
        ({"threads": -1}, "threads must be above zero"),
        ({"filters": "Modality"}, "KEYWORD=PATTERN"),
        ({"filters": "Modalty=CR"}, "did you mean Modality"),
        ({"paths": "nowhere"}, "nowhere: no such file"),
        ({"paths": []}, "at least one"),
        ({"model": "nothing"}, "nothing"),
        ({"key": "out/key.csv"}, "must be outside"),
        ({"key": "key.csv", "export_dicom": "out/pacs"}, "must be outside"),
        ({"export_dicom": "."}, "a folder of their own"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(
    tmp_path, monkeypatch, films, knee_model_file, options, message
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ShapevoteError, match=message):
        shapevote.annotate(**{"paths": films, "model": knee_model_file, "output": "out"} | options)
    assert not any(tmp_path.iterdir())
