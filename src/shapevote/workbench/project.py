"""A folder of images, with its recipe, its model and who is labelling it."""

import getpass
import math
import os
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec

from shapevote.batch.results import Results, UnkeyedResults
from shapevote.core.dataset import SIDES
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import split_frame
from shapevote.core.recipe import Recipe
from shapevote.io.image import read_image
from shapevote.io.label_store import LabelStore, Seat, check_reader, same_reader
from shapevote.io.model_file import read_model_bytes
from shapevote.io.recipe_file import save_recipe
from shapevote.study.merge import MEAN
from shapevote.study.study import Study
from shapevote.workbench.page import Page


@dataclass(frozen=True)
class Choices:
    """What the command line may say of a folder, which then remembers it. None changes nothing."""

    reader: str | None = None
    blind: bool | None = None
    spacing_mm: float | None = None
    pts_convention: str | None = None
    primary_reader: str | None = None
    key: Path | None = None


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return "reader"


def _for_other_images(recipe: Recipe) -> Recipe:
    return msgspec.structs.replace(recipe, simulated=False, terms="", credit="")


def reader_for(page: Page) -> str:
    """Who is labelling an image that was opened by itself: as its folder remembers, or else the login."""
    return Project(page.store.image_folder).reader if page.store.path.is_dir() else login_name()


class Project:
    """What the workbench remembers about a folder. It is all kept in the folder's label store."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not self.folder.is_dir():
            raise ShapevoteError(f"{folder}: no such folder")
        self.store = LabelStore(self.folder)
        self.read_only, self._settings = self.store.why_read_only(), self.store.read_settings()
        self.recipe = self._saved_recipe = self.store.read_recipe()
        seat = self._settings.seats.get(login_name(), Seat(login_name()))
        self.reader, self.blind = seat.reader, seat.blind

    def _remember(self, **changes: object) -> None:
        saved = self._settings if self.read_only else self.store.read_settings()
        self._settings = msgspec.structs.replace(saved, **changes)
        if not self.read_only:
            self.store.save_settings(self._settings)

    def _portable(self, path: Path) -> str:
        path = path.resolve()
        near = path.is_relative_to(self.folder.parent)
        return Path(os.path.relpath(path, self.folder)).as_posix() if near else str(path)

    @property
    def objects(self) -> tuple[str, ...]:
        return SIDES if self.recipe.paired else ("",)

    def adopt_points(self, names: tuple[str, ...]) -> None:
        """With no recipe yet, use these points for now, such as those of the folder's landmark files."""
        if not self.recipe.points:
            self.recipe = Recipe(points=names)

    def adopt_outlines(self, recipe: Recipe) -> None:
        """Keep the template that the folder's masks gave, since corrections belong to its points."""
        if self.read_only:
            self.recipe = recipe
        elif recipe != self.recipe:
            self.set_recipe(recipe)

    def choose(self, choices: Choices) -> None:
        if choices.reader is not None or choices.blind is not None:
            self.set_reader(
                choices.reader or self.reader, self.blind if choices.blind is None else choices.blind
            )
        if choices.spacing_mm is not None:
            self.set_spacing(choices.spacing_mm)
        if choices.pts_convention:
            self._remember(pts_convention=choices.pts_convention)
        if choices.primary_reader is not None:
            self.set_primary_reader(choices.primary_reader)

    @property
    def pts_convention(self) -> str | None:
        return self._settings.pts_convention

    @property
    def primary_reader(self) -> str:
        """Whose labels count: a reader's name, "mean", or nothing for each image's first reader."""
        return self._settings.primary_reader

    def readers(self) -> list[str]:
        """Everyone who has labelled an image of the folder."""
        return sorted(
            {labels.reader.casefold(): labels.reader for _, labels in self.store.read_all()}.values()
        )

    def set_primary_reader(self, reader: str) -> None:
        self._remember(primary_reader=MEAN if same_reader(reader, MEAN) else reader.strip())

    def set_reader(self, reader: str, blind: bool) -> None:
        self.reader, self.blind = check_reader(reader), blind
        self._remember(seats=self.store.read_settings().seats | {login_name(): Seat(self.reader, blind)})

    def set_recipe(self, recipe: Recipe, renamed: tuple[str, str] | None = None) -> None:
        """Save the recipe. `renamed` is a point's old and new name, which its labels follow."""
        if self.read_only:
            raise ShapevoteError(self.read_only)
        if (on_disk := self.store.read_recipe()) != self._saved_recipe:
            self.recipe = self._saved_recipe = on_disk
            raise ShapevoteError(f"{self.store.recipe_path}: was changed elsewhere, and has been read again")
        if renamed:
            self.store.rename_point(self.recipe.point_names, *renamed)
        save_recipe(recipe, self.store.recipe_path)
        self.recipe = self._saved_recipe = recipe

    def replace_recipe(self, recipe: Recipe) -> None:
        """Take another recipe in place of this one, of which a numbered copy is kept."""
        if not recipe.points:
            raise ShapevoteError("that recipe names no points")
        if self._saved_recipe.points and self._saved_recipe != recipe and not self.read_only:
            copies = (self.store.path / f"recipe-{number}.toml" for number in count(1))
            save_recipe(self._saved_recipe, next(path for path in copies if not path.exists()))
        self.set_recipe(recipe)

    def start_from(self, source: str, recipe: Recipe) -> None:
        """Take a model's suggestions and its points. With no `source`, it is the one trained here."""
        if self.renamed(recipe) != self._saved_recipe.point_names:
            self.replace_recipe(_for_other_images(recipe) if source else recipe)
        self.set_model(source)

    def adopt_recipe(self, recipe: Recipe) -> None:
        """With no recipe yet, keep that of a batch, so that training on its corrections measures the same."""
        if not (self._saved_recipe.points or self.read_only):
            self.set_recipe(_for_other_images(recipe))

    def renamed(self, recipe: Recipe) -> tuple[str, ...]:
        """What a recipe's points are called here, where some may have been renamed since it was made."""
        names, renamed = self.recipe.point_names, self.store.read_settings().renamed
        return tuple(name if name in names else renamed.get(name, name) for name in recipe.point_names)

    def with_own_measures(self, recipe: Recipe) -> Recipe:
        """A model's recipe, with the names and measurements given to it here since its training."""
        if self.renamed(recipe) != self.recipe.point_names:
            return recipe
        if recipe.points != self.recipe.points:
            return self.recipe
        own = {each.name for each in self.recipe.measures}
        theirs = (each for each in recipe.measures if each.name not in own)
        return msgspec.structs.replace(recipe, measures=(*self.recipe.measures, *theirs))

    def why_outdated(self, results: Results) -> str:
        """Empty, unless the folder now has another model for the points of these results."""
        with suppress(ShapevoteError):
            same_points = self.renamed(results.recipe) == self.recipe.point_names
            if (
                self.model_source
                and same_points
                and read_model_bytes(self.model_source) != results.model_bytes
            ):
                return "These results are not the present model's. Run it on all images to replace them."
        return ""

    def page(self, image_name: str) -> Page:
        file, frame = split_frame(image_name)
        path = self.folder / file
        return Page(read_image(path, self.spacing_mm, frame or 0), path, frame, self.folder)

    def first_page(self, image_names: Sequence[str], given: Container[str] = ()) -> tuple[str, Page]:
        """The image that the points were defined on, or else the first that can be read."""
        own = Study(self.folder).labelled_images()
        labelled = [name for name in image_names if name in given or name in own][:1]
        for name in (*labelled, *image_names[:-1]):
            with suppress(ShapevoteError):
                return name, self.page(name)
        return image_names[-1], self.page(image_names[-1])

    @property
    def chosen_model(self) -> str:
        """A bundled name or a path; empty if the model is to be trained here."""
        chosen = self._settings.model
        return str((self.folder / chosen).resolve()) if (self.folder / chosen).is_file() else chosen

    @property
    def model_source(self) -> str:
        """The bundled name or the path of the model that makes suggestions, or nothing."""
        return self.chosen_model or (str(self.store.model_path) if self.store.model_path.is_file() else "")

    def set_model(self, source: str) -> None:
        """Choose a bundled name or a path, or with nothing the model trained here."""
        self._remember(model=self._portable(Path(source)) if Path(source).is_file() else source)

    @property
    def spacing_mm(self) -> float | None:
        """The pixel size of images that give none of their own."""
        return self._settings.spacing_mm

    def set_spacing(self, spacing_mm: float | None) -> None:
        if spacing_mm is not None and not 0 < spacing_mm < math.inf:
            raise ShapevoteError(f"spacing must be above zero, not {spacing_mm}")
        self._remember(spacing_mm=spacing_mm)

    @property
    def results(self) -> Path | None:
        """The batch last run or opened."""
        path = (self.folder / self._settings.results).resolve()
        return path if self._settings.results and path.is_dir() else None

    def set_results(self, path: Path, key: Path | None = None) -> None:
        self._remember(results=self._portable(path), results_key=self._portable(key) if key else "")

    def open_results(self, folder: Path) -> Results:
        """Open a batch, with the key that was given for it, if any."""
        key = self._settings.results_key if folder.resolve() == self.results else ""
        return UnkeyedResults(folder, self.folder / key) if key else Results(folder, None)

    def beside(self, suffix: str) -> Path:
        """A folder next to this one, so that what is written there is never taken for images or labels."""
        if self.folder.name and os.access(self.folder.parent, os.W_OK):
            return self.folder.with_name(f"{self.folder.name}-{suffix}")
        return Path.home() / f"shapevote-{self.folder.name}-{suffix}"

    def new_export_folder(self) -> Path:
        folders = (self.beside("exports") / f"export-{number}" for number in count(1))
        return next(folder for folder in folders if not folder.exists())
