import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

import shapevote

face_data = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "face_data.py"))


@pytest.mark.parametrize("shift", [-5, 0, 5])
def test_gaze_follows_the_iris(shift):
    pixels, centres = np.full((60, 160), 200, np.uint8), np.array([[40.0, 30], [120, 30]])
    for x, y in centres.astype(int).tolist():
        cv2.circle(pixels, (x + shift, y), 6, 30, cv2.FILLED)
    assert face_data["_gaze"](pixels, centres, np.array([[30.0, 0]] * 2)) == pytest.approx(
        shift / 30, abs=0.03
    )


def test_the_two_sets_share_a_convention(shared_data):
    dataset = face_data["face_dataset"](shared_data)
    shapes = np.array([example.points for example in dataset]) @ [1, 1j]
    shapes = (shapes - shapes[:, [8]]) / (shapes[:, [11]] - shapes[:, [8]])
    nostril_gaps = abs(shapes[:, 14] - shapes[:, 13])
    assert len(dataset) == 1104 + 2012
    assert np.median(nostril_gaps[1104:]) == pytest.approx(np.median(nostril_gaps[:1104]), rel=0.1)


def test_the_recipes_are_the_papers_chains_on_one_anatomy():
    ours, paper = shapevote.load_recipe("face"), shapevote.load_recipe("face-2015")
    assert [(len(stage.points) or 17, stage.trees) for stage in ours.stages] == [(2, 5), (17, 5), (17, 15)]
    assert [stage.trees for stage in paper.stages] == [15] * 3
    assert replace(paper, name=ours.name, description=ours.description, stages=ours.stages) == ours
