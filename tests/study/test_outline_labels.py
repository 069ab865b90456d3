import json

import cv2
import numpy as np
import pytest
from outline_samples import SHAPE, blob, drawn

from shapevote import ShapevoteError, read_dataset
from shapevote.core.landmarks import Landmarks
from shapevote.io.landmarks import write_landmarks
from shapevote.outlines.masks import fill

BONE, OTHER = drawn(blob(0, 130 + 200j)), drawn(blob(1, 370 + 200j), "other")


def write(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.asarray(pixels, np.uint8))


def mask(outline, value=255):
    return fill([outline], SHAPE) * value


def write_labelme(path, *shapes, size=SHAPE):
    file = {"shapes": shapes, "imagePath": "..\\old\\a.png", "imageHeight": size[0], "imageWidth": size[1]}
    path.write_text(json.dumps(file))


def polygon(outline, **more):
    return {"label": outline.name, "points": outline.vertices.tolist(), **more}


def write_coco(path, segmentation):
    path.parent.mkdir(exist_ok=True)
    file = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": 4, "name": "bone"}],
        "annotations": [{"image_id": 1, "category_id": 4, "segmentation": segmentation}],
    }
    path.write_text(json.dumps(file))


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "images/a.png", np.random.default_rng(0).integers(0, 255, SHAPE))
    return tmp_path


LAYOUTS = {
    "folders": (lambda at: write(at / "masks/bone/a.png", mask(BONE)), "bone"),
    "ones": (lambda at: write(at / "Masks/bone/A_mask.PNG", mask(BONE, 1)), "bone"),
    "jpeg": (lambda at: write(at / "masks/bone/a.jpg", mask(BONE)), "bone"),
    "soft": (lambda at: write(at / "masks/bone/a.png", cv2.blur(np.uint8(mask(BONE)), (3, 3))), "bone"),
    "plain": (lambda at: write(at / "masks/a.png", mask(BONE)), "outline"),
    "labelme": (lambda at: write_labelme(at / "images/a.json", polygon(BONE)), "bone"),
    "coco": (lambda at: write_coco(at / "annotations/all.json", [BONE.vertices.ravel().tolist()]), "bone"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_region(folder, layout):
    make, name = LAYOUTS[layout]
    make(folder)
    (example,) = read_dataset(folder)
    assert (example.name, [each.name for each in example.outlines]) == ("images/a.png", [name])
    assert (fill(example.outlines, SHAPE) != fill([BONE], SHAPE)).sum() < 20
    assert example.load().pixels.shape == SHAPE


def test_label_values_are_outlines_and_landmarks_come_with_them(folder):
    write(folder / "masks/a.png", mask(BONE, 1) + mask(OTHER, 2))
    write_landmarks(folder / "images/a.pts", [Landmarks("a.png", [(3, 4)])])
    (example,) = read_dataset(folder)
    assert [each.name for each in example.outlines] == ["label_1", "label_2"]
    assert example.points.tolist() == [[3, 4]]


def test_labelme_points_circles_and_lines(folder):
    write_labelme(
        folder / "images/a.json",
        {"label": "tip", "points": [[3, 4]], "shape_type": "point"},
        {"label": "head", "points": [[50, 50], [50, 70]], "shape_type": "circle"},
        {"label": "crop", "points": [[0, 0], [90, 90]], "shape_type": "rectangle"},
        polygon(BONE, shape_type="linestrip"),
    )
    dataset = read_dataset(folder / "images/a.json")
    head, line = dataset.examples[0].outlines
    assert dataset.point_names == ("tip",) and not line.closed
    assert fill([head], SHAPE).sum() == pytest.approx(400 * np.pi, rel=0.02)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda at: write(at / "masks/bone/a.png", mask(BONE)[::2, ::2]), r"a\.png: is 250 x 200 pixels"),
        (lambda at: write(at / "masks/bone/b.png", mask(BONE)), r"b\.png: is the mask of no image"),
        (lambda at: write(at / "masks/bone/a.png", 255 - mask(BONE)), "background must be 0"),
        (lambda at: write(at / "masks/a.png", np.indices(SHAPE)[0] % 256), "is no mask"),
        (lambda at: write_labelme(at / "images/a.json", polygon(BONE), size=(800, 1000)), "1000 x 800"),
        (lambda at: write_labelme(at / "images/a.json", {"label": "x", "points": [[1, 2]]}), "needs from 3"),
        (lambda at: (at / "images/a.json").write_text('{"shapes": [{"lab'), r"a\.json"),
        (lambda at: write_coco(at / "all.json", {"counts": "ab", "size": SHAPE}), "run-length"),
    ],
)
def test_bad_outlines_are_refused_with_their_file_and_the_cause(folder, make, cause):
    make(folder)
    with pytest.raises(ShapevoteError, match=cause):
        read_dataset(folder)
