"""The step before training or evaluating: outlines in, corresponding points and a recipe with curves out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.dataset import Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.core.point_order import examples_for
from shapevote.core.pose import align, to_complex, to_pairs
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Curve, Recipe, region_of
from shapevote.outlines.objects import one_of_each
from shapevote.outlines.samples import Drawn, TemplateCurve
from shapevote.outlines.template import Match, Template, learn_template, match

MAX_OUTLINES = 100
_FEWEST_OF_A_NAME = 3
# An outline fits no other if it is this many times further from the template than is usual, and not close.
_ODD_TIMES, _CLOSE = 4, 0.12


class OddOutline(NamedTuple):
    """An outline that was left out. `points` are the numbers of those that it would have given."""

    name: str
    object: str
    message: str
    points: tuple[int, ...] = ()


class Matched(NamedTuple):
    """Examples that all have the recipe's points, and the outlines that were left out of them."""

    dataset: Dataset
    recipe: Recipe
    odd: list[OddOutline]


def with_points(
    dataset: Dataset,
    recipe: Recipe | None = None,
    *,
    keep_odd: bool = False,
    progress: Progress = ignore_progress,
) -> Matched:
    """Give every example that has outlines the same points along them.

    A recipe with a `template` always gives an outline the same points. One with no points gains a template,
    points and curves. One with points and curves takes its template from the examples that have them all.
    """
    recipe = recipe or Recipe()
    if not dataset.has_outlines:
        return Matched(dataset, recipe, [])
    examples, odd = one_of_each(_spelt_alike(dataset.examples, recipe), recipe), []
    theirs = sorted({outline.name for each in examples for outline in each.outlines})
    if recipe.points and not set(theirs) & set(_curves(recipe)):
        if len(examples[0].points):  # the recipe is for the landmarks beside them
            examples = [replace(each, outlines=()) for each in dataset if np.isfinite(each.points).any()]
            return Matched(replace(dataset, examples=tuple(examples)), recipe, [])
        raise ShapevoteError(
            f"{dataset.source}: its outlines are {', '.join(theirs)}, but the recipe's are "
            f"{', '.join(_curves(recipe)) or 'none'}"
        )
    dataset = replace(dataset, examples=tuple(examples))
    try:
        if not recipe.points:
            progress(0, 1, "finding the mean outline")
            recipe = _learnt(dataset, recipe)
        dataset = _in_recipe_order(dataset, recipe)
        given = np.array([to_complex(each.points) for each in dataset])
        if not recipe.template:
            recipe = amend(recipe, template=_as_setting(_mean_shape(given)))
    except ValueError as error:
        raise ShapevoteError(f"the recipe does not fit {dataset.source}: {error}") from error
    except ShapevoteError as error:
        raise ShapevoteError(f"{dataset.source}: {str(error).removeprefix(f'{dataset.source}: ')}") from error
    matches, template = [], template_of(recipe)
    for done, (example, own) in enumerate(zip(dataset, given, strict=True)):
        # The longer job that follows has the bar, which must not fill and then start again.
        progress(0, 1, f"matching outlines, {done} of {len(dataset)}")
        matches.append(_match(example, own, recipe, template))
    limits = {} if keep_odd else _limits(matches)
    for example, own, found in zip(dataset, given, matches, strict=True):
        odd += _take_points(example, own, found, recipe, limits)
    examples = [replace(each, points=to_pairs(own)) for each, own in zip(dataset, given, strict=True)]
    return Matched(replace(dataset, examples=tuple(examples)), recipe, odd)


def points_on(
    outlines: Sequence[Outline], recipe: Recipe, known: np.ndarray, fallback: str = ""
) -> dict[int, np.ndarray]:
    """The (x, y) of each of the recipe's points along one object's outlines, by number.

    `known` is (N, 2), with NaN but where the object's other points are known. Outlines whose names are not
    the recipe's are taken in order if there is one for each curve, and a single one is the curve `fallback`.
    """
    if not (recipe.template and recipe.curves):
        raise ShapevoteError("this recipe has no template, so its points must be clicked one by one")
    curves, drawn = _curves(recipe), Example("", known, lambda: Image(known), "one", outlines=tuple(outlines))
    if not any(each.name in curves for each in outlines):
        (drawn,) = one_of_each(_spelt_alike([drawn], recipe), recipe)
    if not any(each.name in curves for each in drawn.outlines):
        names = [fallback] if len(outlines) == 1 and fallback else list(curves)
        if len(names) != len(outlines):
            raise ShapevoteError(f"draw one outline for each of {', '.join(curves)}, in that order")
        renamed = (replace(one, name=name) for one, name in zip(outlines, names, strict=True))
        drawn = replace(drawn, outlines=tuple(renamed))
    others = to_complex(known)
    for outline in drawn.outlines:
        others[curves.get(outline.name, [])] = np.nan
    found = _match(drawn, others, recipe, template_of(recipe))
    taken = found.points.items() if found else ()
    return {number: xy for name, own in taken for number, xy in zip(curves[name], to_pairs(own), strict=True)}


def template_of(recipe: Recipe) -> Template:
    """The curves of a recipe that has a `template`."""
    places = to_complex(np.array(recipe.template))
    return {
        name: TemplateCurve(places[indices], curve.closed, curve.to_edge)
        for name, indices, curve in recipe.named_curves
    }


def with_template(recipe: Recipe, shape: np.ndarray) -> Recipe:
    """Give a recipe that has no template this (N,) complex shape for one."""
    return recipe if recipe.template else amend(recipe, template=_as_setting(shape))


def _curves(recipe: Recipe) -> dict[str, list[int]]:
    return {name: indices for name, indices, _ in recipe.named_curves}


def _spelt_alike(examples: Sequence[Example], recipe: Recipe) -> list[Example]:
    """`Left lung` and `left_lung` are one outline. The recipe's spelling stands, or else the commonest."""

    def loosely(name: str) -> str:
        return "_".join(name.casefold().replace("-", " ").split())

    counts = Counter(outline.name for each in examples for outline in each.outlines)
    preferred = [*map(region_of, _curves(recipe)), *(name for name, _ in counts.most_common())]
    spelling = {loosely(name): name for name in reversed(preferred)}
    return [
        replace(each, outlines=tuple(replace(one, name=spelling[loosely(one.name)]) for one in each.outlines))
        for each in examples
    ]


def _drawing(example: Example, names: Sequence[str] | Template) -> dict[str, Drawn]:
    return {outline.name: Drawn.of(outline) for outline in example.outlines if outline.name in names}


def _learnt(dataset: Dataset, recipe: Recipe) -> Recipe:
    """Add the landmarks, then each outline's points, and the template that holds them all."""
    if recipe.parts or recipe.curves:
        raise ShapevoteError("a recipe with `parts` or `curves` needs `points` to learn from outlines")
    counts = Counter(outline.name for each in dataset for outline in each.outlines)
    fewest = min(_FEWEST_OF_A_NAME, max(counts.values(), default=1))
    names = sorted(name for name, count in counts.items() if count >= fewest)
    if not 1 <= len(names) <= MAX_OUTLINES:
        raise ShapevoteError(f"has {len(names)} outlines, which is outside the limits of 1 to {MAX_OUTLINES}")
    drawings = [_drawing(each, names) for each in dataset]
    template = learn_template([each for each in drawings if each], names, recipe.symmetry != "symmetric")
    landmarks = dataset.point_names or tuple(map(str, range(len(dataset.examples[0].points))))
    places = [_mean_landmarks(dataset, drawings, template)] if landmarks else []
    points, curves = list(landmarks), []
    for name, curve in template.items():
        own = tuple(f"{name}_{number}" for number in range(len(curve.points)))
        curves.append(Curve(own, name, curve.closed, sliding=True, to_edge=curve.to_edge))
        points += own
        places.append(curve.points)
    shape = np.concatenate(places)
    return amend(recipe, points=tuple(points), curves=tuple(curves), template=_as_setting(shape))


def _mean_landmarks(dataset: Dataset, drawings: list[dict[str, Drawn]], template: Template) -> np.ndarray:
    places = np.ma.masked_invalid(
        [
            match(template, drawing).placing.remove(to_complex(each.points))
            for each, drawing in zip(dataset, drawings, strict=True)
            if drawing and np.isfinite(each.points).any()
        ]
    )
    if not len(places) or places.mask.all(axis=0).any():
        raise ShapevoteError("has a landmark that is never labelled in an image with outlines")
    return np.ma.median(places.real, axis=0).data + 1j * np.ma.median(places.imag, axis=0).data


def _in_recipe_order(dataset: Dataset, recipe: Recipe) -> Dataset:
    """Give every example all the recipe's points, with NaN for those that nobody placed."""
    names, count = recipe.point_names, len(dataset.examples[0].points)
    if not dataset.point_names and names[:count] == tuple(map(str, range(count))):
        # Landmarks with no names, or none at all, come before the outlines' points.
        blank = np.full((len(names) - count, 2), np.nan)
        examples = [replace(each, points=np.vstack([each.points, blank]), accepted=None) for each in dataset]
    else:
        examples = examples_for(recipe, dataset)
    return replace(dataset, examples=tuple(examples), point_names=names)


def _mean_shape(given: np.ndarray) -> np.ndarray:
    whole = given[np.isfinite(given).all(axis=1)]
    if not len(whole):
        raise ShapevoteError(
            "the recipe has points but no `template`, and no image has all its points labelled; train "
            "without the recipe's `points` and `curves`, and they will be found from the outlines"
        )
    first = whole[0]
    faced = [
        min(
            (align(first, way).remove(way) for way in (shape, -shape.conj())), key=lambda z: np.std(z - first)
        )
        for shape in whole
    ]
    return np.mean(faced, axis=0)


def _as_setting(shape: np.ndarray) -> tuple[tuple[float, float], ...]:
    """Centred, 1000 across and rounded, so that a recipe's file holds it exactly."""
    centred = shape - shape.mean()
    scaled = to_pairs(centred * 500 / abs(centred).max()).round(1) + 0.0
    return tuple((x, y) for x, y in scaled.tolist())


def _match(example: Example, given: np.ndarray, recipe: Recipe, template: Template) -> Match | None:
    """Outlines whose points have all been given already are left as they are."""
    wanted = [name for name, indices in _curves(recipe).items() if not np.isfinite(given[indices]).all()]
    drawing, known = _drawing(example, wanted), np.isfinite(given)
    if not drawing:
        return None
    landmarks = to_complex(np.array(recipe.template))[known], given[known]
    return match(template, drawing, landmarks if known.any() else None, recipe.symmetry != "symmetric")


def _limits(matches: list[Match | None]) -> dict[str, float]:
    """The most that each outline may bend. The key "" is for the placing of the whole."""
    seen: dict[str, list[float]] = {}
    for found in filter(None, matches):
        for name, value in (("", found.placing.misfit), *found.distortion.items()):
            seen.setdefault(name, []).append(value)
    return {name: max(_ODD_TIMES * float(np.median(values)), _CLOSE) for name, values in seen.items()}


def _take_points(
    example: Example, points: np.ndarray, found: Match | None, recipe: Recipe, limits: dict[str, float]
) -> list[OddOutline]:
    """Fill in `points` from the outlines that fit, and name those that do not."""
    curves, odd = _curves(recipe), []

    def leave_out(name: str, reason: str) -> None:
        message = f"the outline {name!r} {reason}, and was left out"
        odd.append(OddOutline(example.name, example.object, message, tuple(curves.get(name, ()))))

    for outline in example.outlines:
        if outline.name not in curves:
            leave_out(outline.name, f"is not one of {', '.join(curves)}")
    if found is None:
        return odd
    if len(found.points) > 1 and found.placing.misfit > limits.get("", np.inf):
        message = (
            f"the outlines {', '.join(found.points)} lie as in no other image, and were left out; "
            "two may have each other's names"
        )
        return [*odd, OddOutline(example.name, example.object, message)]
    for name, own in found.points.items():
        if found.distortion[name] > limits.get(name, np.inf):
            leave_out(name, "has a shape that fits no other")
        else:
            points[curves[name]] = np.where(np.isnan(points[curves[name]]), own, points[curves[name]])
    return odd
