"""What release 0.2.0 stored, from simulated knees. Every later release must open it, so never remake it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import shapevote
from shapevote.batch.results import read_results

MODEL = "films/shapevote-labels/model.shapevote"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "0.2.0", tmp_path / "stored")


def test_the_model_still_places_scores_and_measures(stored):
    model, image = shapevote.load_model(stored / MODEL), shapevote.read_image(stored / "films" / "filed.png")
    fit = model.locate(image)
    np.testing.assert_allclose(fit.points[2], (145.8, 147.0), atol=0.5)
    assert fit.score == pytest.approx(0.98, abs=0.05) and fit.radius[2] == pytest.approx(1.93, abs=0.3)
    width = shapevote.measure(fit, model, image)[0]
    assert (width.low, width.value, width.high) == pytest.approx((116.6, 118.1, 119.6), abs=0.6)


def test_the_labels_are_read_from_a_file_and_from_the_store(stored):
    filed, placed = shapevote.read_dataset(stored / "films")
    expected = [(146.874, 146.459), (140.905, 157.424)]
    np.testing.assert_allclose([filed.points[2], placed.points[2]], expected, atol=1e-3)


def test_the_batch_opens_and_can_be_continued(stored):
    assert len(read_results(stored / "batch").rows) == 3
    shutil.copyfile(stored / "films" / "filed.png", stored / "films" / "new.png")
    summary = shapevote.annotate(stored / "films", stored / MODEL, stored / "batch", threads=1)
    assert (sum(summary.statuses.values()), summary.reviews["labelled"], summary.reviews["rejected"]) == (
        4,
        1,
        1,
    )
