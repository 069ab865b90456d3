import numpy as np

from shapevote.io.recipe_file import load_recipe
from shapevote.simulate.films import POINT_NAMES, RECIPE_PATH, simulate_film, simulated_dataset


def test_a_dataset_holds_the_films_of_its_seed():
    example = simulated_dataset(3, seed=5).examples[2]
    image, points = simulate_film((5, 2))
    np.testing.assert_array_equal(example.load().pixels, image.pixels)
    np.testing.assert_allclose(example.points, points)
    assert not np.allclose(simulated_dataset(3, seed=6).examples[2].points, points)


def test_every_point_is_inside_its_film():
    points = np.array([example.points for example in simulated_dataset(500)])
    assert (points > 0).all() and (points < (255, 319)).all()


def test_the_condyles_points_lie_on_the_edge_of_the_bone():
    for example in simulated_dataset(5):
        x, y = example.points[POINT_NAMES.index("medial_condyle")].round().astype(int)
        column = example.load().pixels[y - 3 : y + 4, x - 1 : x + 2].mean(1)
        assert np.argmin(np.diff(column)) in (2, 3, 4)


def test_another_spacing_samples_the_same_knee():
    (_, square), (image, tall) = simulate_film(1), simulate_film(1, (0.8, 0.48))
    assert image.pixels.shape == (240, 320)
    np.testing.assert_allclose((tall + 0.5) * (0.48, 0.8), (square + 0.5) * 0.6)


def test_the_recipe_names_the_simulators_points():
    assert load_recipe(RECIPE_PATH).point_names == POINT_NAMES
