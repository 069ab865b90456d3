"""Telling which of a recipe's points each of a file's points is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from shapevote.core.dataset import Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe


def examples_for(recipe: Recipe, dataset: Dataset) -> list[Example]:
    """Give a data set's examples with the recipe's points, in the recipe's order."""
    if not len(dataset):
        raise ShapevoteError(f"{dataset.source}: holds no labelled images")
    try:
        places = point_places(dataset.point_names or [""] * len(dataset.examples[0].points), recipe)
    except ShapevoteError as error:
        raise ShapevoteError(f"{dataset.source}: {error}") from None
    points = np.full((len(dataset), len(recipe.point_names or places), 2), np.nan)
    points[:, places] = [each.points for each in dataset]
    accepted = np.zeros(points.shape[:2], bool)
    for row, each in zip(accepted, dataset, strict=True):
        row[places] = False if each.accepted is None else each.accepted
    return [replace(each, points=points[n], accepted=accepted[n]) for n, each in enumerate(dataset)]


def in_recipe_order(objects: Iterable[Landmarks], recipe: Recipe) -> Iterator[Landmarks]:
    """Give objects the recipe's points, in the recipe's order. A recipe with no points changes nothing."""
    names = recipe.point_names
    places_of = lru_cache(partial(point_places, recipe=recipe))
    for each in objects:
        if names and each.names != names:
            places = places_of(each.names or ("",) * len(each.points), ordered=each.ordered)
            each = each.moved(places, names, len(names))
        yield each


def point_places(names: Sequence[str], recipe: Recipe, ordered: bool = True) -> np.ndarray:
    """Give each of a file's points its position in the recipe.

    `names` has "" for a point with no name. Unless the file gives the points an order, names must place them.
    """
    known = {name: number for number, name in enumerate(recipe.point_names)}
    spellings = {_loose(name): name for name in known}
    names = [name if name in known else spellings.get(_loose(name), name) for name in names]
    places = np.array([known.get(name, number) for number, name in enumerate(names)], int)
    given = [name for name in names if name and not name.isdigit()]
    in_order = (places == np.arange(len(names))).all()
    by_name = bool(given) and set(given) <= known.keys()
    # Too few points that nothing names would be another anatomy's, unless they stop at the end of a part.
    whole_parts = bool(recipe.parts) and not given and len(names) % len(recipe.points) == 0
    whose = f"the {recipe.name} recipe" if recipe.name else "the recipe"
    if known and not ordered and (strangers := [name for name in given if name not in known]):
        raise ShapevoteError(
            f"{whose} has no point {strangers[0]!r}; use its names, or number the points from 0"
        )
    if not (known and names) or (in_order and len(names) == len(known)):
        return places
    if (by_name or whole_parts) and len(names) <= len(known) and len(set(places)) == len(places):
        return places
    if len(names) == len(known):
        number = int((places != np.arange(len(names))).argmax())
        raise ShapevoteError(
            f"has {names[number]!r} as point {number}, but {whose} has it as {places[number]}"
        )
    hint = "; if the last are missing everywhere, give them rows with empty x and y" * (
        len(names) < len(known)
    )
    raise ShapevoteError(f"has {len(names)} points, but {whose} has {len(known)}{hint}")


def check_has_order(names: Sequence[str]) -> None:
    """Refuse to number points whose names seem to have been sorted, which loses their own order."""
    are_words = all(len(name) > 1 for name in names) and not all(name[-1].isdigit() for name in names)
    if len(names) > 4 and are_words and list(names) in (sorted(names), sorted(names, key=str.casefold)):
        raise ShapevoteError(
            "has its points in alphabetical order, which may not be their own; give --recipe to order them"
        )


def _loose(name: str) -> str:
    return "_".join(name.casefold().split())
