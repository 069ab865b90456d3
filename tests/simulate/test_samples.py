import numpy as np
import pytest
from click.testing import CliRunner

from shapevote import read_dataset, read_image
from shapevote.cli import main
from shapevote.simulate.films import RECIPE_PATH, simulate_film, simulated_dataset


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_films_read_back_as_they_were_drawn(tmp_path):
    assert simulate("films", "-o", tmp_path, "--count", 5, "--seed", 3).exit_code == 0
    for read, drawn in zip(read_dataset(tmp_path / "labelled"), simulated_dataset(5, 3), strict=True):
        np.testing.assert_allclose(read.points, drawn.points, atol=0.001)
        np.testing.assert_array_equal(read.load().pixels, drawn.load().pixels)
    read = read_image(tmp_path / "unlabelled" / "wide-pixels-monochrome1.dcm")
    drawn, _ = simulate_film((3, 9), (0.5, 0.8))
    assert read.spacing == pytest.approx((0.5, 0.8))
    assert np.corrcoef(read.pixels.ravel(), drawn.pixels.ravel())[0, 1] > 0.9999


def test_spines_make_a_folder_to_train_on(tmp_path):
    assert simulate("spines", "-o", tmp_path, "--count", 2, "--spacing", 1).exit_code == 0
    dataset = read_dataset(tmp_path)
    assert len(dataset) == 2 and dataset.point_names[0] == "T4.upper_posterior"
    assert dataset.examples[0].load().spacing == (1, 1)


@pytest.mark.parametrize("kind", ["films", "spines"])
def test_a_folder_in_use_is_left_alone(tmp_path, kind):
    (tmp_path / "landmarks.csv").write_text("mine")
    result = simulate(kind, "-o", tmp_path)
    assert result.exit_code == 1 and "not empty" in result.output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "option", [("--count", 0), ("--count", 10**9), ("--spacing", 0), ("--spacing", "nan")]
)
def test_impossible_requests_are_refused(tmp_path, option):
    result = simulate("spines", "-o", tmp_path / "new", *option)
    assert result.exit_code == 1 and "must be from" in result.output
    assert not (tmp_path / "new").exists()


def test_sample_data_is_what_the_simulator_draws(sample_data):
    for read, drawn in zip(
        read_dataset(sample_data / "films" / "labelled"), simulated_dataset(20), strict=True
    ):
        np.testing.assert_allclose(read.points, drawn.points, atol=0.001)
    assert (sample_data / "films" / "recipe.toml").read_bytes() == RECIPE_PATH.read_bytes()
