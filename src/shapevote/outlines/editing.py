"""What a person does to an outline: trace it with a few clicks, and pull a stretch of it."""

from collections.abc import Iterable, Mapping

import numpy as np

from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.recipe import Recipe
from shapevote.outlines.curves import arc_lengths, evenly, smooth

_POINTS_PER_CLICK, _FEWEST, _MOST = 4, 16, 80
# A pull fades over this many times its own length, and over no less than this many spans between points.
_REACH, _LEAST_SPANS = 2.0, 1.5


def traced(name: str, clicks: np.ndarray, closed: bool, image_shape: tuple[int, int]) -> Outline:
    """The smooth outline through a few (x, y) clicks."""
    clicked = Outline(name, clicks, image_shape, closed)
    return Outline(name, to_pairs(smooth(to_complex(clicked.vertices), closed)), image_shape, closed)


def even_points(outline: Outline, clicks: int) -> np.ndarray:
    """Evenly spaced (x, y) points on a new outline. One that took more clicks has more detail to hold."""
    count = int(np.clip(_POINTS_PER_CLICK * clicks, _FEWEST, _MOST))
    return to_pairs(evenly(to_complex(outline.vertices), outline.closed, count))


def sliding_curve_of(recipe: Recipe, number: int) -> tuple[str, list[int], bool] | None:
    """The name and points of the sliding curve that a point is on, and whether the curve is closed."""
    curves = (each for each in recipe.named_curves if each[2].sliding and number in each[1])
    return next(((name, indices, curve.closed) for name, indices, curve in curves), None)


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
