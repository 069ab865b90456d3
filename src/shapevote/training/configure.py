"""Choosing whatever a recipe leaves out, from the images and labels."""

import numpy as np
from msgspec.structs import replace

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.core.settings import (
    MAX_GROUP_SIZE,
    Augmentation,
    DetectorSettings,
    SequenceSettings,
    StageSettings,
)
from shapevote.training.examples import TrainingSet

MAX_AUTOMATIC_FRAME = 720
# Past this many forests in a stage, points share them.
_MAX_VOTERS = 80
# The coarser stages vote for no more points than this, and the shape model places the rest.
_MAX_COARSE_POINTS = 40
# An object is known by its surroundings if its box and longer side are under these shares of the image's.
_SMALL_AREA, _SMALL_SIDE = 0.2, 0.7
# How many pixels long the whole image is to the detector, and to each stage that looks at the surroundings.
_DETECTOR_SIDE, _SURROUNDINGS_SIDES = 40, (72, 140, 280)
_AUGMENTATION = Augmentation(stretch=0.08, light=0.6, border=0.6)


def configure(
    recipe: Recipe, examples: TrainingSet, rows: TrainingSet | None, group_size: int | None
) -> Recipe:
    """Fill in the augmentation, the detector and the stages. `group_size` overrides the recipe's.

    With repeated parts, `examples` are the parts and `rows` their wholes.
    """
    count = len(recipe.points)
    automatic_size = 1 if count <= _MAX_VOTERS else min(-(-2 * count // _MAX_VOTERS), MAX_GROUP_SIZE)
    is_small = not (rows or recipe.paired) and _is_small(examples)
    stages = recipe.stages
    if not (stages or rows) and recipe.sliding_curves:
        stages = _outline_stages(examples, recipe)
    stages = stages or (_part_stages if rows else _stages)(examples, group_size or automatic_size)
    if is_small and not recipe.stages:
        stages = _with_surroundings(stages, examples)
    if group_size:
        stages = tuple(
            replace(stage, group_size=min(group_size, len(stage.points) or count), groups=())
            for stage in stages
        )
    sequence = None
    if rows:
        sequence = recipe.sequence or SequenceSettings(samples=_samples(examples, 10_000))
        guide = sequence.guide or _guide_stages(rows, len(recipe.parts))
        sequence = replace(sequence, guide=guide, line=sequence.line or _line(examples))
    detector = recipe.detector or _detector(rows or examples, len(recipe.parts))
    if stages[0].surroundings and not recipe.detector:
        size = max(round(_DETECTOR_SIDE * _share(examples)), 1)
        detector = replace(
            detector, surroundings=True, frame_size=size, patch=63, displacement=5, trees=12, frames=240
        )
    return replace(
        recipe,
        augmentation=recipe.augmentation or _AUGMENTATION,
        detector=detector,
        sequence=sequence,
        stages=stages,
    )


def check_group_size(recipe: Recipe, group_size: int | None) -> None:
    most = min(len(recipe.points), MAX_GROUP_SIZE)
    if group_size is not None and not 1 <= group_size <= most:
        raise ShapevoteError(f"the group size must be from 1 to {most} for these points, not {group_size}")


def _samples(examples: TrainingSet, for_150: int) -> int:
    """Scale an amount of work: a few examples are soon learnt, and many repay larger trees."""
    return int(round(for_150 * np.clip(len(examples.poses) / 150, 0.05, 6) ** 0.4, -2))


def _variation(examples: TrainingSet) -> float:
    """The standard deviation of the most variable point, as a share of the object's size."""
    return max(float(np.sqrt((abs(examples.shape.modes) ** 2).sum(axis=0)).max()), 1e-3)


def _share(examples: TrainingSet) -> float:
    """The object's usual size, as a share of the image's longer side."""
    return float(np.exp(examples.framing.real.mean()))


def _is_small(examples: TrainingSet) -> bool:
    """Whether the object is a small part of films that are framed alike, and so may have look-alikes."""
    boxes = np.ptp(examples.points.real, axis=1) * np.ptp(examples.points.imag, axis=1)
    area = np.median(boxes / [view.size.real * view.size.imag for view in examples.views])
    return examples.is_framed_alike and area < _SMALL_AREA and _share(examples) < _SMALL_SIDE


def _with_surroundings(stages: tuple[StageSettings, ...], examples: TrainingSet) -> tuple[StageSettings, ...]:
    """Put first some stages that close in on the object's middle from a view of the whole image."""
    share, middle = _share(examples), int(abs(examples.shape.mean).argmin())
    if examples.shape.anchored:
        stages = (
            tuple(each for each in stages[:-2] if each.frame_size > share * _SURROUNDINGS_SIDES[1])
            + stages[-2:]
        )
    wide = replace(
        _base(examples, 1),
        name="surroundings",
        surroundings=True,
        points=(middle,),
        patch=61,
        displacement=13,
        search=10,
        trees=12,
        frames=100,
        scale=0.15,
    )
    sizes = [share * side for side in _SURROUNDINGS_SIDES]
    sizes = sizes[:2] + [size for size in sizes[2:] if size < 0.8 * stages[0].frame_size]
    first, *others = (replace(wide, frame_size=max(round(size), 1)) for size in sizes)
    return (replace(first, patch=91, displacement=10, search=8), *others, *stages)


def _spread_out(mean: np.ndarray) -> tuple[int, ...]:
    """Some points that cover the whole shape, or none if there are few enough to take them all."""
    if len(mean) <= _MAX_COARSE_POINTS:
        return ()
    chosen = [int(abs(mean).argmax())]
    while len(chosen) < 0.8 * _MAX_COARSE_POINTS:
        distances = abs(mean[:, None] - mean[chosen]).min(axis=1)
        distances[chosen] = -1
        chosen.append(int(distances.argmax()))
    return tuple(sorted(chosen))


def _detector(examples: TrainingSet, part_count: int) -> DetectorSettings:
    angles = np.degrees(abs(np.angle([pose.zoom for pose in examples.poses])))
    max_angle = min(max(18 if part_count else 40, round(float(np.percentile(angles, 98))) + 10), 180)
    samples = _samples(examples, 24_000 if len(examples.poses) < 300 else 40_000)
    detector = DetectorSettings(
        samples=samples, frames=samples // 32, depth=round(np.log2(samples / 12)), max_angle=max_angle
    )
    # A row is long and thin, and may be only partly in view.
    return (
        replace(detector, frame_size=int(np.clip(3 * part_count, 24, 44)), displacement=10)
        if part_count
        else detector
    )


def _base(examples: TrainingSet, group_size: int, samples: int = 9000) -> StageSettings:
    samples, frames = _samples(examples, samples), int(np.clip(0.75 * len(examples.poses), 30, 1500))
    # The members of a group move together on the voting grid, so its shape takes a second search to settle.
    iterations = 1 if group_size == 1 else 2
    return StageSettings(
        group_size=group_size,
        iterations=iterations,
        samples=samples,
        frames=frames,
        depth=round(np.log2(samples / 8)),
        min_leaf=2,
        # Many candidates, each judged on few samples, split better than few that are judged well.
        candidates=96,
        split_samples=48,
        scale=0.12,
        angle=10,
    )


def _rough(base: StageSettings) -> StageSettings:
    return replace(base, samples=base.samples // 2, depth=base.depth - 1, trees=4, frames=base.frames + 40)


def _finest_size(examples: TrainingSet) -> float:
    native = float(np.median([abs(pose.zoom) for pose in examples.poses]))
    return float(np.clip(max(0.8 * native, min(native, 160)), 64, MAX_AUTOMATIC_FRAME))


def _stages(examples: TrainingSet, group_size: int) -> tuple[StageSettings, ...]:
    """A ladder of frames, from one where the shape's variation is within reach to nearly the images' own."""
    base, finest = _base(examples, group_size), _finest_size(examples)
    coarsest = min(float(np.clip(2.4 / _variation(examples), 32, 52)), finest / 2.5)
    rungs = max(int(np.ceil(np.log(finest / 1.7 / coarsest) / np.log(2.9))), 1)
    sizes = [*np.geomspace(coarsest, finest / 1.7, rungs + 1), finest]
    count = len(examples.shape.mean)
    rough = replace(_rough(base), points=_spread_out(examples.shape.mean), group_size=1, iterations=1)
    # Few points cost little, and have no others to make up for a bad vote.
    extra, reach = 4 * min(12 // count, 2), 8 if count <= 12 else 6
    rough = replace(rough, trees=rough.trees + extra)
    coarse = replace(rough, name="coarse", patch=23, displacement=10, search=6, scale=0.18, angle=16)
    stages = [
        replace(coarse, iterations=2, frames=2 * rough.frames),
        *[replace(rough, name="middle", patch=29, displacement=11, search=8, step=4)] * (rungs - 1),
        replace(
            base,
            name="fine",
            patch=35,
            displacement=reach + 3,
            search=reach,
            step=4,
            trees=8 + extra,
            iterations=1,
        ),
        replace(
            base,
            name="finest",
            patch=45,
            displacement=reach + 4,
            search=reach,
            step=4,
            # Groups overlap, so each point already has two forests' votes.
            trees=(12 if group_size == 1 else 8) + extra,
            fuse=True,
        ),
    ]
    return tuple(replace(stage, frame_size=round(size)) for stage, size in zip(stages, sizes, strict=True))


def _outline_stages(examples: TrainingSet, recipe: Recipe) -> tuple[StageSettings, ...]:
    """A border must be found to within a pixel, so the last stage is fine, and each point votes for itself.

    A long, thin object gets larger frames, in which it is still several pixels wide.
    """
    mean, base = examples.shape.mean, replace(_base(examples, 1), trees=8, stiffness=0.4)
    thinness = float(np.clip(1 / np.sqrt(np.ptp(mean.real) * np.ptp(mean.imag) + 1e-9), 1, 3))
    native = float(np.median([abs(pose.zoom) for pose in examples.poses]))
    finest = float(np.clip(1.15 * native, 100, min(440 * thinness, MAX_AUTOMATIC_FRAME)))
    coarsest = min(44 * thinness**0.7, finest / 3)
    first, *middle, fine, last = (
        np.geomspace(coarsest, finest, 4 if finest > 5 * coarsest else 3).round().astype(int).tolist()
    )
    rough = replace(_rough(base), points=_spread_out(mean), trees=8, step=4)
    skipped = {number for indices, _ in recipe.sliding_curves for number in indices[1::2]}
    alternate = tuple(number for number in range(len(mean)) if number not in skipped)
    base = replace(base, scale=0.08, angle=6, frames=base.frames + 20)
    coarse = replace(rough, name="coarse", patch=31, displacement=10, search=6, scale=0.18, angle=14)
    return (
        replace(coarse, frame_size=first, iterations=2, frames=3 * rough.frames),
        *(replace(rough, name="middle", frame_size=size, patch=39, displacement=10) for size in middle),
        replace(base, name="fine", frame_size=fine, points=alternate, patch=43, displacement=10, step=4),
        replace(base, name="finest", frame_size=last, patch=37, displacement=7, search=6, fuse=True),
    )


def _part_stages(examples: TrainingSet, group_size: int) -> tuple[StageSettings, ...]:
    """The first stage also probes along the row, so it must see half a part's length either way."""
    base = replace(_base(examples, group_size, 12_000), iterations=1, trees=8)
    probe = replace(
        base,
        name="coarse",
        frame_size=28,
        patch=49,
        displacement=11,
        displacements="uniform",
        search=10,
        step=4,
        scale=0.25,
        angle=16,
    )
    size = round(min(_finest_size(examples), 70))
    return probe, replace(
        base, name="fine", frame_size=size, patch=45, displacement=9, search=6, iterations=2, fuse=True
    )


def _line(parts: TrainingSet) -> DetectorSettings:
    samples = _samples(parts, 40_000)
    return DetectorSettings(
        frame_size=13,
        patch=63,
        displacement=7,
        scale=0.3,
        angle=22,
        step=3,
        candidates=96,
        samples=samples,
        frames=samples // 30,
        depth=round(np.log2(samples / 4)),
        min_leaf=6,
    )


def _guide_stages(rows: TrainingSet, part_count: int) -> tuple[StageSettings, ...]:
    rough = replace(
        _rough(_base(rows, 1, 18_000)),
        displacement=15,
        displacements="uniform",
        search=12,
        step=4,
        stiffness=1.0,
    )
    size = int(np.clip(5 * part_count, 30, 200))
    return replace(rough, frame_size=size, patch=31, iterations=2), replace(
        rough, frame_size=round(2.3 * size), patch=41, angle=15
    )
