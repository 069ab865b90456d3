"""Deciding what it means when one image has several outlines of one name.

They may be pieces of one object, such as the two lungs of a mask called `lungs`, or several objects, such as
both legs.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from shapevote.core.dataset import SIDES, Example
from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex
from shapevote.core.recipe import PIECE_MARK, Recipe, region_of
from shapevote.outlines.curves import arc_lengths

# A number of pieces is the anatomy's own if this share of the images agree on it.
_AGREED = 0.7
# A second outline shorter than this share of the first is a fragment, and no second object.
_FRAGMENT = 0.6


def one_of_each(examples: Sequence[Example], recipe: Recipe) -> list[Example]:
    """Give examples in which no two outlines share a name, by numbering pieces and by parting objects."""
    pieces = _piece_counts(examples, recipe)
    return [one for example in examples for one in _parted(example, pieces)]


def _by_name(example: Example) -> dict[str, list[Outline]]:
    """Each name's outlines, the longest first."""
    named = defaultdict(list)
    for outline in sorted(example.outlines, key=_length, reverse=True):
        named[outline.name].append(outline)
    return named


def _piece_counts(examples: Sequence[Example], recipe: Recipe) -> dict[str, int]:
    if recipe.curves:
        return Counter(region_of(name) for name, _, _ in recipe.named_curves)
    seen = defaultdict(list)
    for example in examples:
        for name, count in Counter(outline.name for outline in example.outlines).items():
            seen[name].append(count)
    usual = {name: Counter(counts).most_common(1)[0] for name, counts in seen.items()}
    pieces = {
        name: count if often >= _AGREED * len(seen[name]) else 1 for name, (count, often) in usual.items()
    }
    all_in_twos = set(pieces.values()) == {2} and len(pieces) > 1
    return {} if recipe.paired or all_in_twos else pieces


def _parted(example: Example, pieces: dict[str, int]) -> list[Example]:
    named = _by_name(example)
    if any(pieces.get(name, 1) > 1 for name in named):
        outlines = [one for name, own in named.items() for one in _numbered(own, pieces.get(name, 1))]
        return [replace(example, outlines=tuple(outlines))]
    whole = [[one for one in own if _length(one) > _FRAGMENT * _length(own[0])] for own in named.values()]
    most = _in_order(max(whole, key=len, default=[]))
    if len(most) < 2 or example.object:
        return [replace(example, outlines=tuple(own[0] for own in whole))]
    centres = np.array([_centre(one) for one in most])
    objects: list[list[Outline]] = [[] for _ in most]
    for own in whole:
        distances = abs(np.array([_centre(one) for one in own])[:, None] - centres) ** 2
        for outline, owner in zip(*linear_sum_assignment(distances), strict=True):
            objects[owner].append(own[outline])
    side_by_side = len(most) == 2 and np.ptp(centres.real) > np.ptp(centres.imag)
    # Landmarks that came with no object's name belong to the nearest.
    places = to_complex(example.points)
    owners = abs(np.nan_to_num(places)[:, None] - centres).argmin(axis=1)
    return [
        replace(
            example,
            object=SIDES[number] if side_by_side else str(number),
            outlines=tuple(outlines),
            points=np.where((owners == number)[:, None], example.points, np.nan),
        )
        for number, outlines in enumerate(objects)
    ]


def _numbered(outlines: list[Outline], count: int) -> list[Outline]:
    """With too few pieces there is no telling which is which, so none is used."""
    if count == 1 or len(outlines) < count:
        return outlines[:1] if count == 1 else []
    ordered = _in_order(outlines[:count])
    return [replace(one, name=f"{one.name}{PIECE_MARK}{number}") for number, one in enumerate(ordered, 1)]


def _in_order(outlines: list[Outline]) -> list[Outline]:
    """From left to right, or from top to bottom if they lie that way."""
    centres = np.array([_centre(one) for one in outlines] or [0j])
    along = max(centres.real, centres.imag, key=np.ptp)
    return [outlines[number] for number in along.argsort()[: len(outlines)]]


def _centre(outline: Outline) -> complex:
    return complex(*(outline.vertices.min(axis=0) + outline.vertices.max(axis=0)) / 2)


def _length(outline: Outline) -> float:
    return float(arc_lengths(to_complex(outline.vertices), outline.closed)[-1])
