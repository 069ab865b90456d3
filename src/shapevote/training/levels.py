"""Training the forest that tells repeated parts apart."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, SequenceSettings
from shapevote.forest.features import bank_offsets, draw_bank
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.planes import BOX_WIDTHS, PLANE_COUNT
from shapevote.search.levels import LevelForest, frame_shape
from shapevote.training.crops import cut
from shapevote.training.examples import TrainingSet
from shapevote.training.frames import perturbed, planes_of, render
from shapevote.training.leaves import VotingTree, pack_forest

# The forest also learns places up to this many gaps before the first part and after the last.
_BEYOND = 4
# Every frame is cut off at each end, between these many gaps from its middle.
_CUTS = (0.3, 3.0)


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
        self._bank = _bank(settings, gap, np.random.default_rng(seed))
        self.round_cost = settings.samples + 100 * settings.frames
        zooms, centres = np.array(examples.poses).T
        # Frames stand as the whole row does, since a pelvis or a shoulder does not tilt with its vertebra.
        whole = np.unique(examples.wholes, return_inverse=True)[1]
        angles = np.angle(np.bincount(whole, zooms.real) + 1j * np.bincount(whole, zooms.imag))
        upright = zooms if settings.tilts else abs(zooms) * np.exp(1j * angles[whole])
        self._places = list(
            zip(range(len(zooms)), examples.parts.tolist(), map(Pose, upright, centres), strict=True)
        )
        for part, direction in ((0, -1), (self._count - 1, 1)):
            for number in np.flatnonzero(examples.parts == part).tolist():
                for distance in range(direction, direction * (_BEYOND + 1), direction):
                    centre = centres[number] + distance * zooms[number] * self._gap
                    if examples.views[number].holds(centre):
                        self._places.append(
                            (number, part + distance, Pose(complex(upright[number]), complex(centre)))
                        )

    def grow(self, tree: int) -> list[VotingTree]:
        settings, examples = self.settings, self._examples
        rng = np.random.default_rng([*self._seed, tree + 1])
        seen = examples.seen_by(tree, settings.trees)
        pool = [place for place in self._places if seen[place[0]]]
        chosen = [pool[number] for number in np.resize(rng.permutation(len(pool)), settings.frames)]
        # The search asks at any place along the row, not just at the parts' centres.
        placements, shifts = [], rng.uniform(-0.5, 0.5, len(chosen))
        for (number, _, (zoom, centre)), shift in zip(chosen, shifts.tolist(), strict=True):
            view, centre = examples.views[number], centre + zoom * self._gap * shift
            before, after = rng.uniform(*_CUTS, 2)
            view = cut(view, centre, zoom * self._gap, before, after, abs(zoom) / settings.frame_size)
            placements.append(perturbed(view, Pose(zoom, centre), settings, self._augmentation.stretch, rng))
        columns, rows = frame_shape(self._bank, settings.displacement // 2)
        firsts = np.full(len(chosen), -complex(columns // 2, rows // 2))
        planes = planes_of(
            render(placements, firsts, (rows, columns), settings.patch, self._augmentation, rng), len(chosen)
        )
        frame = np.arange(settings.samples) * len(chosen) // settings.samples
        reach = settings.displacement // 2
        x, y = (length // 2 + rng.integers(-reach, reach + 1, settings.samples) for length in (columns, rows))
        levels = np.array([level for _, level, _ in chosen])[frame]
        targets = np.column_stack([levels + shifts[frame], np.zeros(len(levels))]).astype(np.float32)
        samples = Samples(
            planes.ravel(),
            ((frame * PLANE_COUNT * rows + y) * columns + x)[:, None],
            targets,
            np.ones(len(levels), np.bool_),
        )
        grown = grow_tree(samples, bank_offsets(self._bank, rows * columns, columns), settings, rng)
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


def _bank(settings: SequenceSettings, gap: complex, rng: np.random.Generator) -> np.ndarray:
    """Features that read little along the row, or the trees would count from the image's edge."""
    bank = np.concatenate([draw_bank(settings.patch, settings.features, rng) for _ in range(2)])
    along = settings.along or 4 * abs(gap) * settings.frame_size + 7
    axis, halves = 2 if abs(gap.imag) >= abs(gap.real) else 1, np.array(BOX_WIDTHS)[bank[..., 0]] // 2
    # Each pair of boxes moves as one, to anywhere along the narrow view, and those that do not fit go.
    middles = bank[..., axis].mean(axis=1, keepdims=True)
    bank[..., axis] += np.rint(rng.uniform(-0.5, 0.5, middles.shape) * along - middles).astype(np.int8)
    fits = (abs(bank[..., axis].astype(int)) + halves <= max(along // 2, 3)).all(axis=1)
    return np.resize(bank[fits], (len(bank) // 2, 2, 3))
