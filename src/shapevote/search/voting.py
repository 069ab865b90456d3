"""One stage's votes: read the pixels about the points, prepare them, and let every voter vote."""

from typing import NamedTuple

import numpy as np

from shapevote.forest.allocate import empty, zeros
from shapevote.forest.jit import helper, kernel
from shapevote.forest.planes import BLOCK, fill_planes
from shapevote.forest.sampling import Level, resample
from shapevote.forest.trees import Trees
from shapevote.forest.vectors import as_bytes
from shapevote.forest.vote import RIM, cast, smooth, walk


class Voters(NamedTuple):
    """A stage as the voting kernel reads it. Lengths are in frame pixels.

    Attributes
    ----------
    members : (voters, K) the accumulators that each voter votes into, padded with -1
    moves : (voters, K, D) complex64, how each of a leaf's outputs moves each member
    voted : (accumulators,) the point of each
    grid, grid_offsets : the patches about each point, as complex64 and as distances in a plane
    per_tile : how many voters share one tile of `rows` by `columns` pixels: one, or all
    margin : how far inside its tile a point must lie
    reach : how far from its point a vote may fall
    settled : votes that scatter less than this need no more than half of the trees
    planes : how many of them the features read
    """

    trees: Trees
    members: np.ndarray
    moves: np.ndarray
    voted: np.ndarray
    grid: np.ndarray
    grid_offsets: np.ndarray
    per_tile: int
    rows: int
    columns: int
    margin: int
    reach: int
    settled: float
    binomial: bool
    planes: int


@kernel
def vote(
    voters: Voters, level: Level, sign: float, points: np.ndarray, pixel: complex, origin: complex
) -> tuple[np.ndarray, np.ndarray]:
    """Vote about the points, in the frame whose pixel z lies at ``z * pixel + origin`` in the view.

    Returns the accumulators, (voted, S, S): the smoothed share of each point's votes that fell in each cell.
    Also returns the frame pixel of each one's first cell.
    """
    count, half = len(voters.voted), voters.reach + RIM
    cells = zeros((count, 2 * half + 1, 2 * half + 1), np.float32)
    corners, totals = empty(count, np.complex128), zeros(count, np.float64)
    inverse = pixel.conjugate() * (1 / (pixel.real**2 + pixel.imag**2))
    for v in range(count):
        place = (points[voters.voted[v]] - origin) * inverse
        corners[v] = complex(np.floor(place.real + 0.5) - half, np.floor(place.imag + 0.5) - half)
    frame = empty((voters.rows, voters.columns), np.float32)
    planes = empty((voters.planes, frame.size), np.uint8)
    for start in range(0, len(voters.members), voters.per_tile):
        first, rows = _tile_about(voters, start, corners)
        resample(level, sign, first * pixel + origin, pixel, pixel * 1j, frame[:rows])
        fill_planes(frame[:rows], voters.binomial, planes)
        for voter in range(start, start + voters.per_tile):
            _poll(voters, voter, as_bytes(planes), first, rows, corners, cells, totals)
    for v in range(count):
        smooth(cells[v], np.int64(RIM), 1 / max(totals[v], 1.0))
    return cells, corners


@helper
def _tile_about(voters: Voters, start: int, corners: np.ndarray) -> tuple[complex, int]:
    """The first pixel of a tile that is centred on some voters' points, and how many rows of it they need."""
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for voter in range(start, start + voters.per_tile):
        for k in range(voters.members.shape[1]):
            if voters.members[voter, k] >= 0:
                corner = corners[voters.members[voter, k]]
                left, right = min(left, corner.real), max(right, corner.real)
                top, bottom = min(top, corner.imag), max(bottom, corner.imag)
    rows, half = voters.rows, voters.reach + RIM
    if 0 <= bottom - top < rows:
        rows = min(max((int(bottom - top) + 2 * voters.margin + BLOCK) // BLOCK, 2) * BLOCK, rows)
    first = complex(np.floor((left + right - voters.columns) / 2), np.floor((top + bottom - rows) / 2))
    return first + complex(half + 1, half + 1), rows


@helper
def _poll(
    voters: Voters,
    voter: int,
    pixels: np.ndarray,
    first: complex,
    rows: int,
    corners: np.ndarray,
    cells: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Walk one voter's trees over a tile, half of them at a time, and cast their votes."""
    members, half, margin = voters.members[voter], voters.reach + RIM, voters.margin
    anchors, starts = empty(len(members), np.int64), empty(len(members), np.complex128)
    size = 0
    for k in range(len(members)):
        size += members[k] >= 0
        corner = corners[members[k % size]] - first
        # A shape that is wider than any in training has its outer patches kept inside the tile.
        x = (
            int(min(corner.real + half, voters.columns - 1 - margin))
            if corner.real + half > margin
            else margin
        )
        y = int(min(corner.imag + half, rows - 1 - margin)) if corner.imag + half > margin else margin
        anchors[k], starts[k] = y * voters.columns + x, complex(x, y) - corner
    trees = len(voters.trees.roots) // len(voters.members)
    at_once = (trees + 1) // 2 if voters.settled > 0 else trees
    for done in range(0, trees, at_once):
        reached = empty((min(at_once, trees - done), len(voters.grid)), np.uint32)
        walk(pixels, voters.trees, voter * trees + done, anchors, voters.grid_offsets, reached)
        widest = 0.0
        for k in range(size):
            weight, variance = cast(
                voters.trees.leaves,
                reached,
                voters.grid,
                voters.moves[voter, k],
                starts[k],
                cells[members[k]],
            )
            totals[members[k]] += weight
            widest = max(widest, variance)
        if widest < voters.settled**2:
            break
