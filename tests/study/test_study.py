import shutil
from pathlib import Path

import cv2
import labelling
import numpy as np
import pytest

from shapevote import Recipe, read_dataset
from shapevote.core.landmarks import Landmarks
from shapevote.io import image
from shapevote.io.label_store import Mark
from shapevote.io.landmarks import write_landmarks
from shapevote.io.readings import compare_files
from shapevote.study.folders import image_folder, remember_image_folder
from shapevote.study.study import Study

NAMES = ("a", "b", "c")
MODEL = np.array([[5.0, 5], [25, 5], [15, 20]])
ALL = {name: Mark("placed", (n, 9.0)) for n, name in enumerate(NAMES)}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "films").mkdir()
    for n in range(4):  # Bitmaps of one size, as a scanner's files are.
        pixels = np.random.default_rng(n).integers(0, 255, (30, 40), np.uint8)
        cv2.imwrite(str(tmp_path / "films" / f"{n}.bmp"), pixels)
    return tmp_path / "films"


@pytest.fixture
def decoded(monkeypatch):
    names, read = [], image.read_image
    monkeypatch.setattr(
        image, "read_image", lambda path, *rest: names.append(Path(path).name) or read(path, *rest)
    )
    return names


def label(folder, name, marks, rejection=""):
    labelling.label(folder / name, NAMES, marks, rejection)


def labelled(folder):
    study = Study(folder)
    return [path.name for path in sorted(folder.glob("*.*")) if study.labels(path.name)]


def test_images_are_decoded_only_while_a_labelled_one_is_lost(folder, decoded):
    label(folder, "0.bmp", ALL)
    label(folder, "1.bmp", ALL)
    assert (labelled(folder), decoded) == (["0.bmp", "1.bmp"], [])
    (folder / "1.bmp").rename(folder / "2b.bmp")
    assert (labelled(folder), decoded) == (["0.bmp", "2b.bmp"], ["2.bmp", "2b.bmp"])


def test_labels_do_not_pass_to_an_image_that_takes_the_name(folder):
    label(folder, "0.bmp", ALL)
    (folder / "0.bmp").rename(folder / "z.bmp")
    cv2.imwrite(str(folder / "0.bmp"), np.zeros((31, 40), np.uint8))
    assert labelled(folder) == ["z.bmp"]


def test_labels_are_found_from_a_subfolder_and_in_a_copy_of_the_folder(folder):
    label(folder, "0.bmp", ALL)
    (folder / "done").mkdir()
    (folder / "0.bmp").rename(folder / "done" / "0.bmp")
    assert labelled(folder / "done") == ["0.bmp"]
    copy = shutil.copytree(folder, folder.with_name("copy"), copy_function=shutil.copyfile)
    assert [each.name for each in read_dataset(copy)] == ["done/0.bmp"]


def test_training_finds_an_image_that_was_renamed_and_saved_again(folder):
    label(folder, "0.bmp", ALL)
    cv2.imwrite(str(folder / "new.png"), cv2.imread(str(folder / "0.bmp"), cv2.IMREAD_GRAYSCALE))
    (folder / "0.bmp").unlink()
    dataset = read_dataset(folder)
    assert ([each.name for each in dataset], dataset.point_names) == (["new.png"], NAMES)


def test_a_data_set_takes_only_what_people_decided(folder):
    for name in ("0", "1"):
        write_landmarks(folder / f"{name}.pts", [Landmarks(f"{name}.bmp", MODEL)])
    label(folder, "0.bmp", {"a": Mark("placed", (1, 1)), "b": Mark("missing"), "c": Mark("refitted", (7, 7))})
    label(folder, "1.bmp", {}, rejection="implant")
    label(folder, "2.bmp", ALL | {"c": Mark("refitted", (7, 7))})
    label(folder, "3.bmp", {"a": ALL["a"], "b": Mark("refitted", (7, 7)), "c": Mark("refitted", (7, 7))})
    points = {each.name: each.points for each in read_dataset(folder)}
    assert list(points) == ["0.bmp", "2.bmp"]
    np.testing.assert_array_equal(points["0.bmp"], [[1, 1], [np.nan, np.nan], MODEL[2]])
    np.testing.assert_array_equal(points["2.bmp"], [[0, 9], [1, 9], [np.nan, np.nan]])


def test_results_find_their_images_after_a_move(tmp_path, folder):
    remember_image_folder(tmp_path / "out", folder)
    (tmp_path / "far").mkdir()
    shutil.copytree(tmp_path / "out", tmp_path / "far" / "out")
    assert image_folder(tmp_path / "far" / "out") == folder
    shutil.move(folder, tmp_path / "far")
    assert image_folder(tmp_path / "far" / "out") == tmp_path / "far" / "films"


def test_a_label_in_a_store_above_two_readers_folders_hides_no_disagreement(tmp_path, folder):
    for reader, shift in (("a", 0), ("b", 3)):
        copy = shutil.copytree(folder, tmp_path / reader)
        write_landmarks(copy / "0.pts", [Landmarks("0.bmp", np.add(MODEL, (shift, 0)))])
    labelling.label(
        tmp_path / "a" / "0.bmp", NAMES, labelling.marks_at(NAMES, MODEL, "accepted"), folder=tmp_path
    )
    assert compare_files(tmp_path / "a", tmp_path / "b").errors.tolist() == [[3, 3, 3]]
    assert (labelled(tmp_path / "a"), labelled(tmp_path / "b")) == (["0.bmp"], [])


def test_one_image_holds_a_readers_labels_of_two_sets_of_points(folder):
    others = Recipe(points=("a", "thumb", "wrist"))
    label(folder, "0.bmp", ALL)
    labelling.label(folder / "0.bmp", others.points, labelling.marks_at(others.points, MODEL))
    labelling.label(folder / "0.bmp", ("x", "y"), rejection="wrong anatomy")
    for recipe, first in ((Recipe(points=NAMES), [0, 9]), (others, [5, 5])):
        assert [each.points[0].tolist() for each in read_dataset(folder, recipe=recipe)] == [first]


def test_a_table_of_test_labels_takes_in_no_other_image(folder):
    write_landmarks(folder / "test.csv", [Landmarks("1.bmp", MODEL, names=NAMES)])
    label(folder, "0.bmp", ALL)
    assert [each.name for each in read_dataset(folder / "test.csv")] == ["1.bmp"]
