import pytest
from batch.archives import add_films

import shapevote


@pytest.fixture(scope="session")
def knee_model_file(knee_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "knee.shapevote"
    shapevote.save_model(knee_model, path)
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
