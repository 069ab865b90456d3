"""Points that a tool lists as they were clicked, so that only their labels say which is which."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count

_NUMBERED = re.compile(r"(\D*)([0-9]{1,9})")
_MOST_PLACES = 50_000_000


class Clicked(NamedTuple):
    """One object: each point's label and (x, y)."""

    image: str
    points: Sequence[tuple[str, Sequence[float]]]


def line_up(objects: Sequence[Clicked]) -> list[Landmarks]:
    """Give all the objects of a file the same points. A label that an object lacks is a missing point."""
    objects = [each for each in objects if each.points]
    labelled = [_by_label(each) for each in objects]
    labels = list(dict.fromkeys(label for each in sorted(labelled, key=len, reverse=True) for label in each))
    if not labels:
        return []
    places, names = _places(labels)
    count = max(places.values()) + 1
    check_count(count)
    if count * len(objects) > _MOST_PLACES:
        raise ShapevoteError(f"has {count} different labels, but its objects share almost none of them")
    results = []
    for each, name, own in zip(objects, numbered([each.image for each in objects]), labelled, strict=True):
        if _is_unlabelled(each) and len(own) != count:
            raise ShapevoteError(
                f"{each.image} has {len(own)} points of one label where others have {count}, "
                "so it is not clear which are missing; give each point a label of its own"
            )
        points = np.full((count, 2), np.nan)
        points[[places[label] for label in own]] = list(own.values())
        results.append(Landmarks(each.image, points, name, names, ordered=not names))
    return results


def numbered(images: Sequence[str]) -> list[str]:
    """Name each object of a list by its turn on its image, unless it is alone there."""
    totals, seen, names = Counter(images), Counter[str](), []
    for image in images:
        names.append(str(seen[image]) if totals[image] > 1 else "")
        seen[image] += 1
    return names


def _is_unlabelled(clicked: Clicked) -> bool:
    return len(clicked.points) > 1 and len({label for label, _ in clicked.points}) == 1


def _by_label(clicked: Clicked) -> dict[str, Sequence[float]]:
    if _is_unlabelled(clicked):  # then the order of the clicks is all that there is
        return {str(number): xy for number, (_, xy) in enumerate(clicked.points)}
    ((label, times),) = Counter(label.strip() for label, _ in clicked.points).most_common(1)
    if times > 1:
        raise ShapevoteError(
            f"{clicked.image or 'it'} has {times} points labelled {label[:40]!r}; "
            "remove one, or put each object's points in a group of their own"
        )
    return {label.strip(): xy for label, xy in clicked.points}


def _places(labels: list[str]) -> tuple[dict[str, int], tuple[str, ...]]:
    """Labels such as 1, 2, 3 or p1, p2, p3 go in the order of their numbers, and others as first seen."""
    matches = [match for label in labels if (match := _NUMBERED.fullmatch(label))]
    numbers = {match[0]: int(match[2]) for match in matches}
    if len(set(numbers.values())) == len(labels) and len({match[1] for match in matches}) == 1:
        if not matches[0][1]:
            first = min(1, *numbers.values())
            return {label: number - first for label, number in numbers.items()}, ()
        labels = sorted(labels, key=numbers.__getitem__)
    return {label: place for place, label in enumerate(labels)}, tuple(labels)
