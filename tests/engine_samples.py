"""Small recipes, simulated data sets and the models trained on them, which the engine's tests share."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from msgspec.structs import replace as amend

import shapevote
from shapevote import Dataset, Example, Image, Recipe
from shapevote.core.settings import Augmentation, DetectorSettings, SequenceSettings, StageSettings
from shapevote.simulate.films import simulate_film, simulated_dataset
from shapevote.simulate.spines import ScanOptions, parametric_spines, spine_dataset

COARSE = StageSettings(
    frame_size=32, patch=23, search=6, scale=0.18, angle=16, trees=4, depth=7, samples=1200, frames=40
)
FINE = StageSettings(frame_size=90, patch=29, search=6, trees=4, depth=7, samples=1200, frames=24)
DETECTOR = DetectorSettings(frame_size=16, trees=4, depth=9, samples=6000, frames=200)
LEVELS = ("T11", "T12", "L1", "L2", "L3", "L4")
CORNERS = ("upper_back", "upper_front", "lower_front", "lower_back")


def small_recipe(stage=None, **keys):
    """Two small stages. `stage` changes the settings of both."""
    stages = tuple(amend(each, **stage or {}) for each in (COARSE, FINE))
    return Recipe(**{"augmentation": Augmentation(), "detector": DETECTOR, "stages": stages} | keys)


def dataset_of(films, prefix="film"):
    """A data set from (Image, points) pairs."""
    return Dataset(
        tuple(
            Example(f"{prefix}-{number}.png", points, lambda image=image: image)
            for number, (image, points) in enumerate(films)
        )
    )


def relabelled(dataset, change):
    """The same films, with `change(number, copy of the points)` as their labels."""
    examples = (replace(each, points=change(n, each.points.copy())) for n, each in enumerate(dataset))
    return Dataset(tuple(examples))


@cache
def knees(count=16):
    drawn = simulated_dataset(count)
    return replace(dataset_of([(each.load(), each.points) for each in drawn]), point_names=drawn.point_names)


@cache
def unseen_knee(number=0):
    return simulate_film((1, number))


def mirrored(image, points):
    return replace(image, pixels=image.pixels[:, ::-1]), points * (-1, 1) + (image.pixels.shape[1] - 1, 0)


def moved(image, points, degrees=0.0, scale=1.0, canvas=(320, 256), centre=(0.5, 0.5)):
    """Turn and scale a film about its points, and put their middle at shares of a (rows, columns) canvas."""
    middle = points.mean(axis=0)
    matrix = cv2.getRotationMatrix2D(middle.tolist(), degrees, scale)
    matrix[:, 2] += np.multiply(centre, canvas[::-1]) - middle
    pixels = cv2.warpAffine(image.pixels, matrix, canvas[::-1], borderValue=20)
    return Image(pixels), points @ matrix[:, :2].T + matrix[:, 2]


def side_by_side(left, right):
    """One film from two (Image, points), and the points of each in it."""
    pixels = np.hstack([left[0].pixels, right[0].pixels])
    return Image(pixels), left[1], np.add(right[1], (left[0].pixels.shape[1], 0))


def error_px(fit, points):
    """The mean distance from the labelled points, which is NaN if any of them was not found."""
    return np.linalg.norm(fit.points - points, axis=1)[~np.isnan(points[:, 0])].mean()


def mean_error_px(model, which=slice(None), films=3):
    cases = map(unseen_knee, range(films))
    return np.mean([error_px(model.locate(image), points[which]) for image, points in cases])


@cache
def automatic_run():
    """Knees with no recipe."""
    return shapevote.run_training(knees())


@cache
def small_model():
    return shapevote.train(knees(), small_recipe())


@cache
def spine_films(count, seed=0):
    """The corners of T11 to L4, on scans cut off a little above them."""
    options = ScanOptions(spacing_mm=(1.0, 1.0), cropped_share=0)
    films = []
    for each in spine_dataset(parametric_spines(count, seed), seed=seed, options=options):
        image, points = each.load(), each.points.reshape(13, 38, 2)[7:, [0, 10, 19, 29]].reshape(-1, 2)
        top = int(points[:, 1].min()) - 14
        films.append((replace(image, pixels=image.pixels[top:]), points - (0, top)))
    return films


def spine_recipe():
    wide = amend(COARSE, patch=31, displacement=11, displacements="uniform", search=10, step=4)
    line = amend(DETECTOR, frame_size=10, patch=41, displacement=6, trees=4, samples=6000, frames=200)
    return Recipe(
        points=CORNERS,
        parts=LEVELS,
        augmentation=Augmentation(),
        detector=amend(DETECTOR, frame_size=24, max_angle=18),
        sequence=SequenceSettings(patch=47, samples=2000, guide=(wide,), line=line),
        stages=(
            amend(wide, frame_size=24, samples=3000, frames=80),
            amend(FINE, frame_size=40, samples=3000, frames=80),
        ),
    )


@cache
def spine_model():
    return shapevote.train(dataset_of(spine_films(12)), spine_recipe())
