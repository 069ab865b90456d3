"""Labelled images, from a folder or a table."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.io.dicom_header import read_header
from shapevote.io.image import open_image, read_image
from shapevote.io.image_finder import FoundImage, ImageFinder
from shapevote.io.image_source import Spacing
from shapevote.io.label_folder import TABLE_NAME, gather_labels
from shapevote.io.landmark_formats.base import Context
from shapevote.io.own_labels import DATABASE, image_folder, prefer_own_labels
from shapevote.io.reading import file_error, naming
from shapevote.io.table import column_name


def read_dataset(
    folder_or_table: str | Path,
    spacing_mm: float | Spacing | None = None,
    pts_convention: str | None = None,
    person: str | None = None,
    *,
    own_labels: bool = True,
) -> Dataset:
    """Read the labels now, and each image only when its example is loaded.

    Parameters
    ----------
    folder_or_table : images with a landmark file beside each or one landmarks.csv, or any landmark file
    spacing_mm : serves only the images that give no spacing of their own
    pts_convention : "pixels", "bonefinder" or "ibug", for .pts files that do not state theirs
    person : a table's column, or else a regular expression for `Dataset.with_people`; by default the
        `person` column, or else DICOM's PatientID
    own_labels : whether labels made in the workbench come first; without them the result may be empty
    """
    source = Path(folder_or_table)
    if not source.exists():
        raise file_error(source, "no such file or folder")
    images = images_for(source)
    options = Context(spacing_mm, pts_convention, person_column=column_name(person or "person"))
    labels = [each for _, each in gather_labels(source, images, options, need_images=True)]
    examples = [
        Example(each.image, each.points, partial(_load, found, spacing_mm), each.object, each.person)
        for each in labels
        if (found := images.find(each.image))
    ]
    names = labels[0].names if labels else ()
    dataset = Dataset(_sides_of_the_image(examples), names or None, str(source))
    if own_labels:
        dataset = prefer_own_labels(dataset, images.folder, spacing_mm)  # type: ignore[arg-type]
        if not dataset.examples:
            hint = f"; each image needs a landmark file beside it, or rows in {TABLE_NAME}" * source.is_dir()
            if (source / DATABASE).exists():
                hint = f", only results; review them, or name its {TABLE_NAME} to take them as they are"
            raise file_error(source, f"holds no labels{hint}")
    with naming(source):
        return _with_people(dataset, person, images)


def images_for(source: Path) -> ImageFinder:
    """Where the images of some labels are. A table of results remembers where its own were."""
    folder = source if source.is_dir() else source.parent
    remembered = image_folder(folder)
    return ImageFinder(folder if remembered == folder.resolve() else remembered)


def _load(image: FoundImage, spacing_mm: float | Spacing | None) -> Image:
    source = open_image(image.path)
    if image.frame is None and source.frames > 1:
        raise file_error(
            image.path, f"has {source.frames} frames, so its labels must name one, as {image.name}#0"
        )
    return read_image(source, spacing_mm, image.frame or 0)


def _sides_of_the_image(examples: list[Example]) -> tuple[Example, ...]:
    """Labellers often mean the patient's left, which a film shows on the right. We mean the image's.

    An image with both sides shows which was meant, and an image with one follows the majority of those.
    """
    centres = {
        (each.name, each.object): np.nanmean(each.points[:, 0]) for each in examples if each.object in SIDES
    }
    crossed = {
        name: x > centres[name, "right"]
        for (name, side), x in centres.items()
        if side == "left" and (name, "right") in centres
    }
    usually = sum(crossed.values()) > len(crossed) / 2
    other = dict(zip(SIDES, SIDES[::-1], strict=True))
    return tuple(
        replace(each, object=other[each.object])
        if each.object in SIDES and crossed.get(each.name, usually)
        else each
        for each in examples
    )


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
