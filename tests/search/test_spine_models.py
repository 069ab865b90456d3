"""Floors under the spine models' accuracy. benchmarks/spines.py has the full figures."""

from functools import cache

import numpy as np
import pytest
from engine_samples import error_px

import shapevote
from shapevote.simulate.spines import ScanOptions, parametric_spines, spine_dataset

load_model = cache(shapevote.load_model)


@cache
def films(folder, step):
    return [(each.load(), each.points) for each in shapevote.read_dataset(folder).examples[::step]]


def relative_error(fit, points):
    return error_px(fit, points) / np.linalg.norm(points[::2] - points[1::2], axis=1).mean()


def median_error(name, cases):
    errors = [relative_error(load_model(name).locate(image), points) for image, points in cases]
    return np.median(np.nan_to_num(errors, nan=np.inf))


def test_spine_ap(shared_data):
    assert median_error("spine-ap", films(shared_data / "spine-ap" / "test", 6)) < 0.123


def test_spine_lateral_finds_the_films_that_it_learnt_from(shared_data):
    """All 26 films were trained on, so this guards the search and says nothing of new films."""
    assert median_error("spine-lateral", films(shared_data / "spine-lateral" / "train", 5)) < 0.108


def test_spine_dxa_on_simulated_scans():
    scans = spine_dataset(parametric_spines(3), options=ScanOptions(spacing_mm=(0.6, 0.6), cropped_share=0))
    errors = [error_px(load_model("spine-dxa").locate(each.load()), each.points) for each in scans]
    assert np.median(errors) < 1.14


def test_spine_dxa_does_not_flatten_fractures():
    options = ScanOptions(spacing_mm=(0.6, 0.6), cropped_share=0, fractured_share=1)
    model, found, true = load_model("spine-dxa"), [], []
    for scan in spine_dataset(parametric_spines(3), options=options):
        for losses, points in ((found, model.locate(scan.load())), (true, scan.points)):
            losses += [each for each in shapevote.measure(points, model) if "height_loss" in each.name]
    assert np.polyfit([each.value for each in true], [each.value for each in found], 1)[0] > 0.8
    assert all(each.low < each.high for each in found)


def test_a_white_border_changes_nothing(shared_data):
    image, _ = films(shared_data / "spine-ap" / "test", 6)[0]
    plain, framed = map(load_model("spine-ap").locate, (image, np.pad(image.pixels, 80, constant_values=255)))
    assert framed.points - 80 == pytest.approx(plain.points, abs=0.5, nan_ok=True)


def test_a_plate_over_three_vertebrae_is_not_ok(shared_data):
    for image, points in films(shared_data / "spine-ap" / "test", 6)[:4]:
        left, top = np.maximum(points[32:44].min(axis=0) - 30, 0).astype(int)
        right, bottom = (points[32:44].max(axis=0) + 30).astype(int)
        pixels = image.pixels.copy()
        pixels[top:bottom, left:right] = pixels.max()
        fit = load_model("spine-ap").locate(pixels)
        assert fit.status != "ok" and shapevote.measure(fit, "spine-ap")[0].status != "ok"
