"""What a folder holds: its images, and the labels that came with them as landmark files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from shapevote.batch.results import is_batch_folder
from shapevote.batch.store import connect, read_fact
from shapevote.core.errors import ShapevoteError
from shapevote.core.point_order import point_places
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.io.image import IMAGE_SUFFIXES, image_format, open_image
from shapevote.io.label_store import STORE_NAME
from shapevote.io.model_file import recipe_from_bytes
from shapevote.workbench.project import Project

MAX_IMAGES_TO_LABEL = 5000
_MAY_HOLD_FRAMES = ("DICOM", "TIFF", "MetaImage", "NRRD", "NIfTI")


@dataclass(frozen=True)
class Survey:
    """`given` is points by image and object. `problem` is worth telling, but stops nothing."""

    images: list[str]
    given: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)
    given_names: tuple[str, ...] = ()
    problem: str = ""

    def given_for(self, recipe: Recipe) -> dict[str, dict[str, np.ndarray]]:
        """The landmark files' points in a recipe's order, or none if they are another anatomy's."""
        if not (self.given and recipe.points):
            return {}
        try:
            places = point_places(self.given_names, recipe)
        except ShapevoteError:
            return {}
        given: dict[str, dict[str, np.ndarray]] = {image: {} for image in self.given}
        for image, objects in self.given.items():
            for name, points in objects.items():
                given[image][name] = np.full((len(recipe.point_names), 2), np.nan)
                given[image][name][places] = points
        return given


def batch_recipe(results: Path) -> Recipe:
    """The recipe of the model that made a batch, without waiting for the model."""
    with connect(results) as database:
        data = read_fact(database, "model")
    if not data:
        raise ShapevoteError(f"{results}: holds no results yet")
    return recipe_from_bytes(data)


def _natural(name: str) -> list:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def image_names(folder: Path) -> Iterator[str]:
    """The images under a folder, in natural order, with ``#0``, ``#1`` for the frames of a file."""
    for directory, folders, files in os.walk(folder):
        wanted = (name for name in folders if name != STORE_NAME and not name.startswith("."))
        folders[:] = sorted(
            (name for name in wanted if not is_batch_folder(Path(directory, name))), key=_natural
        )
        for file in sorted((name for name in files if not name.startswith(".")), key=_natural):
            path, frames = Path(directory, file), int(file.lower().endswith(IMAGE_SUFFIXES))
            with suppress(ShapevoteError):  # A damaged image stays in the list, and says why when opened.
                if found := image_format(path):
                    frames = open_image(path).frames if found in _MAY_HOLD_FRAMES else 1
            name = path.relative_to(folder).as_posix()
            yield from [name] if frames == 1 else (f"{name}#{frame}" for frame in range(frames))


def survey_folder(folder: Path, progress: Progress = ignore_progress) -> Survey:
    progress(0, 0, "Looking for images")
    images = list(islice(image_names(folder), MAX_IMAGES_TO_LABEL + 1))
    if not images:
        raise ShapevoteError(f"{folder}: holds no images")
    if len(images) > MAX_IMAGES_TO_LABEL:
        problem = f"{folder}: Label lists its first {MAX_IMAGES_TO_LABEL} images; Review takes them all"
        return Survey(images[:-1], problem=problem)
    return _read_landmark_files(Project(folder), images)


def labels_for_batch(project: Project, recipe: Recipe) -> dict[str, dict[str, np.ndarray]]:
    """The landmark files' points that stand in for a batch's. A run's object numbers mean nothing to them."""
    return {
        image: {name: points for name, points in objects.items() if not name.isdigit()}
        for image, objects in _read_landmark_files(project, []).given_for(recipe).items()
    }


def _read_landmark_files(project: Project, images: list[str]) -> Survey:
    try:
        dataset = project.dataset(own_labels=False)
    except ShapevoteError as error:
        return Survey(images, problem=str(error))
    given: dict[str, dict[str, np.ndarray]] = {}
    for example in dataset:
        given.setdefault(example.name, {})[example.object] = example.points
    numbers = tuple(map(str, range(len(dataset.examples[0].points)))) if given else ()
    names = tuple(
        name or number for name, number in zip(dataset.point_names or numbers, numbers, strict=False)
    )
    return Survey(images, given, names)
