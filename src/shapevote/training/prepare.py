"""From a data set to a training set: check the labels, read the images, and align the shapes."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as amend
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shapevote.core.dataset import SIDES, Dataset, Example
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image, as_image
from shapevote.core.point_order import examples_for
from shapevote.core.pose import extent
from shapevote.core.recipe import MAX_POINTS, Recipe
from shapevote.search.verdict import listed
from shapevote.search.view import View
from shapevote.training.configure import MAX_AUTOMATIC_FRAME
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.label_frame import MOST_IMAGES, Thumbnail, likely_mistake
from shapevote.training.shape_model import model_shapes
from shapevote.training.suspects import Suspect
from shapevote.training.symmetry import check_mirror_pairs, faces_other_way, mirror_order

MIN_EXAMPLES, MAX_EXAMPLES = 5, 100_000
# Points that cannot give a pose stand in an object of this share of the image's longer side.
_CONTEXT = 0.35
_LEAST_OBJECT_PX = 6


class Read(NamedTuple):
    """What is kept of an example's image. `digest` is the same for identical images."""

    view: View
    mm_per_unit: float | None
    digest: bytes
    thumbnail: Thumbnail | None


def without_zeros(dataset: Dataset) -> tuple[Dataset, list[Suspect]]:
    """Take (0, 0) as missing where it is repeated, which is how some programs write an unlabelled point."""
    zeros = [(example.points == 0).all(axis=-1) for example in dataset]
    if sum(map(np.count_nonzero, zeros)) < 2:
        return dataset, []
    examples, suspects = [], []
    for example, is_zero in zip(dataset, zeros, strict=True):
        examples.append(replace(example, points=np.where(is_zero[:, None], np.nan, example.points)))
        if numbers := np.flatnonzero(is_zero).tolist():
            names = listed(dataset.point_names or list(map(str, range(len(is_zero)))), np.array(numbers))
            message = f"these points are at (0, 0), and were taken as missing: {names}"
            suspects.append(Suspect(example.name, example.object, "missing", message, tuple(numbers)))
    return replace(dataset, examples=tuple(examples)), suspects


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


def read_images(dataset: Dataset, recipe: Recipe, pool: Executor, tick: Callable[[], None]) -> list[Read]:
    """Read each image once for all its objects, and refuse labels that do not fit the images."""
    by_image = defaultdict(list)
    for example in dataset:
        by_image[example.name].append(example)
    finest = max((stage.frame_size for stage in recipe.stages), default=MAX_AUTOMATIC_FRAME)
    sampled = set(dataset.examples[:: -(-len(dataset) // MOST_IMAGES)])
    strays: dict[Example, str] = {}

    def read(examples: list[Example]) -> list[Read]:
        image = as_image(examples[0].load())
        view, digest, kept = (
            View.of(image),
            hashlib.sha1(image.pixels.data, usedforsecurity=False).digest(),
            [],
        )
        for example in examples:
            strays[example], points = _stray_point(example, image), view.from_stored(example.points)
            parts = [
                part for part in points.reshape(max(len(recipe.parts), 1), -1) if not np.isnan(part).all()
            ]
            reach = max(extent(points), _CONTEXT * view.longer_side)
            trimmed = view.trimmed(
                complex(np.nanmean(points)), 1.1 * reach, 0.85 * min(map(extent, parts)) / finest
            )
            thumbnail = Thumbnail.of(image, example.points) if example in sampled else None
            kept.append(Read(trimmed, image.spacing[1] if image.spacing else None, digest, thumbnail))
        return kept

    reads: dict[Example, Read] = {}
    for examples, kept in zip(by_image.values(), pool.map(read, by_image.values()), strict=True):
        reads.update(zip(examples, kept, strict=True))
        for _ in examples:
            tick()
    if mistake := likely_mistake([each.thumbnail for each in reads.values() if each.thumbnail]):
        raise ShapevoteError(f"{dataset.source}: the labels do not fit the images: {mistake}")
    if stray := next(filter(None, map(strays.get, dataset)), ""):
        raise ShapevoteError(stray)
    return [reads[example] for example in dataset]


def _stray_point(example: Example, image: Image) -> str:
    size = np.array(image.pixels.shape[::-1])
    outside = (abs(example.points - size / 2) > size / 2 + 0.25 * size.max()).any(axis=1)
    if not outside.any():
        return ""
    x, y = example.points[outside.argmax()]
    where = f"point {outside.argmax()} at ({x:g}, {y:g})"
    return f"{example.name}: {where} is far outside the {size[0]} x {size[1]} image"


def with_copies_as_one_person(dataset: Dataset, reads: list[Read]) -> Dataset:
    """Join the people who share an identical image, so that no copy of a held-out image is learnt from."""
    people = np.unique([each.person or each.name for each in dataset], return_inverse=True)[1]
    images = np.unique([each.digest.hex() for each in reads], return_inverse=True)[1] + len(dataset)
    links = coo_array((np.ones(len(dataset)), (people, images)), (2 * len(dataset),) * 2)
    groups = connected_components(links, directed=False)[1][people].tolist()
    pairs = zip(dataset, groups, strict=True)
    return replace(dataset, examples=tuple(replace(each, person=f"{group:06}") for each, group in pairs))


def align_examples(
    dataset: Dataset, views: list[View], recipe: Recipe, seed: int
) -> tuple[TrainingSet, Recipe]:
    """Turn all objects one way, add the mirror images of symmetric ones, and build the shape model."""
    shapes = np.array(
        [view.from_stored(example.points) for example, view in zip(dataset, views, strict=True)]
    )
    if (
        shapes.shape[1] > 1
        and np.median([extent(shape) for shape in shapes]) == 0
        and not np.isnan(shapes).any()
    ):
        raise ShapevoteError(
            f"{dataset.source}: the examples have no distinct points: all of each one's lie at one place"
        )
    accepted = np.array(
        [np.zeros(shapes.shape[1], bool) if each.accepted is None else each.accepted for each in dataset]
    )
    # With hardly any points of people's own, accepted ones are all that there is to go by.
    is_judged = np.count_nonzero((~np.isnan(shapes) & ~accepted).any(axis=1)) >= MIN_EXAMPLES
    accepted &= is_judged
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
        check_mirror_pairs(shapes.reshape(-1, len(order)), order, recipe.points)
        accepted = np.tile(accepted, (2, 1))
        opposite = -shapes.reshape(len(shapes), -1, len(order))[..., order].reshape(shapes.shape).conj()
        shapes, views = np.concatenate([shapes, opposite]), views + [view.flipped() for view in views]
        origins, folds = np.tile(origins, 2), np.tile(folds, 2)
    shapes, accepted = (each.reshape(-1, len(recipe.points)) for each in (shapes, accepted))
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
    shape_model, points, poses = model_shapes(shapes, zooms, recipe.shape_variance)
    if recipe.symmetry == "auto":
        symmetric = bool(recipe.mirror_pairs) or (
            not (recipe.paired or both_ways) and mirror_order(shape_model.mean) is not None
        )
        recipe = amend(recipe, symmetry="symmetric" if symmetric else "asymmetric")
    return TrainingSet(
        views,
        points,
        ~np.isnan(shapes),
        ~np.isnan(shapes) & ~accepted[kept],
        poses,
        folds[wholes],
        origins[wholes],
        wholes,
        parts,
        shape_model,
        people,
        tuple(curve for curve in recipe.sliding_curves if max(curve[0]) < len(recipe.points)),
        bool(both_ways or recipe.paired),
    ), recipe
