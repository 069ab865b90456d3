"""Training the forest that tells repeated parts apart."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, SequenceSettings
from shapevote.forest.features import bank_offsets, draw_bank
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.planes import PLANE_COUNT, whole_blocks
from shapevote.search.levels import LevelForest
from shapevote.training.examples import TrainingSet
from shapevote.training.frames import perturbed, planes_of, render
from shapevote.training.leaves import VotingTree, pack_forest

# The forest also learns places up to this many gaps before the first part and after the last.
_BEYOND = 4


class LevelTrainer:
    """Grows the level forest, a tree to a round. `gap` leads from one part to the next."""

    def __init__(
        self,
        recipe: Recipe,
        settings: SequenceSettings,
        examples: TrainingSet,
        gap: complex,
        seed: tuple[int, ...],
    ) -> None:
        self.settings, self._examples, self._gap, self._seed = settings, examples, gap, seed
        self._count = len(recipe.parts)
        self._augmentation = recipe.augmentation or Augmentation()
        self._bank = draw_bank(settings.patch, settings.features, np.random.default_rng(seed))
        self.round_cost = settings.samples + 100 * settings.frames
        zooms, centres = np.array(examples.poses).T
        self._places = list(zip(range(len(zooms)), examples.parts.tolist(), examples.poses, strict=True))
        for part, direction in ((0, -1), (self._count - 1, 1)):
            for number in np.flatnonzero(examples.parts == part).tolist():
                for distance in range(direction, direction * (_BEYOND + 1), direction):
                    centre = centres[number] + distance * zooms[number] * self._gap
                    if examples.views[number].holds(centre):
                        self._places.append(
                            (number, part + distance, Pose(complex(zooms[number]), complex(centre)))
                        )

    def grow(self, tree: int) -> list[VotingTree]:
        settings, examples = self.settings, self._examples
        rng = np.random.default_rng([*self._seed, tree + 1])
        seen = examples.seen_by(tree, settings.trees)
        pool = [place for place in self._places if seen[place[0]]]
        chosen = [pool[number] for number in np.resize(rng.permutation(len(pool)), settings.frames)]
        placements = []
        for number, _, pose in chosen:
            # The search asks at any place along the row, not just at the parts' centres.
            view, pose = (
                examples.views[number],
                Pose(pose.zoom, pose.centre + pose.zoom * self._gap * rng.uniform(-0.5, 0.5)),
            )
            placements.append(perturbed(view, pose, settings, self._augmentation.stretch, rng))
        side = whole_blocks(settings.patch + 2 * settings.displacement + 2)
        firsts = np.full(len(chosen), -complex(side // 2, side // 2))
        planes = planes_of(
            render(placements, firsts, (side, side), settings.patch, self._augmentation, rng), len(chosen)
        )
        frame = np.arange(settings.samples) * len(chosen) // settings.samples
        x, y = side // 2 + rng.integers(
            -settings.displacement, settings.displacement + 1, (2, settings.samples)
        )
        levels = np.array([level for _, level, _ in chosen])[frame]
        targets = np.column_stack([levels, np.zeros(len(levels))]).astype(np.float32)
        samples = Samples(
            planes.ravel(),
            ((frame * PLANE_COUNT * side + y) * side + x)[:, None],
            targets,
            np.ones(len(levels), np.bool_),
        )
        grown = grow_tree(samples, bank_offsets(self._bank, side * side, side), settings, rng)
        classes = np.clip(levels + 1, 0, self._count + 1)
        # Every level weighs the same, so that leaves hold likelihoods and the rare ends are not lost.
        weights = 1 / np.maximum(np.bincount(classes, minlength=self._count + 2), 20)
        counts = np.zeros((self._count + 2, len(grown.is_split)))
        np.add.at(counts, (classes, grown.reached), weights[classes])
        counts = counts[:, None, ~grown.is_split]
        shares = np.rint(32 * counts / np.maximum(counts.sum(axis=0), 1e-12)).astype(np.int8)
        leaves = np.concatenate([np.ones_like(shares[:1]), shares]).T
        return [VotingTree(grown.is_split, grown.feature, grown.threshold, leaves)]

    def finish(self, rounds: list[list[VotingTree]]) -> LevelForest:
        return LevelForest(
            self.settings, pack_forest(self._bank, rounds, np.ones(self._count + 2, np.float32))
        )
