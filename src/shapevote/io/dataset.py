"""Labelled images, from a folder or a table."""

from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.dataset import Dataset, Example
from shapevote.io.image import IMAGE_SUFFIXES, read_image


def read_dataset(
    folder_or_table: str | Path,
    spacing_mm: float | None = None,
    pts_convention: str | None = None,
    person: str | None = None,
) -> Dataset:
    """Read the labels now, and each image when its example is loaded."""
    folder = Path(folder_or_table)
    images = {path.stem: path for path in folder.iterdir() if path.suffix in IMAGE_SUFFIXES}
    examples = []
    for path in sorted(folder.glob("*.pts")):
        points = np.loadtxt(path.read_text().split("{")[1].split("}")[0].splitlines())
        image = images[path.stem]
        examples.append(Example(image.name, points, partial(read_image, image, spacing_mm)))
    return Dataset(tuple(examples), source=str(folder))
