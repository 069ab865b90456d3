import pytest
from batch.archives import add_films

import shapevote
from shapevote.simulate.films import simulated_dataset


@pytest.fixture(scope="session")
def knee_model_file(sample_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "knee.shapevote"
    recipe = shapevote.load_recipe(sample_data / "films" / "recipe.toml")
    shapevote.save_model(shapevote.train(simulated_dataset(12), recipe), path)
    return path


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    return add_films(tmp_path_factory.mktemp("films"), 60)


@pytest.fixture(scope="session")
def unbroken(films, knee_model_file, tmp_path_factory):
    """The output of an undisturbed run over `films`."""
    output = tmp_path_factory.mktemp("unbroken")
    shapevote.annotate(films, knee_model_file, output, threads=1)
    return output
