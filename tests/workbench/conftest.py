import cv2
import pytest

from shapevote.core.recipe import Recipe
from shapevote.simulate.films import POINT_NAMES, simulate_film
from shapevote.workbench.project import Project


@pytest.fixture
def project(tmp_path):
    """Four simulated knees, named 1.png, 2.png, 3.png and 10.png after their seeds, and a recipe."""
    (tmp_path / "films").mkdir()
    for seed in (1, 2, 3, 10):
        cv2.imwrite(str(tmp_path / "films" / f"{seed}.png"), simulate_film(seed)[0].pixels)
    project = Project(tmp_path / "films")
    project.set_reader("one", blind=False)
    project.set_recipe(Recipe(points=tuple(POINT_NAMES)))
    return project
