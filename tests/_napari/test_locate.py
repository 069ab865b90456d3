import shutil

import cv2
import numpy as np
import pytest
from labelling import column

from shapevote.core.landmarks import Landmarks
from shapevote.io.image import read_image
from shapevote.io.model_file import save_model
from shapevote.simulate.films import simulate_film
from shapevote.study.study import Study

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")


@pytest.fixture
def locate(driver, knee_model, tmp_path):
    save_model(knee_model, tmp_path / "knee.shapevote")
    widget = driver.open("Locate")
    widget.models.set(str(tmp_path / "knee.shapevote"))
    return widget


@pytest.fixture
def film(driver, sample_data, tmp_path):
    path = shutil.copy(
        sample_data / "films" / "unlabelled" / "wide-pixels-monochrome1.dcm", tmp_path / "film.dcm"
    )
    return driver.viewer.open(path, plugin="shapevote")[0]


def first_row(locate):
    name, amount, _ = locate.panel.measurements.whole.content.rows[0]
    return name, float(amount.split()[0]), amount.split()[1]


def test_results_lie_on_their_image_and_follow_a_drag(driver, locate, film, knee_model, tmp_path):
    film.translate = (40, -25)
    driver.viewer.reset_view()
    driver.press("Locate")
    layers, fit = driver.viewer.layers, knee_model.locate(read_image(tmp_path / "film.dcm"))
    points = layers["points"]
    np.testing.assert_allclose(points.data[:, ::-1], fit.points)
    assert tuple(points.features["name"]) == knee_model.point_names
    np.testing.assert_allclose(layers["90% radius"].size, 2 * fit.radius[~fit.sure | (np.arange(12) == 0)])
    assert len(layers["outlines"].data) == 9
    film.translate = (30, -20)
    for layer in layers:
        assert (*layer.scale, *layer.translate, *layer.units) == (*film.scale, 30, -20, *film.units)

    before, seen = first_row(locate)[1], []
    driver.drag(film, fit.points[5], fit.points[5] - (8, 0), during=lambda: seen.append(points.data.copy()))
    assert np.count_nonzero(np.abs(seen[0][:, ::-1] - fit.points).max(1) > 1e-3) > 1
    assert first_row(locate)[1] > before + 2
    (saved,) = Study(tmp_path).merged([Landmarks.blank("film.dcm", 12)], knee_model.point_names)
    np.testing.assert_allclose(saved.points[5], fit.points[5] - (8, 0), atol=0.7)

    count = len(layers)
    driver.press("Locate")
    assert (len(layers), layers["points"].unique_id) == (count, points.unique_id)
    np.testing.assert_allclose(points.data[5, ::-1], saved.points[5])

    points.selected_data = {1}
    points.remove_selected()
    driver.settle()
    assert list(points.features["point"][:3]) == [0, 2, 3]
    assert locate.panel.editor.origins[1] == "missing"


def test_stages_and_votes_are_shown_on_request(driver, locate, film):
    driver.press("Locate")
    fit = locate.panel.editor.proposal.fit
    driver.choose(locate.stages, f"after {fit.steps[1][0]}")
    np.testing.assert_allclose(driver.viewer.layers["stage"].data[:, ::-1], fit.steps[1][1])
    driver.press("Votes")
    votes = driver.viewer.layers["votes"]
    peak = film.world_to_data(votes.data_to_world(np.unravel_index(votes.data.argmax(), votes.data.shape)))
    assert np.linalg.norm(fit.points - peak[::-1], axis=1).min() < 4
    assert [name for name, _ in locate._image_choices(None)] == ["film.dcm"]


def test_two_clicks_start_the_model_on_a_layer_with_no_file(driver, locate, tmp_path):
    image, truth = simulate_film(77)
    layer = driver.viewer.add_image(image.pixels, name="computed")
    driver.press("Locate")
    driver.press("Start by clicks")
    for _ in range(2):
        driver.click(layer, truth[locate.panel.editor.wanted])
    found = driver.viewer.layers["points"].data[:, ::-1]
    assert np.linalg.norm(found - truth, axis=1).mean() < 4
    assert list((tmp_path / "settings").rglob("by-*.json"))


def test_deleting_the_image_during_a_search_is_safe(driver, locate, film):
    driver.press("Locate", wait=False)
    driver.viewer.layers.clear()
    driver.settle()
    assert not driver.viewer.layers
    driver.press("Locate")
    assert driver.errors.pop() == "open an image first"


def test_a_video_is_tracked(driver, locate, tmp_path):
    image, truth = simulate_film(77)
    video = cv2.VideoWriter(
        str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (256, 320), False
    )
    for frame in range(4):
        video.write(np.roll(image.pixels, 2 * frame, axis=1))
    video.release()
    driver.viewer.open(tmp_path / "clip.avi", plugin="shapevote")
    driver.press("Locate")
    data = driver.viewer.layers["points"].data
    assert np.linalg.norm(data[data[:, 0] == 3, :0:-1] - truth - (6, 0), axis=1).mean() < 4
    driver.press("Track all frames")
    driver.viewer.dims.set_point(0, 2)
    driver.press("Locate")
    assert driver.viewer.layers["points"].data[:, 0].tolist() == [2] * 12
    driver.viewer.dims.set_point(0, 3)
    assert locate.panel.editor is None


def test_another_film_never_shows_the_last_ones_results(driver, locate, film, sample_data, tmp_path):
    driver.press("Locate")
    other = driver.viewer.open(
        shutil.copy(sample_data / "films" / "unlabelled" / "plain.dcm", tmp_path), plugin="shapevote"
    )[0]
    driver.settle()
    assert not locate.panel.measurements.whole.content.rows
    assert [layer.name for layer in driver.viewer.layers if len(layer.data)] == [film.name, other.name]
    emptied = driver.viewer.layers["points"]
    locate.images.value = film.unique_id
    driver.press("Locate")
    assert [layer.name for layer in driver.viewer.layers][:2] == [other.name, film.name]
    assert emptied in driver.viewer.layers[2:] and len(emptied.data) == len(emptied.features) == 12


def test_locate_takes_a_pixel_size_and_exports_what_it_shows(driver, locate, tmp_path):
    driver.viewer.add_image(simulate_film(77)[0].pixels, name="computed")
    driver.press("Locate")
    name, in_pixels, _ = first_row(locate)
    driver.type(locate.spacing, "0.5")
    driver.key("Return")
    assert first_row(locate)[1:] == (pytest.approx(in_pixels / 2, abs=0.1), "mm")
    driver.press("Accept (A)")
    locate.export(tmp_path / "out")
    (value,) = column(tmp_path / "out" / "measurements.csv", "value", measure=name, review="accepted")
    assert float(value) == pytest.approx(in_pixels / 2, abs=0.03)


def test_a_new_points_layer_takes_and_keeps_the_films_units(driver, locate, film, sample_data, monkeypatch):
    warnings = []
    monkeypatch.setattr("napari._vispy.canvas.show_warning", warnings.append)
    layer = driver.viewer.add_points()
    assert (tuple(layer.scale), layer.units) == (tuple(film.scale), film.units)
    driver.viewer.open(sample_data / "films" / "labelled" / "knee-000.png")
    driver.settle()
    assert (layer.scale[-1], layer.units, warnings) == (film.scale[-1], film.units, [])


def test_a_png_beside_a_dicom_file_leaves_napari_one_unit_and_lengths_in_mm(
    driver, locate, film, sample_data
):
    driver.press("Locate")
    before = first_row(locate)[1:]
    driver.viewer.open(sample_data / "films" / "labelled" / "knee-000.png")
    assert driver.viewer.layers.extent.units is not None
    locate.images.value = film.unique_id
    driver.press("Locate")
    assert first_row(locate)[1:] == before and before[1] == "mm"
    assert {(*layer.scale, str(layer.units[0])) for layer in driver.viewer.layers[1:]} == {
        (0.625, 1, "pixel")
    }
