import runpy
import sys
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest

import shapevote

SCRIPTS = Path(__file__).parents[2] / "scripts"
with mock.patch.object(sys, "path", [str(SCRIPTS), *sys.path]):
    face_data = runpy.run_path(str(SCRIPTS / "face_data.py"))


@pytest.mark.parametrize("shift", [-5, 0, 5])
def test_gaze_follows_the_iris(shift):
    pixels, centres = np.full((60, 160), 200, np.uint8), np.array([[40.0, 30], [120, 30]])
    for x, y in centres.astype(int).tolist():
        cv2.circle(pixels, (x + shift, y), 6, 30, cv2.FILLED)
    assert face_data["_gaze"](pixels, centres, np.array([[30.0, 0]] * 2)) == pytest.approx(
        shift / 30, abs=0.03
    )


def test_the_two_sets_share_a_convention(shared_data):
    dataset = face_data["face_dataset"](shared_data, copies=0)
    shapes = np.array([example.points for example in dataset]) @ [1, 1j]
    shapes = (shapes - shapes[:, [8]]) / (shapes[:, [11]] - shapes[:, [8]])
    nostril_gaps = abs(shapes[:, 14] - shapes[:, 13])
    assert len(dataset) == 1104 + 2012
    assert np.median(nostril_gaps[1104:]) == pytest.approx(np.median(nostril_gaps[:1104]), rel=0.1)


def test_the_recipes_are_the_papers_chains_on_one_anatomy():
    ours, paper = shapevote.load_recipe("face"), shapevote.load_recipe("face-2015")
    assert [(len(stage.points) or 17, stage.trees) for stage in ours.stages] == [(2, 5), (17, 5), (17, 15)]
    assert [stage.trees for stage in paper.stages] == [15] * 3
    for key in ("points", "mirror_pairs", "reference", "curves", "terms", "credit"):
        assert getattr(paper, key) == getattr(ours, key)


def test_warped_copies_are_more_varied_and_never_judged(shared_data):
    examples = face_data["face68_dataset"](shared_data, copies=60).examples
    real, copies = examples[:-60], examples[-60:]
    assert all(each.accepted.all() for each in copies)
    assert {each.person for each in copies} <= {each.person for each in real}
    shapes = [np.array([each.points for each in part]) @ [1, 1j] for part in (real, copies)]
    shut = [np.mean(abs(z[:, 37] - z[:, 41]) < 0.03 * abs(z[:, 36] - z[:, 45])) for z in shapes]
    assert shut[1] > 3 * shut[0]
