import shutil
import subprocess
from io import BytesIO

import cv2
import highdicom
import numpy as np
import pydicom
import pytest
from format_samples import grey8, refused, write_dicom, write_png

from shapevote import read_image
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import Measure
from shapevote.core.recipe import Curve, Recipe
from shapevote.io.dicom_export import presentation_state, structured_report

POINTS = np.array([[10, 20], [30.5, 40], [np.nan, np.nan], [5, 6], [-9, 6]])
RECIPE = Recipe(
    points=("p", "q", "r", "ü", "t"),
    curves=(Curve(points=("p", "q", "r", "ü"), closed=True),),
    measures=(
        Measure("a_name_too_long_for_a_code", distance=("p", "ü")),
        Measure("empty", distance=("p", "r")),
    ),
)
WINDOW = {"WindowCenter": [100, 50], "WindowWidth": [200, 20], "RescaleSlope": 2, "RescaleIntercept": 0}
SOURCES = {
    "negative": (grey8(), "MONOCHROME1", {"PixelSpacing": [0.5, 0.2], **WINDOW}),
    "frames": (
        np.stack([grey8()] * 2),
        "MONOCHROME2",
        {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7.2", **WINDOW},
    ),
    "colour": (np.dstack([grey8()] * 3), "RGB", {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7"}),
}
needs_checkers = pytest.mark.skipif(
    not all(map(shutil.which, ["dciodvfy", "dsrdump"])), reason="needs dicom3tools and DCMTK"
)


def export(write, tmp_path, kind="negative"):
    pixels, photometric, tags = SOURCES[kind]
    patient = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Tést^Ünit",
        "PatientID": "7",
        "PatientSex": "U",
    }
    source = write_dicom(tmp_path / "a.dcm", pixels, photometric, **patient, **tags)
    each = Landmarks(
        "a.dcm#1" if kind == "frames" else "a.dcm", POINTS, "left", status="review", spacing=(2, 2)
    )
    (tmp_path / "result.dcm").write_bytes(data := write(source, [each], RECIPE))
    return pydicom.dcmread(source), data


def test_the_report_holds_points_measurements_and_status(tmp_path):
    source, data = export(structured_report, tmp_path)
    content = highdicom.sr.srread(BytesIO(data)).content
    regions = content.get_planar_roi_measurement_groups()
    assert {each.tracking_identifier: each.roi.value.tolist() for each in regions} == {
        "left p": [[10.5, 20.5]],
        "left q": [[31, 40.5]],
        "left ü": [[5.5, 6.5]],
    }
    assert regions[0].roi.ContentSequence[0].referenced_sop_instance_uid == source.SOPInstanceUID
    (group,) = content.get_image_measurement_groups()
    (value,) = group.get_measurements()
    assert (value.name.meaning, value.value, value.unit.value) == (
        RECIPE.measures[0].name,
        pytest.approx(2 * np.hypot(5, 14)),
        "mm",
    )
    assert group.get_qualitative_evaluations()[0].value.meaning == "review"


def test_the_presentation_state_draws_on_the_image_as_it_should_look(tmp_path):
    source, data = export(presentation_state, tmp_path)
    state = pydicom.dcmread(BytesIO(data))
    annotation, measured = state.GraphicAnnotationSequence
    assert measured.GraphicLayer == "MEASUREMENTS" and measured.GraphicObjectSequence
    assert annotation.ReferencedImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert [list(each.GraphicData) for each in annotation.GraphicObjectSequence] == [
        [10.5, 20.5, 31, 40.5],
        [5.5, 6.5, 10.5, 20.5],
        *([10.5, 20.5], [31, 40.5], [5.5, 6.5]),
    ]
    assert annotation.TextObjectSequence[0].UnformattedTextValue.startswith("left review")
    assert state.PresentationLUTShape == "INVERSE"
    assert state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio == [5, 2]


@pytest.mark.parametrize("write", [structured_report, presentation_state])
@pytest.mark.parametrize("kind", SOURCES)
def test_results_carry_the_patient_study_and_frame(tmp_path, write, kind):
    source, data = export(write, tmp_path, kind)
    result = pydicom.dcmread(BytesIO(data))
    assert (result.PatientName, result.PatientID) == ("Tést^Ünit", "7")
    assert (
        result.StudyInstanceUID == source.StudyInstanceUID
        and result.SeriesInstanceUID != source.SeriesInstanceUID
    )
    frames = {each.value for each in result.iterall() if each.keyword == "ReferencedFrameNumber"}
    assert frames == ({2} if kind == "frames" else set())


@needs_checkers
@pytest.mark.parametrize(
    ("write", "checker"), [(structured_report, "dsrdump"), (presentation_state, "dcmpschk")]
)
@pytest.mark.parametrize("kind", SOURCES)
def test_other_programs_accept_them(tmp_path, write, checker, kind):
    export(write, tmp_path, kind)
    assert_accepted(tmp_path / "result.dcm", checker)


def assert_accepted(path, checker):
    for program in ("dciodvfy", checker):
        run = subprocess.run([program, path], capture_output=True, errors="replace")
        faults = [
            line for line in run.stderr.splitlines() if line.startswith(("Error", "E:", "F:", "W: Error"))
        ]
        assert (run.returncode, faults) == (0, [])


def test_a_source_that_cannot_be_referred_to(tmp_path):
    def report(path):
        return structured_report(path, *found())

    refused(report, write_png(tmp_path / "a.png"), "not DICOM")
    refused(report, write_dicom(tmp_path / "a.dcm", StudyInstanceUID=""), "no StudyInstanceUID")


def test_each_point_of_a_report_is_tracked_by_its_own_uid(tmp_path):
    content = highdicom.sr.srread(BytesIO(export(structured_report, tmp_path)[1])).content
    assert len({each.tracking_uid for each in content.get_planar_roi_measurement_groups()}) == 3


UNACCENTED = Recipe(points=tuple("pqrst"), measures=(Measure("pq", distance=("p", "q")),))


def found(shift=0.0, **fields):
    return [Landmarks("a", POINTS + shift, **{"status": "ok"} | fields)], UNACCENTED


@needs_checkers
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "display"),
    [
        *[(name, "+Wl 1") for name in ("voi-lut", "voi-lut-14", "ustype-voi-lut")],
        *[(name, "+Wi 1") for name in ("modality-lut", "rescale-type-empty", "cyrillic")],
        *[(name, "+Ww 2048 3000") for name in ("enh-perframe-rescale", "enh-two-windows")],
        ("colon-time", "-W"),
        ("../dicom-read/modality-lut-signed", "-W"),
    ],
)
def test_a_film_looks_the_same_under_our_presentation_state(inputs, tmp_path, name, display):
    source, report, state = inputs / "dicom-export" / f"{name}.dcm", tmp_path / "sr", tmp_path / "pr"
    report.write_bytes(structured_report(source, *found()))
    state.write_bytes(presentation_state(source, *found()))
    assert_accepted(report, "dsrdump")
    assert_accepted(state, "dcmpschk")
    subprocess.run(["dcmp2pgm", "-p", state, source, tmp_path / "ours.pgm"], check=True)
    subprocess.run(["dcm2pnm", *display.split(), source, tmp_path / "alone.pgm"], check=True)
    ours, alone = (cv2.imread(str(tmp_path / each), 0).astype(int) for each in ("ours.pgm", "alone.pgm"))
    assert abs(ours - alone).max() <= 1


def test_the_sources_character_set_is_kept_while_it_will_do(inputs):
    source = inputs / "dicom-export" / "cyrillic.dcm"
    data = structured_report(source, *found())
    assert "Иванов^Иван".encode("iso8859_5") in data
    assert pydicom.dcmread(BytesIO(data)).SpecificCharacterSet == "ISO_IR 144"
    wider = pydicom.dcmread(BytesIO(structured_report(source, *found(object="手"))))
    assert (wider.SpecificCharacterSet, wider.PatientName) == ("ISO_IR 192", "Иванов^Иван")


@pytest.mark.parametrize("write", [structured_report, presentation_state])
def test_uids_follow_from_the_result(tmp_path, write):
    def uids(source, findings):
        result = pydicom.dcmread(BytesIO(write(source, *findings)))
        return result.SOPInstanceUID, [each.value for each in result.iterall() if each.VR == "UI"]

    one, other = write_dicom(tmp_path / "a"), write_dicom(tmp_path / "b")
    assert uids(one, found()) == uids(one, found())
    results = [(one, found()), (one, found(1)), (one, found(status="review")), (other, found())]
    assert len({uids(*each)[0] for each in results}) == 4


def test_a_corrected_report_names_the_one_that_it_replaces(tmp_path):
    source, path, reports = write_dicom(tmp_path / "a"), tmp_path / "sr", []
    for shift in (0, 0, 1, 1, 0):
        path.write_bytes(structured_report(source, *found(shift), replaces=path if reports else None))
        reports.append(pydicom.dcmread(path))
    first, again, corrected, corrected_again, undone = (each.SOPInstanceUID for each in reports)
    assert (first, corrected) == (again, corrected_again) and len({first, corrected, undone}) == 3
    named = [
        [
            study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
            for study in each.get("PredecessorDocumentsSequence", [])
        ]
        for each in reports
    ]
    assert named == [[], [], [first], [first], [corrected]]
    if shutil.which("dciodvfy"):
        assert_accepted(path, "dsrdump")


@pytest.mark.parametrize("write", [structured_report, presentation_state])
def test_lengths_at_the_detector_say_so(tmp_path, write):
    for factor in (None, 1.1):
        tags = {"ImagerPixelSpacing": [0.2, 0.2], "EstimatedRadiographicMagnificationFactor": factor}
        source = write_dicom(tmp_path / "a", **tags)
        each = Landmarks("a", POINTS, status="ok").on(read_image(source))
        assert (b"at the detector" in write(source, [each], RECIPE)) == (factor is None)
