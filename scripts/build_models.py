"""Rebuild the bundled models from the training data, all of them or those named.

python scripts/build_models.py [NAME...]
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from face_data import face68_dataset, face_dataset

import shapevote
from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.io.landmarks import read_landmarks
from shapevote.simulate.spines import ScanOptions, read_outlines, spine_dataset

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("hand", "ceph", "spine-ap", "spine-lateral", "spine-dxa", "face", "face68", "chest", "leg")
SPACINGS_MM = {"ceph": 0.2}
# These are `review` at best, for what cross-validation showed and training's own few searches cannot.
CAVEATS = {"spine-lateral": "the model learnt from too few films to be sure of the levels or of S1"}


def spine_numbers(count: int, part: str) -> list[int]:
    """The NHANES spines of the "train" or the "test" part. Every eighth is kept for testing."""
    return [number for number in range(count) if (number % 8 == 0) == (part == "test")]


def squashed(example: Example, seed: int) -> Example:
    """The same chest made shorter, as on a poor breath in, of which the sets have few."""
    pixels = example.load().pixels
    rows = round(len(pixels) * np.random.default_rng(seed).uniform(0.65, 0.9))
    image = Image(cv2.resize(pixels, (pixels.shape[1], rows), interpolation=cv2.INTER_AREA))
    outlines = tuple(
        Outline(each.name, (each.vertices + 0.5) * (1, rows / len(pixels)) - 0.5, image.pixels.shape)
        for each in example.outlines
    )
    return replace(example, name=f"{example.name} squashed", load=lambda: image, outlines=outlines)


def chest_dataset(data_folder: Path) -> Dataset:
    """The films with points, and those with masks, to which training gives the same points."""
    pointed, masked = (
        shapevote.read_dataset(data_folder / name / "train") for name in ("chest", "chest-masks")
    )
    blank = np.full_like(pointed.examples[0].points, np.nan)
    masked = [replace(each, points=blank, person=each.name) for each in masked]
    return replace(pointed, examples=(*pointed, *masked, *map(squashed, masked[::4], count())))


def beside_another_leg(film: Callable[[], Image], seed: int) -> Image:
    """The film with its mirror image on the right, at a random distance and height."""
    pixels, rng = film().pixels, np.random.default_rng(seed)
    other = np.roll(pixels[:, ::-1], rng.integers(-12, 13), axis=0)[:, rng.integers(0, 16) :]
    return Image(np.hstack([pixels, other]))


def leg_dataset(data_folder: Path) -> Dataset:
    """The films are cropped to one leg. Half are given a neighbour, so that the model expects either."""
    legs = shapevote.read_dataset(data_folder / "leg" / "train")
    examples = (
        replace(each, load=partial(beside_another_leg, each.load, number)) if number % 2 else each
        for number, each in enumerate(legs)
    )
    return replace(legs, examples=tuple(examples))


def model_labelled(labels: str, images: Path) -> list[Example]:
    """Real images with the labels in `labels/`: an earlier model's fits, corrected by a language model.

    They are learnt from, but are not trusted to show how far a model is out.
    """
    return [
        Example(
            each.image,
            each.points,
            partial(shapevote.read_image, images / each.image),
            person=each.image,
            accepted=np.ones(len(each.points), bool),
        )
        for each in read_landmarks(Path(__file__).with_name("labels") / labels)
    ]


def scoliosis_dataset(data_folder: Path) -> Dataset:
    """Only the few whole films show a neck, flanks and hips, so they are repeated."""
    cropped = shapevote.read_dataset(data_folder / "spine-ap" / "train")
    whole = model_labelled("whole-spines.csv", data_folder / "other-site" / "spine-ap")
    cropped = cropped.with_default_people(shapevote.load_recipe("spine-ap").person_pattern)
    return replace(cropped, examples=(*cropped, *whole * 4))


def real_scans(data_folder: Path) -> list[Example]:
    return model_labelled("dxa-lateral.csv", data_folder / "dxa-lateral")


def simulated_scans(data_folder: Path) -> Dataset:
    """About a quarter of the vertebrae are broken. With fewer, the votes fall back on the normal shape."""
    spines = read_outlines(data_folder / "vfa-outlines.npz")
    options = ScanOptions(fractured_share=0.7, most_fractures=8, cropped_share=0.4)
    return spine_dataset(spines, spine_numbers(len(spines), "train"), options=options)


def dxa_dataset(simulated: Dataset, real: list[Example]) -> Dataset:
    """The few real scans are repeated, so that they make up about a sixth of what is learnt."""
    return replace(simulated, examples=(*simulated, *real * round(len(simulated) / 5 / len(real))))


def training_set(name: str, data_folder: Path) -> Dataset:
    if name == "face":
        return face_dataset(data_folder)
    if name == "face68":
        return face68_dataset(data_folder)
    if name == "leg":
        return leg_dataset(data_folder)
    if name == "chest":
        return chest_dataset(data_folder)
    if name == "spine-dxa":
        return dxa_dataset(simulated_scans(data_folder), real_scans(data_folder))
    if name == "spine-ap":
        return scoliosis_dataset(data_folder)
    return shapevote.read_dataset(data_folder / name / "train", SPACINGS_MM.get(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; by default all")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--output", type=Path, default=ROOT / "src" / "shapevote" / "models")
    parser.add_argument("--threads", type=int, help="the models are the same on any number")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such model: {unknown.pop()}")
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.names or NAMES:
        dataset, path = training_set(name, options.data), options.output / f"{name}.shapevote"
        model = shapevote.train(dataset, shapevote.load_recipe(name), seed=0, threads=options.threads)
        shapevote.save_model(replace(model, caveat=model.caveat or CAVEATS.get(name, "")), path)
        print(f"{path}: {len(dataset)} examples, {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    try:
        main()
    except shapevote.ShapevoteError as error:
        raise SystemExit(f"Error: {error}") from None
