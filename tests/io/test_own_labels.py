import shutil

import cv2
import numpy as np
import pytest

from shapevote.io import own_labels
from shapevote.io.dataset import read_dataset
from shapevote.io.label_store import Labels, LabelStore, Mark, ObjectLabel, pixel_key
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.own_labels import OwnLabels, image_folder, lay_over, remember_image_folder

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
    names, read = [], own_labels._read
    monkeypatch.setattr(own_labels, "_read", lambda path, *rest: names.append(path.name) or read(path, *rest))
    return names


def label(folder, name, marks, rejection=""):
    store = LabelStore(folder)
    with store.edit(pixel_key(cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE)), "one") as labels:
        labels.point_keys, labels.sightings = NAMES, [store.sighting(folder / name, None)]
        labels.objects[""] = ObjectLabel(marks, rejection)


def labelled(folder):
    own = OwnLabels(folder)
    return [path.name for path in sorted(folder.glob("*.*")) if own.prefer(path.name, {"": MODEL}, NAMES)]


def test_only_a_renamed_image_is_decoded(folder, decoded):
    label(folder, "0.bmp", ALL)
    label(folder, "1.bmp", ALL)
    (folder / "1.bmp").rename(folder / "z.bmp")
    assert labelled(folder) == ["0.bmp", "z.bmp"]
    assert decoded == ["z.bmp"]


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


def test_each_point_takes_the_latest_decision_and_any_rejection_stands():
    def reader(name, marks, rejection=""):
        return Labels(1, name, NAMES, objects={"": ObjectLabel(marks, rejection)})

    first = {"a": Mark("placed", (1, 1), 1), "b": Mark("placed", (2, 2), 9), "c": Mark("placed", (3, 3), 1)}
    second = {
        "a": Mark("placed", (4, 4), 5),
        "b": Mark("placed", (5, 5), 5),
        "c": Mark("refitted", (6, 6), 5),
    }
    merged = lay_over([reader("one", first, "implant"), reader("two", second)], {"": MODEL}, NAMES)[""]
    assert merged.points.tolist() == [[4, 4], [2, 2], [3, 3]]
    assert (merged.rejection, merged.reader) == ("implant", "one")


def test_a_numbered_object_is_matched_by_place():
    labels = [Labels(1, "one", NAMES, objects={"0": ObjectLabel({}, "implant", (5, 5, 25, 20))})]
    assert list(lay_over(labels, {"0": MODEL + 100, "1": MODEL + 1}, NAMES)) == ["1"]
    assert "0" not in lay_over(labels, {"0": MODEL + 100}, NAMES)


def test_results_find_their_images_after_a_move(tmp_path, folder):
    remember_image_folder(tmp_path / "out", folder)
    (tmp_path / "far").mkdir()
    shutil.copytree(tmp_path / "out", tmp_path / "far" / "out")
    assert image_folder(tmp_path / "far" / "out") == folder
    shutil.move(folder, tmp_path / "far")
    assert image_folder(tmp_path / "far" / "out") == tmp_path / "far" / "films"
