from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the research data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"


@pytest.fixture(scope="session")
def inputs():
    """Small files as other programs write them."""
    return ROOT / "tests" / "inputs"


@pytest.fixture(scope="session")
def knee_model(sample_data):
    import shapevote
    from shapevote.simulate.films import simulated_dataset

    return shapevote.train(
        simulated_dataset(12), shapevote.load_recipe(sample_data / "films" / "recipe.toml")
    )


@pytest.fixture(scope="session")
def outline_model():
    """Trained from eight simulated knees' masks, with no recipe."""
    from outline_samples import knee_masks

    import shapevote

    return shapevote.train(knee_masks(8))
