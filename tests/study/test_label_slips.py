"""Slips in label files that would otherwise give wrong points in silence."""

import numpy as np
import pytest
from format_samples import write_png

from shapevote import Recipe, ShapevoteError, read_dataset
from shapevote.io.convert import convert
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmarks import Landmarks, read_landmarks, write_landmarks
from shapevote.io.readings import compare_files
from shapevote.study.folders import DATABASE
from shapevote.study.objects import read_objects

POINTS = np.array([[10.0, 20], [30, 8], [5, 5], [12, 40], [33, 21]])
NAMES = ("sella", "nasion", "porion", "menton", "gonion")


def folder_with(folder, *namings):
    for number, names in enumerate(namings):
        write_png(folder / f"{number}.png")
        write_landmarks(folder / f"{number}.csv", [Landmarks("", POINTS, names=names)], "napari")
    return folder


def table(path, text):
    path.write_text(text)
    return path


def long_table(path, keys, image="a.png"):
    rows = sorted(f"{image},{key},{x},{y}\n" for key, (x, y) in zip(keys, POINTS, strict=True))
    return table(path, "image,point,x,y\n" + "".join(rows))


def counted(prefix, numbers=range(1, 6)):
    return tuple(f"{prefix}-{number}" for number in numbers)


@pytest.mark.parametrize(
    ("usual", "odd", "cause"),
    [
        (NAMES, ("sela", *NAMES[1:]), "'sela', and lacks the 'sella'"),
        (counted("F"), counted("F", (1, 3, 4, 5, 6)), "'F-6', and lacks the 'F-2'"),
    ],
)
def test_a_name_that_other_files_lack_is_refused(tmp_path, usual, odd, cause):
    with pytest.raises(ShapevoteError, match=rf"1\.csv: has a point {cause}"):
        read_dataset(folder_with(tmp_path, usual, odd, usual))


def test_names_may_differ_in_case_or_in_slicers_prefix(tmp_path):
    shouted = tuple(name.upper() for name in NAMES[::-1])
    dataset = read_dataset(folder_with(tmp_path / "case", NAMES, shouted, NAMES))
    assert dataset.point_names == NAMES and np.array_equal(dataset.examples[1].points, POINTS[::-1])
    dataset = read_dataset(folder_with(tmp_path / "prefix", counted("F"), counted("F_1")))
    assert np.array_equal(dataset.examples[1].points, POINTS)


@pytest.mark.parametrize("header", ["x0,y0,x2,y2", "x38,y38,x39,y39"])
def test_a_gap_in_numbered_columns_is_refused(tmp_path, header):
    with pytest.raises(ShapevoteError, match="none for the point before"):
        read_landmarks(table(tmp_path / "t.csv", f"image,{header}\na.png,1,2,3,4\n"))


def test_sorted_names_need_a_recipe_to_meet_numbered_points(tmp_path):
    named, numbered = long_table(tmp_path / "named.csv", NAMES), long_table(tmp_path / "other.csv", range(5))
    recipe = Recipe(points=NAMES)
    for use in (
        lambda: compare_files(named, numbered),
        lambda: compare_files(numbered, named),
        lambda: convert(named, tmp_path / "a.pts"),
    ):
        with pytest.raises(ShapevoteError, match=r"named\.csv: has its points in alphabetical order"):
            use()
    assert compare_files(named, numbered, recipe).errors.max() == 0
    (written,) = convert(named, tmp_path / "a.pts", recipe=recipe)
    assert np.array_equal(read_landmarks(written)[0].points, POINTS)


def test_tables_meet_without_images_or_suffixes(tmp_path):
    bare, full = long_table(tmp_path / "bare.csv", range(5), "a"), long_table(tmp_path / "full.csv", range(5))
    assert compare_files(bare, full).errors.shape == compare_files(full, bare).errors.shape == (1, 5)


def test_imagej_rows_go_by_their_numbers_and_need_their_image(tmp_path):
    write_png(tmp_path / "a.png")
    table(tmp_path / "a.csv", " ,X,Y\n2,1.5,2.5\n1,9.5,4.5\n")
    assert read_dataset(tmp_path).examples[0].points.tolist() == [[9.5, 4.5], [1.5, 2.5]]
    table(tmp_path / "b.csv", " ,Area,X,Y\n1,0,1.5,2.5\n2,0,9.5,4.5\n")
    with pytest.raises(ShapevoteError, match=r"b\.csv: .*no such image"):
        read_dataset(tmp_path)


def test_minus_one_is_missing(tmp_path):
    path = table(tmp_path / "t.csv", "image,point,x,y\na.png,0,-1,-1\na.png,1,-1,4\n")
    for points in (read_landmarks(path)[0].points, next(read_objects(path, Recipe(), Context())).points):
        np.testing.assert_array_equal(points, [[np.nan, np.nan], [-1, 4]])


def test_a_table_alone_still_shows_the_shape_of_its_pixels(tmp_path):
    rows = "tall,0,10,20,5,20\ntall,1,0,4,0,4\nsquare,0,10,30,3.3333,10\nbare,0,1,2,,\n"
    path = table(tmp_path / "t.csv", "image,point,x,y,x_mm,y_mm\n" + rows)
    assert [each.pixel_aspect for each in read_objects(path, Recipe(), Context())] == [2, 1, 1]


def test_a_folder_of_results_is_not_taken_for_labels(tmp_path):
    write_png(tmp_path / "a.png")
    long_table(tmp_path / "landmarks.csv", range(5))
    (tmp_path / DATABASE).touch()
    with pytest.raises(ShapevoteError, match="holds no labels, only results"):
        read_dataset(tmp_path)
    assert len(read_dataset(tmp_path / "landmarks.csv")) == 1
