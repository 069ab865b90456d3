import shutil

import numpy as np
import pytest

from shapevote.core.errors import ShapevoteError
from shapevote.io.image import read_image
from shapevote.io.landmarks import read_landmarks


def test_dicom_opens_with_its_polarity_scale_and_units(driver, sample_data):
    path = sample_data / "films" / "unlabelled" / "wide-pixels-monochrome1.dcm"
    (layer,) = driver.viewer.open(path, plugin="shapevote")
    image = read_image(path)
    np.testing.assert_array_equal(layer.data, image.pixels)
    assert (tuple(layer.scale), str(layer.units[0])) == (image.spacing, "millimeter")
    assert layer.contrast_limits[0] < np.median(image.pixels) < layer.contrast_limits[1]


@pytest.mark.parametrize("suffix", [".pts", ".mrk.json", ".csv"])
def test_landmarks_open_on_their_image_and_save_back_without_renumbering(
    driver, sample_data, tmp_path, suffix
):
    from shapevote.io.landmarks import write_landmarks

    shutil.copy(sample_data / "spines" / "spine-000-0.dcm", tmp_path)
    (original, *_) = read_landmarks(sample_data / "spines" / "landmarks.csv")
    path = tmp_path / f"spine-000-0{suffix}"
    write_landmarks(path, [original])
    image, points = driver.viewer.open(path, plugin="shapevote")
    assert tuple(points.scale) == tuple(image.scale) != (1, 1)
    points.selected_data = {3, 7}
    points.remove_selected()
    points.add([20, 10])
    points.save(str(path), plugin="shapevote")
    expected = original.points.copy()
    expected[3], expected[7] = (10, 20), np.nan
    np.testing.assert_allclose(read_landmarks(path)[0].points, expected, atol=1e-2)


def test_one_image_of_a_table_is_not_saved_over_the_table(driver, sample_data, tmp_path):
    table = shutil.copytree(sample_data / "spines", tmp_path / "spines") / "landmarks.csv"
    layers = driver.viewer.open(table, plugin="shapevote")
    assert len(layers) == 6
    with pytest.raises(ShapevoteError, match="other images' labels"):
        layers[1].save(str(table), plugin="shapevote")


def test_the_manifest_is_valid_and_its_samples_open(driver):
    from npe2 import PluginManifest

    manifest = PluginManifest.from_distribution("shapevote")
    manifest.validate_imports()
    for sample in manifest.contributions.sample_data:
        assert driver.viewer.open_sample("shapevote", sample.key)[0].data.std() > 10


@pytest.mark.parametrize("name", ["IM1", "IM000012", "1.2.840.10008.7"])
def test_dicom_with_no_suffix_opens_and_a_layer_with_no_scale_saves_in_its_pixels(
    driver, sample_data, tmp_path, name
):
    from npe2 import PluginManager

    path = shutil.copy(sample_data / "films" / "unlabelled" / "tall-pixels.dcm", tmp_path / name)
    readers = PluginManager.instance().iter_compatible_readers
    assert [each.plugin_name for each in readers(str(path))] == ["shapevote"]
    assert "shapevote" not in [each.plugin_name for each in readers("photo.tiff")]
    (image,) = driver.viewer.open(path, plugin="shapevote")
    driver.viewer.add_points([image.data_to_world((30, 40))]).save(
        str(tmp_path / "own.pts"), plugin="shapevote"
    )
    np.testing.assert_allclose(read_landmarks(tmp_path / "own.pts")[0].points, [[40, 30]])
