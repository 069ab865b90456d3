"""What a person does to an outline: trace it with a few clicks, and pull a stretch of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.core.pose import align, to_complex, to_pairs
from shapevote.core.recipe import Curve, Recipe
from shapevote.outlines.curves import arc_lengths, evenly, known_runs, nearest_on, smooth
from shapevote.outlines.masks import closed_along_edge

_NEAR_EDGE = 0.03
_FEWEST, _MOST = 16, 80
# Evenly spaced points are added until the curve through them is within this share of the outline's size.
_FAITHFUL = 0.005
# A pull fades over this many times its own length, and over no less than this many spans between points.
_REACH, _LEAST_SPANS = 2.0, 1.0


class SlidingCurve(NamedTuple):
    """One outline of a recipe. `encloses` is also true of one that the image's edge closes."""

    name: str
    indices: list[int]
    closed: bool
    encloses: bool


def traced(name: str, clicks: Sequence[np.ndarray], closed: bool, image: Image) -> Outline:
    """The smooth outline through a few (x, y) clicks. It closes along an edge that both ends reach."""
    if len(clicks) < 2 + closed:
        raise ShapevoteError(f"click at least {2 + closed} places along {name}")
    xy, shape = np.array(clicks, float), (image.pixels.shape[0], image.pixels.shape[1])
    places, ends = to_complex(xy), xy[[0, -1]]
    at_edge = np.minimum(ends, np.subtract(shape[::-1], ends)).min(axis=1) < _NEAR_EDGE * min(shape)
    line = (
        closed_along_edge(smooth(places, False), places, shape)
        if closed and at_edge.all()
        else smooth(places, closed)
    )
    return Outline(name, to_pairs(line), shape, closed)


def traced_line(clicks: np.ndarray) -> np.ndarray:
    """The (M, 2) line that shows a tracing so far."""
    return to_pairs(smooth(to_complex(clicks), False)) if len(clicks) > 1 else clicks


def new_curve(name: str, outline: Outline) -> tuple[Curve, np.ndarray]:
    """A curve for a recipe, and its evenly spaced (x, y) points on the outline: as few as hold its shape."""
    from shapevote.outlines.samples import Drawn
    from shapevote.outlines.template import as_curve

    seen = as_curve(Drawn.of(outline), usually_cut=True)
    line, closed = seen.points if seen.to_edge else to_complex(outline.vertices), seen.closed
    checked = evenly(line, closed, 4 * _MOST)
    for count in range(_FEWEST, _MOST + 1, 4):
        points = evenly(line, closed, count)
        misses = abs(checked - nearest_on(smooth(points, closed), closed, checked))
        if np.percentile(misses, 98) < max(_FAITHFUL * np.std(checked), 0.5):
            break
    names = tuple(f"{name}_{number}" for number in range(count))
    return Curve(names, name, closed, sliding=True, to_edge=seen.to_edge), to_pairs(points)


def extended_template(
    template: Sequence[tuple[float, float]], points: np.ndarray, added: np.ndarray
) -> tuple[tuple[float, float], ...]:
    """A template with more places, given where its own points and the new ones lie in one image."""
    old, shown, new = (to_complex(np.array(each, float).reshape(-1, 2)) for each in (template, points, added))
    if not len(old):
        old = np.where(np.isfinite(shown), shown, new.mean())
    elif np.isfinite(shown).sum() > 1:
        flip = (lambda z: -z.conj()) if faces_other_way(old, shown) else (lambda z: z)
        new = flip(align(flip(old), shown).remove(new))
    return tuple((x, y) for x, y in to_pairs(np.append(old, new)).round(2).tolist())


def sliding_curve_of(recipe: Recipe, number: int) -> SlidingCurve | None:
    for name, indices, curve in recipe.named_curves:
        if curve.sliding and number in indices:
            return SlidingCurve(name, indices, curve.closed, curve.encloses)
    return None


def distance_across(points: np.ndarray, curve: SlidingCurve, xy: np.ndarray) -> float:
    """How far a place is from a curve through some of the (N, 2) points."""
    places, place = to_complex(points[curve.indices]), to_complex(np.array([xy]))
    places = places[np.isfinite(places)]
    if len(places) < 2:
        return np.inf
    return float(abs(place - nearest_on(smooth(places, curve.closed), curve.closed, place))[0])


def drawn_lines(points: np.ndarray, recipe: Recipe) -> list[np.ndarray]:
    """The (M, 2) lines that show a recipe's curves: smooth where points slide, broken at a missing one."""
    places, lines = to_complex(np.asarray(points, float)), []
    for _, indices, curve in recipe.named_curves:
        for run, loops in known_runs(np.array(indices), np.isfinite(places), curve.closed):
            line = smooth(places[run], loops, 4) if curve.sliding and len(run) > 2 else places[run]
            lines.append(to_pairs(np.append(line, line[: int(loops)])))
    return lines


def faces_other_way(mean: np.ndarray, places: np.ndarray) -> bool | None:
    """Whether (N,) complex points are a mirror image of a mean shape, or None if they cannot show it."""
    if np.isfinite(places).sum() < 3:
        return None
    plain, mirrored = (
        np.nansum(abs(align(shape, places).place(shape) - places) ** 2) for shape in (mean, -mean.conj())
    )
    return bool(mirrored < plain) if min(plain, mirrored) < 0.7 * max(plain, mirrored) else None


def pulled(
    points: np.ndarray, recipe: Recipe, pins: Mapping[int, Iterable[float]], lead: int | None = None
) -> np.ndarray:
    """Bring (N, 2) points to their pins, and with each pin a smooth stretch of its sliding curve.

    A pin that is already in place holds its stretch still. The stretches are as long as suits the pull on the
    point `lead`, or else the longest pull on each curve.
    """
    places = to_complex(np.asarray(points, float))
    goals = {number: complex(*xy) for number, xy in pins.items()}
    result = places.copy()
    for indices, closed in recipe.sliding_curves:
        known = [number for number in indices if np.isfinite(places[number])]
        held = [at for at, number in enumerate(known) if number in goals]
        if len(known) < 3 or not held:
            continue
        moves = np.array([goals[known[at]] - places[known[at]] for at in held])
        main = held.index(known.index(lead)) if lead in known else int(abs(moves).argmax())
        sways = _sways(places[known], closed, held[main], abs(moves[main]))[:, held]
        result[known] += sways @ np.linalg.solve(sways[held] + 1e-6 * np.eye(len(held)), moves)
    result[list(goals)] = list(goals.values())
    return to_pairs(result)


def _sways(places: np.ndarray, closed: bool, lead: int, pull: float) -> np.ndarray:
    """(N, N): the share of one point's move that each other makes."""
    along = arc_lengths(places, closed)
    length, along = along[-1], along[: len(places)]
    apart = abs(along[:, None] - along)
    if closed:
        apart = length / np.pi * np.sin(np.pi * apart / max(length, 1e-9))
    span = np.sort(apart[lead])[1:3].mean()
    width = max(min(_REACH * pull, length / 6), _LEAST_SPANS * span, 1e-9)
    # Matern's 3/2 function: unlike a Gaussian it does not ring between two pins that disagree.
    scaled = np.sqrt(3) * apart / width
    return (1 + scaled) * np.exp(-scaled)
