import cv2
import numpy as np
import pytest

from shapevote.core.errors import ShapevoteError
from shapevote.simulate.negatives import simulate_negative
from shapevote.simulate.spines import (
    ScanOptions,
    parametric_spines,
    read_outlines,
    simulate_scan,
    spine_dataset,
)

SPINES = parametric_spines(40)


def sample(image, points):
    x, y = points.astype(np.float32).T
    return cv2.remap(image.pixels.astype(np.float32), x[None], y[None], cv2.INTER_LINEAR).mean()


@pytest.mark.parametrize("facing", ["right", "left"])
@pytest.mark.parametrize("spacing_mm", [(0.3, 0.3), (1.05, 0.6)])
def test_the_points_lie_on_the_edges_of_the_bodies(facing, spacing_mm):
    outward_mm, profile = np.arange(-4, 4.1, 0.5), 0
    for seed in range(3):
        image, points = simulate_scan(SPINES[seed], seed, ScanOptions(facing, spacing_mm, cropped_share=0))
        assert image.spacing == pytest.approx(spacing_mm)
        lumbar = points.reshape(13, 38, 2)[9:]
        forward = np.array([1 if facing == "right" else -1, 0]) / spacing_mm[1]
        front = lumbar[:, 13:17].reshape(-1, 2)
        profile += np.array([sample(image, front + step * forward) for step in outward_mm])
    assert abs(outward_mm[np.argmin(np.gradient(profile))]) <= 1


def test_a_dataset_gives_the_same_scan_whichever_spines_are_chosen():
    options = ScanOptions("either", fractured_share=1)
    example = spine_dataset(SPINES, [7, 3], scans_each=2, seed=4, options=options).examples[3]
    image, points = simulate_scan(SPINES[3], (4, 3, 1), options)
    np.testing.assert_array_equal(example.points, points)
    np.testing.assert_array_equal(example.load().pixels, image.pixels)


def test_folds_keep_the_scans_of_one_spine_together():
    folds = spine_dataset(SPINES, range(10), scans_each=3).folds(5).reshape(10, 3)
    assert (folds == folds[:, :1]).all() and len(np.unique(folds)) == 5


@pytest.mark.parametrize("cropped_share", [0, 1])
def test_cropping_loses_whole_vertebrae_from_the_ends(cropped_share):
    for example in spine_dataset(SPINES, options=ScanOptions(cropped_share=cropped_share)):
        missing = np.isnan(example.points).reshape(13, -1)
        assert (missing.all(1) == missing.any(1)).all()
        assert missing.any() == bool(cropped_share)
        assert (np.diff(np.flatnonzero(~missing[:, 0])) == 1).all()


def test_either_way_means_both_ways():
    examples = spine_dataset(SPINES, options=ScanOptions("either", cropped_share=0))
    assert 10 < sum(example.points[10, 0] > example.points[0, 0] for example in examples) < 30


def test_negatives_are_seeded_pictures():
    first, again, other = (simulate_negative(seed).pixels for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first.std() > 20


def test_bad_outline_files_are_named(tmp_path):
    (tmp_path / "text.npz").write_text("no arrays here")
    np.savez(tmp_path / "short.npz", outlines=np.zeros((2, 12, 38, 2)))
    np.savez(tmp_path / "gaps.npz", outlines=np.full((2, 13, 38, 2), np.nan))
    for name in ("absent.npz", "text.npz", "short.npz", "gaps.npz"):
        with pytest.raises(ShapevoteError, match=name):
            read_outlines(tmp_path / name)


def test_the_nhanes_spines_come_out_life_size(shared_data):
    l2 = read_outlines(shared_data / "vfa-outlines.npz")[:, 10]
    assert 27 < np.linalg.norm(l2[:, 0] - l2[:, 29], axis=1).mean() < 31
