"""Choosing whatever a recipe leaves out, from the images and labels."""

import numpy as np
from shapevote.core.knobs import K
from msgspec.structs import replace

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.core.settings import MAX_GROUP_SIZE, Augmentation, DetectorSettings, SequenceSettings, StageSettings
from shapevote.training.examples import TrainingSet

MAX_AUTOMATIC_FRAME = 720
# Past this many forests in a stage, points share them.
_MAX_VOTERS = 80


def configure(recipe: Recipe, examples: TrainingSet, rows: TrainingSet | None, group_size: int | None) -> Recipe:
    """Fill in the augmentation, the detector and the stages. `group_size` overrides the recipe's."""
    stages = recipe.stages or _stages(recipe, examples)
    if group_size:
        stages = tuple(
            replace(stage, group_size=min(group_size, len(stage.points) or group_size), groups=()) for stage in stages
        )
    return replace(recipe, augmentation=recipe.augmentation or Augmentation(stretch=0.12, light=0.6, border=0.6), sequence=recipe.sequence or (SequenceSettings() if recipe.parts else None), detector=recipe.detector or _detector(rows or examples), stages=stages)


def check_group_size(recipe: Recipe, group_size: int | None) -> None:
    most = min(len(recipe.points), MAX_GROUP_SIZE)
    if group_size is not None and not 1 <= group_size <= most:
        raise ShapevoteError(f"the group size must be from 1 to {most} for these points, not {group_size}")


def _effort(examples: TrainingSet) -> float:
    """1 for 150 examples. Few examples are soon learnt, and many repay larger trees."""
    return float(np.clip(len(examples.poses) / 150, 0.05, 6) ** 0.4)


def _detector(examples: TrainingSet) -> DetectorSettings:
    effort = _effort(examples)
    angles = np.degrees(abs(np.angle([pose.zoom for pose in examples.poses])))
    return DetectorSettings(
        samples=int(round(20_000 * effort, -2)),
        frames=int(600 * effort),
        max_angle=min(max(40, round(float(np.percentile(angles, 98))) + 15), 180),
    )


def _stages(recipe: Recipe, examples: TrainingSet) -> tuple[StageSettings, ...]:
    """A ladder of frames, from one where the shape's variation is within reach to nearly the images' own."""
    effort, count = _effort(examples), len(examples.shape.mean)
    native = float(np.median([abs(pose.zoom) for pose in examples.poses]))
    variation = float(np.sqrt((abs(examples.shape.modes) ** 2).sum(axis=0)).max())
    finest = float(np.clip(max(0.8 * native, min(native, 160)), 48, MAX_AUTOMATIC_FRAME))
    coarsest = min(float(np.clip(2.4 / max(variation, 1e-3), 20, 52)), finest / 2)
    between = int(np.ceil(np.log(finest / 1.7 / coarsest) / np.log(2.9)))
    sizes = [*np.geomspace(coarsest, max(finest / 1.7, 1.2 * coarsest), max(between, 1) + 1), finest]
    group_size = 1 if count <= _MAX_VOTERS else min(-(-2 * count // _MAX_VOTERS), MAX_GROUP_SIZE)
    samples, frames = int(round(K.get("samples", 9000) * effort, -2)), int(np.clip(0.75 * len(examples.poses), 30, 1500))
    depth = round(np.log2(samples / K.get("leaf", 8)))
    shared = StageSettings(group_size=group_size, samples=samples, frames=frames, depth=depth, min_leaf=2, scale=0.12, angle=10)
    rough = replace(shared, samples=samples // 2, depth=depth - 1, trees=4)
    stages = [replace(rough, name="coarse", patch=21, displacement=9, search=6, scale=0.15, angle=14, iterations=2, frames=2 * frames + 60)]
    stages += [replace(rough, name="middle", patch=29, displacement=11, search=8, frames=frames + 40)] * (len(sizes) - 3)
    stages.append(replace(shared, name="fine", patch=35, displacement=10, search=9, trees=8))
    stages.append(replace(shared, name="finest", patch=45, displacement=11, search=10, step=4, trees=K.get("trees", 12), fuse=True))
    return tuple(replace(stage, frame_size=round(size)) for stage, size in zip(stages, sizes, strict=True))
