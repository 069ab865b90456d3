"""Labelled images, from a folder or a table."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks, by_image, real_names, split_frame
from shapevote.core.point_order import point_places
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_header import read_header
from shapevote.io.image import open_image, read_image
from shapevote.io.image_finder import FoundImage, ImageFinder
from shapevote.io.image_source import Spacing
from shapevote.io.label_store import Labels, LabelStore
from shapevote.io.landmark_formats.base import Context
from shapevote.io.outline_files import Drawn, read_outlines, with_outlines
from shapevote.io.reading import file_error, naming
from shapevote.io.recipe_file import load_recipe
from shapevote.io.table import column_name
from shapevote.study.folders import LANDMARKS, image_folder, is_batch_folder
from shapevote.study.label_files import gather_labels
from shapevote.study.study import Study, stores_around


def read_dataset(
    folder_or_table: str | Path,
    spacing_mm: float | Spacing | None = None,
    pts_convention: str | None = None,
    person: str | None = None,
    *,
    own_labels: bool = True,
    recipe: Recipe | None = None,
) -> Dataset:
    """Read the labels now, and each image only when its example is loaded.

    Parameters
    ----------
    folder_or_table : images with a landmark file beside each or one landmarks.csv, or any landmark file;
        or images with masks or polygons, which become each example's `outlines`
    spacing_mm : serves only the images that give no spacing of their own
    pts_convention : "pixels", "bonefinder" or "ibug", for .pts files that do not state theirs
    person : a table's column, or else a regular expression for `Dataset.with_people`; by default the
        `person` column, or else DICOM's PatientID
    own_labels : whether labels made in the workbench come first; without them the result may be empty
    recipe : whose points are wanted, where the workbench has been used for several sets of points
    """
    source = Path(folder_or_table)
    options = Context(spacing_mm, pts_convention, person_column=column_name(person or "person"))
    images = ImageFinder(image_folder(source))
    study = Study(images.folder) if own_labels else None
    drawn = read_outlines(source, images, is_batch_folder)

    def loader(found: FoundImage) -> Callable[[], Image]:
        return partial(_load, found, spacing_mm)

    def dataset_of(labels: list[Landmarks], drawn: Sequence[Drawn]) -> Dataset:
        examples = with_outlines([_example(each, images, loader) for each in labels], drawn, loader)
        return Dataset(tuple(examples), (labels[0].names if labels else ()) or None, str(source))

    if study and drawn and (own := _recipe_in_use(study, recipe)).template and study.labelled_images():
        # People have worked on the points that these outlines gave, so their labels go over those.
        filed, _ = as_points(dataset_of(read_labels(source, options), drawn), own)
        merged = with_own_labels(filed, study, source.is_dir(), own)
        dataset = dataset_of([replace(each, outlines=()) if each.reader else each for each in merged], ())
    else:
        dataset = dataset_of(read_labels(source, options, study, recipe, required=not drawn), drawn)
    with naming(source):
        return _with_people(replace(dataset, problems=tuple(study.problems) if study else ()), person, images)


def as_points(dataset: Dataset, recipe: Recipe) -> tuple[list[Landmarks], Recipe]:
    """A data set's outlines as the points of a recipe, which gains a template if it has none."""
    from shapevote.outlines.points import with_points

    dataset, recipe, _ = with_points(dataset, recipe, keep_odd=True)
    names = dataset.point_names or ()
    labels = [
        Landmarks(each.name, each.points, each.object, names, each.person, outlines=each.outlines)
        for each in dataset
    ]
    return [each for each in labels if each.has_points], recipe


def _example(label: Landmarks, images: ImageFinder, loader: Callable[[FoundImage], Callable]) -> Example:
    file, frame = split_frame(label.image)
    load = loader(images.find(label.image) or FoundImage(label.image, images.folder / file, frame))
    accepted = np.equal(label.origins, "accepted")
    return Example(label.image, label.points, load, label.object, label.person, label.outlines, accepted)


def recipe_for(data: str | Path, name_or_path: str | Path | None) -> Recipe | None:
    """The recipe that was asked for, or else the one that the workbench saved for a folder."""
    if name_or_path:
        return load_recipe(name_or_path)
    saved = LabelStore(Path(data)).read_recipe()
    return None if saved == Recipe() else saved


def read_labels(
    source: Path,
    options: Context,
    study: Study | None = None,
    recipe: Recipe | None = None,
    required: bool = True,
) -> list[Landmarks]:
    """The objects in a folder's landmark files, or in one such file, under any study's labels."""
    if not source.exists():
        raise file_error(source, "no such file or folder")
    filed = gather_labels(source, ImageFinder(image_folder(source)), options, need_images=True)
    labels = _sides_of_the_image([each for _, each in filed])
    if study and not (labels := with_own_labels(labels, study, source.is_dir(), recipe)) and required:
        hint = (
            f"; each image needs a landmark file beside it, rows in {LANDMARKS}, or masks" * source.is_dir()
        )
        if is_batch_folder(source):
            hint = f", only results; review them, or name its {LANDMARKS} to take them as they are"
        raise file_error(source, f"holds no labels{hint}" + "".join(f"; {each}" for each in study.problems))
    return labels


def with_own_labels(
    filed: Sequence[Landmarks], study: Study, whole_folder: bool, recipe: Recipe | None = None
) -> list[Landmarks]:
    """Lay a study's labels over landmark files, and drop the rejected objects.

    For a `whole_folder`, an object that no file has comes in once most of its points are decided.
    """
    labelled = study.labelled_images() if whole_folder else {}
    names = _point_names(filed, [each for labels in labelled.values() for each in labels], study, recipe)
    images = by_image(filed)
    images |= {name: [Landmarks.blank(name, len(names))] for name in labelled if name not in images}
    in_files = {(each.image, each.object) for each in filed}
    merged = [each for image, found in images.items() for each in study.merge_image(image, found, names)]
    touched = any(each.reader for each in merged)
    shown = (filed[0].names if filed else ()) or real_names(names, len(names)) * touched
    return [
        replace(each, names=shown)
        for each in merged
        if each.has_points and ((each.image, each.object) in in_files or each.by_person.mean() > 0.5)
    ]


def _recipe_in_use(study: Study, recipe: Recipe | None) -> Recipe:
    if recipe and recipe.points:
        return recipe
    saved = (store.read_recipe() for store in stores_around(study.folder))
    return next((each for each in saved if each.points), Recipe())


def _point_names(
    filed: Sequence[Landmarks], labels: Sequence[Labels], study: Study, recipe: Recipe | None
) -> tuple[str, ...]:
    """What the workbench calls these points: as a recipe does, or the files, or most of its labels."""
    recipe = _recipe_in_use(study, recipe)
    names = recipe.point_names
    if filed:
        in_files = filed[0].names or ("",) * len(filed[0].points)
        with suppress(ShapevoteError):
            if names:
                return tuple(names[place] for place in point_places(in_files, recipe))
        return tuple(name or str(number) for number, name in enumerate(in_files))
    if not labels or any(each.is_about(names) for each in labels if names):
        return names
    ((keys, _),) = Counter(each.point_keys for each in labels).most_common(1)
    return tuple(re.sub(rf"^(\d+)/{len(keys)}$", r"\1", key) for key in keys)


def _load(image: FoundImage, spacing_mm: float | Spacing | None) -> Image:
    source = open_image(image.path)
    if image.frame is None and source.frames > 1:
        raise file_error(
            image.path, f"has {source.frames} frames, so its labels must name one, as {image.name}#0"
        )
    return read_image(source, spacing_mm, image.frame or 0)


def _sides_of_the_image(labels: list[Landmarks]) -> list[Landmarks]:
    """Labellers often mean the patient's left, which a film shows on the right. We mean the image's.

    An image with both sides shows which was meant, and an image with one follows the majority of those.
    """
    centres = {
        (each.image, each.object): np.nanmean(each.points[:, 0]) for each in labels if each.object in SIDES
    }
    crossed = {
        name: x > centres[name, "right"]
        for (name, side), x in centres.items()
        if side == "left" and (name, "right") in centres
    }
    usually = sum(crossed.values()) > len(crossed) / 2
    other = dict(zip(SIDES, SIDES[::-1], strict=True))
    return [
        replace(each, object=other[each.object])
        if each.object in SIDES and crossed.get(each.image, usually)
        else each
        for each in labels
    ]


def _with_people(dataset: Dataset, person: str | None, images: ImageFinder) -> Dataset:
    people = {each.name: each.person for each in dataset if each.person}
    if person and not people:
        dataset = dataset.with_people(person)
        if dataset.examples and not any(each.person for each in dataset):
            raise ShapevoteError(f"{person!r} is neither a column nor a pattern that matches an image's name")
        return dataset
    if not people:
        people = {each.name: _patient(images.find(each.name)) for each in dataset}
        if len(set(people.values())) == 1:  # an anonymiser has given everyone the same id
            return dataset
        dataset = replace(dataset, people_from_headers=True)
    return replace(
        dataset, examples=tuple(replace(each, person=people.get(each.name, "")) for each in dataset)
    )


def _patient(image: FoundImage | None) -> str:
    header = read_header(image.path) if image else None
    patient_id = str(header.get("PatientID") or "").strip() if header else ""
    return hashlib.sha256(patient_id.encode(errors="replace")).hexdigest()[:16] if patient_id else ""
