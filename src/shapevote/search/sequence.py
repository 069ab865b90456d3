"""Choosing a sequence of repeated parts, such as vertebrae, and telling which is which.

A coarse chain, the guide, finds the line that the parts lie along. One set of stages, shared by all the
parts, votes along that line; the level forest says what each stretch of it looks like; and dynamic
programming places all the parts at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapevote.core.arrays import check_array
from shapevote.core.pose import Pose
from shapevote.core.shape import ShapeModel
from shapevote.search.cascade import Cascade
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS, Column, best_sequences, column_through
from shapevote.search.confidence import Doubts, rival_doubt, vague_doubt
from shapevote.search.levels import LevelForest
from shapevote.search.trace import Trace
from shapevote.search.view import View

END_POSITIONS = 6 * STEPS
GUIDE_POINTS = np.array([-0.5, 0.5])
"""The guide has these two points of each part, in the part's own units."""
# A row of the first quality ends the search of a view, and one of the second needs no other view tried.
_GOOD, _SURE = 0.5, 0.9
# These put a row's quality, and its numbering's margin, on the scales of a single object's.
_EXCESS, _MARGIN_SCALE = 1.4, 20.0
# Parts' log sizes differ from what their neighbours imply by about this much, and seldom by three times it.
_SIZE_SCATTER = 0.1
# What a part's votes count for, beside the level forest and the gaps.
_VOTE_WEIGHT = 8.0
# What it costs to put a part out of view: little, unless it never was in training.
_UNSEEN, _NEVER_UNSEEN = 0.5, 7.0


class Row(NamedTuple):
    """The parts in view by number, how far this numbering beats the next best, and the row's quality."""

    traces: dict[int, Trace]
    margin: float
    quality: float

    @property
    def is_sure(self) -> bool:
        return self.quality >= _SURE


@dataclass(frozen=True, eq=False)
class Sequence:
    """What is known of the parts, and of how they follow one another.

    Attributes
    ----------
    part : the stages that fit one part
    whole : the shape model of all the parts together
    gap : (2,) the usual step from a part's centre to the next one's, in the part's own units
    log_gaps : (parts - 1,) the log of each step's usual length, as a share of that
    seen : (parts,) how often each part was in view
    ends : (2, positions) the log odds of the first and of the last part lying so far inside the image's edge
    absent : the quality below which there is no row
    """

    part: Cascade
    whole: ShapeModel
    levels: LevelForest
    gap: np.ndarray
    log_gaps: np.ndarray
    seen: np.ndarray
    ends: np.ndarray
    absent: float

    def __post_init__(self) -> None:
        check_array("parts in view", self.seen, np.float64, (None,), (0, 1))
        check_array("ends", self.ends, np.float64, (2, END_POSITIONS))
        check_array("gap", self.gap, np.float64, (2,))
        check_array("gaps", self.log_gaps, np.float64, (max(len(self.seen) - 1, 1),))
        sizes = len(self.levels.forest.units) - 2, len(self.whole.mean) / len(self.part.shape.mean)
        if sizes != (len(self.seen),) * 2 or not 0.01 < abs(self._gap) < 100:
            raise ValueError("the sequence of parts is inconsistent")

    @cached_property
    def _gap(self) -> complex:
        return complex(*self.gap)

    def find(self, guide: Chain, sides: list[View], given: np.ndarray | None = None) -> Row | None:
        """Place the parts. `given`, (parts, points, 2) stored points that are mostly NaN, fixes their
        numbers.
        """
        best: tuple[float, View, Column] | None = None
        for trace in self._guesses(guide, sides, given):
            left, right = trace.points.reshape(-1, 2).T
            column = column_through(list(map(Pose, right - left + 1e-3, (left + right) / 2)), self._gap, 1)
            quality = self._quality(guide, trace, column)
            if best is None or quality > best[0]:
                best = quality, trace.view, column
            if quality >= _GOOD:
                break
        if best is None or (given is None and best[0] < self.absent):
            return None
        return self._place(*best, given)

    def doubts(self, row: Row) -> Doubts:
        """Why a row may be wrong. Its rival is the next best numbering, and its size the oddest part's."""
        # A part that is hidden swells to the edges of what hides it, and may find strong votes there.
        usual = self.whole.mean.reshape(len(self.seen), -1)[list(row.traces)]
        sizes = np.std([trace.points for trace in row.traces.values()], axis=1)
        logs = np.log((sizes + 1e-9) / (usual.std(axis=1) + 1e-9))
        oddness = abs(logs - np.median(logs)).max() / _SIZE_SCATTER
        strengths = np.mean([trace.strengths for trace in row.traces.values()], axis=0).tolist()
        return Doubts(
            min(max(1 - self.part.calibration.quality(strengths), -0.3), 2.0),
            vague_doubt(_EXCESS * row.quality),
            rival_doubt(row.margin / _MARGIN_SCALE),
            0.0,
            math.log1p(max(oddness - 2, 0)),
            *self.part.point_doubts(list(row.traces.values())),
        )

    def _guesses(self, guide: Chain, sides: list[View], given: np.ndarray | None) -> Iterator[Trace]:
        if given is not None:
            middles = np.full((len(self.seen), 2, 2), np.nan)
            marked = ~np.isnan(given[..., 0]).all(axis=1)
            middles[marked, 0] = np.nanmean(given[marked], axis=1)
            yield from guide.refine(guide.starts_from(sides, middles.reshape(-1, 2)), give_up=False)[:1]
        yield from (traces[0] for traces in guide.rounds(sides, give_up=False) if traces)

    def _start(self, view: View, column: Column, position: int) -> Trace:
        pose = column.pose(position)
        return Trace(view, pose, pose.place(self.part.shape.mean))

    def _quality(self, guide: Chain, trace: Trace, column: Column) -> float:
        """0 for the best fit to background and 1 for a typical row, by the guide and a few parts along it."""
        view, searcher = trace.view, self.part.searchers[0]
        in_view, shown = view.holds(trace.points), np.flatnonzero(view.holds(column.centres))[STEPS:-STEPS]
        if not (len(shown) and in_view.any()):
            return -np.inf
        probes = shown[np.linspace(0, len(shown) - 1, 5).astype(int)]
        parts = np.mean([self._start(view, column, each).through(searcher).strengths[0] for each in probes])
        share, whole, part = in_view.mean(), guide.calibration, self.part.calibration
        strength = share * trace.estimates[-1].log_support[in_view].mean() + parts
        usual, chance = share * whole.usual[-1] + part.usual[0], share * whole.chance[-1] + part.chance[0]
        return float((strength - chance) / (usual - chance))

    def _place(self, quality: float, view: View, column: Column, given: np.ndarray | None) -> Row | None:
        probes = np.flatnonzero(view.holds(column.centres))[STEPS // 4 :: STEPS // 2]
        if len(probes) < 2:
            return None
        probed = [self._start(view, column, each).through(self.part.searchers[0]) for each in probes]
        poses, places, supports = zip(*map(self._profile, probed), strict=True)
        found = np.array([trace.points for trace in probed]).mean(axis=1)
        column = column_through(poses, self._gap, len(self.seen))
        in_view = view.holds(column.centres, -0.2 * abs(column.zooms * self._gap))
        if not in_view.any():
            return None
        gains = _VOTE_WEIGHT * _response(column, in_view, np.array(places), np.array(supports))
        gains = self._with_levels(view, column, in_view, gains)
        for part, points in enumerate(() if given is None else view.from_stored(given)):
            known = ~np.isnan(points)
            if known.any():
                placed = column.centres + column.zooms * self.part.shape.mean[known].mean()
                gains[part] -= 100 * abs((placed - points[known].mean()) / column.zooms)
        worth = best_sequences(gains, self.log_gaps)
        positions, traces = worth.argmax(axis=1), {}
        for part, position in enumerate(positions):
            if in_view[position] or self.seen[part] == 1:
                # A probe that settled here has already done the first stage's work.
                misses = abs((found - column.centres[position]) / (column.zooms[position] * self._gap))
                near = [probed[each] for each in np.flatnonzero(misses < 0.15)]
                trace = max(
                    near, key=lambda each: each.strengths, default=self._start(view, column, position)
                )
                trace = trace.through(*self.part.searchers[len(trace.estimates) :])
                if self.seen[part] == 1 or view.holds(trace.points, 0.05 * abs(trace.zoom)).all():
                    traces[part] = trace
        elsewhere = abs(np.arange(worth.shape[1]) - positions[:, None]) > 0.7 * STEPS
        margins = (worth.max() - np.where(elsewhere, worth, -np.inf).max(axis=1))[list(traces)]
        return Row(traces, float(np.quantile(margins, 0.3)), quality) if traces else None

    def _profile(self, probe: Trace) -> tuple[Pose, np.ndarray, np.ndarray]:
        """Where a probe puts the column at its start; and places before and after, with their support."""
        searcher, estimate = self.part.searchers[0], probe.estimates[0]
        found, step = self.part.shape.pose(estimate.points, probe.zoom), probe.start.zoom * self._gap
        shifts = step * (((probe.start.centre - found.centre) / step).real + _SHIFTS)
        supports = searcher.support_if_moved(estimate, shifts)
        places = found.centre + shifts
        return Pose(found.zoom, places[STEPS // 2]), places, supports

    def _with_levels(self, view: View, column: Column, in_view: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Give each part its own row of gains, by how the column looks there and how near the image's
        edge is.
        """
        settings, positions = self.levels.settings, np.arange(len(in_view))
        probes = positions[in_view][::STEPS]
        odds = np.log(np.array([self.levels.odds(view, column.pose(each)) for each in probes]) + 0.005)
        # A part in view that gets no number must lie before the first or after the last.
        odds = odds[:, 1:-1] - np.logaddexp(odds[:, :1], odds[:, -1:])
        gains = gains + settings.level_weight * np.array(
            [np.interp(positions, probes, each) for each in odds.T]
        )
        gains = np.where(in_view, gains, -np.where(self.seen == 1, _NEVER_UNSEEN, _UNSEEN)[:, None])
        on_image = positions[view.holds(column.centres)]
        for part, inside in ((0, positions - on_image[0]), (-1, on_image[-1] - positions)):
            gains[part] += settings.framing_weight * self.ends[part, inside.clip(0, END_POSITIONS - 1)]
        return gains


_SHIFTS = np.arange(-STEPS // 2, STEPS // 2 + 1) / STEPS
_TAPER = np.hanning(STEPS + 3)[1:-1] ** 1.5


def _response(column: Column, in_view: np.ndarray, places: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Merge the probes' supports along the column, as a log that is zero at each peak."""
    shown = np.flatnonzero(in_view)
    offsets = places.reshape(-1, 1).astype(np.complex64) - column.centres[shown].astype(np.complex64)
    nearest = shown[(offsets.real**2 + offsets.imag**2).argmin(axis=1)]
    evidence = np.log(supports / supports.mean(axis=1, keepdims=True).clip(1e-9) + 0.3)
    sums, weights = (
        np.convolve(np.bincount(nearest, (each * _TAPER).ravel(), len(in_view)), [1, 2, 1], "same")
        for each in (evidence, np.ones_like(evidence))
    )
    response = sums / (weights + 0.1)
    return response - sliding_window_view(np.pad(response, STEPS // 2), STEPS + 1).max(axis=1)
