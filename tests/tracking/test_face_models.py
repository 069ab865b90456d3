"""Floors under the bundled face models, each within 5% of the figure in docs/benchmarks.md."""

import csv
import runpy
from pathlib import Path

import numpy as np
from face_footage import frame_with, write_clip

import shapevote

measures = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "face_measures.py"))


def test_face68_follows_lips_and_eyelids(shared_data):
    figures = measures["opening_figures"](shapevote.load_model("face68"), shared_data)
    assert figures["found"] > 0.98 and figures["median error"] < 0.0358
    assert figures["lip slope"] > 0.856 and figures["eye slope"] > 0.812


def test_face_on_bioid(shared_data):
    model, examples = shapevote.load_model("face"), shapevote.read_dataset(shared_data / "bioid" / "test")
    labels = np.array([each.points for each in examples]) @ [1, 1j]
    found = np.array([model.locate(each.load()).points for each in examples]) @ [1, 1j]
    offsets = (found - labels) / (labels[:, 1] - labels[:, 0])[:, None]
    offsets -= np.nanmedian(offsets.real, axis=0) + 1j * np.nanmedian(offsets.imag, axis=0)
    errors = np.nan_to_num(abs(offsets).mean(axis=1), nan=np.inf)
    assert np.median(errors) < 0.033 and np.mean(errors < 0.1) > 0.98


def test_a_head_that_is_shaken_hard_keeps_its_id(shared_data):
    summary = shapevote.track(shared_data / "expressions" / "portrait-12.mp4", "face68", window=False)
    assert summary.ids == 1 and summary.frames_with_faces > 0.98 * summary.frames


def rows_of(clip, table):
    shapevote.track(clip, "face68", measures=table, window=False)
    return list(csv.DictReader(table.read_text().splitlines()))


def test_blinks_are_counted(shared_data, tmp_path):
    rows = rows_of(shared_data / "expressions" / "portrait-18.mp4", tmp_path / "a.csv")
    assert [rows[frame]["blink"] for frame in (50, 95, 140)] == ["0", "1", "0"]


def test_the_table_measures_a_smile(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [frame_with(((200, 150), 0, 1.5))] * 3 + [frame_with()])
    *_, smile, empty = rows_of(clip, tmp_path / "a.csv")
    assert 0.05 < float(smile["left_eye_opening"]) < 0.14 and 0.04 < float(smile["mouth_opening"]) < 0.2
    assert 0.6 < float(smile["smile_width"]) < 0.85 and abs(float(smile["mouth_asymmetry"])) < 0.05
    assert smile["blink"] == "0" and [value for value in empty.values() if value] == ["3", "0.12"]
