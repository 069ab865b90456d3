"""Haar-like features: the difference between two boxes of a patch, each read as one byte of a plane."""

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.forest.planes import BOX_WIDTHS, INTENSITY_PLANES, PLANE_COUNT
from shapevote.forest.simd import LANES

BANK_SIZE = 2048
_PLANE_ODDS = {"pairs": (0.3, 2, 2, 1, 1.2, 1.2, 1.2, 1.2), "brightness": (0.2, 2, 2, 1.5, 0, 0, 0, 0)}


def draw_bank(patch: int, style: str, rng: np.random.Generator) -> np.ndarray:
    """Draw the features that a forest chooses from, as int8 (BANK_SIZE, 2 boxes, plane / x / y).

    The "haar" style has two touching boxes anywhere in the patch. The "pairs" style lets them stand apart,
    also reads edges, and looks most closely near the centre. The "brightness" style is that without edges.
    """
    count, widths = BANK_SIZE, np.array(BOX_WIDTHS)
    usable = widths <= patch * 0.62
    if style == "haar":
        plane = rng.choice(np.flatnonzero(usable[:INTENSITY_PLANES]), count)
        first = rng.uniform(-1, 1, (count, 2)) * (patch // 2)
        second = first + np.eye(2)[rng.integers(2, size=count)] * widths[plane, None]
        planes = np.stack([plane, plane], axis=1)
    else:
        odds = np.array(_PLANE_ODDS[style]) * usable
        plane = rng.choice(PLANE_COUNT, count, p=odds / odds.sum())
        reach = (patch // 2) * rng.uniform(0.15, 1, (count, 1))
        first = rng.uniform(-1, 1, (count, 2)) * reach
        nearby = first + rng.normal(size=(count, 2)) * (1 + widths[plane, None] * 0.7)
        apart = rng.random((count, 1)) < 0.3
        second = np.where(apart, rng.uniform(-1, 1, (count, 2)) * reach, nearby)
        # Two directions of edge at one place tell which way the structure there runs.
        crossed = (plane >= INTENSITY_PLANES) & (rng.random(count) < 0.4)
        other = INTENSITY_PLANES + (plane + rng.integers(1, 4, count)) % 4
        planes = np.stack([plane, np.where(crossed, other, plane)], axis=1)
        second = np.where(crossed[:, None], first, second)
    limit = (patch // 2 - widths[planes] // 2)[..., None]
    places = np.clip(np.rint(np.stack([first, second], axis=1)), -limit, limit)
    return np.concatenate([planes[..., None], places], axis=2).astype(np.int8)


def draw_bank_within(
    patch: int, style: str, box: tuple[complex, complex], rng: np.random.Generator
) -> np.ndarray:
    """As `draw_bank`, but with most features between two corners, which are given from the patch's centre."""
    bank = np.concatenate([draw_bank(patch, style, rng) for _ in range(12)])
    xs, ys = bank[..., 1], bank[..., 2]
    inside = (xs >= box[0].real) & (xs <= box[1].real) & (ys >= box[0].imag) & (ys <= box[1].imag)
    return bank[rng.permutation(np.argsort(~inside.all(axis=1), kind="stable")[:BANK_SIZE])]


def check_probes(probes: np.ndarray) -> None:
    """Each row is the plane, x and y of one byte, which kernels read with no check of their own."""
    check_array("probes", probes, np.int8, (None, 3), (-63, 63))
    check_array("probe planes", probes[:, 0], np.int8, (None,), (0, PLANE_COUNT - 1))


def bank_offsets(bank: np.ndarray, plane_size: int, stride: int) -> np.ndarray:
    """Each box's distance in bytes from the centre of its patch, as int32 (features, 2)."""
    return bank.astype(np.int32) @ np.array([plane_size, 1, stride], np.int32)


def member_of(features: int, group_size: int) -> np.ndarray:
    """Whose patch each feature of a bank reads. Runs of LANES share one, so that they are tried together."""
    return (np.arange(features) // LANES % group_size).astype(np.uint8)
