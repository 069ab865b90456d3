"""The other objects in an image, once the best has been found."""

import numpy as np

from shapevote.search.chain import WORTH_A_FIT, Chain
from shapevote.search.detector import distinct
from shapevote.search.trace import Trace
from shapevote.search.view import View

MAX_OBJECTS = 200


def find_all(chain: Chain, sides: list[View], best: Trace) -> list[Trace]:
    """Every object, best first, given the one that `search` found."""
    view, detector = sides[0], chain.detector
    zooms = (
        np.outer(detector.sweep_sizes(view, detector.sizes), np.exp(1j * detector.angles)).ravel().tolist()
    )
    waiting = [each for side in sides for each in detector.sweep(side, zooms, 40)]
    found, misses = [best], 0
    # Among many objects, many more places are tried, so chance does better.
    least = chain.calibration.absent + (0 if detector.settings.only_object else 0.1)
    for candidate in sorted(waiting, key=lambda each: -each.strength):
        start = chain.begin(view, candidate)
        if any(
            chain.quality(old) >= chain.calibration.sure for old in found if chain.same_object(old, start)
        ):
            continue
        trace = chain.winner(chain.refine([start]))
        misses += 1
        if trace and chain.quality(trace) >= least:
            rivals = [old for old in found if chain.same_object(old, trace)]
            if all(chain.merit(trace) > chain.merit(old) for old in rivals):
                found = [*(old for old in found if not chain.same_object(old, trace)), trace]
                misses = misses if rivals else 0
        if misses >= 3 * detector.settings.shortlist or len(found) == MAX_OBJECTS:
            break
    return sorted(found, key=lambda trace: -chain.quality(trace))


def find_pair(chain: Chain, sides: list[View], best: Trace) -> list[Trace]:
    """The object that `search` found, and its partner of about the same size if that is in view."""
    apart = [start for start in _starts_like(chain, sides, best) if not chain.same_object(best, start)]
    for rivals in chain.each_with_its_mirror_image(apart):
        partner = chain.winner(chain.refine(rivals))
        if partner and chain.is_object(partner) and not chain.same_object(best, partner):
            return [best, partner]
    return [best]


def has_company(chain: Chain, best: Trace) -> bool:
    """Whether a second object of about the same size is clearly in view."""
    view = best.view
    # Training's images were framed alike and held one object, and this one is framed as they were.
    if (
        chain.alone
        and chain.calibration.placing.scatter[:2].max() < 0.1
        and not any(chain.placing_doubts(best))
    ):
        return False
    width, height = _footprint(chain, best)
    offset, spare = best.centre - view.centre, (view.size - complex(width, height)) / 2
    if spare.real + abs(offset.real) < width and spare.imag + abs(offset.imag) < height:
        return False

    def is_apart(trace: Trace) -> bool:
        step = best.offset_to(trace)
        return abs(step.real) > 0.7 * width or abs(step.imag) > 0.7 * height

    starts = _starts_like(chain, chain.sides(view), best)
    others = (chain.winner(chain.refine([start])) for start in starts if is_apart(start))
    return any(each and is_apart(each) and chain.overall_quality(each) > 0.5 for each in others)


def _starts_like(chain: Chain, sides: list[View], best: Trace) -> list[Trace]:
    """The detector's best few candidates of this fit's size, strongest first."""
    size = abs(chain.shape.pose(best.points, best.zoom).zoom)
    found = [each for side in sides for each in chain.detector.sweep(side, [size], 3)]
    least = WORTH_A_FIT * max((each.strength for each in found), default=0)
    return [chain.begin(best.view, each) for each in distinct(found, 4) if each.strength > least]


def _footprint(chain: Chain, trace: Trace) -> tuple[float, float]:
    """The width and height that an object takes up, with the surroundings by which it is known."""
    settings = chain.detector.settings
    least = abs(trace.zoom) * (chain.shape.anchored + 0.3)
    if settings.surroundings:
        least = abs(trace.zoom) * 0.35 * settings.patch / settings.frame_size
    xs, ys = trace.points.real.tolist(), trace.points.imag.tolist()
    return max(max(xs) - min(xs), least), max(max(ys) - min(ys), least)
