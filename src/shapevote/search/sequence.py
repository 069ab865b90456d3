"""Finding a row of repeated parts, such as vertebrae, and then telling which is which.

A coarse chain, the guide, finds the row roughly, and the line forest follows it through sharper bends, or
finds a short stretch of it alone. One set of stages, shared by all the parts, votes along the line; small
networks say what each stretch looks like; and dynamic programming places all the parts at once.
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
from shapevote.search.column import STEPS, Column, best_sequences, column_through, naming_gains, response
from shapevote.search.confidence import Doubts, vague_doubt
from shapevote.search.levels import Levels
from shapevote.search.line import LineForest
from shapevote.search.trace import Trace
from shapevote.search.view import View

END_POSITIONS = 6 * STEPS
GUIDE_POINTS = np.array([-0.5, 0.5])
"""The guide has these two points of each part, in the part's own units."""
PART_LEEWAY = 0.08
"""A part is in view if none of its points is further outside the image than this share of its size."""
# A row of the first quality ends the search of a view, and one of the second needs no other view tried.
_GOOD, _SURE = 0.5, 0.6
# The guide's best guess is not followed if it is below this quality.
_HOPELESS = -0.45
# Without the guide, so many lines are tried. They give chance more tries, so a row needs this quality.
_LINES, _LEAST_UNGUIDED = 6, 0.35
# A row of fewer parts than this has less quality.
_ENOUGH_PARTS = 10
# This puts a row's quality on the scale of a single object's.
_EXCESS = 1.4
# Parts' log sizes differ from what their neighbours imply by about this much, and seldom by three times it.
_SIZE_SCATTER = 0.1
# Where so many parts together are less clear than this, they have often left the row. The last is its blur.
_STRETCH, _FAINT, _FAINT_SCATTER = 3, 0.69, 0.04
# What a part's votes count for, beside its looks and the gaps.
_VOTE_WEIGHT = 12.0
# What it costs to put a part out of view: little, unless the model expects it always to be there.
_UNSEEN, _NEVER_UNSEEN = 0.5, 7.0
# A row with less than this share of the parts that training's had in view is only a part of one.
_MOST_PARTS = 0.85
_SHIFTS = np.arange(-STEPS // 2, STEPS // 2 + 1) / STEPS


class Row(NamedTuple):
    """The parts in view, by number.

    Attributes
    ----------
    margin : by how much this numbering beats the next best
    quality : about 0 for the best fit to background and 1 for a typical row
    clarity : for each part, how well it is seen, which is 1 as a rule
    """

    traces: dict[int, Trace]
    margin: float
    quality: float
    clarity: np.ndarray

    @property
    def is_sure(self) -> bool:
        return self.quality >= _SURE


class _Guess(NamedTuple):
    quality: float
    view: View
    path: list[Pose]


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
    line : follows the row; a model of format 1 has none
    naming : (2,) the log odds that a numbering is right are the first, plus the second times its margin
    likeness : the usual log odds, against chance, that `levels` gives a part's own name
    presence : the usual log odds that it gives a part of being on a row
    """

    part: Cascade
    whole: ShapeModel
    levels: Levels
    gap: np.ndarray
    log_gaps: np.ndarray
    seen: np.ndarray
    ends: np.ndarray
    absent: float
    line: LineForest | None
    naming: np.ndarray
    likeness: float
    presence: float

    def __post_init__(self) -> None:
        check_array("parts in view", self.seen, np.float64, (None,), (0, 1))
        check_array("ends", self.ends, np.float64, (2, END_POSITIONS))
        check_array("naming", self.naming, np.float64, (2,))
        check_array("gap", self.gap, np.float64, (2,))
        check_array("gaps", self.log_gaps, np.float64, (max(len(self.seen) - 1, 1),))
        sizes = self.levels.part_count, len(self.whole.mean) / len(self.part.shape.mean)
        if sizes != (len(self.seen),) * 2 or not (0.01 < abs(self._gap) < 100 and self.presence > 0):
            raise ValueError("the sequence of parts is inconsistent")

    @cached_property
    def _gap(self) -> complex:
        return complex(*self.gap)

    @cached_property
    def _usual_shapes(self) -> np.ndarray:
        """(parts, points): how each part usually lies on the line. A sacrum tilts far more than it."""
        shapes = self.whole.mean.reshape(len(self.seen), -1)
        poses = [self.part.shape.pose(shape, 1) for shape in shapes]
        column, centres = column_through(poses, self._gap, 0), shapes.mean(axis=1, keepdims=True)
        return (shapes - centres) / column.zooms[abs(column.centres - centres).argmin(axis=1), None]

    def find(self, guide: Chain, sides: list[View], given: np.ndarray | None = None) -> Row | None:
        """Place the parts. `given`, (parts, points, 2) stored points or NaN, fixes their numbers."""
        guess = self._best_guess(guide, sides, given)
        if guess and given is None and guess.quality < (_HOPELESS if self.line else self.absent):
            guess = None
        row = self._along(guess, given) if guess else None
        if not self.line or given is not None:
            return row
        # Searching at every size is slow, so it is not repeated on a negative or turned copy.
        if not (row and row.is_sure) and not sides[0].read_as:
            lines = [line for side in sides for line in self.line.at_any_size(side, self._gap)]
            for line in sorted(lines, key=lambda each: -each.strength)[:_LINES]:
                other = self._place(line.view, self._probe(line.view, line.path))
                if other and other.quality > max(_LEAST_UNGUIDED, row.quality + 0.1 if row else 0):
                    row = other
        return row if row and row.quality >= self.absent else None

    def _along(self, guess: _Guess, given: np.ndarray | None) -> Row | None:
        view, paths = guess.view, [guess.path]
        if self.line and (line := self.line.near(view, guess.path, self._gap)):
            paths.append(line.path)
        probed = max((self._probe(view, path) for path in paths), key=_strength)
        if self.line and len(probed) > 1:
            # A probe can move only so far, which at first leaves a sharp bend too straight.
            probed = self._probe(view, [self._profile(each)[0] for each in probed], 0)
        row = self._place(view, probed, given)
        return row if self.line or not row else row._replace(quality=guess.quality)

    def is_partial(self, row: Row) -> bool:
        return len(row.traces) < _MOST_PARTS * self.seen.sum()

    def naming_score(self, row: Row) -> float:
        """The probability that the parts have the right numbers."""
        return 0.5 + 0.5 * math.tanh((self.naming[0] + self.naming[1] * row.margin) / 2)

    def following_score(self, row: Row) -> float:
        """How sure it is that no stretch of the row has left the parts, as on a bend that is too sharp."""
        count = min(_STRETCH, len(row.clarity))
        faintest = np.convolve(row.clarity, np.ones(count) / count, "valid").min()
        return 0.5 + 0.5 * math.tanh((faintest - _FAINT) / _FAINT_SCATTER / 2)

    def doubts(self, row: Row) -> Doubts:
        """Why a row may not lie on the parts, whatever their numbers. Its size is the oddest part's."""
        # A part that is hidden swells to the edges of what hides it, and may find strong votes there.
        usual = self.whole.mean.reshape(len(self.seen), -1)[list(row.traces)]
        sizes = np.std([trace.points for trace in row.traces.values()], axis=1)
        logs = np.log((sizes + 1e-9) / (usual.std(axis=1) + 1e-9))
        oddness = abs(logs - np.median(logs)).max() / _SIZE_SCATTER
        return Doubts(
            min(max(1 - float(self._votes(row.traces).mean()), -0.3), 2.0),
            vague_doubt(_EXCESS * row.quality),
            0.0,
            0.0,
            math.log1p(max(oddness - 2, 0)),
            *self.part.point_doubts(list(row.traces.values())),
        )

    def _best_guess(self, guide: Chain, sides: list[View], given: np.ndarray | None) -> _Guess | None:
        best = None
        for trace in self._guesses(guide, sides, given):
            left, right = trace.points.reshape(-1, 2).T
            path = list(map(Pose, right - left + 1e-3, (left + right) / 2))
            quality = self._quality(guide, trace, column_through(path, self._gap, 1))
            if best is None or quality > best.quality:
                best = _Guess(quality, trace.view, path)
            if quality >= _GOOD:
                break
        return best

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

    def _probe(self, view: View, path: list[Pose], beyond: int = 1) -> list[Trace]:
        """Run the first stage twice in each gap along a path."""
        column = column_through(path, self._gap, beyond)
        probes = np.flatnonzero(view.holds(column.centres))[STEPS // 4 :: STEPS // 2]
        return [self._start(view, column, each).through(self.part.searchers[0]) for each in probes]

    def _place(self, view: View, probed: list[Trace], given: np.ndarray | None = None) -> Row | None:
        if len(probed) < 2:
            return None
        poses, places, supports = zip(*map(self._profile, probed), strict=True)
        column = column_through(poses, self._gap, len(self.seen))
        in_view = view.holds(column.centres, -0.2 * abs(column.zooms * self._gap))
        if not in_view.any():
            return None
        votes = _VOTE_WEIGHT * response(column, in_view, np.array(places), np.array(supports))
        looks = self.levels.along(view, column, in_view, self._gap)
        gains = np.where(in_view, votes, -np.where(self._always_placed, _NEVER_UNSEEN, _UNSEEN)[:, None])
        gains += self.levels.settings.level_weight * naming_gains(looks.names * looks.trust)
        gains += self._framing(view, column)
        for part, points in enumerate(() if given is None else view.from_stored(given)):
            known = ~np.isnan(points)
            if known.any():
                placed = column.centres + column.zooms * self.part.shape.mean[known].mean()
                gains[part] -= 100 * abs((placed - points[known].mean()) / column.zooms)
        worth = best_sequences(gains, self.log_gaps)
        positions, traces = worth.argmax(axis=1), {}
        for part, position in enumerate(positions):
            if in_view[position] or self._always_placed[part]:
                pose = column.pose(position)
                trace = Trace(view, pose, pose.place(self._usual_shapes[part])).through(*self.part.searchers)
                if self._always_placed[part] or view.holds(trace.points, PART_LEEWAY * abs(trace.zoom)).all():
                    traces[part] = trace
        elsewhere = abs(np.arange(worth.shape[1]) - positions[:, None]) > 0.7 * STEPS
        margins = (worth.max() - np.where(elsewhere, worth, -np.inf).max(axis=1))[list(traces)]
        if not traces:
            return None
        parts = np.array(list(traces))
        votes, presence = self._votes(traces), looks.presence[positions[parts]] / self.presence
        quality = self._row_quality(votes, presence, looks.names[parts + 1, positions[parts]])
        return Row(self._smoothed(traces), float(np.quantile(margins, 0.3)), quality, (votes + presence) / 2)

    def _votes(self, traces: dict[int, Trace]) -> np.ndarray:
        return np.array([self.part.calibration.quality(each.strengths) for each in traces.values()])

    def _row_quality(self, votes: np.ndarray, presence: np.ndarray, likeness: np.ndarray) -> float:
        """The parts must look like parts, on a row and in the right order. A few may do so by chance."""
        order = 1 - (self.likeness - likeness.mean()) / max(self.likeness, 1.0)
        enough = min(len(votes) / min(self.seen.sum(), _ENOUGH_PARTS), 1)
        # Votes count the least: another machine's films weaken them, and any striped bone draws some.
        terms = np.clip([votes.mean(), enough, presence.mean(), order], 0, 1.1) ** [0.5, 0.5, 1, 1]
        return float(terms.prod())

    def _smoothed(self, traces: dict[int, Trace]) -> dict[int, Trace]:
        """Draw each part towards its usual shape, at the tilt and size that its neighbours' places imply."""
        share = self.levels.settings.smoothing
        if not share or len(traces) < 3:
            return traces
        found = np.array([trace.points for trace in traces.values()])
        usual = self.whole.mean.reshape(len(self.seen), -1)[list(traces)]
        centres, usual_centres = found.mean(axis=1), usual.mean(axis=1)
        turns = np.exp(1j * np.angle(np.gradient(centres) / np.gradient(usual_centres)))
        logs = np.log((found.std(axis=1) + 1e-9) / (usual.std(axis=1) + 1e-9))
        sizes = np.exp(np.median(sliding_window_view(np.pad(logs, 2, "reflect"), 5), axis=1))
        expected = centres[:, None] + (turns * sizes)[:, None] * (usual - usual_centres[:, None])
        drawn = found + share * (expected - found)
        return {part: trace.ending_at(own) for (part, trace), own in zip(traces.items(), drawn, strict=True)}

    def _profile(self, probe: Trace) -> tuple[Pose, np.ndarray, np.ndarray]:
        """Where a probe puts the column at its start; and places before and after, with their support."""
        searcher, estimate = self.part.searchers[0], probe.estimates[0]
        found, step = self.part.shape.pose(estimate.points, probe.zoom), probe.start.zoom * self._gap
        shifts = step * (((probe.start.centre - found.centre) / step).real + _SHIFTS)
        supports = searcher.support_if_moved(estimate, shifts)
        places = found.centre + shifts
        return Pose(found.zoom, places[STEPS // 2]), places, supports

    def _framing(self, view: View, column: Column) -> np.ndarray:
        """(parts, positions): what the end parts gain by lying as far inside the image as they often did."""
        positions, gains = np.arange(len(column.centres)), np.zeros((len(self.seen), len(column.centres)))
        on_image = positions[view.holds(column.centres)]
        for part, inside in ((0, positions - on_image[0]), (-1, on_image[-1] - positions)):
            gains[part] = self.ends[part, inside.clip(0, END_POSITIONS - 1)]
        return self.levels.settings.framing_weight * gains

    @cached_property
    def _always_placed(self) -> np.ndarray:
        """A model of format 1 never saw its films cut short, so it expects the parts that they all had."""
        return (self.seen == 1) & (self.line is None)


def _strength(probed: list[Trace]) -> float:
    return float(np.mean([each.strengths[0] for each in probed])) if probed else -np.inf
