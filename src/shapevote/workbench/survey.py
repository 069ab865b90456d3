"""What a folder holds: its images, and the labels that came with them as landmark files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, by_image
from shapevote.core.point_order import in_recipe_order
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.io.image import IMAGE_SUFFIXES, image_format, open_image
from shapevote.io.label_store import STORE_NAME
from shapevote.io.landmark_formats.base import Context
from shapevote.io.mask_files import MASKS_FOLDER
from shapevote.study.dataset import as_points, read_dataset, read_labels
from shapevote.study.folders import is_batch_folder
from shapevote.workbench.project import Project

MAX_IMAGES_TO_LABEL = 5000
_MAY_HOLD_FRAMES = ("DICOM", "TIFF", "MetaImage", "NRRD", "NIfTI")


@dataclass(frozen=True)
class Survey:
    """`given` is what the landmark files hold. `problem` is worth telling, but stops nothing.

    `recipe` holds the points that were found for any masks or polygons.
    """

    images: list[str]
    given: list[Landmarks] = field(default_factory=list)
    problem: str = ""
    recipe: Recipe | None = None

    @property
    def given_names(self) -> tuple[str, ...]:
        return next((each.names or tuple(map(str, range(len(each.points)))) for each in self.given), ())

    def given_for(self, recipe: Recipe) -> dict[str, list[Landmarks]]:
        """The landmark files' objects by image, in a recipe's order, or none if they do not fit it."""
        try:
            return by_image(in_recipe_order(self.given if recipe.points else [], recipe))
        except ShapevoteError:
            return {}


def _natural(name: str) -> list:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def image_names(folder: Path) -> Iterator[str]:
    """The images under a folder, in natural order, with ``#0``, ``#1`` for the frames of a file."""
    for directory, folders, files in os.walk(folder):
        wanted = (name for name in folders if name != STORE_NAME and not name.startswith("."))
        wanted = (name for name in wanted if Path(directory) != folder or name.lower() != MASKS_FOLDER)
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
    return read_landmark_files(Project(folder), images)


def read_landmark_files(project: Project, images: list[str]) -> Survey:
    try:
        options = project.spacing_mm, project.pts_convention
        dataset = read_dataset(project.folder, *options, own_labels=False)
        if dataset.has_outlines:
            given, recipe = as_points(dataset, project.recipe)
        else:
            given, recipe = read_labels(project.folder, Context(*options)), None
    except ShapevoteError as error:
        return Survey(images, problem=str(error))
    return Survey(
        images,
        [replace(each, origins=("file",) * len(each.points), status="ok") for each in given],
        recipe=recipe,
    )
