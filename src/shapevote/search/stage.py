"""One RFRV-CLM: resample the image, cast the votes, fit the shape (Lindner 2015, section 3.3.2)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.pose import Pose
from shapevote.core.settings import MAX_GROUP_SIZE, StageSettings
from shapevote.core.shape import ShapeModel
from shapevote.forest.planes import whole_blocks
from shapevote.forest.trees import Forest
from shapevote.search.accumulator import mean_support
from shapevote.search.match import Prior, match
from shapevote.search.polish import Polish, polish
from shapevote.search.view import View
from shapevote.search.voting import Voters, vote

# How far one search may move and turn the whole shape, as standard deviations in units of its size.
_POSITION_SD, _ZOOM_SD = 0.5, 0.15
# A search is not repeated once it moves no point by more than this many frame pixels.
_SETTLED_MOVE = 0.5


@dataclass(frozen=True, eq=False)
class Stage:
    """A trained stage.

    Attributes
    ----------
    members : (voters, K) int32 points of each voter, padded with -1
    modes : (voters, D, K) complex: how each of a leaf's outputs moves each member
    span : the greatest width and height, in frame pixels, that the points of one tile cover
    tiled : whether each voter reads a small tile of its own; otherwise all share one
    polish : corrections that follow the fit
    """

    settings: StageSettings
    forest: Forest
    members: np.ndarray
    modes: np.ndarray
    span: tuple[int, int]
    tiled: bool
    polish: tuple[Polish, ...] = ()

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
        for each in self.polish:
            if len(each.units) // 2 != len(self.voted) or each.probes.shape != self.polish[0].probes.shape:
                raise ValueError("a stage and its polish do not match")

    @cached_property
    def voted(self) -> np.ndarray:
        """The points that this stage votes for."""
        return np.unique(self.members[self.members >= 0])

    @property
    def has_likeness(self) -> bool:
        return bool(self.polish and len(self.polish[-1].units) % 2)

    @property
    def margin(self) -> int:
        """How far from its point the stage reads, in frame pixels."""
        return max(self.forest.reach, self.settings.patch // 2) + self.settings.search

    def voters(self, search: int, step: int) -> Voters:
        """Make ready to vote from a grid of this reach and spacing."""
        settings, count = self.settings, 2 * search // step + 1
        line = np.arange(count) * step - (count - 1) * step // 2
        xs, ys = (axis.ravel() for axis in np.meshgrid(line, line))
        margin = self.margin - settings.search + search
        columns, rows = (whole_blocks(length + 2 * margin + 1) for length in self.span)
        return Voters(
            self.forest.trees(settings.depth, rows * columns, columns, self.members.shape[1]),
            np.where(self.members < 0, -1, np.searchsorted(self.voted, self.members)),
            np.ascontiguousarray(self.modes.transpose(0, 2, 1) * self.forest.units, np.complex64),
            self.voted,
            (xs + 1j * ys).astype(np.complex64),
            ys * columns + xs,
            1 if self.tiled else len(self.members),
            rows,
            columns,
            margin,
            max(search + 2, settings.displacement if search == 0 else 0, 4),
            float(settings.settled),
            self.forest.binomial,
            self.forest.planes,
        )

    def prior(self, shape: ShapeModel) -> Prior:
        """The ways that a fit may change a shape: moving it, turning and scaling it, then its modes."""
        settings, size = self.settings, self.settings.frame_size
        # However small the object is in the frame, it may move as far as the votes reach.
        position_sd = max(_POSITION_SD, 2 * settings.search / size)
        moves = np.outer([position_sd, 1j * position_sd], np.ones(len(shape.mean)))
        turns = np.outer([] if shape.anchored else [_ZOOM_SD, 1j * _ZOOM_SD], shape.mean)
        changes = [moves] if settings.surroundings else [moves, turns, shape.modes]
        weighted = settings.matching == "weighted"
        return Prior(
            shape.mean * size,
            np.concatenate(changes) * size,
            sum(map(len, changes[:2])),
            self.voted,
            float(shape.residual * size**2),
            np.inf if weighted and settings.relax else float(shape.bound),
            weighted,
            settings.relax and not settings.surroundings,
            float(settings.stiffness),
        )


class Estimate(NamedTuple):
    """The points after one search, with the votes that placed them.

    Attributes
    ----------
    log_support : the log of the share of each point's votes at its place; 0 if it was not voted for
    spread : the distance of its votes from that place, in the view
    votes, corners : the accumulators, and the frame pixel of each one's first cell
    frame : maps frame pixels to the view
    earlier, earlier_spread : what the stage before said, as far as it counts
    likeness : what the polish, if any, makes of the whole fit
    """

    points: np.ndarray
    zoom: complex
    log_support: np.ndarray
    spread: np.ndarray
    votes: np.ndarray
    corners: np.ndarray
    frame: Pose
    earlier: np.ndarray
    earlier_spread: np.ndarray
    likeness: float = 0.0

    @property
    def strength(self) -> float:
        """The voted points' mean log support, plus the likeness."""
        return sum(self.log_support.tolist()) / len(self.corners) + self.likeness


class Searcher:
    """A stage made ready to run with a shape model.

    `search` and `step` narrow the voting grid, as a tracker may.
    """

    def __init__(
        self, stage: Stage, shape: ShapeModel, *, search: int | None = None, step: int | None = None
    ) -> None:
        settings, self.stage, self.shape = stage.settings, stage, shape
        search = settings.search if search is None else min(search, settings.search)
        self.voters, self.prior = stage.voters(search, step or settings.step), stage.prior(shape)
        self._unfused = np.zeros(len(shape.mean))

    def run(self, view: View, points: np.ndarray, zoom: complex, earlier: Estimate | None = None) -> Estimate:
        """Search from the given points, as many times as the stage asks. They came from `earlier`, if any."""
        settings = self.stage.settings
        before, spread = (
            (earlier.points, earlier.spread) if settings.fuse and earlier else (points, self._unfused)
        )
        for left in reversed(range(settings.iterations)):
            pose = self.shape.pose(points, zoom)
            frame = Pose(pose.zoom / settings.frame_size or 1e-3 + 0j, pose.centre)
            votes, corners = vote(self.voters, view.level(abs(frame.zoom)), view.sign, points, *frame)
            estimate = self._match(votes, corners, frame, points, before, spread, not left)
            if settings.rigid:
                estimate = estimate._replace(
                    points=points + (estimate.points - points)[self.stage.voted].mean()
                )
            elif left and abs(estimate.points - points).max() < _SETTLED_MOVE * abs(frame.zoom):
                estimate = self._match(votes, corners, frame, points, before, spread, True)
                break
            points, zoom = estimate.points, estimate.zoom
        return self._polished(view, estimate) if self.stage.polish else estimate

    def _polished(self, view: View, estimate: Estimate) -> Estimate:
        points = estimate.points
        for each in self.stage.polish:
            zoom, centre = self.shape.pose(points, estimate.zoom)
            pixel = zoom / each.frame_size or 1e-3 + 0j
            points, likeness = polish(
                each.regression, view.level(abs(pixel)), view.sign, points, pixel, centre
            )
        return estimate._replace(points=points, likeness=likeness)

    def refit(self, estimate: Estimate, pins: np.ndarray) -> Estimate:
        """Fit again to the votes already cast, holding those of `pins` that are not NaN."""
        free = np.isnan(pins)
        held = np.where(free, estimate.earlier, pins), np.where(free, estimate.earlier_spread, -1)
        cast = estimate.votes, estimate.corners, estimate.frame, estimate.points
        fitted = self._match(*cast, *held, True)
        if not self.stage.polish:
            return fitted
        # The pixels are gone, so the polished points move as far as the pins move the unpolished ones.
        unheld = self._match(*cast, estimate.earlier, estimate.earlier_spread, True)
        return fitted._replace(
            points=estimate.points + fitted.points - unheld.points, likeness=estimate.likeness
        )

    def support_if_moved(self, estimate: Estimate, shifts: np.ndarray) -> np.ndarray:
        """The voted points' mean support, had they all been moved by each of the shifts."""
        places = estimate.frame.remove(estimate.points[self.stage.voted]) - estimate.corners
        return mean_support(estimate.votes, places, shifts / estimate.frame.zoom)

    def _match(
        self,
        votes: np.ndarray,
        corners: np.ndarray,
        frame: Pose,
        start: np.ndarray,
        earlier: np.ndarray,
        earlier_spread: np.ndarray,
        is_last: bool,
    ) -> Estimate:
        points, evidence = match(self.prior, votes, corners, *frame, start, earlier, earlier_spread, is_last)
        zoom = frame.zoom * self.stage.settings.frame_size
        return Estimate(
            points, zoom, evidence[0], evidence[1], votes, corners, frame, earlier, earlier_spread
        )
