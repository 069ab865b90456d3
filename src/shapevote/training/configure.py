"""Choosing whatever a recipe leaves out, from the images and labels."""

import numpy as np
from msgspec.structs import replace

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.core.settings import MAX_GROUP_SIZE, Augmentation, DetectorSettings, StageSettings
from shapevote.training.examples import TrainingSet

MAX_AUTOMATIC_FRAME = 420


def configure(recipe: Recipe, examples: TrainingSet, group_size: int | None) -> Recipe:
    """Fill in the augmentation, the detector and the stages. `group_size` overrides the recipe's."""
    stages = recipe.stages or _stages(examples)
    if group_size:
        stages = tuple(
            replace(stage, group_size=min(group_size, len(stage.points) or group_size), groups=()) for stage in stages
        )
    return replace(recipe, augmentation=recipe.augmentation or Augmentation(), detector=recipe.detector or DetectorSettings(), stages=stages)


def check_group_size(recipe: Recipe, group_size: int | None) -> None:
    most = min(len(recipe.points), MAX_GROUP_SIZE)
    if group_size is not None and not 1 <= group_size <= most:
        raise ShapevoteError(f"the group size must be from 1 to {most} for these points, not {group_size}")


def _stages(examples: TrainingSet) -> tuple[StageSettings, ...]:
    native = float(np.median([abs(pose.zoom) for pose in examples.poses]))
    fine = int(np.clip(max(native / 2, min(native, 120)), 40, MAX_AUTOMATIC_FRAME))
    coarse = max(int(fine / 7), 24)
    frames = int(np.clip(len(examples.poses), 40, 600))
    return (
        StageSettings(name="coarse", frame_size=coarse, patch=21, displacement=7, search=6, trees=4, scale=0.15, angle=12, iterations=2, depth=9, samples=6000, frames=3 * frames),
        StageSettings(name="middle", frame_size=int((coarse * fine) ** 0.5), patch=31, displacement=8, search=7, trees=4, depth=9, samples=6000, frames=2 * frames),
        StageSettings(name="fine", frame_size=fine, patch=45, displacement=9, search=8, trees=12, frames=frames),
    )
