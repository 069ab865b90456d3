import numpy as np
import pytest
from format_samples import grey8, refused, write_dicom, write_png

from shapevote import ShapevoteError, read_dataset
from shapevote.io.landmarks import Landmarks, write_landmarks

POINTS = np.array([[10.0, 20], [30, 8], [5, 5]])


def label(path, points=POINTS, names=()):
    write_landmarks(path, [Landmarks("", points, names=names)], "napari" if path.suffix == ".csv" else None)


def keys(dataset):
    return [(each.name, each.object) for each in dataset]


def test_files_beside_images(tmp_path):
    for name in ("a.png", "B.PNG", "unlabelled.png", "sub/a.png", "hand_L.png", "out/x.png"):
        write_png(tmp_path / name)
    write_dicom(tmp_path / "1.2.3")
    write_dicom(tmp_path / "c.ima")
    for name in ("a.pts", "b.pts", "sub/a.png.pts", "hand_L.pts", "1.2.3.pts", "c.csv", "out/x.pts"):
        label(tmp_path / name)
    for name in ("notes.csv", "._a.pts", "out/images.csv", "out/landmarks.csv"):
        (tmp_path / name).write_text("no labels")
    dataset = read_dataset(tmp_path, 0.5)
    assert keys(dataset) == [
        (name, "") for name in ("1.2.3", "a.png", "B.PNG", "c.ima", "hand_L.png", "sub/a.png")
    ]
    for example in dataset:
        assert np.array_equal(example.points, POINTS) and example.load().spacing == (0.5, 0.5)


def test_pixels_are_read_only_on_loading(tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    label(tmp_path / "a.pts")
    (example,) = read_dataset(tmp_path)
    refused(lambda _: example.load(), tmp_path / "a.png", "damaged")


def test_a_table_with_missing_points_frames_and_people(tmp_path):
    write_png(tmp_path / "sub" / "a.png")
    write_dicom(tmp_path / "b.dcm", np.stack([grey8(), ~grey8()]))
    (tmp_path / "landmarks.csv").write_text(
        "image,point,name,x,y,person,Study Site\n"
        "sub\\a,0,tip,1,2,p,north\nsub\\a,1,base,,,p,north\nb.dcm#1,1,base,3,4,q,south\n"
    )
    dataset = read_dataset(tmp_path)
    assert [(each.name, each.person) for each in dataset] == [("sub/a.png", "p"), ("b.dcm#1", "q")]
    assert dataset.point_names == ("tip", "base")
    np.testing.assert_equal(
        [each.points for each in dataset], [[[1, 2], [np.nan] * 2], [[np.nan] * 2, [3, 4]]]
    )
    assert np.array_equal(dataset.examples[1].load().pixels, ~grey8())
    assert [each.person for each in read_dataset(tmp_path / "landmarks.csv", person="study site")] == [
        "north",
        "south",
    ]


@pytest.mark.parametrize("tags", [("_L", "_R"), ("_R", "_L")], ids=["image's sides", "patient's sides"])
def test_a_pair_is_named_by_its_side_of_the_image(tmp_path, tags):
    for name in ("both", "one"):
        label(write_png(tmp_path / f"{name}.png").with_name(f"{name}{tags[0]}.pts"))
    label(tmp_path / f"both.png{tags[1]}.pts", POINTS + 10)
    assert {(each.name, each.object): each.points[0, 0] for each in read_dataset(tmp_path)} == {
        ("both.png", "left"): 10,
        ("both.png", "right"): 20,
        ("one.png", "left"): 10,
    }


def test_the_object_column(tmp_path):
    write_png(tmp_path / "a.png")
    (tmp_path / "landmarks.csv").write_text("image,object,point,x,y\na.png,L,0,1,2\na.png,Right,0,9,2\n")
    assert keys(read_dataset(tmp_path)) == [("a.png", "left"), ("a.png", "right")]


def test_people_from_patient_ids_or_a_pattern(tmp_path):
    for name, patient in [("7-a", "secret1"), ("7-b", "secret2"), ("8-a", "secret1")]:
        label(write_dicom(tmp_path / f"{name}.dcm", PatientID=patient).with_suffix(".pts"))
    first, second, third = (each.person for each in read_dataset(tmp_path))
    assert first == third != second and "secret" not in first
    assert [each.person for each in read_dataset(tmp_path, person=r"^(\d+)-")] == ["7", "7", "8"]
    refused(lambda path: read_dataset(path, person="subject"), tmp_path, "neither a column nor a pattern")
    refused(lambda path: read_dataset(path, person="("), tmp_path, "no regular expression")
    write_dicom(tmp_path / "7-b.dcm", PatientID="secret1")
    assert {each.person for each in read_dataset(tmp_path)} == {""}


def test_names_decide_the_order_of_points(tmp_path):
    for name, order in [("a", [0, 1, 2]), ("b", [2, 0, 1]), ("c", [0, 1, 2])]:
        label(
            write_png(tmp_path / f"{name}.png").with_suffix(".csv"), POINTS[order], ["pqr"[n] for n in order]
        )
    dataset = read_dataset(tmp_path)
    assert dataset.point_names == tuple("pqr") and all(
        np.array_equal(each.points, POINTS) for each in dataset
    )


@pytest.mark.parametrize(
    ("name", "points", "cause"),
    [
        ("a.pts", POINTS[:2], "has 2 points"),
        ("z.pts", POINTS, "no such image"),
        ("c.png.pts", POINTS + 1, "differently"),
    ],
)
def test_bad_labels_are_named(tmp_path, name, points, cause):
    for each in "abc":
        write_png(tmp_path / f"{each}.png")
    for each in "bc":
        label(tmp_path / f"{each}.pts")
    label(tmp_path / name, points)
    with pytest.raises(ShapevoteError, match=cause) as caught:
        read_dataset(tmp_path)
    assert str(tmp_path / name) in str(caught.value)


def test_bad_folders(tmp_path):
    refused(read_dataset, tmp_path / "absent", "no such file")
    refused(read_dataset, tmp_path, "holds no labels")
    assert len(read_dataset(tmp_path, own_labels=False)) == 0
    label(write_png(tmp_path / "a.png").with_suffix(".pts"))
    write_dicom(tmp_path / "a.dcm")
    refused(lambda _: read_dataset(tmp_path), tmp_path / "a.pts", "a.dcm or a.png")
