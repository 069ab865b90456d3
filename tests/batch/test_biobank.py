"""Zipped films, a list of participants, two models, shards and a key."""

import json
import shutil
import stat
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from batch.archives import add_film, rows_of, tables_of
from click.testing import CliRunner
from labelling import label, marks_at

import shapevote
from shapevote import ShapevoteError
from shapevote.batch import tasks
from shapevote.batch.job import Context, Job, JobModel, Source, Work
from shapevote.batch.lists import FileList, read_exclusions
from shapevote.cli import main
from shapevote.io.image import read_frame
from shapevote.workbench.project import Project
from shapevote.workbench.walk import ReviewWalk

LIST = "eid;path;spacing_mm\n007;zips/0.zip;\n008;zips/1.zip;0,3\nNA;zips/2.zip;\n=9;zips/3.zip/deep/IM1;\n"
MODELS = ("knee", "other")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def add_zip(path, seeds):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.csv", "no image")
        for number, seed in enumerate(seeds):
            add_film(loose := path.with_name("loose"), seed)
            archive.write(loose, f"deep/IM{number}")
            loose.unlink()


@pytest.fixture(scope="module")
def bank(tmp_path_factory, knee_model_file):
    top = tmp_path_factory.mktemp("bank")
    for number in range(4):
        add_zip(top / "zips" / f"{number}.zip", range(3 * number, 3 * number + 3))
    with zipfile.ZipFile(top / "zips/0.zip") as first, zipfile.ZipFile(top / "zips/2.zip", "a") as third:
        for number in range(3):
            third.writestr(f"copy{number}", first.read(f"deep/IM{number}"))
    (top / "list.csv").write_text(LIST)
    (top / "excluded.csv").write_text("Image,Reason\n1.zip/deep/IM0,implant\n")
    shutil.copy(knee_model_file, top / "other.shapevote")
    command = [
        "annotate",
        "--files-from",
        top / "list.csv",
        "--tags",
        "modality,PixelSpacing",
        "--threads",
        1,
    ]
    command += [
        "--model",
        knee_model_file,
        "--model",
        top / "other.shapevote",
        "--exclude",
        top / "excluded.csv",
    ]
    result = run(*command, "--overlays", "-o", top / "out")
    assert result.exit_code == 0, result.output
    return SimpleNamespace(top=top, command=[*command, "--overlays"], out=top / "out" / "knee")


def test_one_table_holds_the_lists_columns_the_tags_and_the_model(bank):
    frame = shapevote.read_results(bank.out).table("measurements").groupby("image").first()
    assert len(frame) == 13 and frame.eid.unique().tolist() == ["007", "008", "NA", "=9"]
    row = frame.loc["2.zip/copy1"]
    assert (row.duplicate_of, row.review, row.mirrored) == ("0.zip/deep/IM1", "unreviewed", False)
    assert (
        (row.PixelSpacing, len(row.model_digest)) == ("0.6\\0.6", 12) and row.Modality and 0 < row.score <= 1
    )
    assert frame.image_id.is_unique and frame.value.dtype == float


def test_a_listed_spacing_overrules_the_header(bank):
    rows = {row["image"]: row for row in rows_of(bank.out / "images.csv")}
    spacings = [
        (rows[name]["row_spacing_mm"], rows[name]["spacing_source"])
        for name in ("0.zip/deep/IM1", "1.zip/deep/IM1")
    ]
    assert spacings == [("0.6", "PixelSpacing"), ("0.3", "files-from")]
    walk = ReviewWalk(Project(bank.top / "zips"), bank.out)
    assert walk.read(walk.items.index(("1.zip/deep/IM1", "")))[0].image.spacing == (0.3, 0.3)


def test_an_excluded_image_keeps_its_rows_without_values(bank):
    rows = [row for row in rows_of(bank.out / "measurements.csv") if row["image"] == "1.zip/deep/IM0"]
    assert {(row["review"], row["value"]) for row in rows} == {("rejected", "")}
    record = json.loads((bank.out / "run.json").read_text())
    assert (record["reviews"]["rejected"], record["options"]["tags"]) == (1, ["Modality", "PixelSpacing"])


def test_measure_writes_the_same_table(bank, knee_model_file, tmp_path):
    for _ in range(2):
        assert run("measure", bank.out, "--model", knee_model_file, "-o", tmp_path / "m.csv").exit_code == 0
    assert (tmp_path / "m.csv").read_bytes() == (bank.out / "measurements.csv").read_bytes()


def test_several_models_decode_a_file_once(bank, knee_model, monkeypatch):
    decoded = []
    monkeypatch.setattr(tasks, "read_frame", lambda *given: decoded.append(1) or read_frame(*given))
    context = Context(Job((JobModel(b"", "", ""),) * 2), [knee_model] * 2, lambda: None)
    work = Work(str(bank.top / "zips/0.zip/deep/IM0"), "a", Source("a", b""), (0, 1))
    assert [each.objects[0].has_points for each in tasks.annotate_file(context, work)] == [True, True]
    assert len(decoded) == 1


def test_merged_shards_equal_one_run(bank, tmp_path):
    shards = [tmp_path / f"shard-{number}" for number in (1, 2, 3)]
    for number, folder in enumerate(shards, 1):
        assert run(*bank.command, "--shard", f"{number}/3", "-o", folder).exit_code == 0
    assert "these are missing: 2" in run("merge", *shards[::2], "-o", tmp_path / "out").output
    for _ in range(2):
        assert run("merge", *shards[::-1], "-o", tmp_path / "out").exit_code == 0
        assert tables_of(tmp_path / "out" / MODELS[0]) == tables_of(bank.out)
    for model in MODELS:
        merged, whole = tmp_path / "out" / model, bank.top / "out" / model
        assert tables_of(merged) == tables_of(whole)
        for name in ("report.html", "run.json", "overlays/0.zip/deep/IM0.jpg"):
            assert (merged / name).read_bytes() == (whole / name).read_bytes(), name

    def stop(done, total, activity):
        if activity == "Writing the tables":
            raise shapevote.Cancelled

    options = {"files_from": bank.top / "list.csv", "overlays": True, "shard": (1, 3), "progress": stop}
    with pytest.raises(shapevote.Cancelled):
        shapevote.annotate([], [bank.top / "other.shapevote"], shards[0], threads=1, **options)
    assert "has not finished" in run("merge", *shards, "-o", tmp_path / "out").output


def test_no_image_fails_a_run_but_not_a_shard(tmp_path, knee_model_file):
    (tmp_path / "in").mkdir()
    zipfile.ZipFile(tmp_path / "in" / "empty.zip", "w").close()
    command = ["annotate", tmp_path / "in", "--model", knee_model_file, "--threads", 1]
    assert run(*command, "-o", tmp_path / "shard", "--shard", "1/1").exit_code == 0
    assert run("merge", tmp_path / "shard", "-o", tmp_path / "all").exit_code == 1
    assert "Nothing was found" in (tmp_path / "all" / "report.html").read_text()
    (tmp_path / "in" / "cut.zip").write_bytes(b"PK\3\4")
    assert "cut.zip: the zip archive is damaged" in run(*command, "-o", tmp_path / "all").output


@pytest.mark.parametrize("keyed", [False, True])
def test_next_weeks_folder_joins_the_run_and_ids_last(tmp_path, knee_model_file, keyed):
    weeks, out = [tmp_path / "films" / name for name in ("week1", "week2")], tmp_path / "out"
    for seed, week in enumerate(weeks):
        add_film(week / "a.dcm", seed)
    options = {
        "overlays": True,
        "export_dicom": tmp_path / "pacs",
        "key": tmp_path / "key.csv" if keyed else None,
    }
    shapevote.annotate(weeks[0], knee_model_file, out, threads=1, **options)
    (first,) = rows_of(out / "images.csv")
    (weeks[1].parent / "week3").mkdir()
    with pytest.raises(ShapevoteError, match="give the earlier paths as well"):
        shapevote.annotate([weeks[1], weeks[1].parent / "week3"], knee_model_file, out, threads=1, **options)
    assert shapevote.read_results(out, options["key"]).rows[0].path == weeks[0] / "a.dcm"
    summary = shapevote.annotate(weeks, knee_model_file, out, threads=1, tags="Rows", **options)
    rows = summary.table("images")
    assert (
        (summary.read_now, len(rows)) == (1, 2) and first["image_id"] in set(rows.image_id) and all(rows.Rows)
    )
    assert keyed or list(rows.image) == ["week1/a.dcm", "week2/a.dcm"]
    assert all((out / "overlays" / f"{image}.jpg").is_file() for image in rows.image)
    assert sorted(path.parent.name for path in (tmp_path / "pacs").rglob("*.sr.dcm")) == ["week1", "week2"]


def test_whoever_holds_the_key_reviews_zipped_shards(tmp_path, knee_model, knee_model_file):
    add_zip(tmp_path / "Smith" / "a.zip", range(4))
    keys, shards = ([tmp_path / f"{name}{number}" for number in (1, 2)] for name in ("key", "shard"))
    for number in (1, 2):
        options = {"key": keys[number - 1], "shard": (number, 2), "threads": 1}
        shapevote.annotate(tmp_path / "Smith", knee_model_file, shards[number - 1], **options)
    out, key = tmp_path / "out", tmp_path / "key.csv"
    shapevote.merge(shards, out, key=key, shard_keys=keys)
    assert sys.platform == "win32" or {stat.S_IMODE(each.stat().st_mode) for each in (key, *keys)} == {0o600}
    with pytest.raises(ShapevoteError, match="give its key"):
        shapevote.read_results(out).root  # noqa: B018

    project = Project(shapevote.read_results(out, key).root)
    project.set_results(out, key)
    page, proposal = ReviewWalk(project, out).read(0)
    assert project.folder == tmp_path / "Smith" and proposal.found.has_points
    label(page.path, knee_model.point_names, rejection="Smith moved", folder=project.folder)
    assert shapevote.merge(shards, out, key=key, shard_keys=keys).reviews["rejected"] == 1
    assert not any(b"Smith" in path.read_bytes() for path in out.iterdir())


def test_corrections_of_zip_members_and_their_table_can_be_trained_on(bank, tmp_path, knee_model):
    add_zip(tmp_path / "a.zip", range(2))
    points = np.arange(2.0 * len(knee_model.point_names)).reshape(-1, 2)
    label(
        tmp_path / "a.zip/deep/IM1",
        knee_model.point_names,
        marks_at(knee_model.point_names, points),
        folder=tmp_path,
    )
    (example,) = shapevote.read_dataset(tmp_path)
    assert example.name == "a.zip/deep/IM1" and example.load().spacing == (0.6, 0.6)
    assert len(shapevote.read_dataset(bank.out / "landmarks.csv")) == 12


def test_doubtful_headers_reach_the_report(tmp_path, knee_model_file):
    add_film(tmp_path / "in" / "a.dcm", 1)
    film = pydicom.dcmread(tmp_path / "in" / "a.dcm")
    film.Manufacturer, film.StudyInstanceUID = "HOLOGIC", ""
    film.ImageComments = "<PixelXSizeMM>0.5</PixelXSizeMM><PixelYSizeMM>0.9</PixelYSizeMM>"
    film.save_as(tmp_path / "in" / "a.dcm")
    summary = shapevote.annotate(
        tmp_path / "in", knee_model_file, tmp_path / "out", export_dicom=tmp_path / "pacs"
    )
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert summary.failed and "could not be written: 1" in page and "has no StudyInstanceUID" in page
    assert not summary.table("landmarks").sure.any()


def test_a_wide_table_keeps_pixels_and_millimetres_apart(tmp_path, knee_model_file):
    add_film(tmp_path / "in" / "a.dcm", 1)
    film = pydicom.dcmread(tmp_path / "in" / "a.dcm")
    film.SOPInstanceUID = "1.2.3"
    del film.PixelSpacing
    film.save_as(tmp_path / "in" / "b.dcm")
    frame = shapevote.annotate(
        tmp_path / "in", knee_model_file, tmp_path / "out", wide=True, threads=1
    ).table()
    in_pixels = next(column for column in frame if column.endswith(".px"))
    in_mm = frame[in_pixels.removesuffix(".px")]
    assert np.isnan([frame[in_pixels][0], in_mm[1]]).all() and in_mm[0] == pytest.approx(
        frame[in_pixels][1] * 0.6
    )
    run("measure", tmp_path / "out", "--model", knee_model_file, "--wide", "-o", tmp_path / "m.csv")
    assert (tmp_path / "m.csv").read_bytes() == (tmp_path / "out" / "measurements.csv").read_bytes()

    (tmp_path / "excluded.txt").write_text("c.dcm\n")
    with pytest.raises(ShapevoteError, match=r"exclusions name 'c\.dcm', which is not in this run"):
        shapevote.annotate(
            tmp_path / "in", knee_model_file, tmp_path / "out", exclude=tmp_path / "excluded.txt"
        )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dicom,eid\na.dcm,1\n", "no header row with the column path"),
        ("path,status\na.dcm,1\n", "already have a column 'status'"),
        ("path,spacing\na.dcm,0\n", "line 2: has a spacing that is not above zero"),
        ("path,eid\na.dcm,1\n./a.dcm,2\n", "lists a.dcm twice"),
        ("path,eid\n,1\n", "line 2: names no file"),
        ("path\n", "lists no files"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, knee_model_file, text, cause):
    (tmp_path / "a.dcm").touch()
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(ShapevoteError, match=cause):
        shapevote.annotate([], knee_model_file, tmp_path / "out", files_from=tmp_path / "list.csv", threads=1)


def test_bare_lists(tmp_path):
    (tmp_path / "a b.dcm").touch()
    (tmp_path / "list.txt").write_text("a b.dcm\r\n\r\nsub\\gone.dcm\r\n")
    assert [each.path for each in FileList(tmp_path / "list.txt")] == [
        tmp_path / "a b.dcm",
        tmp_path / "sub/gone.dcm",
    ]
    assert list(read_exclusions(tmp_path / "list.txt")) == ["a b.dcm", "sub\\gone.dcm"]
