"""Writing folders of simulated images with their true points."""

from pathlib import Path

import cv2

from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.atomic import write_file
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.mask_files import encode_mask
from shapevote.io.reading import naming
from shapevote.io.recipe_file import load_recipe
from shapevote.outlines.masks import fill
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import (
    FILM_SPACING_MM,
    OUTLINES_RECIPE_PATH,
    POINT_NAMES,
    RECIPE_PATH,
    simulate_film,
    simulate_outlines,
)
from shapevote.simulate.spines import ScanOptions, parametric_spines, read_outlines, spine_dataset

MAX_IMAGES = 100_000
SPACING_RANGE_MM = (0.1, 2.0)
_TEST_FILMS = 5

# Each unlabelled film's name, (row, column) spacing, whether it is MONOCHROME1, and bits stored.
_UNLABELLED = (
    ("plain", FILM_SPACING_MM, False, 8),
    ("twelve-bit", FILM_SPACING_MM, False, 12),
    ("monochrome1", FILM_SPACING_MM, True, 8),
    ("tall-pixels", (0.8, 0.48), False, 8),
    ("wide-pixels-monochrome1", (0.5, 0.8), True, 8),
)


def write_films(folder: Path, count: int = 20, seed: int = 0, progress: Progress = ignore_progress) -> None:
    """Write knees: `labelled/` PNG and .pts files, five `unlabelled/` DICOM files, and a recipe.

    `unlabelled-truth.csv` holds the points of the DICOM files, out of sight of training and the viewer.
    """
    _check_request(folder, count)
    total = count + len(_UNLABELLED)
    for number in range(count):
        progress(number, total, "Drawing films")
        image, points = simulate_film((seed, number))
        path = folder / "labelled" / f"knee-{number:03d}.png"
        write_file(path, cv2.imencode(".png", image.pixels)[1].tobytes())
        write_landmarks(path.with_suffix(".pts"), [Landmarks(path.name, points.round(3))], image=path)
    truth = []
    for number, (name, spacing_mm, inverted, bits) in enumerate(_UNLABELLED, start=count):
        progress(number, total, "Drawing films")
        image, points = simulate_film((seed, number), spacing_mm)
        write_dicom(image, folder / "unlabelled" / f"{name}.dcm", "Simulated knee", inverted, bits)
        truth.append(Landmarks(f"unlabelled/{name}.dcm", points.round(3), names=POINT_NAMES))
    write_landmarks(folder / "unlabelled-truth.csv", truth, "csv")
    write_file(folder / "recipe.toml", RECIPE_PATH.read_bytes())


def write_masked_films(
    folder: Path, count: int = 10, seed: int = 0, progress: Progress = ignore_progress
) -> None:
    """Write knees with a mask of each bone: `count` PNG files in `train/`, five DICOM files in `test/`."""
    _check_request(folder, count)
    for number in range(count + _TEST_FILMS):
        progress(number, count + _TEST_FILMS, "Drawing films")
        image, stem = simulate_film((seed, number))[0], f"knee-{number:03d}"
        part = folder / ("train" if number < count else "test")
        if number < count:
            write_file(part / "images" / f"{stem}.png", cv2.imencode(".png", image.pixels)[1].tobytes())
        else:
            write_dicom(image, part / "images" / f"{stem}.dcm", "Simulated knee")
        for each in simulate_outlines((seed, number)):
            write_file(
                part / "masks" / each.name / f"{stem}.png", encode_mask(fill([each], each.image_shape))
            )
    write_file(folder / "recipe.toml", OUTLINES_RECIPE_PATH.read_bytes())


def write_spines(
    folder: Path,
    count: int = 4,
    seed: int = 0,
    outlines: Path | None = None,
    spacing_mm: float | None = None,
    progress: Progress = ignore_progress,
) -> None:
    """Write lateral DXA scans as DICOM, facing either way, with their points in `landmarks.csv`.

    They are drawn around the first `count` spines of an `outlines` file, or else around made-up spines,
    half of which have fractures.
    """
    _check_request(folder, count)
    if spacing_mm is not None and not SPACING_RANGE_MM[0] <= spacing_mm <= SPACING_RANGE_MM[1]:
        raise ShapevoteError("the spacing must be from {} to {} mm".format(*SPACING_RANGE_MM))
    spines_mm = read_outlines(outlines) if outlines else parametric_spines(count, seed)
    if count > len(spines_mm):
        raise ShapevoteError(f"{outlines}: holds {len(spines_mm)} spines, not {count}")
    options = ScanOptions(
        facing="either",
        spacing_mm=(spacing_mm, spacing_mm) if spacing_mm else None,
        fractured_share=0 if outlines else 0.5,
    )
    names, truth = load_recipe("spine-dxa").point_names, []
    for number, example in enumerate(spine_dataset(spines_mm, range(count), seed=seed, options=options)):
        progress(number, count, "Drawing scans")
        write_dicom(example.load(), folder / example.name, "Simulated lateral DXA")
        truth.append(Landmarks(example.name, example.points.round(2), names=names))
    write_landmarks(folder / "landmarks.csv", truth, "csv")


def _check_request(folder: Path, count: int) -> None:
    if not 1 <= count <= MAX_IMAGES:
        raise ShapevoteError(f"the count must be from 1 to {MAX_IMAGES}")
    with naming(folder):
        if folder.exists() and any(folder.iterdir()):
            raise ShapevoteError("is not empty; choose a new folder, so that no labels are overwritten")
