import csv
import random

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from labelling import label

from shapevote import Image, Recipe, ShapevoteError
from shapevote.core.measures import Measure
from shapevote.core.residuals import Residuals
from shapevote.io.label_store import Mark, ObjectLabel
from shapevote.io.measurement_table import measure_table
from shapevote.io.table import read_table
from shapevote.simulate.dicom_file import write_dicom

RECIPE = Recipe(
    name="own",
    points=("a", "b", "c"),
    measures=(
        Measure("ab", distance=("a", "b")),
        Measure("bc", distance=("b", "c")),
        Measure("longer", greatest=("ab", "bc")),
    ),
)
HEADER = "image,point,x,y,radius\n"
ROWS = ["p,0,0,0,1", "p,1,30,0,2", "p,2,30,40,9", "=q,0,0,0,1", "=q,1,0,10,1", "=q,2,,,"]
PLAIN = HEADER + "\n".join(ROWS)
IMAGES = """image,object,status,row_spacing_mm,column_spacing_mm,spacing_source,pixel_aspect
p,,ok,0.25,0.125,PixelSpacing,2
lost,,not_found,,,,1
'=q,,review,,,,3
"""


def measured(folder, landmarks=PLAIN, images=None, **options):
    (folder / "landmarks.csv").write_text(landmarks)
    if images:
        (folder / "images.csv").write_text(images)
    measure_table(folder / "landmarks.csv", RECIPE, folder / "out.csv", **options)
    with (folder / "out.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def as_in_0_1_0(row):
    return ",".join(list(row.values())[:9])


def values(rows):
    return {(row["image"], row["measure"]): row["value"] + row["unit"] for row in rows}


def test_without_images_csv_lengths_are_in_pixels(tmp_path):
    rows = measured(tmp_path)
    assert list(rows[0])[:8] == [
        "image",
        "object",
        "measure",
        "value",
        "unit",
        "status",
        "radius",
        "spacing_source",
    ]
    assert [as_in_0_1_0(row) for row in rows] == [
        "p,,ab,30,px,,2,,",
        "p,,bc,40,px,,9,,",
        "p,,longer,40,px,,9,,bc",
        "'=q,,ab,10,px,,1,,",
        "'=q,,bc,,px,,,,c is missing",
        "'=q,,longer,,px,,,,c is missing",
    ]


@pytest.mark.parametrize("images", [IMAGES, IMAGES.replace(",", ";").replace(".", ",")])
def test_spacing_and_status_come_from_images_csv_before_a_given_spacing(tmp_path, images):
    rows = measured(tmp_path, images=images, spacing_mm=0.5)
    assert [as_in_0_1_0(row) for row in rows if row["measure"] == "ab"] == [
        "p,,ab,3.75,mm,ok,2,PixelSpacing,",
        "lost,,ab,,mm,not_found,,given,no points",
        "'=q,,ab,15,mm,review,1,given,",
    ]
    assert values(rows)["p", "bc"] == "10mm"


def test_wide_has_one_row_for_each_image(tmp_path):
    first, lost, last = measured(tmp_path, images=IMAGES, wide=True)
    assert [first[key] for key in ("ab", "length_unit", "longer.note", "bc.radius")] == [
        "3.75",
        "mm",
        "bc",
        "9",
    ]
    assert [lost[key] for key in ("status", "ab", "note")] == ["not_found", "", "no points"]
    assert [last[key] for key in ("ab", "ab.px", "length_unit", "note")] == ["", "30", "px", "c is missing"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers())
def test_row_order_does_not_matter(tmp_path, seed):
    shuffled = HEADER + "\n".join(random.Random(seed).sample(ROWS, len(ROWS)))
    assert values(measured(tmp_path, shuffled)) == values(measured(tmp_path))


@pytest.mark.parametrize(
    "table",
    [
        "Study 4\n\nImage;Point;X;Y\np;0;0;0\n;;;\np;1;30,0;0\np;2;30;40,0",
        "image,point,x,y\np,C,30,40\np,A,0,0\np,B,30,0",
        "image,point,name,x,y\np,0,c,30,40\np,1,b,30,0\np,2,a,0,0",
        "image,point,x,y,name,object\np,0,0,0,first\np,1,30,0\np,2,30,40",
        "image,c_x,c_y,a_x,a_y,b_x,b_y\np,30,40,0,0,30,0",
    ],
)
def test_tables_as_people_save_them(tmp_path, table):
    assert values(measured(tmp_path, table)) == {
        ("p", "ab"): "30px",
        ("p", "bc"): "40px",
        ("p", "longer"): "40px",
    }


@pytest.mark.parametrize(
    ("table", "images", "cause"),
    [
        (PLAIN + "\np,3,1,1,", None, "has 4 points, but the own recipe has 3"),
        (HEADER + "p,0,0,0,\np,1,1,1,", None, "has 2 points"),
        (HEADER + "p,1,0,0,\np,2,1,1,\np,3,1,1,", None, "count from 0"),
        (HEADER + "p,a,0,0,\np,tip,1,1,\np,c,1,1,", None, "no point 'tip'"),
        (PLAIN + "\np,1,1,1,", None, "line 8: repeats point 1 of p"),
        (PLAIN + "\nr,1,one,1,", None, "line 8: x is 'one'"),
        (PLAIN + "\nr,1,1", None, "line 8: has only one of x and y"),
        (PLAIN + "\nr,1,1e300,1,", None, "line 8: has a number over the limit"),
        (PLAIN, IMAGES.replace("0.125", ""), "line 2: needs both spacings"),
        (PLAIN, IMAGES.replace("\np,", "\nP,"), "name the images alike"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_written(tmp_path, table, images, cause):
    with pytest.raises(ShapevoteError, match=r"(landmarks|images)\.csv: ") as caught:
        measured(tmp_path, table, images)
    assert cause in str(caught.value)
    assert {path.name for path in tmp_path.iterdir()} <= {"landmarks.csv", "images.csv"}


def test_an_empty_table_gives_an_empty_table(tmp_path):
    assert measured(tmp_path, HEADER) == []


@pytest.mark.parametrize("name", ["landmarks.csv", "images.csv", "reader.csv", "film.pts"])
def test_only_earlier_measurements_are_replaced(tmp_path, name):
    measured(tmp_path, images=IMAGES, wide=True)
    measured(tmp_path)
    (tmp_path / "reader.csv").write_text("image,x0,y0\np,1,2")
    (tmp_path / "film.pts").write_text("version: 1")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(ShapevoteError, match="is no table of measurements"):
        measure_table(tmp_path / "landmarks.csv", RECIPE, tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_corrections_come_first_and_rejections_keep_empty_rows(tmp_path):
    changes = {
        "p.png": ObjectLabel({"c": Mark("placed", (30, 7))}),
        "r.png": ObjectLabel(rejection="implant"),
        "lost.png": ObjectLabel({name: Mark("placed", (5 * x, 0)) for x, name in enumerate("abc")}),
    }
    for shade, (name, change) in enumerate(changes.items()):
        cv2.imwrite(str(tmp_path / name), np.full((50, 50), shade, np.uint8))
        label(tmp_path / name, RECIPE.points, change.marks, change.rejection)
    table = HEADER + "\n".join(image + row[1:] for image in ("p.png", "r.png") for row in ROWS[:3])
    rows = measured(tmp_path, table, "image,status\np.png,review\nr.png,ok\nlost.png,not_found")
    assert [as_in_0_1_0(row) for row in rows if row["measure"] == "bc"] == [
        "p.png,,bc,7,px,review,2,,",
        "r.png,,bc,,px,review,,,rejected",
        "lost.png,,bc,5,px,ok,,,",
    ]


def test_a_spacing_that_was_only_given_can_be_corrected(tmp_path):
    rows = measured(tmp_path, images=IMAGES.replace("PixelSpacing", "given"), spacing_mm=1)
    assert values(rows)["p", "bc"] == "80mm"


def test_images_beside_a_bare_table_give_their_pixels_shape(tmp_path):
    write_dicom(Image(np.zeros((50, 50), np.uint8), (0.5, 0.25)), tmp_path / "p.dcm", "test")
    assert values(measured(tmp_path))["p", "bc"] == "80px"
    assert values(measured(tmp_path, spacing_mm=9))["p", "bc"] == "20mm"


def test_a_row_of_totals_is_no_image(tmp_path):
    (tmp_path / "a.csv").write_text("image,point,x,y\na,0,0,0\na,1,3,4\nTotal,1,3,4\n", "utf-8")
    recipe = Recipe(points=("p", "q"), measures=(Measure(name="length", distance=("p", "q")),))
    measure_table(tmp_path / "a.csv", recipe, tmp_path / "out.csv")
    assert [(row["image"], row.number("value")) for row in read_table(tmp_path / "out.csv", ["image"])] == [
        ("a", 5)
    ]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("edit", ["{},sex\r\n", "My study\r\n{}\r\n"])
def test_a_table_to_which_somebody_has_added_is_not_overwritten(tmp_path, wide, edit):
    measured(tmp_path, wide=wide)
    header, _, rest = (tmp_path / "out.csv").read_bytes().decode().partition("\r\n")
    (tmp_path / "out.csv").write_bytes(edited := (edit.format(header) + rest).encode())
    with pytest.raises(ShapevoteError, match="has been edited"):
        measured(tmp_path, wide=wide)
    assert (tmp_path / "out.csv").read_bytes() == edited


def test_each_value_has_its_own_interval_and_status(tmp_path):
    steps = np.zeros((101, 3), np.complex64)
    steps[:, 1] = np.linspace(-1, 1, 101)
    residuals = Residuals(np.array([0, 30, 30 + 40j]), steps)
    table = "image,point,x,y,radius,sure\np,0,0,0,1,true\np,1,30,0,2,true\np,2,30,40,9,false"
    images = (
        "image,status,row_spacing_mm,column_spacing_mm,spacing_source\np,review,0.5,0.5,ImagerPixelSpacing"
    )
    ab, bc, _ = measured(tmp_path, table, images, residuals=residuals)
    assert [ab[key] for key in ("low", "value", "high", "status")] == ["14.1", "15", "15.9", "ok"]
    assert (bc["status"], bc["note"], bc["review"]) == ("review", "at the detector", "unreviewed")
    (row,) = measured(tmp_path, table, images, residuals=residuals, wide=True)
    assert [row[key] for key in ("status", "ab.status", "bc.status", "ab.low")] == [
        "review",
        "ok",
        "review",
        "14.1",
    ]
    assert row["note"] == "lengths are at the detector"
    assert measured(tmp_path, table)[0]["low"] == ""


def test_a_mistyped_primary_reader_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), np.zeros((50, 50), np.uint8))
    label(tmp_path / "p.png", RECIPE.points, rejection="implant", reader="Senior")
    assert measured(tmp_path, primary_reader="senior")
    with pytest.raises(ShapevoteError, match="no labels by 'senoir'; its readers are Senior"):
        measured(tmp_path, primary_reader="senoir")
