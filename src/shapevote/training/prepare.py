"""From a data set to a training set: check the labels, read the images, and align the shapes."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import as_image
from shapevote.core.point_order import examples_for
from shapevote.core.pose import extent
from shapevote.core.pyramid import View
from shapevote.core.recipe import MAX_POINTS, Recipe
from shapevote.training.configure import MAX_AUTOMATIC_FRAME
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.shape_model import model_shapes
from shapevote.training.symmetry import faces_other_way, mirror_order

MIN_EXAMPLES, MAX_EXAMPLES = 5, 100_000
# Points that cannot give a pose stand in an object of this share of the image's longer side.
_CONTEXT = 0.35
_LEAST_OBJECT_PX = 6


def checked(dataset: Dataset, recipe: Recipe) -> tuple[Dataset, Recipe]:
    """Refuse labels that cannot be trained on, and name the points if the recipe does not."""
    named = (
        examples_for(recipe, dataset)
        if recipe.points and len({len(each.points) for each in dataset}) == 1
        else dataset
    )
    usable = tuple(example for example in named if not np.isnan(example.points).any(axis=1).all())
    if not MIN_EXAMPLES <= len(usable) <= MAX_EXAMPLES:
        raise ShapevoteError(
            f"{dataset.source}: training takes {MIN_EXAMPLES} to {MAX_EXAMPLES} labelled examples, "
            f"and there are {len(usable)}"
        )
    count, parts = len(recipe.point_names) or len(usable[0].points), max(len(recipe.parts), 1)
    for example in usable:
        if len(example.points) != count:
            raise ShapevoteError(
                f"{example.name}: has {len(example.points)} points where {count} are expected"
            )
    if count > MAX_POINTS:
        raise ShapevoteError(f"{dataset.source}: {count} points are over the limit of {MAX_POINTS}")
    if count % parts:
        raise ShapevoteError(
            f"{dataset.source}: {count} points do not divide into the recipe's {parts} parts"
        )
    if not recipe.points:
        names = dataset.point_names if parts == 1 else None
        try:
            recipe = amend(recipe, points=names or tuple(map(str, range(count // parts))))
        except ValueError as error:
            raise ShapevoteError(f"the recipe does not fit {dataset.source}: {error}") from error
    labelled = np.any([~np.isnan(example.points).any(axis=1) for example in usable], axis=0)
    if not labelled.all():
        raise ShapevoteError(
            f"{dataset.source}: the point {recipe.point_names[labelled.argmin()]!r} is never labelled"
        )
    left, right = ({each.name for each in usable if each.object == side} for side in SIDES)
    # Labels of both sides of one image show a pair. A recipe that sets its own search is taken at its word.
    if left & right and not (recipe.parts or recipe.detector):
        recipe = amend(recipe, paired=True)
    dataset = replace(dataset, examples=usable)
    return dataset.with_default_people(recipe.person_pattern), recipe


def read_views(
    dataset: Dataset, recipe: Recipe, pool: Executor, tick: Callable[[], None]
) -> list[tuple[View, float | None]]:
    """Each example's view, and the millimetres in one of its units. An image is read once for all its
    objects.
    """
    by_image = defaultdict(list)
    for example in dataset:
        by_image[example.name].append(example)
    finest = max((stage.frame_size for stage in recipe.stages), default=MAX_AUTOMATIC_FRAME)

    def read(examples: list[Example]) -> list[tuple[View, float | None]]:
        image = as_image(examples[0].load())
        view, kept = View.of(image), []
        for example in examples:
            points = view.from_stored(example.points)
            _check_inside(example, view, points)
            parts = [
                part for part in points.reshape(max(len(recipe.parts), 1), -1) if not np.isnan(part).all()
            ]
            reach = max(extent(points), _CONTEXT * view.longer_side)
            trimmed = view.trimmed(
                complex(np.nanmean(points)), 1.1 * reach, 0.85 * min(map(extent, parts)) / finest
            )
            kept.append((trimmed, image.spacing[1] if image.spacing else None))
        return kept

    views: dict[Example, tuple[View, float | None]] = {}
    for examples, kept in zip(by_image.values(), pool.map(read, by_image.values()), strict=True):
        views.update(zip(examples, kept, strict=True))
        for _ in examples:
            tick()
    return [views[example] for example in dataset]


def _check_inside(example: Example, view: View, points: np.ndarray) -> None:
    outside = ~np.isnan(points) & ~view.holds(points, 0.25 * view.longer_side)
    if outside.any():
        x, y = example.points[outside.argmax()]
        raise ShapevoteError(
            f"{example.name}: point {outside.argmax()} at ({x:g}, {y:g}) is far outside "
            f"the {view.columns} x {view.rows} image"
        )


def align_examples(
    dataset: Dataset, views: list[View], recipe: Recipe, seed: int
) -> tuple[TrainingSet, Recipe]:
    """Turn all objects one way, add the mirror images of symmetric ones, and build the shape model."""
    shapes = np.array(
        [view.from_stored(example.points) for example, view in zip(dataset, views, strict=True)]
    )
    origins, folds = np.arange(len(dataset)), dataset.folds(FOLDS, seed)
    sizes = np.array([extent(shape) / view.longer_side for shape, view in zip(shapes, views, strict=True)])
    anchored = shapes.shape[1] == 1 or (
        shapes.shape[1] < 8 and float(np.median(sizes)) < 0.2 and not recipe.parts
    )
    both_ways = False
    if recipe.symmetry != "symmetric":
        # Two or three points that nearly touch, such as the incisors' tips, may lie in either order.
        touching = shapes.shape[1] < 4 and np.percentile(sizes, 10) < 0.01
        flip = faces_other_way(shapes) & (not touching)
        # One or two may be slips of the labeller's. More show an object that faces either way.
        both_ways = flip.sum() >= max(0.15 * len(flip), 3)
        if recipe.paired and not flip.any():
            flip = np.array(
                [np.nanmean(shape).real > view.centre.real for shape, view in zip(shapes, views, strict=True)]
            )
        views = [view.flipped() if flipped else view for view, flipped in zip(views, flip, strict=True)]
        shapes[flip] = -shapes[flip].conj()
    if recipe.mirror_pairs:
        order = np.arange(len(recipe.points))
        for first, second in map(recipe.indices, recipe.mirror_pairs):
            order[[first, second]] = second, first
        opposite = -shapes.reshape(len(shapes), -1, len(order))[..., order].reshape(shapes.shape).conj()
        shapes, views = np.concatenate([shapes, opposite]), views + [view.flipped() for view in views]
        origins, folds = np.tile(origins, 2), np.tile(folds, 2)
    shapes = shapes.reshape(-1, len(recipe.points))
    # Fewer than two distinct points give no pose.
    kept = np.flatnonzero([not np.isnan(shape).all() and (anchored or extent(shape) > 0) for shape in shapes])
    if len(kept) < MIN_EXAMPLES:
        raise ShapevoteError(
            f"{dataset.source}: fewer than {MIN_EXAMPLES} examples have two or more distinct points"
        )
    if np.nanmax(abs(shapes)) < 2 or not (
        anchored or np.median([extent(shape) for shape in shapes[kept]]) >= _LEAST_OBJECT_PX
    ):
        raise ShapevoteError(
            f"{dataset.source}: the labelled objects are under {_LEAST_OBJECT_PX} pixels across; "
            "points must be in pixels, not shares of the image"
        )
    wholes, parts = np.divmod(kept, max(len(recipe.parts), 1))
    shapes, views = shapes[kept], [views[whole] for whole in wholes]
    zooms = np.array([complex(_CONTEXT * view.longer_side) for view in views]) if anchored else None
    people = len({example.person or example.name for example in dataset})
    shape_model, points, poses = model_shapes(shapes, zooms)
    if recipe.symmetry == "auto":
        symmetric = bool(recipe.mirror_pairs) or (
            not (recipe.paired or both_ways) and mirror_order(shape_model.mean) is not None
        )
        recipe = amend(recipe, symmetry="symmetric" if symmetric else "asymmetric")
    return TrainingSet(
        views,
        points,
        ~np.isnan(shapes),
        poses,
        folds[wholes],
        origins[wholes],
        wholes,
        parts,
        shape_model,
        people,
    ), recipe
