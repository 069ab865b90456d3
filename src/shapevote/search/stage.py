"""One RFRV-CLM: resample the image, cast the votes, fit the shape (Lindner 2015, section 3.3.2)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.pose import Pose, to_complex, to_pairs
from shapevote.core.pyramid import View
from shapevote.core.settings import MAX_GROUP_SIZE, StageSettings
from shapevote.core.shape import ShapeModel
from shapevote.forest.jit import kernel
from shapevote.forest.planes import BLOCK, PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest
from shapevote.forest.vote import SUBPIXELS, cast_votes
from shapevote.search.match import match

# How far one search may move and turn the whole shape, as standard deviations in units of its size.
_POSITION_SD, _ZOOM_SD = 0.5, 0.15
# Accumulators have a rim this wide, and are smoothed this many times.
_RIM = 2
# A point with next to no votes is no worse than one with very few.
_LEAST_SUPPORT = 3e-4
_NOTHING_CARRIED = np.zeros((0, 3))


@dataclass(frozen=True, eq=False)
class Stage:
    """A trained stage.

    Attributes
    ----------
    members : (voters, K) int32 points of each voter, padded with -1
    modes : (voters, D, K) complex: how each of a leaf's outputs moves each member
    span : the greatest width and height, in frame pixels, that the voted points cover
    """

    settings: StageSettings
    forest: Forest
    members: np.ndarray
    modes: np.ndarray
    span: tuple[int, int]

    def __post_init__(self) -> None:
        check_array("voter members", self.members, np.int32, (len(self.forest.sizes), None), (-1, np.inf))
        voters, size = self.members.shape
        check_array("voter modes", self.modes, np.complex128, (voters, len(self.forest.units), size))
        if (
            not 1 <= size <= MAX_GROUP_SIZE
            or self.members[:, 0].min() < 0
            or (np.diff(np.sign(self.members + 1)) > 0).any()
        ):
            raise ValueError("a voter's members are out of order")
        if not all(0 <= length <= 6000 for length in self.span):
            raise ValueError("a stage's frame is too large")

    @cached_property
    def voted(self) -> np.ndarray:
        """The points that this stage votes for."""
        return np.unique(self.members[self.members >= 0])

    @cached_property
    def geometry(self) -> tuple[int, int, int]:
        """The frame's rows and columns, and the margin that patches need."""
        margin = max(self.forest.reach, self.settings.patch // 2) + self.settings.search
        return (
            whole_blocks(self.span[1] + 2 * margin + 1),
            whole_blocks(self.span[0] + 2 * margin + 1),
            margin,
        )

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes, votes and members, as the voting kernel reads them."""
        rows, columns, _ = self.geometry
        nodes = self.forest.nodes(rows * columns, columns, self.members.shape[1])
        votes = self.forest.votes(to_pairs(self.modes).reshape(*self.modes.shape[:2], -1) * SUBPIXELS)
        return nodes, votes, np.where(self.members < 0, -1, np.searchsorted(self.voted, self.members))


class Estimate(NamedTuple):
    """The points after one search, with the votes that placed them.

    `support` is the share of each point's votes at its place, and `spread` is their distance from it in frame
    pixels. Both are zero for points that were not voted for. `strength` is the voted points' mean
    `log_support`. `frame` maps frame pixels to the view.
    `carried` is what the search before this one said, if it counts: (N, 3) offsets and their spread.
    """

    points: np.ndarray
    zoom: complex
    support: np.ndarray
    log_support: np.ndarray
    strength: float
    spread: np.ndarray
    votes: np.ndarray
    corners: np.ndarray
    frame: Pose
    carried: np.ndarray


def shape_basis(shape: ShapeModel) -> np.ndarray:
    """The (N, 2, M) ways that a fit may change a shape: moving it, turning and scaling it, then its modes."""
    moves = np.outer([_POSITION_SD, 1j * _POSITION_SD], np.ones(len(shape.mean)))
    turns = np.outer([] if shape.anchored else [_ZOOM_SD, 1j * _ZOOM_SD], shape.mean)
    return np.ascontiguousarray(to_pairs(np.concatenate([moves, turns, shape.modes])).transpose(1, 2, 0))


class Searcher:
    """A stage made ready to run with a shape model.

    `search` and `step` narrow the voting grid, as a tracker may.
    """

    def __init__(
        self,
        stage: Stage,
        shape: ShapeModel,
        *,
        search: int | None = None,
        step: int | None = None,
    ) -> None:
        settings, self.stage, self.shape = stage.settings, stage, shape
        search = settings.search if search is None else min(search, settings.search)
        step = step or settings.step
        count = 2 * search // step + 1
        line = np.arange(count) * step - (count - 1) * step // 2
        self._grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
        self._reach = max(search + 2, settings.displacement if search == 0 else 0, 4)
        self._margin = stage.geometry[2] - settings.search + search
        self._mean = shape.mean * settings.frame_size
        self._basis = shape_basis(shape) * settings.frame_size
        self._no_pins = np.full((len(shape.mean), 2), np.nan)

    def run(self, view: View, points: np.ndarray, zoom: complex, earlier: Estimate | None = None) -> Estimate:
        """Search from the given points, as many times as the stage asks. They came from `earlier`, if any."""
        for left in reversed(range(self.stage.settings.iterations)):
            estimate = self.search(view, points, zoom, left == 0, earlier)
            points, zoom = estimate.points, estimate.zoom
        return estimate

    def search(
        self,
        view: View,
        points: np.ndarray,
        zoom: complex,
        last: bool = True,
        earlier: Estimate | None = None,
    ) -> Estimate:
        """Make one search iteration."""
        stage, settings = self.stage, self.stage.settings
        rows, columns, _ = stage.geometry
        nodes, votes, members = stage.tables
        pose = self.shape.pose(points, zoom)
        frame = Pose(pose.zoom / settings.frame_size or 1e-3, pose.centre)
        offsets, centres, corners, first, used_rows = _lay_out(
            points, *frame, self._mean, stage.voted, rows, columns, self._margin, self._reach + _RIM
        )
        planes = np.empty((PLANE_COUNT, rows * columns), np.uint8)
        fill_planes(
            view.resample(frame.zoom * first + frame.centre, frame.zoom, frame.zoom * 1j, used_rows, columns),
            planes,
        )
        cast = cast_votes(
            planes.ravel(),
            columns,
            nodes,
            stage.forest.roots,
            settings.depth,
            votes,
            members,
            centres,
            self._grid,
            self._reach,
            _RIM,
        )
        carried = _NOTHING_CARRIED
        if settings.fuse and earlier:
            spread = earlier.spread * abs(earlier.frame.zoom / frame.zoom)
            carried = np.column_stack([to_pairs(frame.remove(earlier.points) - self._mean), spread])
        return self._match(cast, corners, frame, carried, offsets, self._no_pins, last)

    def refit(self, estimate: Estimate, pins: np.ndarray) -> Estimate:
        """Fit again to the votes already cast, holding those of `pins` that are not NaN."""
        offsets, held = (
            to_pairs(estimate.frame.remove(each) - self._mean) for each in (estimate.points, pins)
        )
        return self._match(
            estimate.votes, estimate.corners, estimate.frame, estimate.carried, offsets, held, True
        )

    def vote_corners(self, estimate: Estimate) -> np.ndarray:
        """Where each accumulator's first cell lies in the frame."""
        return to_complex(estimate.corners) + self._mean[self.stage.voted]

    def support_if_moved(self, estimate: Estimate, shifts: np.ndarray) -> np.ndarray:
        """The voted points' mean support, had they all been moved by each of the shifts."""
        cells = estimate.frame.remove(estimate.points[self.stage.voted]) - self.vote_corners(estimate)
        return _mean_votes(estimate.votes, cells, shifts / estimate.frame.zoom)

    def _match(
        self,
        votes: np.ndarray,
        corners: np.ndarray,
        frame: Pose,
        carried: np.ndarray,
        offsets: np.ndarray,
        pins: np.ndarray,
        last: bool,
    ) -> Estimate:
        settings, shape = self.stage.settings, self.shape
        weighted = settings.matching == "weighted"
        evidence = match(
            votes,
            self.stage.voted,
            corners,
            pins,
            self._basis,
            self._basis.shape[2] - shape.mode_count,
            shape.residual * settings.frame_size**2,
            np.inf if weighted and settings.relax else shape.bound,
            weighted,
            settings.relax and last,
            offsets,
            settings.stiffness,
            carried,
        )
        points, logs, strength = _gather(offsets, self._mean, *frame, evidence, self.stage.voted)
        zoom = frame.zoom * settings.frame_size
        return Estimate(
            points, zoom, evidence[0], logs, strength, evidence[1], votes, corners, frame, carried
        )


@kernel
def _mean_votes(votes: np.ndarray, cells: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    means, last = np.zeros(len(shifts), np.float64), votes.shape[1] - 1
    for s in range(len(shifts)):
        for v in range(len(votes)):
            cell = cells[v] + shifts[s] + (0.5 + 0.5j)
            means[s] += votes[v, min(max(int(cell.imag), 0), last), min(max(int(cell.real), 0), last)]
        means[s] /= len(votes)
    return means


@kernel
def _gather(
    offsets: np.ndarray,
    mean: np.ndarray,
    zoom: complex,
    centre: complex,
    evidence: np.ndarray,
    voted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The fitted points in the view, each one's log support, and the voted ones' mean of that."""
    points, logs = np.empty(len(mean), np.complex128), np.empty(len(mean), np.float64)
    for p in range(len(mean)):
        points[p] = (complex(offsets[p, 0], offsets[p, 1]) + mean[p]) * zoom + centre
        logs[p] = np.log(evidence[0, p] + _LEAST_SUPPORT)
    total = 0.0
    for number in range(len(voted)):
        total += logs[voted[number]]
    return points, logs, total / len(voted)


@kernel
def _lay_out(
    points: np.ndarray,
    zoom: complex,
    centre: complex,
    mean: np.ndarray,
    voted: np.ndarray,
    rows: int,
    columns: int,
    margin: int,
    half_side: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, complex, int]:
    """Centre a frame on the voted points, and keep every patch inside it.

    Returns the points' offsets from the mean shape; each voted point's whole pixel, and its accumulator's
    corner as an offset from the mean shape; the place of the frame's first pixel; and the rows in use.
    """
    offsets = np.empty((len(points), 2), np.float64)
    centres, corners = np.empty((len(voted), 2), np.int64), np.empty((len(voted), 2), np.float64)
    inverse = zoom.conjugate() * (1 / (zoom.real**2 + zoom.imag**2))
    for p in range(len(points)):
        offset = (points[p] - centre) * inverse - mean[p]
        offsets[p, 0], offsets[p, 1] = offset.real, offset.imag
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for p in voted:
        x, y = offsets[p, 0] + mean[p].real, offsets[p, 1] + mean[p].imag
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    needed = (int(bottom - top) + 2 * margin + 1 + BLOCK) // BLOCK * BLOCK
    rows = needed if 2 * margin < needed < rows else rows
    first = complex(np.floor((left + right - columns) / 2 + 1), np.floor((top + bottom - rows) / 2 + 1))
    for v in range(len(voted)):
        base = mean[voted[v]] - first
        centres[v, 0] = min(max(int(offsets[voted[v], 0] + base.real + 0.5), margin), columns - 1 - margin)
        centres[v, 1] = min(max(int(offsets[voted[v], 1] + base.imag + 0.5), margin), rows - 1 - margin)
        corners[v, 0], corners[v, 1] = (
            centres[v, 0] - half_side - base.real,
            centres[v, 1] - half_side - base.imag,
        )
    return offsets, centres, corners, first, rows
