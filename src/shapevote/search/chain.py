"""The whole search for one object: the detector's candidates, then each stage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shapevote.core.pose import align, extent
from shapevote.core.pyramid import View
from shapevote.search.cascade import Cascade, Trace
from shapevote.search.detector import Candidate, Detector, distinct

MAX_OBJECTS = 200
# A small part of a film often looks much the same either way, so its mirror image must fit this much better.
_MIRROR_HANDICAP = 0.2
_SURE_SCORE = 0.1


@dataclass(frozen=True, eq=False)
class Chain(Cascade):
    """A cascade with a detector to start it. `mirrors` says whether the mirror image is searched too."""

    detector: Detector
    mirrors: bool

    def begin(self, view: View, candidate: Candidate) -> Trace:
        return Trace(
            view._replace(mirrored=candidate.mirrored), candidate.pose, candidate.pose.place(self.shape.mean)
        )

    def sweep(self, view: View, zooms: Sequence[complex], most: int) -> list[Candidate]:
        detector = self.detector
        return [
            each
            for zoom in zooms
            for tile in detector.tiles(view, zoom)
            for each in detector.scan(view, tile, most)
        ]

    def guesses(self, view: View, give_up: bool = True) -> Iterator[Trace]:
        """The best fit of each round of the search, which tries the likeliest sizes and angles first."""
        most, strongest = self.detector.settings.shortlist, 0.0
        # The votes for a few close points are easily matched by chance, so there the detector mostly decides.
        share = 0.8 if self.shape.anchored else 0.4
        for views, zooms in self._rounds(view):
            found = distinct([each for side in views for each in self.sweep(side, zooms, most)], most)
            earlier = strongest if self.detector.settings.only_object else 0.0
            strongest = max([earlier, *(each.strength for each in found)])
            starts = [self.begin(view, each) for each in found if each.strength > share * strongest]
            # Where there may be many objects, candidates are not rivals, and the first sure one will do.
            contests = [starts] if self.detector.settings.only_object else [[start] for start in starts]
            yield from filter(None, (self.refine(rivals, give_up) for rivals in contests))

    def find(self, view: View) -> Trace | None:
        """The best object. A sure fit ends the search."""
        best = None
        for trace in self.guesses(view):
            if best is None or self._merit(trace) > self._merit(best):
                best = trace
            if self._is_sure(best):
                break
        return best if best and self.is_object(best) else None

    def find_all(self, view: View) -> list[Trace]:
        """Every object, best first."""
        zooms = np.outer(
            self.detector.sweep_sizes(view, self.detector.sizes), np.exp(1j * self.detector.angles)
        ).ravel()
        waiting = [each for side in self.sides(view) for each in self.sweep(side, zooms.tolist(), 40)]
        found: list[Trace] = []
        # Among many objects, many more places are tried, so chance does better.
        misses, least = 0, self.confidence.absent + (0 if self.detector.settings.only_object else 0.1)
        for candidate in sorted(waiting, key=lambda each: -each.strength):
            start = self.begin(view, candidate)
            rivals = [old for old in found if start.distance_to(old) < 0.5]
            if any(map(self._is_sure, rivals)):
                continue
            trace = self.refine([start])
            misses += 1
            if trace and self.quality(trace) >= least:
                rivals = [old for old in found if trace.distance_to(old) < 0.5]
                if all(self.quality(trace) > self.quality(old) for old in rivals):
                    found = [*(old for old in found if trace.distance_to(old) >= 0.5), trace]
                    misses = misses if rivals else 0
            if misses >= 3 * self.detector.settings.shortlist or len(found) == MAX_OBJECTS:
                break
        return sorted(found, key=lambda trace: -self.quality(trace))

    def starts_from(self, view: View, given: np.ndarray) -> list[Trace]:
        """Rival starts that pass through some given (N, 2) stored points."""
        starts = []
        for side in self.sides(view):
            points = side.from_stored(given)
            span = 0 if self.shape.anchored else extent(self.shape.mean[~np.isnan(points)])
            zooms = [None] if span > 0 and extent(points) > 0 else []
            # Rough points that lie close together say little of the size and angle.
            if span < 0.1 or not zooms:
                zooms += self.detector.sweep_sizes(view, self.detector.sizes).tolist()
            for zoom in zooms:
                pose = align(self.shape.mean, points, zoom)
                if abs(np.angle(pose.zoom)) < np.pi / 2 or not side.mirrored:
                    starts.append(Trace(side, pose, self.shape.complete(points, zoom)))
        return starts

    def sides(self, view: View) -> list[View]:
        """The view, and its mirror image if that is searched too."""
        return [view, view.flipped()] if self.mirrors else [view]

    def _is_sure(self, trace: Trace) -> bool:
        """A fit that is strong overall may have lost a finger or two, which a better start would mend."""
        confidence = self.confidence
        return self.quality(trace) >= confidence.sure and (
            not self.detector.settings.only_object or confidence.score(trace.estimates) >= _SURE_SCORE
        )

    def _merit(self, trace: Trace) -> float:
        return self.quality(trace) - _MIRROR_HANDICAP * (self.shape.anchored and trace.view.mirrored)

    def _rounds(self, view: View) -> Iterator[tuple[list[View], list[complex]]]:
        detector = self.detector
        usual = detector.sweep_sizes(view, detector.usual_sizes).tolist()
        yield from (([side], usual) for side in self.sides(view))
        sizes = detector.sweep_sizes(view, detector.sizes)
        # Small objects cost the most to look for, so they come after the large ones.
        for part in np.array_split(sizes, 2 if len(sizes) > 3 else 1):
            yield self.sides(view), part.tolist()
        if len(detector.angles) > 1:
            # Small, tilted objects cost the most of all. Among many objects, `find_all` seeks those.
            tilted = sizes if detector.settings.only_object else usual
            yield self.sides(view), np.outer(tilted, np.exp(1j * detector.angles[1:])).ravel().tolist()
