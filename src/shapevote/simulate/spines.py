"""Simulated lateral DXA scans of the spine, drawn around given or made-up outlines of T4 to L4."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import numpy as np

from shapevote.core.dataset import Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.simulate import torso
from shapevote.simulate.canvas import rotation
from shapevote.simulate.column import Column, paint_arches, paint_bodies
from shapevote.simulate.films import Seed
from shapevote.simulate.outlines import LEVELS, POINTS_PER_VERTEBRA, extend, fracture, parametric_spine
from shapevote.simulate.scanner import Field, expose

NHANES_PIXEL_MM = 0.39
"""The outlines' file does not state it. This makes L2 about 30 mm high and 34 mm deep, as in most adults."""

_SPACINGS_MM = ((0.25, 0.25), (0.39, 0.39), (0.5, 0.5), (0.6, 0.6), (0.75, 0.75), (1.05, 0.6))
_SPACING_SHARES = (0.1, 0.25, 0.35, 0.15, 0.1, 0.05)


@dataclass(frozen=True)
class ScanOptions:
    """What is held fixed while everything else about a scan is random.

    Attributes
    ----------
    facing : the side of the image that the patient faces
    spacing_mm : (row, column) spacing; None draws one of several, from 0.25 to 1.05 mm
    cropped_share : how many scans leave some of T4 to L4 out of view
    fractured_share : how many spines get fractures, on top of any that they have
    most_fractures : each of those gets from one to this many, at most 13
    """

    facing: Literal["right", "left", "either"] = "right"
    spacing_mm: tuple[float, float] | None = None
    cropped_share: float = 0.25
    fractured_share: float = 0.0
    most_fractures: int = 3


def read_outlines(path: str | Path) -> np.ndarray:
    """Read the array `outlines` of an .npz file of NHANES spines, as (spines, 13, 38, 2) millimetres."""
    try:
        with np.load(path) as arrays:
            spines = arrays["outlines"].astype(float)
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise ShapevoteError(f"{path}: is not an .npz file with an array named outlines") from error
    if spines.shape[1:] != (len(LEVELS), POINTS_PER_VERTEBRA, 2) or not np.isfinite(spines).all():
        raise ShapevoteError(f"{path}: `outlines` must be spines x 13 x 38 x 2, with no point missing")
    return spines * NHANES_PIXEL_MM


def parametric_spines(count: int, seed: int = 0) -> np.ndarray:
    """Make up (count, 13, 38, 2) outlines in millimetres."""
    rng = np.random.default_rng(seed)
    return np.array([parametric_spine(rng) for _ in range(count)])


def simulate_scan(
    spine_mm: np.ndarray, seed: Seed, options: ScanOptions | None = None
) -> tuple[Image, np.ndarray]:
    """Draw one scan around (13, 38, 2) outlines, and return it with its (494, 2) points, T4 first.

    A vertebra that is not wholly in view is NaN.
    """
    rng = np.random.default_rng(seed)
    spine_mm, field = _lay_out(spine_mm, options or ScanOptions(), rng)
    column = Column(extend(spine_mm, rng))
    bone, haze, flesh = field.canvases()
    paint_bodies(bone, column, rng)
    paint_arches(bone, column, rng)
    torso.paint_ribs(bone, haze, column, rng)
    torso.paint_shoulders(bone, haze, column, rng)
    torso.paint_pelvis(bone, haze, column, rng)
    torso.paint_clutter(bone, column, rng)
    torso.paint_flesh(flesh, column, rng)
    return expose(field, bone, haze, flesh, rng), field.pixels(spine_mm).reshape(-1, 2)


def spine_dataset(
    spines_mm: np.ndarray,
    numbers: Iterable[int] | None = None,
    scans_each: int = 1,
    seed: int = 0,
    options: ScanOptions | None = None,
) -> Dataset:
    """Scans of the spines with these numbers, or of all. Each is drawn anew whenever it is loaded.

    An example's `person` is its spine, so folds never share one. A scan depends only on the seed, the spine's
    number and the options, and not on which other spines are chosen.
    """
    options = options or ScanOptions()
    examples = []
    for number in range(len(spines_mm)) if numbers is None else numbers:
        for repeat in range(scans_each):
            scan_seed, person = (seed, int(number), repeat), f"spine-{number:03d}"
            spine_mm, field = _lay_out(spines_mm[number], options, np.random.default_rng(scan_seed))
            load = partial(_scan_only, spines_mm[number], scan_seed, options)
            points = field.pixels(spine_mm).reshape(-1, 2)
            examples.append(Example(f"{person}-{repeat}.dcm", points, load, person=person))
    return Dataset(tuple(examples), source="the simulated scans")


def _scan_only(spine_mm: np.ndarray, seed: Seed, options: ScanOptions) -> Image:
    return simulate_scan(spine_mm, seed, options)[0]


def _lay_out(
    spine_mm: np.ndarray, options: ScanOptions, rng: np.random.Generator
) -> tuple[np.ndarray, Field]:
    """Everything that decides where the points are: the fractures, the patient's pose and the field."""
    if rng.random() < options.fractured_share:
        for number in rng.choice(len(LEVELS), rng.integers(1, options.most_fractures + 1), replace=False):
            spine_mm = fracture(spine_mm, number, rng)
    turn = rotation(rng.normal(0, 2.5)) * rng.normal(1, 0.03)
    posed = spine_mm @ turn.T
    low = posed.min((0, 1)) - rng.uniform((30, 2), (75, 60))
    high = posed.max((0, 1)) + rng.uniform((15, 8), (85, 75))
    if rng.random() < options.cropped_share:
        lost_above, lost_below = ((rng.integers(1, 7), 0), (0, rng.integers(1, 5)), rng.integers(1, 4, 2))[
            rng.choice(3, p=[0.55, 0.25, 0.2])
        ]
        if lost_above:
            low[1] = posed[lost_above - 1, :, 1].mean() + rng.uniform(-8, 6)
        if lost_below:
            high[1] = posed[-lost_below, :, 1].mean() + rng.uniform(-8, 8)
    drawn_spacing, drawn_left = (
        _SPACINGS_MM[rng.choice(len(_SPACINGS_MM), p=_SPACING_SHARES)],
        rng.random() < 0.5,
    )
    spacing_mm = options.spacing_mm or drawn_spacing
    size_mm = np.ceil((high - low) / spacing_mm[::-1]) * spacing_mm[::-1]
    to_table = np.column_stack([turn, -low])
    if options.facing == "left" or (options.facing == "either" and drawn_left):
        to_table[0] = (0, 0, size_mm[0]) - to_table[0]
    return spine_mm, Field(to_table, size_mm, spacing_mm)
