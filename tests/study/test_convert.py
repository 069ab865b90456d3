import numpy as np
import pytest
from click.testing import CliRunner
from format_samples import write_dicom
from labelling import label

from shapevote import load_recipe
from shapevote.cli import main
from shapevote.io.label_store import Mark
from shapevote.io.landmarks import Landmarks, read_landmarks, write_landmarks

POINTS = np.array([[10.123, 20.456], [np.nan, np.nan], [30, 8]])
OBJECTS = [("a.dcm", "left"), ("a.dcm", "right"), ("b.dcm", ""), ("b.tif", "2"), ("sub/a.dcm", "")]


def convert(*arguments, status=0):
    result = CliRunner().invoke(main, ["convert", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def films(tmp_path):
    for image, _ in OBJECTS:
        write_dicom(tmp_path / "films" / image, PixelSpacing=[0.5, 0.2])
    objects = [Landmarks(image, POINTS + n, name) for n, (image, name) in enumerate(OBJECTS)]
    write_landmarks(tmp_path / "films" / "landmarks.csv", objects)
    return tmp_path / "films"


@pytest.mark.parametrize(
    "to", ["csv", "wide", "coco", "pts", "bonefinder", "ibug", "slicer", "napari", "imagej"]
)
def test_there_and_back(films, tmp_path, to):
    convert(films, "-o", tmp_path / "there", "--to", to)
    there = tmp_path / "there" / ("landmarks.json" if to == "coco" else "")
    convert(there, "-o", tmp_path / "back.csv", "--images", films)
    found = {(each.image, each.object): each.points for each in read_landmarks(tmp_path / "back.csv")}
    assert sorted(found) == OBJECTS
    for n, key in enumerate(OBJECTS):
        np.testing.assert_allclose(found[key], POINTS + n, atol=1e-4)


def test_the_convention_is_the_outputs_when_no_pts_is_read(films, tmp_path):
    convert(films, "-o", tmp_path / "out", "--to", "pts", "--pts-convention", "bonefinder")
    assert "\n5.0615 4.0912\n" in (tmp_path / "out" / "a_L.pts").read_text()


def test_a_persons_own_points_come_first(tmp_path):
    film = write_dicom(tmp_path / "a.dcm")
    write_landmarks(tmp_path / "landmarks.csv", [Landmarks("a.dcm", POINTS, names=("p", "q", "r"))])
    label(film, ("p", "q", "r"), {"q": Mark("placed", (3.0, 4.0))})
    convert(tmp_path / "landmarks.csv", "-o", tmp_path / "a.pts")
    assert read_landmarks(tmp_path / "a.pts")[0].points.tolist() == [[10.123, 20.456], [3, 4], [30, 8]]


def test_nothing_is_written_if_any_file_exists(films):
    (films / "b.dcm.pts").write_text("mine")
    assert "already exists" in convert(films / "landmarks.csv", "-o", films, "--to", "pts", status=1)
    assert [path.read_text() for path in films.rglob("*.pts")] == ["mine"]


def test_a_failure_leaves_no_half_result(films, tmp_path):
    (films / "b.dcm").unlink()
    assert "--spacing" in convert(films, "-o", tmp_path / "out", "--to", "slicer", status=1)
    assert not list((tmp_path / "out").iterdir())


def test_names_in_a_table_cannot_lead_out_of_the_folder(tmp_path):
    (tmp_path / "a.csv").write_text("image,x0,y0\n../up.png,1,2\nC:\\films\\far.png,1,2\n")
    convert(tmp_path / "a.csv", "-o", tmp_path / "out", "--to", "pts")
    assert sorted(tmp_path.rglob("*.pts")) == [tmp_path / "out" / "far.pts", tmp_path / "out" / "up.pts"]


def test_unclear_requests(films, tmp_path):
    assert "--to" in convert(films, "-o", tmp_path / "out", status=1)
    assert "holds one object" in convert(films, "-o", tmp_path / "a.pts", status=1)
    assert "must end in .json" in convert(films, "-o", tmp_path / "a.csv", "--to", "coco", status=1)
    assert "absent.pts" in convert(tmp_path / "absent.pts", "-o", tmp_path / "a.csv", status=1)


def test_curves_to_and_from_a_recipe(tmp_path):
    (tmp_path / "a.toml").write_text(
        'points = ["p", "q", "r"]\nparts = ["A", "B"]\n[[curves]]\npoints = ["r", "p", "q"]\nclosed = true\n'
    )
    convert(tmp_path / "a.toml", "-o", tmp_path / "a.crvs")
    convert(tmp_path / "a.crvs", "-o", tmp_path / "b.toml")
    curves = load_recipe(tmp_path / "b.toml").curves
    assert [(each.name, each.points, each.closed) for each in curves] == [
        ("A", (2, 0, 1), True),
        ("B", (5, 3, 4), True),
    ]
