"""Choosing a sequence of repeated parts, such as vertebrae, and telling which is which.

A coarse chain, the guide, finds the line that the parts lie along. One set of stages, shared by all the parts,
votes along that line; the level forest says what each stretch of it looks like; and dynamic programming places
all the parts at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.knobs import K
from shapevote.core.pose import Pose, to_complex, to_pairs
from shapevote.core.pyramid import View
from shapevote.core.shape import ShapeModel
from shapevote.search.cascade import Cascade, Trace
from shapevote.search.chain import Chain
from shapevote.search.column import STEPS, Column, best_sequences, column_through
from shapevote.search.levels import LevelForest
from shapevote.search.match import fit_shape
from shapevote.search.stage import shape_basis

END_POSITIONS = 6 * STEPS
GUIDE_POINTS = np.array([-0.5, 0.5])
"""The guide has these two points of each part, in the part's own units."""


class Placing(NamedTuple):
    """The parts in view by number, how far this numbering beats the next best, and the odds of a row at all."""

    traces: dict[int, Trace]
    margin: float
    presence: float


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
    margin_limit, presence_limit : the least margin that is trusted, and the least presence that is a row
    """

    part: Cascade
    whole: ShapeModel
    levels: LevelForest
    gap: np.ndarray
    log_gaps: np.ndarray
    seen: np.ndarray
    ends: np.ndarray
    margin_limit: float = 0.0
    presence_limit: float = 0.0

    def __post_init__(self) -> None:
        check_array("parts in view", self.seen, np.float64, (None,), (0, 1))
        check_array("ends", self.ends, np.float64, (2, END_POSITIONS))
        check_array("gap", self.gap, np.float64, (2,))
        check_array("gaps", self.log_gaps, np.float64, (max(len(self.seen) - 1, 1),))
        sizes = len(self.levels.forest.units) - 3, len(self.whole.mean) / len(self.part.shape.mean)
        if sizes != (len(self.seen),) * 2 or not 0.01 < abs(self._gap) < 100:
            raise ValueError("the sequence of parts is inconsistent")

    @property
    def _gap(self) -> complex:
        return complex(*self.gap)

    def find(self, guide: Chain, view: View, given: np.ndarray | None = None) -> Placing | None:
        """Place the parts. `given`, (parts, points, 2) stored points that are mostly NaN, fixes their numbers."""
        best: tuple[float, View, Column] | None = None
        for trace in self._guesses(guide, view, given):
            left, right = trace.points.reshape(-1, 2).T
            column = column_through(list(map(Pose, right - left + 1e-3, (left + right) / 2)), self._gap, 1)
            shown = np.flatnonzero(trace.view.holds(column.centres))[STEPS // 2 :]
            probes = shown[:: max(len(shown) // 6, STEPS)]
            presence = sum(1 - self.levels.odds(trace.view, column.pose(each))[-1] for each in probes) / max(len(probes), 3)
            if best is None or presence > best[0]:
                best = presence, trace.view, column
            if presence >= K.get("sure", 0.0):
                break
        placing = self._place(*best[1:], given) if best else None
        if placing is None or (given is None and placing.presence < K.get("absent", self.presence_limit)):
            return None
        return placing._replace(traces=self._smoothed(placing.traces))

    def _guesses(self, guide: Chain, view: View, given: np.ndarray | None):  # type: ignore
        if given is not None:
            middles = np.full((len(self.seen), 2, 2), np.nan)
            marked = ~np.isnan(given[..., 0]).all(axis=1)
            middles[marked, 0] = np.nanmean(given[marked], axis=1)
            yield from filter(None, [guide.refine(guide.starts_from(view, middles.reshape(-1, 2)), give_up=False)])
        yield from guide.guesses(view, give_up=False)

    def _probe(self, view: View, column: Column, positions: np.ndarray) -> tuple[list[Pose], np.ndarray, np.ndarray]:
        """Run the first stage along the column.

        Returns where it puts the column at each position; and places along it, with their support for a part.
        """
        shape, searcher = self.part.shape, self.part.searchers[0]
        shifts = np.arange(-STEPS // 2, STEPS // 2 + 1) / STEPS
        poses, places, supports = [], [], []
        for position in positions:
            start = column.pose(position)
            estimate = searcher.search(view, start.place(shape.mean), start.zoom)
            found, step = shape.pose(estimate.points, start.zoom), start.zoom * self._gap
            back = ((start.centre - found.centre) / step).real
            poses.append(Pose(found.zoom, found.centre + back * step))
            places.append(poses[-1].centre + shifts * step)
            supports.append(searcher.support_at(estimate, estimate.points + (back + shifts[:, None]) * step).mean(axis=1))
        return poses, np.array(places), np.array(supports)

    def _place(self, view: View, column: Column, given: np.ndarray | None) -> Placing | None:
        count = len(self.seen)
        for _ in range(K.get("rounds", 1)):
            shown = np.flatnonzero(view.holds(column.centres))
            if len(shown) < STEPS:
                return None
            poses, places, supports = self._probe(view, column, shown[K.get("every", 8) // 2 :: K.get("every", 8)])
            column = column_through(poses, self._gap, count)
        in_view = view.holds(column.centres, -K.get("edge", 0.2) * abs(column.zooms * self._gap))
        shown = np.flatnonzero(in_view)
        if not len(shown):
            return None
        probes = shown[::STEPS]
        nearest = abs(places[:, :, None] - column.centres[shown]).argmin(axis=2) + shown[0]
        taper = np.broadcast_to(np.hanning(STEPS + 3)[1:-1] ** K.get("taper", 0.5), supports.shape)
        evidence = np.log(supports / supports.mean(axis=1, keepdims=True).clip(1e-9) + K.get("floor", 0.1))
        sums, weights = (np.convolve(np.bincount(nearest.ravel(), each.ravel(), len(in_view)), [1, 2, 1], "same") for each in (evidence * taper, taper))
        response = sums / (weights + 0.1)
        response -= np.lib.stride_tricks.sliding_window_view(np.pad(response, STEPS // 2), STEPS + 1).max(axis=1) * K.get("rel", 0.0)
        odds = np.array([self.levels.odds(view, column.pose(position)) for position in probes])
        presence = 1 - odds[:, -1]
        odds = np.log(odds[:, :-1] + K.get("eps", 0.005))
        odds = odds[:, 1:-1] - np.logaddexp(odds[:, :1], odds[:, -1:])
        looks = np.array([np.interp(np.arange(len(in_view)), probes, each) for each in odds.T])
        gains = K.get("wl", 1.0) * looks + K.get("wd", 4.0) * response
        gains = np.where(in_view, gains, np.log(1.002 - self.seen)[:, None] * K.get("wm", 1.0) - K.get("wo", 1))
        on_image, positions = np.flatnonzero(view.holds(column.centres)), np.arange(len(in_view))
        for part, inside in ((0, positions - on_image[0]), (-1, on_image[-1] - positions)):
            gains[part] += K.get("we", 1.5) * self.ends[part, inside.clip(0, END_POSITIONS - 1)]
        if given is not None:
            for part, points in enumerate(view.from_stored(given)):
                known = ~np.isnan(points)
                if known.any():
                    placed = column.centres + column.zooms * self.part.shape.mean[known].mean()
                    gains[part] -= 50 * abs((placed - points[known].mean()) / column.zooms)
        worth = best_sequences(gains, self.log_gaps)
        positions = worth.argmax(axis=1)
        elsewhere = abs(np.arange(worth.shape[1]) - positions[:, None]) > 0.7 * STEPS
        margins = worth.max() - np.where(elsewhere, worth, -np.inf).max(axis=1)
        traces = {}
        for part in range(count):
            pose = column.pose(positions[part])
            if in_view[positions[part]] or self.seen[part] == 1:
                trace = Trace(view, pose, pose.place(self.part.shape.mean))
                for searcher in self.part.searchers[K.get("skip", 0) :]:
                    trace = trace.through(searcher)
                if self.seen[part] == 1 or view.holds(trace.points, 0.05 * abs(trace.zoom)).all():
                    traces[part] = trace
        if not traces:
            return None
        kept = list(traces)
        return Placing(traces, float(np.quantile(margins[kept], K.get("mq", 0.3))), float(np.interp(positions[kept], probes, presence).mean()))

    def _smoothed(self, traces: dict[int, Trace]) -> dict[int, Trace]:
        """Let the whole shape steady the points whose votes are scattered."""
        smoothing = K.get("smoothing", self.levels.settings.smoothing)
        if not smoothing or len(traces) < 2:
            return traces
        points, spread = np.full((2, len(self.seen), len(self.part.shape.mean)), np.nan + 0j)
        for part, trace in traces.items():
            points[part], spread[part] = trace.points, trace.estimates[-1].spread * abs(trace.estimates[-1].frame.zoom)
        pose = self.whole.pose(self.whole.complete(points.ravel()), 1)
        variance = smoothing * (spread.real.ravel() / abs(pose.zoom)) ** 2 / 2
        basis, fitted = shape_basis(self.whole), np.empty((points.size, 2))
        targets = to_pairs(pose.remove(points.ravel()) - self.whole.mean)
        covariances = np.column_stack([variance, np.zeros_like(variance), variance])
        fit_shape(basis, basis.shape[2] - self.whole.mode_count, self.whole.residual, np.inf, targets, covariances, True, fitted)
        points = pose.place(to_complex(fitted) + self.whole.mean).reshape(points.shape)
        return {part: trace._replace(estimates=(*trace.estimates[:-1], trace.estimates[-1]._replace(points=points[part]))) for part, trace in traces.items()}
