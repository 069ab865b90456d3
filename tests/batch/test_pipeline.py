"""The key, people's corrections and results for a PACS."""

import shutil
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from batch.archives import add_film, contents_of, rows_of
from labelling import label

import shapevote
from shapevote.batch.results import read_results
from shapevote.io.label_store import LabelStore


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, knee_model_file):
    top = tmp_path_factory.mktemp("keyed")
    archive, output, key, pacs = top / "SecretArchive", top / "out", top / "key.csv", top / "pacs"
    films = [archive / "SecretSmith" / f"SecretKnee{seed}.dcm" for seed in range(3)]
    for seed, film in enumerate(films):
        add_film(film, seed)
    shutil.copy(films[0], archive / "SecretCopy")
    (archive / "SecretCut.dcm").write_bytes(films[1].read_bytes()[:3000])
    (archive / "SecretHeader.mhd").write_text(
        "NDims = 2\nDimSize = 9 9\nElementType = MET_UCHAR\nElementDataFile = SecretPixels.raw\n"
    )
    (archive / "SecretNotes.txt").write_text("notes")

    def run():
        options = {"key": key, "export_dicom": pacs, "overlays": True, "threads": 1}
        return shapevote.annotate(archive, knee_model_file, output, **options)

    summary = run()
    return SimpleNamespace(**locals())


def test_nothing_in_the_output_holds_a_path_or_a_patient(keyed):
    header = pydicom.dcmread(keyed.films[0])
    assert (keyed.summary.images, keyed.summary.error_count, keyed.summary.duplicates) == (6, 2, 1)
    for path, data in contents_of(keyed.output).items():
        for secret in ("Secret", keyed.top.name, header.PatientID, header.SOPInstanceUID):
            assert secret.encode() not in data + path.relative_to(keyed.output).as_posix().encode(), path


def test_the_key_joins_each_row_to_its_file_and_patient(keyed):
    key = rows_of(keyed.key)
    assert [row["image"] for row in key] == [row["image"] for row in rows_of(keyed.output / "images.csv")]
    header = pydicom.dcmread(keyed.films[2])
    (row,) = [row for row in key if row["path"] == str(keyed.films[2])]
    assert (row["PatientID"], row["SOPInstanceUID"]) == (header.PatientID, header.SOPInstanceUID)
    assert all(row.path is None for row in read_results(keyed.output).rows)
    assert all(row.path.is_file() for row in read_results(keyed.output, keyed.key).rows)


def test_dicom_results_refer_to_their_source_and_hold_its_points(keyed):
    source = pydicom.dcmread(keyed.films[1])
    assert len(contents_of(keyed.pacs)) == 6  # none for the copy or the errors
    for suffix, modality in ((".sr.dcm", "SR"), (".pr.dcm", "PR")):
        result = pydicom.dcmread(keyed.pacs / "SecretSmith" / f"SecretKnee1.dcm{suffix}")
        assert (result.Modality, result.PatientID) == (modality, source.PatientID)
        assert source.SOPInstanceUID in [each.value for each in result.iterall() if each.VR == "UI"]
        drawn = np.array([each.value[:2] for each in result.iterall() if each.keyword == "GraphicData"])
        results = read_results(keyed.output, keyed.key)
        points, _ = results.points(next(row for row in results.rows if row.path == keyed.films[1]))
        assert np.linalg.norm(drawn - 0.5 - points[0], axis=1).min() < 0.01


def test_a_rerun_honours_a_rejection_and_changes_nothing_else(keyed):
    point_names = read_results(keyed.output).point_names
    label(keyed.films[2], point_names, rejection="SecretSmith's implant", folder=keyed.archive)
    store = LabelStore(keyed.archive)
    labelled, exported, key = contents_of(store.path), contents_of(keyed.pacs), keyed.key.read_bytes()
    before = rows_of(keyed.output / "measurements.csv")

    keyed.run()
    (rejected,) = [row["image"] for row in rows_of(keyed.key) if row["path"] == str(keyed.films[2])]
    for old, new in zip(before, rows_of(keyed.output / "measurements.csv"), strict=True):
        assert (new["value"], new["review"]) == ("", "rejected") if old["image"] == rejected else new == old
    assert contents_of(keyed.pacs) == {
        path: data for path, data in exported.items() if "Knee2" not in path.name
    }
    assert keyed.key.read_bytes() == key and contents_of(store.path) == labelled
    assert not any(b"Secret" in data for data in contents_of(keyed.output).values())
