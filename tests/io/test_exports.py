"""Other tools' labels, laid out as those tools export them."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from format_samples import grey8, refused, write_dicom, write_png
from hypothesis import given
from hypothesis import strategies as st

from shapevote import ShapevoteError, read_dataset
from shapevote.cli import main
from shapevote.io.landmarks import Landmarks, read_landmarks, write_landmarks

WIDTH, HEIGHT = 44, 60
NAMES = ("tip", "base", "side")
LABELS = {
    "001.png": np.array([[10, 20], [30, 8], [5.5, 41]]),
    "002.png": np.array([[11, 22], [np.nan, np.nan], [6, 43]]),
    "003.png": np.array([[12, 24], [32, 9], [7, 45]]),
}
EXPORTS = {}


def export(images, named=True):
    """Register a function that gives an export's label files. `images` is where its images lie."""
    return lambda function: EXPORTS.setdefault(function.__name__, (function, images, named))[0]


def clicks(name):
    """The points that are there. On the last image they were clicked in another order."""
    present = [(label, x, y) for label, (x, y) in zip(NAMES, LABELS[name].tolist(), strict=True) if x == x]
    return present[::-1] if name == "003.png" else present


def stem(name):
    return name.removesuffix(".png")


def text(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


@export("")
def labelme(width=WIDTH, folder="", way=""):
    def file(name):
        shapes = [{"label": label, "points": [xy], "shape_type": "point"} for label, *xy in clicks(name)]
        shapes.append({"label": "bone", "points": [[1, 1], [2, 2]], "shape_type": "rectangle"})
        return json.dumps(
            {"shapes": shapes, "imagePath": way + name, "imageHeight": HEIGHT, "imageWidth": width}
        )

    return {f"{folder}{stem(name)}.json": file(name) for name in LABELS}


@export("films")
def labelme_apart():
    return labelme(folder="marks/", way="..\\films\\")


@export("images")
def cvat(width=WIDTH, around="{}"):
    def image(name):
        marks = "".join(f'<points label="{label}" points="{x},{y}"/>' for label, x, y in clicks(name))
        if name == "002.png":
            marks += '<points label="base" outside="1" points="3,3"/>'
        return f'<image name="{name}" width="{width}" height="{HEIGHT}">{around.format(marks)}</image>'

    return {
        "annotations.xml": f'<?xml version="1.0"?>\n<annotations>{"".join(map(image, LABELS))}</annotations>'
    }


@export("images/default")
def cvat_skeletons():
    return cvat(around='<skeleton label="knee">{}</skeleton>')


@export("images/default")
def coco(width=WIDTH, path="annotations/person_keypoints_default.json"):
    images = [{"id": n, "file_name": name, "width": width, "height": HEIGHT} for n, name in enumerate(LABELS)]
    marks = [
        {
            "image_id": n,
            "category_id": 1,
            "keypoints": np.nan_to_num(np.c_[xy, 2 + 0 * xy[:, 0]]).ravel().tolist(),
        }
        for n, xy in enumerate(LABELS.values())
    ]
    return {
        path: json.dumps(
            {"images": images, "annotations": marks, "categories": [{"id": 1, "keypoints": NAMES}]}
        )
    }


@export("train")
def coco_beside_images():
    return coco(path="train/_annotations.coco.json")


def key_points(name):
    size = {"original_width": WIDTH * 2, "original_height": HEIGHT * 2}
    return [
        (size, {"x": (x + 0.5) / WIDTH * 100, "y": (y + 0.5) / HEIGHT * 100, "keypointlabels": [label]})
        for label, x, y in clicks(name)
    ]


@export("images")
def label_studio():
    def task(name):
        result = [size | {"type": "keypointlabels", "value": value} for size, value in key_points(name)]
        annotations = [{"was_cancelled": True, "result": []}, {"result": result}]
        return {"data": {"img": f"/data/upload/1/0a1b2c3d-{name}"}, "annotations": annotations}

    return {"project-1.json": json.dumps(list(map(task, LABELS)))}


@export("my films")
def label_studio_min():
    tasks = [
        {
            "img": f"/data/local-files/?d=my%20films/{name}",
            "kp": [size | value for size, value in key_points(name)],
        }
        for name in LABELS
    ]
    return {"project-1.json": json.dumps(tasks)}


@export("images/train", named=False)
def yolo(width=3):
    def line(xy):
        values = np.nan_to_num(np.c_[(xy + 0.5) / (WIDTH, HEIGHT), 2 + 0 * xy[:, 0]])[:, :width]
        return text([[0, 0.5, 0.5, 1, 1, *values.ravel()]])

    return {f"labels/train/{stem(name)}.txt": line(xy) for name, xy in LABELS.items()} | {
        "classes.txt": "knee\n"
    }


@export("images/train", named=False)
def yolo_without_visibility():
    return yolo(2) | {"data.yaml": "path: .\nkpt_shape:\n- 3\n- 2\n"}


@export("labeled-data/clip")
def deeplabcut():
    head = [
        ["scorer", "", "", *["me"] * 6],
        ["bodyparts", "", "", *np.repeat(NAMES, 2)],
        ["coords", "", "", *"xy" * 3],
    ]
    rows = [["labeled-data", "clip", name, *xy.ravel()] for name, xy in LABELS.items()]
    return {"labeled-data/clip/CollectedData_me.csv": text(head + rows, ",").replace("nan", "")}


@export("", named=False)
def tps():
    rows = []
    for name, xy in LABELS.items():
        rows += [["LM=3"], *np.nan_to_num(np.c_[xy[:, 0], HEIGHT - 1 - xy[:, 1]], nan=-1)]
        rows += [["CURVES=1"], ["POINTS=1"], [1, 1], [f"IMAGE=C:\\study\\{name}"], ["ID=0"], ["SCALE=0.2"]]
    return {"all.TPS": text(rows).replace(".0", ",0").replace(".5", ",5")}


@export("", named=False)
def dlib():
    def image(name):
        parts = "".join(
            f"<part name='0{NAMES.index(label)}' x='{x}' y='{y}'/>" for label, x, y in clicks(name)
        )
        return f"<image file='{name}'><box>{parts}</box><box ignore='1'/></image>"

    return {"training.xml": f"<dataset><name/><images>{''.join(map(image, LABELS))}</images></dataset>"}


@export("", named=False)
def bare_text():
    return {f"{stem(name)}.txt": text(xy, "\t") for name, xy in LABELS.items()} | {"notes.txt": "1 2\n"}


@export("", named=False)
def pts_as_text():
    return {f"{stem(name)}.txt": f"version: 1\nn_points: 3\n{{\n{text(xy)}}}" for name, xy in LABELS.items()}


@export("", named=False)
def slicer_as_json():
    def file(xy):
        points = [{"position": [x, y, 0]} if x == x else {} for x, y in xy.tolist()]
        return json.dumps({"markups": [{"controlPoints": points}]})

    return {f"{stem(name)}.json": file(xy) for name, xy in LABELS.items()} | {"settings.json": "{}"}


@export("", named=False)
def ids_without_their_zeros():
    rows = [[int(stem(name)), *xy.ravel()] for name, xy in LABELS.items()]
    return {"landmarks.csv": text([["id", "X1", "Y1", "X2", "Y2", "X3", "Y3"], *rows], ",")}


def lay_out(folder, kind, **options):
    write, images, _ = EXPORTS[kind]
    for name in LABELS:
        write_png(folder / images / name)
    files = write(**options)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder / next(iter(files))


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_is_read_from_its_folder_or_its_file(tmp_path, kind):
    first_file = lay_out(tmp_path, kind)
    dataset = read_dataset(tmp_path)
    assert dataset.point_names == (NAMES if EXPORTS[kind][2] else None)
    np.testing.assert_allclose([each.points for each in dataset], list(LABELS.values()), atol=1e-6)
    for source in (first_file, first_file.parent):
        example = read_dataset(source).examples[0]
        np.testing.assert_allclose(example.points, LABELS["001.png"], atol=1e-6)
        assert example.name.endswith("001.png") and np.array_equal(example.load().pixels, grey8())


@pytest.mark.parametrize("kind", ["coco", "labelme", "cvat"])
def test_labels_of_a_resized_copy_are_refused(tmp_path, kind):
    path = lay_out(tmp_path, kind, width=22)
    refused(read_dataset, path, "001.png is 22 x 60 pixels, but the image is 44 x 60")


@pytest.mark.parametrize("kind", EXPORTS)
def test_a_damaged_export_gives_points_or_one_line(tmp_path, kind):
    path, rng = lay_out(tmp_path, kind), np.random.default_rng(0)
    data, errors = path.read_bytes(), 0
    for start, end in np.sort(rng.integers(0, len(data), (40, 2))):
        path.write_bytes(data[:start] + data[end:] * (start % 2))
        try:
            assert all(each.points.shape[1] == 2 for each in read_landmarks(path))
        except ShapevoteError as error:
            errors += 1
            assert str(error).startswith(str(path))
    assert errors


@pytest.mark.parametrize(("name", "content"), [("a.json", '{"b": 1}'), ("a.xml", "<b/>"), ("a.txt", "hello")])
def test_an_unknown_file_gets_the_list_of_what_is_read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    refused(read_landmarks, tmp_path / name, "labelme, CVAT, Label Studio")


def test_two_equally_good_images_are_not_guessed_between(tmp_path):
    path = lay_out(tmp_path, "cvat")
    write_png(tmp_path / "copy" / "images" / "001.png")
    refused(read_dataset, path, "could mean")


def test_a_label_given_twice_is_refused(tmp_path):
    path = lay_out(tmp_path, "labelme")
    path.write_text(path.read_text().replace("side", "tip"))
    refused(read_dataset, path, "2 points labelled 'tip'")


def test_fcsv_and_a_calibrated_tiff(tmp_path):
    import tifffile

    points = LABELS["001.png"] + 0.25
    write_dicom(tmp_path / "a.dcm", PixelSpacing=[0.2, 0.2])
    rows = [[n, *-xy * 0.2, 0, 0, 0, 0, 1, 1, 1, 0, f"F-{n}"] for n, xy in enumerate(points, 1)]
    (tmp_path / "a.fcsv").write_text("# Markups fiducial file version = 4.10\n" + text(rows, ","))
    tifffile.imwrite(tmp_path / "b.tif", grey8(), imagej=True, resolution=(5, 5), metadata={"unit": "mm"})
    (tmp_path / "b.csv").write_text(text([[" ", "X", "Y"], *np.c_[1:4, points * 0.2]], ","))
    np.testing.assert_allclose([each.points for each in read_dataset(tmp_path)], [points, points])


@given(st.lists(st.tuples(st.floats(0, 43), st.floats(0, 59)), min_size=1, max_size=4))
def test_tps_round_trip(tmp_path_factory, points):
    folder = write_png(tmp_path_factory.mktemp("tps") / "a b.png").parent
    objects = [Landmarks("a b.png", [*points, (np.nan, np.nan)], side) for side in ("left", "right")]
    write_landmarks(folder / "all.tps", objects)
    found = read_landmarks(folder / "all.tps")
    assert [(each.image, each.object) for each in found] == [("a b.png", "left"), ("a b.png", "right")]
    np.testing.assert_allclose(found[1].points, objects[1].points, atol=1e-5)


def test_evaluate_compares_one_tools_labels_with_anothers(tmp_path):
    lay_out(tmp_path, "cvat")
    other = lay_out(tmp_path, "label_studio")
    result = CliRunner().invoke(
        main, ["evaluate", str(tmp_path / "annotations.xml"), "--against", str(other), "--json"]
    )
    assert json.loads(result.stdout)["point_error"]["mean"] == pytest.approx(0, abs=1e-6)


def test_convert_writes_tps_with_y_from_the_bottom(tmp_path):
    lay_out(tmp_path, "cvat")
    result = CliRunner().invoke(main, ["convert", str(tmp_path), "-o", str(tmp_path / "out.tps")])
    assert result.exit_code == 0 and (tmp_path / "out.tps").read_text().startswith(
        "LM=3\n10.00000 39.00000\n"
    )
