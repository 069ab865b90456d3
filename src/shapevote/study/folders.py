"""How a folder of results and its folder of images find each other."""

import os
from pathlib import Path

import msgspec

from shapevote.io.atomic import write_file
from shapevote.io.image_finder import exported_images
from shapevote.io.reading import read_record

LANDMARKS = "landmarks.csv"
IMAGES = "images.csv"
MEASUREMENTS = "measurements.csv"
DATABASE = "progress.sqlite"
IMAGE_FOLDER = "image-folder.json"


class _Link(msgspec.Struct):
    version: int
    relative: str
    absolute: str


def is_batch_folder(folder: str | Path) -> bool:
    return os.path.lexists(Path(folder, DATABASE))


def remember_image_folder(output: str | Path, folder: str | Path) -> None:
    """Note, beside some tables, which folder their image names start from."""
    output, folder = Path(output).resolve(), Path(folder).resolve()
    relative = os.path.relpath(folder, output) if folder.anchor == output.anchor else str(folder)
    write_file(output / IMAGE_FOLDER, msgspec.json.encode(_Link(1, Path(relative).as_posix(), str(folder))))


def image_folder(source: str | Path) -> Path:
    """Where the image names in a table, or in a folder's tables, start from: as remembered or exported."""
    folder = Path(source) if Path(source).is_dir() else Path(source).parent
    if not (folder / IMAGE_FOLDER).is_file():
        return exported_images(Path(source)) or folder
    link = read_record(folder / IMAGE_FOLDER, _Link)
    # Images and results that were moved together keep their relative path; results moved alone do not.
    beside, absolute = (folder.resolve() / link.relative).resolve(), Path(link.absolute)
    moved_together = beside.is_dir() and (beside.name == absolute.name or not absolute.is_dir())
    return beside if moved_together else absolute
