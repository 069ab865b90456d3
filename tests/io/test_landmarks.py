import json
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
from format_samples import grey8, refused, write_dicom, write_png
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from shapevote import ShapevoteError
from shapevote.core.recipe import Curve
from shapevote.io.landmark_formats.curves import read_curves, write_curves
from shapevote.io.landmarks import Landmarks, find_image, read_landmarks, write_landmarks

FORMATS = [
    ("pts", "a.pts", "pixels"),
    ("pts", "a.dcm.pts", "bonefinder"),
    ("pts", "a.pts", "ibug"),
    ("slicer", "a.mrk.json", None),
    ("napari", "a.csv", None),
    ("imagej", "a.csv", None),
    ("coco", "all.json", None),
    ("csv", "all.csv", None),
    ("wide", "all.csv", None),
]
POINTS = [[10, 20], [30, 8]]
PTS = "version: 1\nn_points: 2\n{\n%s\n}\n"
CURVES = """curves: {
  curve: { name: Chin open: true indices: { 0 1 4 : 6 } } // jaw
  curve: { open: false indices: { 9:7 } } }"""


@pytest.fixture(scope="module")
def film_folder(tmp_path_factory):
    return write_dicom(tmp_path_factory.mktemp("film") / "a.dcm", PixelSpacing=[0.5, 0.2]).parent


@pytest.fixture
def folder(tmp_path):
    """Holds a.dcm, whose pixels are 0.2 mm wide and 0.5 mm tall, and b.png, which has no spacing."""
    write_dicom(tmp_path / "a.dcm", ImagerPixelSpacing=[0.5, 0.2])
    return write_png(tmp_path / "b.png").parent


def markups(system, *positions):
    points = [{"label": f"F-{n}", "position": position} for n, position in enumerate(positions, 1)]
    return json.dumps(
        {"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points}]}
    )


def coco(keypoints, image_id=7):
    annotations = [{"image_id": image_id, "keypoints": keypoints}]
    return json.dumps({"images": [{"id": 7, "file_name": "a.dcm"}], "annotations": annotations})


@pytest.mark.parametrize(("format", "name", "convention"), FORMATS)
@given(points=arrays(float, (4, 2), elements=st.floats(-50, 5000)), missing=st.integers(0, 3))
def test_round_trip_on_pixels_that_are_not_square(film_folder, format, name, convention, points, missing):
    points[missing] = np.nan
    names = ("Pog", "pog", "=upper lip", "L1.é, top")
    written = Landmarks("a.dcm", points, names=names)
    write_landmarks(film_folder / name, [written], format, pts_convention=convention, overwrite=True)
    (found,) = read_landmarks(film_folder / name)
    np.testing.assert_allclose(found.points, points, atol=1e-4)
    assert (found.image, found.object, found.names) == ("a.dcm", "", () if format == "pts" else names)


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("b.pts", PTS % "10 20\n30 8", {}),
        (
            "b.PTS",
            "\ufeff// by eye\r\nn_points:  2\r\nimage_size_x: 44\r\n{\r\n10\t20 // a\r\n\r\n3e1 8 }",
            {},
        ),
        ("b.pts", PTS % "11 21\n31 9", {"pts_convention": "ibug"}),
        ("b.pts", PTS % "10 20\n30 8", {"pts_convention": "bonefinder"}),
        ("b.pts", PTS % "5 10\n15 4", {"pts_convention": "bonefinder", "spacing_mm": 0.5}),
        ("a.dcm.pts", PTS % "5 4\n15 1.6", {"pts_convention": "bonefinder"}),
        ("a.pts", "// convention: pixels\n" + PTS % "10 20\n30 8", {"pts_convention": "bonefinder"}),
        ("a.mrk.json", markups("LPS", [2, 10, 0], [6, 4, 0]), {}),
        ("a.mrk.json", markups("RAS", [-2, -10, 0], [-6, -4, 0]), {}),
        ("a.csv", "index,axis-0,axis-1\n1.0,8,30\n0.0,20,10\n", {}),
        ("a.csv", "index,axis-0,axis-1,axis-2\n0,0,20,10\n1,0,8,30\n", {}),
        ("b.csv", " ,Area,X,Y\n1,0,10,20\n2,12,30.5,8.5\n", {}),  # a point, and an area
        ("b.csv", "N,X,Y,Unit\n1,10.5,20.5,pixel\n2,30.5,8.5,pixel\n", {}),  # as 0.1.0 wrote it
        ("a.csv", " ,X,Y\n1,10,20\n2,30,8\n", {}),  # too far out to be millimetres
        ("r.csv", " ,Label,X,Y\n1,a.dcm:p,2,10\n2,a.dcm:p,6,4\n", {"imagej_units": "mm"}),
        ("b.csv", " ,Label,X,Y\n1,,10,20\n2,,30,8\n3,Mean,20,14\n4,SD,14,8\n", {}),
        ("all.json", coco([10, 20, 2, 30, 8, 1]), {}),
        ("all.csv", "image,point,x,y\na,1,30,8\na,0,10,20\n", {}),
        ("all.csv", "image,point,name,x,y\na,0,tip,10,20\na,1,end,30,8\nTotal,2,,40,28\n", {}),
        ("all.csv", "image,x0,y0,x1,y1\na,10,20,30,8\nMean,10,20,30,8\n", {}),
        ("all.csv", "File;Landmark;X;Y\na;sella;10,0;20\na;nasion;30;8\n", {}),
        ("all.csv", "image,index,year,x2,y2,x1,y1\na,1,2000,30,8,10,20\n", {}),
        ("all.tsv", "Image\tSella X\tSella Y\tNasion Y\tNasion X\na\t10\t20\t8\t30\n", {}),
    ],
)
def test_other_programs_files(folder, name, text, options):
    (folder / name).write_bytes(text.encode())
    (found,) = read_landmarks(folder / name, **options)
    np.testing.assert_allclose(found.points, POINTS, atol=1e-9)


def test_slicer_points_are_where_itk_puts_the_pixels(tmp_path):
    volume = sitk.GetImageFromArray(grey8()[:, :, None])
    volume.SetSpacing((3, 0.2, 0.5))
    volume.SetOrigin((5, -7, 11))
    volume.SetDirection((0, 0, 1, -1, 0, 0, 0, -1, 0))
    sitk.WriteImage(volume, str(tmp_path / "a.nrrd"))
    positions = [volume.TransformIndexToPhysicalPoint((0, x, y)) for x, y in POINTS]
    (tmp_path / "a.mrk.json").write_text(markups("LPS", *positions))
    np.testing.assert_allclose(read_landmarks(tmp_path / "a.mrk.json")[0].points, POINTS)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pts", PTS % "1 2\n3 4", "--pts-convention pixels|bonefinder|ibug"),
        ("lost.pts", PTS % "1 2\n3 4", "image was not found"),
        ("b.pts", "// convention: bonefinder\n" + PTS % "1 2\n3 4", "give --spacing"),
        ("b.pts", "", "empty"),
        ("b.pts", PTS % "1 2", "n_points: 2, but holds 1"),
        ("b.pts", (PTS % "1 2\n3 45")[:-4], "cut short"),
        ("b.pts", PTS % "1 2 3\n4 5 6", "line 4"),
        ("b.pts", PTS % "1 2\n3 1e999", "over the limit"),
        ("b.pts", "n_points: 999999999 { }", "outside the limits"),
        ("a.csv", " ,X,Y\n1,2.1,10.25\n", "--imagej-units"),
        ("b.csv", " ,Area,X,Y\n,px,,\n1,0,2,3\n", "line 2: has neither"),
        ("b.txt", "1 2\n#DIV/0! 4\n", "line 2"),
        ("a.mrk.json", markups("IJK", [1, 2, 3]), "coordinateSystem"),
        ("a.mrk.json", '{"markups": []}', "0 points"),
        ("a.mrk.json", '{"other": ' + "[" * 100_000, "nested"),
        ("all.json", coco([1, 2, 2, 3]), "three for each point"),
        ("all.json", coco([1, 2, 2], image_id=8), "names no image"),
        ("all.csv", "image,point,x,y\na,0,1,2\na,0,3,4\n", "line 3: repeats"),
        ("all.csv", "image,point,x,y\na,1,1,2\na,2,3,4\n", "count from 0"),
        ("all.csv", "image,point,x,y\na,0,1,\n", "only one of x and y"),
        ("all.csv", "image,point,x,y\na,0.5,1,2\n", "whole number"),
        ("all.csv", "image,point,x,y\na,99999999999,1,2\n", "outside the limits"),
        ("all.csv", "image,point,x,y\n" + "".join(f"{n},4999,1,2\n" for n in range(300)), "almost none"),
        ("all.csv", "image,x0,y0,x1,y1\na,1,2,3,4\nb,1,2", "line 3: is cut short"),
        ("all.csv", "image,x0,y0,x1\na,1,2,3\n", "only one of"),
    ],
    ids=lambda value: value[:16],
)
def test_bad_files(folder, name, text, cause):
    (folder / name).write_text(text)
    refused(read_landmarks, folder / name, cause)


@pytest.mark.parametrize("format", ["csv", "wide", "coco"])
def test_tables_keep_objects_and_names_apart(tmp_path, format):
    keys = [("=cmd()", "left"), ("=cmd()", "right"), ("sub/a b.dcm#1", ""), ("'", "0")]
    path = tmp_path / ("all.json" if format == "coco" else "all.csv")
    write_landmarks(
        path, [Landmarks(image, np.add(POINTS, n), name) for n, (image, name) in enumerate(keys)], format
    )
    assert [(each.image, each.object, each.points[0, 0]) for each in read_landmarks(path)] == [
        (*key, 10 + n) for n, key in enumerate(keys)
    ]


def test_writing_leaves_an_existing_file_alone(folder):
    (folder / "b.pts").write_text("mine")
    refused(
        partial(write_landmarks, objects=[Landmarks("b.png", POINTS)]), folder / "b.pts", "already exists"
    )
    assert (folder / "b.pts").read_text() == "mine"
    assert find_image(folder / "b_R.pts") == folder / "b.png"


def test_curves(tmp_path):
    (tmp_path / "a.crvs").write_text(CURVES)
    curves = read_curves(tmp_path / "a.crvs")
    assert curves == (Curve(points=(0, 1, 4, 5, 6), name="Chin"), Curve(points=(9, 8, 7), closed=True))
    write_curves(tmp_path / "b.crvs", curves)
    assert [(each.points, each.closed) for each in read_curves(tmp_path / "b.crvs")] == [
        (each.points, each.closed) for each in curves
    ]
    for text, cause in [(CURVES[:-1], "cut short"), (CURVES.replace("6", "999999999"), "below 5000")]:
        (tmp_path / "a.crvs").write_text(text)
        refused(read_curves, tmp_path / "a.crvs", cause)


SPLINTERS = [
    *"{}[]:,;\"'\n\r\t\0#-.0919e/\\ ",
    "",
    "nan",
    "inf",
    "1e308",
    "null",
    "9" * 5000,
    "\u00b2",
    "//",
    "..",
    "[]",
]


def fuzz(folder, format, name, convention, rounds, seed=0):
    """Damage a good file in small ways. It must give sound points, or one line that names it."""
    path, rng = folder / name, np.random.default_rng(seed)
    if format == "curves":
        path.write_text(CURVES)
    else:
        landmarks = Landmarks("a.dcm", [*POINTS, [np.nan] * 2], names=("p", "q", "r"))
        write_landmarks(path, [landmarks], format, pts_convention=convention, overwrite=True)
    good, outcomes = path.read_text(), set()
    for _ in range(rounds):
        text = good
        for _ in range(rng.integers(1, 4)):
            start = rng.integers(len(text) + 1)
            text = (
                text[:start]
                + SPLINTERS[rng.integers(len(SPLINTERS))]
                + text[start + rng.choice([0, 1, 3, 9, 40]) :]
            )
        path.write_bytes(text.encode())
        try:
            if format == "curves":
                assert all(len(curve.points) > 1 for curve in read_curves(path))
            else:
                assert all(
                    each.points.shape[1] == 2 and not np.isinf(each.points).any()
                    for each in read_landmarks(path)
                )
            outcomes.add("read")
        except ShapevoteError as error:
            assert str(error).startswith(str(path)) and len(str(error).splitlines()) == 1
            outcomes.add("refused")
    return outcomes


@pytest.mark.parametrize(("format", "name", "convention"), [*FORMATS, ("curves", "a.crvs", None)])
def test_damaged_files(folder, format, name, convention):
    assert fuzz(folder, format, name, convention, rounds=250) == {"read", "refused"}
