"""Telling whether an image is stored as a negative, or turned."""

from collections.abc import Iterator
from itertools import product

from shapevote.search.chain import Chain
from shapevote.search.detector import Candidate, distinct
from shapevote.search.view import View

_AS_STORED = (0, False)
# So many other ways are offered, if the detector's votes are at least this share of the best way's.
_MOST_WAYS, _LEAST_SHARE = 2, 0.7
_PROMISING = 0.3


def likelier_views(chain: Chain, view: View, mirror: bool | None) -> Iterator[tuple[View, list[Candidate]]]:
    """The copies in which the detector sees more than in the image itself, with their best candidates."""
    detector = chain.detector
    sizes = detector.sweep_sizes(view, detector.usual_sizes).tolist()
    step, found = min(sizes) / detector.settings.frame_size, {}
    for way in product(range(4), (False, True)):
        sides = chain.sides(view.reoriented(*way, step), mirror)
        found[way] = distinct([each for side in sides for each in detector.sweep(side, sizes, 2)], 2)
    strengths = {way: best[0].strength if best else 0.0 for way, best in found.items()}
    least = max(strengths.pop(_AS_STORED), _LEAST_SHARE * max(strengths.values()))
    for way in sorted(strengths, key=lambda each: -strengths[each])[:_MOST_WAYS]:
        if strengths[way] > least:
            yield view.reoriented(*way), found[way]


def shows_promise(chain: Chain, view: View, candidates: list[Candidate]) -> bool:
    """Whether any candidate is worth a whole search, by the first two stages."""
    traces = (chain.begin(view, each).through(*chain.searchers[:2]) for each in candidates)
    return any(chain.quality(trace) > _PROMISING for trace in traces)
