"""How far each point falls short of what is usual for it: in votes, and in there being anything to see."""

from typing import NamedTuple

import numpy as np

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import helper, kernel
from shapevote.forest.sampling import Level, resample
from shapevote.forest.vectors import (
    FLOAT_LANES,
    evens_and_odds,
    lane,
    load_floats,
    ramp,
    total,
    where_greater,
)
from shapevote.search.stage import Estimate
from shapevote.search.view import View

# About each point, blocks of this many samples a side are read, this many along, and this many pixels apart.
_BLOCK, _BLOCKS, _STEP = 4, 4, 2.5
# So many blocks may be flat, or glaring, for some other reason, such as a label that lies near.
_EXCUSED = 3
# Flatter than this share of the whole object's contrast is simply flat.
_FLAT = 0.0005


class Norms(NamedTuple):
    """A calibration's regions, and its (usual values, scatters), as kernels read them."""

    regions: np.ndarray
    support: tuple[np.ndarray, np.ndarray]
    region_support: tuple[np.ndarray, np.ndarray]
    texture: tuple[np.ndarray, np.ndarray]
    calm: tuple[np.ndarray, np.ndarray]


def log_contrast(view: View, estimate: Estimate) -> np.ndarray:
    """(2, N): how much there is to see in the flatter blocks about each point, and how little glare there is.

    Both are logs, against the whole object's contrast. Trees vote as readily on a blank or on an implant's
    edge as on a bone, so the votes alone would miss some hidden points.
    """
    pixel, centre = estimate.frame
    return measure_contrast(view.level(abs(pixel)), view.sign, estimate.points, pixel, centre, estimate.zoom)


@kernel
def measure_contrast(
    level: Level, sign: float, points: np.ndarray, pixel: complex, centre: complex, zoom: complex
) -> np.ndarray:
    side, step = _BLOCK * _BLOCKS, pixel * _STEP
    patch, logs = empty((side, side), np.float32), empty((2, len(points)), np.float64)
    resample(level, sign, centre - zoom * (0.5 + 0.5j), zoom * (1 / side), zoom * (1j / side), patch)
    sums = squares = ramp() * 0
    for at in range(0, patch.size, FLOAT_LANES):
        values = load_floats(patch, at) - patch[0, 0]
        sums, squares = sums + values, squares + values * values
    whole = total(squares) / patch.size - (total(sums) / patch.size) ** 2
    whole, variances = whole if whole > 0 else 1.0, empty(_BLOCKS**2, np.float32)
    for p in range(len(points)):
        resample(level, sign, points[p] - step * (1 + 1j) * (side - 1) * 0.5, step, step * 1j, patch)
        _rank_blocks(patch, variances)
        logs[0, p] = np.log(np.sqrt(variances[_EXCUSED] / whole) + _FLAT)
        logs[1, p] = -np.log(np.sqrt(variances[-1 - _EXCUSED] / whole) + _FLAT)
    return logs


@helper
def _rank_blocks(patch: np.ndarray, variances: np.ndarray) -> None:
    """Write the blocks' variances, least first. A row of blocks is two vectors wide."""
    side = len(patch)
    for top in range(0, side, _BLOCK):
        # Each block's first value is taken from it, since float32 squares of raw ones lose the texture.
        left_base = where_greater(ramp(), _BLOCK - 1, patch[top, _BLOCK], patch[top, 0])
        right_base = where_greater(ramp(), _BLOCK - 1, patch[top, 3 * _BLOCK], patch[top, 2 * _BLOCK])
        left_sums = left_squares = right_sums = right_squares = ramp() * 0
        for y in range(top, top + _BLOCK):
            left = load_floats(patch, y * side) - left_base
            right = load_floats(patch, y * side + FLOAT_LANES) - right_base
            left_sums, left_squares = left_sums + left, left_squares + left * left
            right_sums, right_squares = right_sums + right, right_squares + right * right
        # Two rounds of adding neighbouring lanes leave the four blocks' sums, then their squares.
        sums, squares = evens_and_odds(left_sums, right_sums), evens_and_odds(left_squares, right_squares)
        evens, odds = evens_and_odds(sums[0] + sums[1], squares[0] + squares[1])
        means = (evens + odds) * (1 / _BLOCK**2)
        for block in range(_BLOCKS):
            at, variance = (
                top + block,
                max(lane(means, _BLOCKS + block) - lane(means, block) ** 2, np.float32(0)),
            )
            while at and variances[at - 1] > variance:
                variances[at], at = variances[at - 1], at - 1
            variances[at] = variance


@kernel
def point_doubts(norms: Norms, support: np.ndarray, texture: np.ndarray, calm: np.ndarray) -> np.ndarray:
    """(3, parts x N): each point's shortfall in support, its regions' worst, and its flatness or glare."""
    (parts, count), regions = support.shape, norms.regions
    pooled = zeros((parts, len(regions)), np.float64)
    for part in range(parts):
        for r in range(len(regions)):
            for p in range(count):
                pooled[part, r] += regions[r, p] * support[part, p]
    by_point, by_region = shortfall(support, *norms.support), shortfall(pooled, *norms.region_support)
    # On another scanner every point is less predictable, and one must stand out from that.
    unease = 0.0
    for n in range(len(by_point)):
        unease += min(abs(by_point[n]), 2.5)
    unease = max((unease + 5) / (0.8 * len(by_point) + 5), 1.0)
    flatness, glare = shortfall(texture, *norms.texture), shortfall(calm, *norms.calm)
    doubts = zeros((3, parts * count), np.float64)
    for n in range(parts * count):
        doubts[0, n], doubts[2, n] = by_point[n] / unease, max(flatness[n], glare[n])
        for r in range(len(regions)):
            if regions[r, n % count] > 0:
                doubts[1, n] = max(doubts[1, n], by_region[n // count * len(regions) + r] / unease)
    return doubts


@kernel
def shortfall(values: np.ndarray, usual: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """The scatters by which (rows, Q) values fall short, beyond what all do, as on another scanner.

    The fewer the values are, the less of their shortfall can be called shared.
    """
    rows, count = values.shape
    gaps, low, high = empty(rows * count, np.float64), -20.0, 20.0
    for n in range(len(gaps)):
        gaps[n] = usual[n % count] - values[n // count, n % count]
    # Bisection finds a median that moves smoothly, and needs no sort.
    for _ in range(16):
        middle, pull = (low + high) / 2, 0.0
        for n in range(len(gaps)):
            gap = gaps[n] - middle
            pull += gap / (abs(gap) + 0.1)
        low, high = (middle, high) if pull > 0 else (low, middle)
    for n in range(len(gaps)):
        gaps[n] = (gaps[n] - low * (len(gaps) - 1) / (len(gaps) + 1)) / scatter[n % count]
    return gaps
