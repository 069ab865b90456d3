"""Stages that run one after another from rough starts (Lindner 2015, sections 4.1.1 and 4.2.2)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapevote.core.shape import ShapeModel
from shapevote.forest.vote import strongest_peaks
from shapevote.search.calibration import Calibration, pooled_support
from shapevote.search.confidence import Confidence, Doubts, rival_doubt, vague_doubt
from shapevote.search.match import LEAST_SUPPORT
from shapevote.search.shortfall import log_contrast, point_doubts
from shapevote.search.stage import Searcher, Stage
from shapevote.search.trace import Trace
from shapevote.search.view import View

MIRROR_COST = 0.25
"""How much stronger the mirror image must be, where the training examples all faced one way."""
# A mirror image that is this much stronger is chosen, though it may be doubted.
_MOST_MIRROR_COST = 0.33
# So many rivals are searched further, while their merit is this close to the leader's. The surroundings
# are vague, so where they have a say the beam is wider.
_BEAM, _WIDE_BEAM = (3, 0.2), (5, 0.5)
# What the detector's opinion counts for in merit.
_BACKING_WEIGHT = 0.3
# What the doubts about place and size cost in merit.
_PLACING_COST = 0.15
_LEAST_LOG_PRIOR = -6.0
_LIKENESS_SCALE = 0.55
# So many peaks of a stage are offered, if they have this share of the best one's odds.
_FORKS, _FORK_SHARE = 3, 0.2


@dataclass(frozen=True, eq=False)
class Cascade:
    """A shape model, its stages from coarse to fine, and what is known of their fits.

    `mirror_cost` is how much stronger a fit to the mirror image must be, to be trusted.
    """

    shape: ShapeModel
    stages: tuple[Stage, ...]
    calibration: Calibration
    confidence: Confidence
    mirror_cost: float

    def __post_init__(self) -> None:
        count = len(self.shape.mean)
        if not self.stages or any(stage.members.max() >= count for stage in self.stages):
            raise ValueError("a stage votes for a point that the shape lacks")
        sizes = len(self.stages[-1].voted), len(self.calibration.radius_terms), len(self.calibration.usual)
        if sizes != (count, count, len(self.stages)):
            raise ValueError("the stages and their calibration do not match")

    @cached_property
    def searchers(self) -> list[Searcher]:
        return [Searcher(stage, self.shape) for stage in self.stages]

    def quality(self, trace: Trace) -> float:
        """0 for the best fit to background and 1 for a typical object, by the last two stages that ran."""
        return self.calibration.quality(trace.strengths)

    def is_finished(self, trace: Trace) -> bool:
        return len(trace.estimates) == len(self.stages)

    def merit(self, trace: Trace, stages: int | None = None) -> float:
        """What rivals are ranked by: about the log odds of a trace, for each of its first `stages`."""
        strengths, weights = trace.strengths[:stages], self._stage_weights
        votes = sum(weight * strength for weight, strength in zip(weights, strengths, strict=False))
        place, size = self.placing_doubts(trace)
        odds = weights[0] * _BACKING_WEIGHT * trace.backing - _PLACING_COST * size
        if trace.surroundings:
            odds += float(self._log_prior(trace.view, np.array(trace.centre))) / len(self.stages)
        else:
            odds -= _PLACING_COST * place
        return votes / len(strengths) + odds - min(self.mirror_cost, _MOST_MIRROR_COST) * trace.view.mirrored

    @cached_property
    def _stage_weights(self) -> list[float]:
        """Surroundings count only as far as they told the object from background in training."""
        gaps = (self.calibration.usual - self.calibration.chance).tolist()
        return [
            min(gap, 1.0) if stage.settings.surroundings else 1.0
            for gap, stage in zip(gaps, self.stages, strict=True)
        ]

    def _log_prior(self, view: View, centres: np.ndarray) -> np.ndarray:
        """How likely a small object is at each place, with heavy tails: films may be framed anew."""
        norm, offsets = self.calibration.placing, centres - view.centre
        x = (offsets.real / view.size.real - norm.usual[0]) / norm.scatter[0]
        y = (offsets.imag / view.size.imag - norm.usual[1]) / norm.scatter[1]
        return np.maximum(-4 * np.log1p((x * x + y * y) / 6), _LEAST_LOG_PRIOR)

    def _forks(self, trace: Trace) -> list[Trace]:
        """A small object may be the next finger or vertebra, so its coarser stages also offer other peaks."""
        number, estimate = len(trace.estimates) - 1, trace.estimates[-1]
        if trace.held or not trace.surroundings or number >= len(self.stages) - 2:
            return []
        searcher = self.searchers[number]
        line = np.arange(-2 * searcher.voters.reach, 2 * searcher.voters.reach + 1)
        shifts = (line + 1j * line[:, None]) * estimate.frame.zoom
        support = searcher.support_if_moved(estimate, shifts.ravel()).reshape(shifts.shape) + LEAST_SUPPORT
        odds = support ** self._stage_weights[number] * np.exp(
            self._log_prior(trace.view, trace.centre + shifts)
        )
        peaks = strongest_peaks((odds * (support > 3 * LEAST_SUPPORT)).astype(np.float32)[None], _FORKS)
        gains = np.log(support / support[len(line) // 2, len(line) // 2])
        cells = [
            (int(row), int(column)) for height, column, row in peaks if height > _FORK_SHARE * peaks[0, 0]
        ]
        return [trace.moved(shifts[cell], gains[cell]) for cell in cells]

    def refine(self, traces: Sequence[Trace], give_up: bool = True) -> list[Trace]:
        """Run rival starts through the stages, and return each as far as it kept up, the leader first."""
        width, slack = _WIDE_BEAM if self.stages[0].settings.surroundings else _BEAM
        behind: list[Trace] = []
        for searcher, hopeless in zip(self.searchers, self.calibration.hopeless.tolist(), strict=True):
            ranked = [trace.through(searcher) for trace in traces]
            ranked += [fork for trace in ranked for fork in self._forks(trace)]
            if len(ranked) > 1:
                ranked.sort(key=self.merit, reverse=True)
            if not ranked or (give_up and max(each.strengths[-1] for each in ranked) < hopeless):
                return [] if not ranked or self.is_finished(ranked[0]) else ranked + behind
            traces = ranked[:1]
            for rival in ranked[1:]:
                if not any(_is_same_fit(rival, kept) for kept in traces):
                    keeps_up = len(traces) < width and self.merit(rival) > self.merit(traces[0]) - slack
                    (traces if keeps_up else behind).append(rival)
        return [*traces, *behind]

    def winner(self, traces: Sequence[Trace]) -> Trace | None:
        """The best finished trace, with its margin over the best that is a different fit."""
        finished = [trace for trace in traces if self.is_finished(trace)]
        if len(traces) == 1 or not finished:
            return finished[0] if finished else None
        best = max(finished, key=self.merit)
        radius = self.calibration.radius(best.estimates[-1]).mean()
        # Where the mirror image is hard to tell, it needs a still wider margin to be trusted.
        excuse = max(self.mirror_cost - _MOST_MIRROR_COST, 0) * best.view.mirrored
        margins = [
            self.merit(best, len(rival.strengths))
            - self.merit(rival)
            - excuse * (rival.view.mirrored != best.view.mirrored)
            for rival in traces
            if best.gaps_to(rival).mean() > max(1.5 * radius, 3 * abs(rival.estimates[-1].frame.zoom))
        ]
        return best._replace(margin=min(margins, default=math.inf))

    def doubts(self, trace: Trace) -> Doubts:
        """Why a finished trace may be wrong."""
        return trace.doubts or Doubts(*self.whole_doubts(trace), *self.point_doubts([trace]))

    def whole_doubts(self, trace: Trace) -> tuple[float, float, float, float, float]:
        """The first five `Doubts`, which are of the object as a whole."""
        calibration, strengths = self.calibration, trace.strengths
        # A look-alike may be stronger than the object usually is, so that earns no trust.
        stages = zip(strengths, calibration.usual.tolist(), calibration.chance.tolist(), strict=True)
        excess = [min(own, usual) - chance for own, usual, chance in stages]
        # A whole object is known by its own looks, wherever it lies.
        share = 1.0 if trace.surroundings or self.shape.anchored else 0.3
        place, size = self.placing_doubts(trace)
        coarse, fine = excess[:-2] or excess, excess[-2:]
        if self.stages[-1].has_likeness:
            # It knows the object from background far better than a coarse stage does, on a wider scale.
            coarse = fine = [_LIKENESS_SCALE * each for each in fine]
        return (
            min(max(1 - calibration.quality(strengths), -0.3), 2.0),
            0.6 * vague_doubt(sum(coarse) / len(coarse)) + 0.4 * vague_doubt(sum(fine) / len(fine)),
            rival_doubt(trace.margin),
            share * place,
            share * size,
        )

    def point_doubts(self, traces: Sequence[Trace]) -> np.ndarray:
        """The last three `Doubts`, for the points of one object or of all the parts of a row."""
        calibration = self.calibration
        support = np.array(
            [
                pooled_support(self.shape, trace, calibration.pooling, calibration.misfit_cost)
                for trace in traces
            ]
        )
        contrast = np.stack([log_contrast(trace.view, trace.estimates[-1]) for trace in traces], axis=1)
        return point_doubts(calibration.norms, support, *contrast)

    def placing_doubts(self, trace: Trace) -> tuple[float, float]:
        norm = self.calibration.placing
        each = zip(placing(trace), norm.usual.tolist(), norm.scatter.tolist(), strict=True)
        x, y, size = ((own - usual) / scatter for own, usual, scatter in each)
        return math.log1p(max(math.hypot(x, y) - 2, 0)), math.log1p(max(abs(size) - 2, 0))


def placing(trace: Trace) -> tuple[float, float, float]:
    """The object's x and y from the image's centre, as shares of its sides, and its log size."""
    view, offset = trace.view, trace.centre - trace.view.centre
    size = math.log(abs(trace.zoom) / view.longer_side + 1e-9)
    return offset.real / view.size.real, offset.imag / view.size.imag, size


def _is_same_fit(first: Trace, second: Trace) -> bool:
    is_close = first.gaps_to(second).max() < 3 * abs(first.estimates[-1].frame.zoom)
    return is_close and first.view.mirrored == second.view.mirrored
