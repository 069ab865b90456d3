import shutil

import cv2
import highdicom
import numpy as np
import pytest

import shapevote
from shapevote.outlines.masks import fill
from shapevote.simulate.samples import write_masked_films
from shapevote.workbench.editor import Editor
from shapevote.workbench.page import Page
from shapevote.workbench.proposal import Proposal

NAME = "knee-001.dcm"


@pytest.fixture
def data(tmp_path):
    write_masked_films(tmp_path / "knees", count=1, seed=5)
    return tmp_path / "knees" / "test"


def mask(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) == 255


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_masks_labelme_and_dicom_agree_and_follow_a_rejection(outline_model, data, tmp_path):
    out, options = tmp_path / "out", {"masks": True, "labelme": True, "threads": 1}
    shapevote.annotate(data / "images", outline_model, out, export_dicom=tmp_path / "dicom", **options)
    femur = mask(out / f"masks/femur/{NAME}.png")
    assert dice(femur, mask(data / "masks/femur/knee-001.png")) > 0.96

    segmentation = highdicom.seg.segread(tmp_path / f"dicom/{NAME}.seg.dcm")
    assert segmentation.SegmentSequence[0].SegmentLabel.startswith("femur")
    np.testing.assert_array_equal(segmentation.pixel_array[0], femur)

    (tmp_path / "again").mkdir()
    shutil.copy(data / "images" / NAME, tmp_path / "again")
    shutil.copy(out / f"labelme/{NAME}.json", tmp_path / "again")
    (example,) = shapevote.read_dataset(tmp_path / "again")
    assert dice(fill(example.outlines[:1], femur.shape), femur) > 0.995

    page = Page(shapevote.read_image(data / "images" / NAME), data / "images" / NAME)
    fits = outline_model.locate_objects(page.image)
    Editor(page, outline_model.recipe, "one", Proposal.from_fits(outline_model, fits, "")).reject("implant")
    (out / f"masks/tibia/{NAME}.png").write_bytes(b"somebody's own work")
    summary = shapevote.annotate(data / "images", outline_model, out, **options)
    assert not mask(out / f"masks/femur/{NAME}.png").any()
    assert (out / f"masks/tibia/{NAME}.png").read_bytes() == b"somebody's own work"
    assert "has been edited" in summary.errors[0][1]


def test_masks_among_the_images_are_no_labels_and_reach_a_merged_folder(outline_model, data, tmp_path):
    before = [len(each.outlines[0].vertices) for each in shapevote.read_dataset(data)]
    shapevote.annotate(data / "images", outline_model, data, masks=True, threads=1)
    assert [[len(one.vertices) for one in each.outlines][::3] for each in shapevote.read_dataset(data)] == [
        [count] for count in before
    ]
    shapevote.merge([data], tmp_path / "merged")
    assert len(list((tmp_path / "merged").glob("masks/*/*.png"))) == 15


def test_masks_are_refused_for_a_model_with_no_region(knee_model, data, tmp_path):
    with pytest.raises(shapevote.ShapevoteError, match="encloses a region"):
        shapevote.annotate(data / "images", knee_model, tmp_path / "out", masks=True, threads=1)
