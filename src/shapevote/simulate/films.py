"""Small simulated films of a knee-like joint, for trying the product and for tests."""

from functools import partial
from pathlib import Path

import numpy as np

from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.simulate.canvas import Canvas, blur, ellipse, mottle, rotation, spline

RECIPE_PATH = Path(__file__).with_name("knee.toml")
OUTLINES_RECIPE_PATH = Path(__file__).with_name("knee-outlines.toml")
FILM_SIZE_MM = (192.0, 153.6)
FILM_SPACING_MM = (0.6, 0.6)

# Outlines in millimetres from the middle of the joint. The fibula, and so the lateral side, is on the left.
# fmt: off
_FEMUR = np.array([
    (-12, -190), (-13, -110), (-16, -70), (-25, -48), (-37, -30), (-36, -17), (-34, -6), (-22, -3), (-9, -6),
    (0, -12), (9, -5), (22, -2), (35, -7), (39, -19), (42, -33), (34, -46), (22, -60), (17, -80), (15, -110),
    (14, -190),
], float)
_TIBIA = np.array([
    (-11, 190), (-12, 100), (-16, 60), (-24, 34), (-35, 17), (-36, 4), (-22, 3), (-11, 2), (-5, -4), (0, -1),
    (5, -4), (11, 3), (23, 5), (36, 4), (36, 16), (26, 32), (17, 58), (13, 100), (12, 190),
], float)
_FIBULA = np.array([
    (-34, 190), (-36, 90), (-38, 52), (-45, 34), (-41, 20), (-31, 23), (-24, 33), (-28, 52), (-27, 90),
    (-25, 190),
], float)
_SKIN = np.array([
    (-66, -190), (-60, -80), (-53, 0), (-57, 70), (-52, 190), (46, 190), (55, 80), (52, 10), (60, -70),
    (68, -190),
], float)
# fmt: on
_FEMUR_POINTS = {
    "lateral_epicondyle": 4,
    "lateral_condyle": 7,
    "notch": 9,
    "medial_condyle": 11,
    "medial_epicondyle": 14,
}
_TIBIA_POINTS = {"lateral_rim": 5, "lateral_plateau": 6, "spine": 10, "medial_plateau": 12, "medial_rim": 13}
_FIBULA_POINTS = {"fibula_head": 3, "fibula_tip": 4}
POINT_NAMES = (*_FEMUR_POINTS, *_TIBIA_POINTS, *_FIBULA_POINTS)

Seed = int | tuple[int, ...]


def simulate_film(seed: Seed, spacing_mm: tuple[float, float] = FILM_SPACING_MM) -> tuple[Image, np.ndarray]:
    """Draw one 8-bit film, and return it with its (12, 2) points, in the order of `POINT_NAMES`.

    The seed fixes the anatomy and its pose. The (row, column) spacing only changes how finely it is sampled:
    by default into 320 rows and 256 columns.
    """
    rng = np.random.default_rng(seed)
    bones, to_pixels = _bones(rng), _pose(rng, spacing_mm)
    rows, columns = np.round(np.divide(FILM_SIZE_MM, spacing_mm)).astype(int)
    canvas = Canvas((rows, columns), to_pixels)
    return Image(_expose(canvas, bones, rng), spacing_mm, "simulated"), canvas.pixels(_landmarks(bones))


def simulated_dataset(count: int, seed: int = 0) -> Dataset:
    """`count` labelled films, each drawn when it is loaded. Different seeds share no film."""
    examples = []
    for number in range(count):
        rng = np.random.default_rng((seed, number))
        points, pose = _landmarks(_bones(rng)), _pose(rng, FILM_SPACING_MM)
        load = partial(_film_only, (seed, number))
        examples.append(Example(f"knee-{number:03d}.png", points @ pose[:, :2].T + pose[:, 2], load))
    return Dataset(tuple(examples), POINT_NAMES, "the simulated films")


def simulate_outlines(seed: Seed) -> list[Outline]:
    """The femur, tibia and patella of the film that this seed draws. The two long bones run off the film."""
    rng = np.random.default_rng(seed)
    (femur, tibia, _, patella), pose = _bones(rng), _pose(rng, FILM_SPACING_MM)
    rows, columns = np.round(np.divide(FILM_SIZE_MM, FILM_SPACING_MM)).astype(int).tolist()
    lines = {"femur": spline(femur), "tibia": spline(tibia), "patella": spline(patella, closed=True)}
    return [Outline(name, line @ pose[:, :2].T + pose[:, 2], (rows, columns)) for name, line in lines.items()]


def _film_only(seed: Seed) -> Image:
    return simulate_film(seed)[0]


def _bones(rng: np.random.Generator) -> list[np.ndarray]:
    """The femur, tibia, fibula and patella of one person."""
    bend_degrees, gap_mm, slip_mm = rng.normal(0, 2.2), rng.uniform(0.5, 4), rng.normal(0, 1.3)
    femur = _FEMUR * rng.normal(1, (0.03, 0.07)) @ rotation(rng.normal(0, 1.2)) + (slip_mm, -gap_mm)
    tibia = _TIBIA * rng.normal(1, (0.03, 0.07)) @ rotation(bend_degrees)
    fibula = (_FIBULA + rng.normal(0, 2.2, 2)) @ rotation(bend_degrees)
    patella = ellipse(rng.normal((-2, -42), 3), rng.normal(20, 1.5), rng.normal(19, 1.5))
    build = (rng.normal(1, 0.04), 1)
    return [(bone + rng.normal(0, 0.5, bone.shape)) * build for bone in (femur, tibia, fibula, patella)]


def _landmarks(bones: list[np.ndarray]) -> np.ndarray:
    named = (_FEMUR_POINTS, _TIBIA_POINTS, _FIBULA_POINTS)
    return np.vstack([bone[list(points.values())] for bone, points in zip(bones, named, strict=False)])


def _pose(rng: np.random.Generator, spacing_mm: tuple[float, float]) -> np.ndarray:
    turn = rotation(rng.uniform(-10, 10)) * rng.uniform(0.88, 1.12)
    centre_mm = np.array(FILM_SIZE_MM[::-1]) / 2 + rng.uniform((-10, -16), (12, 16))
    to_pixels = np.column_stack([turn, centre_mm]) / np.array(spacing_mm[::-1])[:, None]
    to_pixels[:, 2] -= 0.5
    return to_pixels


def _expose(canvas: Canvas, bones: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    shape, per_mm = canvas.density.shape, canvas.pixels_per_mm
    *long_bones, patella = bones
    for bone, density in zip(long_bones, (0.3, 0.28, 0.18), strict=True):
        canvas.fill(spline(bone), density, soft_mm=0.4, cortex=0.14)
        canvas.fill(spline(bone), 0.4 * density, soft_mm=4)
        for wall in (bone[:3] + np.array([1.5, 0]), bone[-3:] - (1.5, 0)):
            canvas.stroke(spline(wall), 0.1, width_mm=2.5, soft_mm=1)
    canvas.fill(spline(patella, closed=True), 0.1, soft_mm=1)
    canvas.density *= rng.uniform(0.75, 1.2) * (
        1 + 0.05 * mottle(shape, (3 * per_mm, per_mm), rng) + 0.04 * mottle(shape, 9 * per_mm, rng)
    )
    skin = spline(_SKIN * (rng.uniform(0.95, 1.2), 1) + rng.normal(0, 1.5, _SKIN.shape), closed=True)
    canvas.fill(skin, 0.08, soft_mm=1)
    canvas.fill(skin * (0.8, 1), rng.uniform(0.1, 0.25), soft_mm=8)
    film = blur(canvas.density, 0.3 * per_mm) + 0.08 + 0.02 * mottle(shape, 60 * per_mm, rng)
    film += rng.uniform(0.006, 0.018) * rng.standard_normal(shape, np.float32)
    return (255 * np.clip(film, 0, 1) ** rng.uniform(0.8, 1.25)).astype(np.uint8)
