"""The whole search for one object: the detector's candidates, then each stage."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shapevote.core.pose import Pose, align, extent
from shapevote.search.cascade import Cascade
from shapevote.search.detector import Candidate, Detector, distinct
from shapevote.search.trace import Trace
from shapevote.search.view import View

# A candidate is worth a fit if it has this share of the strongest one's votes.
WORTH_A_FIT = 0.4
# A fit is whole if no region falls short by this many scatters, and it has this quality.
_LOST_REGION, _WHOLE = 3.8, 0.7
# A fit of this quality needs no other size or angle tried.
_GOOD = 0.5
# A fit of this quality that is not whole has a hidden part, which no other start would mend.
_STRONG = 0.8
# A region that falls short by this many scatters is plainly lost. A whole fit is then preferred, if it is
# this much better in quality, however unlikely its pose.
_BROKEN, _FAR_BETTER = 6.0, 0.2
# Fits whose centres are this many sizes apart are of different objects. Thin ones may be nearer.
_APART, _LEAST_APART = 0.5, 0.1
_FIRST_FEW = 2


@dataclass(frozen=True, eq=False)
class Chain(Cascade):
    """A cascade with a detector to start it.

    Attributes
    ----------
    mirrors : whether the mirror image is searched too
    alone : whether an image holds one object, so that a good fit elsewhere is a rival and no second object
    """

    detector: Detector
    mirrors: bool
    alone: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.detector.screen and self.detector.screen.shapes.shape[1] != len(self.shape.mean):
            raise ValueError("the screen and the shape model have different points")

    def sides(self, view: View, mirror: bool | None = None) -> list[View]:
        """The view, its mirror image, or by default both where the object has two sides."""
        if mirror is None:
            return [view, view.flipped()] if self.mirrors else [view]
        return [view.flipped() if mirror else view]

    def begin(self, view: View, candidate: Candidate) -> Trace:
        side = view if view.mirrored == candidate.mirrored else view.flipped()
        screen, aspect = self.detector.screen, candidate.aspect
        shape = self.shape.mean if screen is None or aspect is None else screen.shapes[aspect]
        return Trace(side, candidate.pose, candidate.pose.place(shape), backing=math.log(candidate.strength))

    def is_object(self, trace: Trace) -> bool:
        # The finest stages can find likenesses by chance, where the coarser ones see nothing.
        by_all = self.calibration.quality(trace.strengths, len(self.stages))
        quality = min(self.quality(trace), (self.quality(trace) + by_all) / 2)
        return self.is_finished(trace) and quality >= self.calibration.absent

    def rounds(
        self, sides: list[View], give_up: bool = True, wanted: Callable[[Trace], bool] | None = None
    ) -> Iterator[list[Trace]]:
        """The fits of each round of the search, which tries the likeliest sizes and angles first."""
        strongest = 0.0
        for views, zooms, most in self._sweeps(sides):
            found = distinct(
                [each for side in views for each in self.detector.sweep(side, zooms, most)], most
            )
            found = [each for each in found if not wanted or wanted(self.begin(sides[0], each))]
            strongest = max([strongest * self.alone, *(each.strength for each in found)])
            starts = [self.begin(sides[0], each) for each in found if each.strength > WORTH_A_FIT * strongest]
            if self.stages[0].settings.surroundings and len(views) == 1 and starts:
                starts.append(self._usual_start(views[0], strongest))
            # Where there may be many objects, candidates are not rivals, and the first sure one will do.
            contests = [starts] if self.alone else self.each_with_its_mirror_image(starts)
            yield from (self.refine(rivals, give_up) for rivals in contests)

    def each_with_its_mirror_image(self, starts: list[Trace]) -> Iterator[list[Trace]]:
        """An object can be fitted tolerably the wrong way round, so both ways compete for each place."""
        while starts:
            first, *others = starts
            opposite = (each for each in others if each.view.mirrored != first.view.mirrored)
            twin = next((each for each in opposite if self.same_object(first, each)), None)
            yield [first] if twin is None else [first, twin]
            starts = [each for each in others if each is not twin]

    def search(
        self, sides: list[View], wanted: Callable[[Trace], bool] | None = None
    ) -> tuple[Trace | None, list[Trace]]:
        """The best object, and every trace that was tried. A sure fit ends the search."""
        best, tried = None, []
        restarted: list[Pose] = []
        for number, traces in enumerate(self.rounds(sides, wanted=wanted)):
            tried += traces
            best = self._leader(tried)
            # Until the mirror image has had its turn, a fit must be better than that could be.
            sure = self.calibration.sure if number < len(sides) - 1 else min(self.calibration.sure, _GOOD)
            if not best or self.overall_quality(best) < sure:
                continue
            best = best._replace(doubts=self.doubts(best))
            # A good fit is not worth the later rounds, of small and tilted objects.
            is_broken = self.doubts(best).weak_region.max() > _BROKEN
            if self._is_whole(best) or (number >= len(sides) and not is_broken):
                break
            if best.start in restarted:
                continue
            pose = self.shape.pose(best.points, best.zoom)
            restarted += [best.start, pose]
            tried += self.refine([Trace(best.view, pose, pose.place(self.shape.mean), backing=best.backing)])
            best = self.winner(tried)
            if best and (self.overall_quality(best) > _STRONG or self._is_whole(best)):
                break
        if not (best and self.is_object(best)):
            return None, tried
        best = self._whole_instead(best, tried)
        return best._replace(doubts=self.doubts(best)), tried

    def _leader(self, tried: list[Trace]) -> Trace | None:
        """Where there may be many objects, only fits to the same one are rivals."""
        best = self.winner(tried)
        if self.alone or not best:
            return best
        return self.winner([each for each in tried if self.same_object(each, best)])

    def _whole_instead(self, best: Trace, tried: list[Trace]) -> Trace:
        """Merit leans against the mirror image, but not so far as to keep a broken fit over a whole one."""
        if len(tried) == 1 or self._is_whole(best):
            return best
        quality = self.overall_quality(best)
        better = self.winner([each for each in tried if self.overall_quality(each) > quality + _FAR_BETTER])
        if not (better and self._is_whole(better)):
            return best
        lead = (sum(better.strengths) - sum(best.strengths)) / len(self.stages)
        return better._replace(margin=min(better.margin, lead))

    def _is_whole(self, trace: Trace) -> bool:
        """A fit that is strong overall may have lost a finger or two, which a better start would mend."""
        if not self.alone or trace.surroundings:
            return True
        return self.overall_quality(trace) > _WHOLE and self.doubts(trace).weak_region.max() < _LOST_REGION

    def overall_quality(self, trace: Trace) -> float:
        """As `quality`, by all the stages. A fit with a good likeness needs no more from the coarser ones."""
        if self.stages[-1].has_likeness:
            return self.quality(trace)
        return self.calibration.quality(trace.strengths, len(self.stages))

    def starts_from(self, sides: list[View], given: np.ndarray) -> list[Trace]:
        """Rival starts that pass through some given (N, 2) stored points."""
        starts = []
        for side in sides:
            points = side.from_stored(given)
            span = 0 if self.shape.anchored else extent(self.shape.mean[~np.isnan(points)])
            zooms = [None] if span > 0 and extent(points) > 0 else []
            # Rough points that lie close together say little of the size and angle.
            if span < 0.1 or not zooms:
                zooms += (self.detector.sweep_sizes(side, self.detector.sizes) + 0j).tolist()
            for zoom in zooms:
                pose = align(self.shape.mean, points, zoom)
                if abs(np.angle(pose.zoom)) < np.pi / 2 or side is sides[0]:
                    starts.append(Trace(side, pose, self.shape.complete(points, zoom), held=True))
        return starts

    def same_object(self, one: Trace, other: Trace, apart: float = _APART) -> bool:
        """Long, thin objects, such as legs, stand side by side at much less than their length."""
        if one.distance_to(other) >= apart or self.shape.anchored:
            return one.distance_to(other) < apart
        offset, mean = one.offset_to(other) / one.zoom, self.shape.mean
        width, height = (max(0.8 * np.ptp(axis), _LEAST_APART) for axis in (mean.real, mean.imag))
        return bool(abs(offset.real) < width and abs(offset.imag) < height)

    def _usual_start(self, view: View, strongest: float) -> Trace:
        """Start where the object lay in training, whatever the detector makes of that place."""
        x, y, log_size = self.calibration.placing.usual.tolist()
        pose = Pose(
            complex(math.exp(log_size) * view.longer_side),
            view.centre + complex(x * view.size.real, y * view.size.imag),
        )
        return self.begin(view, Candidate(WORTH_A_FIT * strongest, pose, view.mirrored))

    def _sweeps(self, sides: list[View]) -> Iterator[tuple[list[View], Sequence[complex], int]]:
        """The views and zooms of each round, and how many candidates it takes."""
        detector, most = self.detector, self.detector.settings.shortlist
        usual = detector.sweep_sizes(sides[0], detector.usual_sizes).tolist()
        if detector.screen and not self.alone:
            # Screening is most of a sweep's time, and a plain object is among the first few peaks.
            yield sides, usual, _FIRST_FEW
        yield from (([side], usual, most) for side in sides) if self.alone else [(sides, usual, most)]
        sizes = detector.sweep_sizes(sides[0], detector.sizes)
        # Small objects cost the most to look for, so they come after the large ones.
        for part in np.array_split(sizes, 2 if len(sizes) > 3 else 1):
            yield sides, part.tolist(), most
        if len(detector.angles) > 1:
            # Small, tilted objects cost the most of all. Among many objects, `find_all` seeks those.
            tilted = sizes if detector.settings.only_object else usual
            yield sides, np.outer(tilted, np.exp(1j * detector.angles[1:])).ravel().tolist(), most
