"""Simulated damage to images and labels, and what a model makes of it.

Each function takes any data set, so that thresholds can be chosen on a held-out part of the training images.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from harness import relative_image_errors

import shapevote
from shapevote.analysis.comparison import Evaluation
from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image

STRENGTHS = (0.1, 0.25, 0.5, 1.0)
FAILURE_FACTOR = 3
FAULTS = ("swapped", "mirrored", "out of order", "far off")


def blur(pixels, points, strength, rng):
    width = 2 * round(0.1 * strength * _size(points)) + 1
    return cv2.stackBlur(pixels, (width, width)), points


def darken(pixels, points, strength, rng):
    """Underexpose. Gain alone would change nothing, so the dim parts sink below the noise and the black."""
    light = (pixels / pixels.max()) ** (1 + 3 * strength) * 255 * 0.04**strength
    return np.clip(light + rng.normal(0, 2, pixels.shape), 0, 255).astype(np.uint8), points


def cover(pixels, points, strength, rng):
    """Lay a square of one grey over a point."""
    centre, reach = rng.choice(_known(points)), 0.35 * strength * _size(points)
    corners = (np.rint(centre + side * reach).astype(int).tolist() for side in (-1, 1))
    return cv2.rectangle(pixels.copy(), *corners, rng.uniform(0, pixels.max()), cv2.FILLED), points


def crop(pixels, points, strength, rng):
    """Cut off one side of the image, and up to half of the object with it."""
    axis, far_side = rng.integers(2, size=2)
    low, high = np.nanmin(points[:, axis]), np.nanmax(points[:, axis])
    lost = 0.5 * strength * (high - low)
    kept = np.arange(pixels.shape[1 - axis])
    kept = kept[kept <= high - lost] if far_side else kept[kept >= low + lost]
    return pixels.take(kept, 1 - axis), points - kept[0] * np.eye(2)[axis]


def implant(pixels, points, share, rng):
    """Hide a share of the points, all neighbours, under one bright rounded plate."""
    known = _known(points)
    nearest = np.argsort(np.linalg.norm(known - rng.choice(known), axis=1))[: round(share * len(known))]
    hull = cv2.convexHull(np.rint(known[nearest]).astype(np.int32))
    plate = cv2.fillConvexPoly(np.zeros(pixels.shape, np.float32), hull, 1)
    cv2.polylines(plate, [hull], True, 1, round(0.08 * _size(points)))
    plate = cv2.GaussianBlur(plate, (0, 0), 1.5)
    return (pixels + plate * (pixels.max() - pixels)).astype(pixels.dtype), points


def lose_last_bone(pixels, points, rng):
    """Paint out the last bone of a hand's digit with the tissue about it. Also gives its tip's number."""
    tip = rng.choice([20, 24, 28, 32, 36])
    joint, bone = points[tip - 1], points[tip] - points[tip - 1]
    ends = (np.rint(each).astype(int) for each in (joint + 0.45 * bone, points[tip]))
    mask = cv2.line(np.zeros_like(pixels), *ends, 255, int(0.75 * np.linalg.norm(bone)))
    return cv2.inpaint(pixels, mask, 3, cv2.INPAINT_TELEA), tip


def collimate(pixels, points, rng):
    """Put a black or white blade over the image's top left corner, just past the first point."""
    (x, y), covered = np.rint(points[0] + 0.035 * _size(points)).astype(int), pixels.copy()
    covered[:y, :x] = rng.choice([0, 255])
    return covered, 0


def cover_point(pixels, points, rng):
    """Lay a disc of one grey, a tenth of the object across, on any one point."""
    point = rng.integers(len(points))
    centre, radius = np.rint(points[point]).astype(int), int(0.05 * _size(points))
    return cv2.circle(pixels.copy(), centre, radius, float(rng.integers(256)), cv2.FILLED), point


def copies(pixels: np.ndarray, points: np.ndarray, number: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The same film as it might come from elsewhere, with the same points on each copy."""
    turned, turned_points, deep = pixels, points, pixels.astype(np.uint16) * 16
    for _ in range(1 + number % 3):
        turned_points = np.column_stack([turned_points[:, 1], turned.shape[1] - 1 - turned_points[:, 0]])
        turned = np.rot90(turned)
    scale, margin = pixels.shape[1] / 500, max(pixels.shape) // 20
    letters = cv2.putText(np.zeros_like(pixels), "L ERECT", (10, int(45 * scale)), 0, scale, 255, 3) > 127
    return {
        "negative": (255 - pixels, points),
        "turned": (turned, turned_points),
        "lettered": (np.where(letters, np.uint16(65_535), deep), points),
        "16-bit": (pixels.astype(np.uint16) * 257, points),
        "in a bright margin": (np.pad(deep, margin, constant_values=65_535), points + margin),
    }


DEGRADATIONS = (blur, darken, cover, crop)


class Outcome(NamedTuple):
    """One fit on a degraded image. `error` is in clean median errors, and infinite if it was not found."""

    name: str
    kind: str
    strength: float
    error: float
    status: str
    score: float


def altered(dataset: Dataset, change: Callable, strength: float, seed: int = 0) -> Dataset:
    """Apply `change(pixels, points, strength, rng)`, which returns new pixels and points, to each example."""
    examples = []
    for number, example in enumerate(dataset):
        image, rng = example.load(), np.random.default_rng((seed, number, round(100 * strength)))
        pixels, points = change(image.pixels, example.points, strength, rng)
        examples.append(replace(example, points=points, load=partial(replace, image, pixels=pixels)))
    return replace(dataset, examples=tuple(examples))


def degraded_fits(
    model: shapevote.Model, dataset: Dataset, failures: int = 30, threads: int | None = None
) -> list[Outcome]:
    """Degrade eight images at a time, in every way and strength, until enough fits have failed.

    A `not_found` is a failure too, but too easy a one to count toward stopping.
    """
    usual = np.median(_image_errors(shapevote.evaluate(model, dataset, threads=threads)))
    outcomes: list[Outcome] = []
    for round_ in range(20):
        some = [
            dataset.examples[(8 * round_ + number) % len(dataset)] for number in range(min(8, len(dataset)))
        ]
        for change, strength in product(DEGRADATIONS, STRENGTHS):
            damaged = altered(Dataset(tuple(some)), change, strength, round_)
            result = shapevote.evaluate(model, damaged, threads=threads)
            fits = zip(
                result.names, _image_errors(result) / usual, result.statuses, result.scores, strict=True
            )
            outcomes += [Outcome(name, change.__name__, strength, *rest) for name, *rest in fits]
        if sum(each.error >= FAILURE_FACTOR and each.status != "not_found" for each in outcomes) >= failures:
            break
    return outcomes


def implanted_fits(model: shapevote.Model, dataset: Dataset, threads: int | None = None) -> Evaluation:
    return shapevote.evaluate(model, altered(dataset, implant, 0.2), threads=threads)


def empty_images(count: int) -> Iterator[Image]:
    """Blanks and ramps, and noise from white to cloudy."""
    rng = np.random.default_rng(0)
    for number in range(count):
        rows, columns = rng.integers(300, 1100, 2).tolist()
        grain = (1, 1, 3, 8, 20, 50)[number % 6]
        coarse = rng.normal(128, 40, (rows // grain, columns // grain))
        noise = cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)
        blank = np.linspace(0, number % 12 * 10, columns) + np.full((rows, 1), rng.integers(190))
        yield Image(np.clip(noise if number % 6 else blank, 0, 255).astype(np.uint8))


def plant_faults(dataset: Dataset, share: float = 0.12, seed: int = 0) -> tuple[Dataset, dict[str, str]]:
    """Spoil some examples' labels. Returns the data set, and the kind of fault by example's name."""
    rng, examples, planted = np.random.default_rng(seed), list(dataset), {}
    for turn, number in enumerate(rng.permutation(len(examples))[: max(round(share * len(examples)), 1)]):
        example, kind = examples[number], FAULTS[turn % len(FAULTS)]
        examples[number] = replace(example, points=_spoilt(example, kind, rng))
        planted[example.name] = kind
    return replace(dataset, examples=tuple(examples)), planted


def _spoilt(example: Example, kind: str, rng: np.random.Generator) -> np.ndarray:
    points = example.points.copy()
    rows, columns = example.load().pixels.shape
    if kind == "swapped":
        pair = rng.choice(len(points), 2, replace=False)
        points[pair] = points[pair[::-1]]
    elif kind == "mirrored":
        points[:, 0] = columns - 1 - points[:, 0]
    elif kind == "out of order":
        run = rng.integers(len(points) - 3) + np.arange(4)
        points[run] = points[np.roll(run, 1)]
    else:
        point, angle = rng.integers(len(points)), rng.uniform(0, 2 * np.pi)
        way = rng.uniform(0.1, 0.2) * _size(points) * np.array([np.cos(angle), np.sin(angle)])
        points[point] = np.clip(points[point] + way, 0, (columns - 1, rows - 1))
    return points


def _image_errors(evaluation: Evaluation) -> np.ndarray:
    return evaluation.image_errors if evaluation.unit == "mm" else relative_image_errors(evaluation)


def _known(points: np.ndarray) -> np.ndarray:
    return points[np.isfinite(points).all(axis=1)]


def _size(points: np.ndarray) -> float:
    return float(np.ptp(_known(points), axis=0).max())
