import shutil
import sqlite3
from contextlib import closing

import pytest
from batch.archives import add_films, contents_of, tables_of

import shapevote
from shapevote import ShapevoteError
from shapevote.batch.folder import open_output, path_for


@pytest.fixture
def earlier(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "out")


def test_a_folder_of_labels_is_left_exactly_as_it_was(tmp_path, films, knee_model_file):
    (tmp_path / "landmarks.csv").write_text("image,point,x,y\na.png,0,1,2\n")
    before = contents_of(tmp_path)
    with pytest.raises(ShapevoteError, match=r"landmarks\.csv: does not come from a run"):
        shapevote.annotate(films, knee_model_file, tmp_path)
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize("name", ["landmarks.csv", "images.csv", "measurements.csv"])
def test_an_edited_table_is_not_overwritten(earlier, films, knee_model_file, name):
    (earlier / name).write_bytes((earlier / name).read_bytes().replace(b"1", b"2", 1))
    before = tables_of(earlier)
    with pytest.raises(ShapevoteError, match=f"{name}: has been edited"):
        shapevote.annotate(films, knee_model_file, earlier)
    assert tables_of(earlier) == before


def test_an_edit_made_during_a_run_is_not_overwritten(earlier):
    table = earlier / "landmarks.csv"
    with (
        pytest.raises(ShapevoteError, match="has been edited"),
        open_output(earlier) as folder,
        folder.publish(table) as new,
    ):
        new.write_text("the model's")
        table.write_text("a person's")
    assert table.read_text() == "a person's"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"every": True}, "--all"),
        ({"spacing_mm": 0.2}, "--spacing"),
        ({"filters": "Modality=CR"}, "--filter"),
        ({"overlays": True}, "--overlays"),
        ({"key": "key.csv"}, "--key"),
        ({"model": "other.shapevote"}, "model"),
    ],
)
def test_other_settings_are_refused_by_name(earlier, films, knee_model_file, monkeypatch, options, named):
    monkeypatch.chdir(earlier.parent)
    (earlier.parent / "other.shapevote").write_bytes(knee_model_file.read_bytes() + b"\0")
    with pytest.raises(ShapevoteError, match=f"different {named};"):
        shapevote.annotate(**{"paths": films, "model": knee_model_file, "output": earlier} | options)


def test_an_unmounted_archive_does_not_empty_the_tables(earlier, tmp_path, knee_model_file):
    (tmp_path / "mount").mkdir()
    with pytest.raises(ShapevoteError, match="results of other images"):
        shapevote.annotate(tmp_path / "mount", knee_model_file, earlier)


def test_a_second_run_at_once_is_refused(earlier, films, knee_model_file):
    with open_output(earlier), pytest.raises(ShapevoteError, match="another run"):
        shapevote.annotate(films, knee_model_file, earlier)


def test_a_newer_or_damaged_database_gets_one_line(earlier, films, knee_model_file):
    with closing(sqlite3.connect(earlier / "progress.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ShapevoteError, match="format 99"):
        shapevote.annotate(films, knee_model_file, earlier)
    (earlier / "progress.sqlite").write_bytes(b"rubbish" * 100)
    with pytest.raises(ShapevoteError, match=r"progress\.sqlite: file is not a database"):
        shapevote.annotate(films, knee_model_file, earlier)


def test_somebody_elses_key_or_dicom_folder_is_refused(tmp_path, films, knee_model_file):
    (tmp_path / "key.csv").write_text("image,path\nid-1,another/study\n")
    with pytest.raises(ShapevoteError, match=r"key\.csv: has been edited, or is no key of this"):
        shapevote.annotate(films, knee_model_file, tmp_path / "out", key=tmp_path / "key.csv")
    with pytest.raises(ShapevoteError, match="is not empty"):
        shapevote.annotate(
            films, knee_model_file, tmp_path / "out", export_dicom=add_films(tmp_path / "a", 1)
        )


def test_long_names_are_cut_and_stay_apart(tmp_path):
    one, other = (path_for(tmp_path, "é" * 126 + end, ".jpg") for end in "ab")
    assert one != other
    one.touch()
