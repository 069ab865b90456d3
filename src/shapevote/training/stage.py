"""Training one stage (Lindner 2015, section 3.3.1; Bromiley 2016, section 2.4)."""

from collections.abc import Sequence

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import to_complex, to_pairs
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, StageSettings
from shapevote.forest.features import bank_offsets
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.jit import kernel
from shapevote.forest.planes import BLOCK, PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.simd import load_word, prefetch
from shapevote.forest.vectors import load_floats, store
from shapevote.search.stage import Stage
from shapevote.training.examples import TrainingSet
from shapevote.training.frames import FRAME_BUDGET, perturbed, planes_of, render
from shapevote.training.groups import choose_groups, group_modes
from shapevote.training.leaves import VotingTree, fill_leaves, pack_forest
from shapevote.training.scratch import scratch


class StageTrainer:
    """Grows a stage in rounds that can run at once. Each renders fresh frames and adds a tree per voter."""

    def __init__(
        self, recipe: Recipe, settings: StageSettings, examples: TrainingSet, seed: tuple[int, ...]
    ) -> None:
        self.settings, self._examples, self._seed = settings, examples, seed
        self._augmentation = recipe.augmentation or Augmentation()
        self._groups = choose_groups(recipe, settings, examples.shape.mean)
        self._voted = np.unique(np.concatenate(self._groups))
        self._shapes = examples.aligned * settings.frame_size
        self._models = [group_modes(self._shapes[:, group]) for group in self._groups]
        self._bank = examples.draw_bank(settings, seed)
        self._units = np.full(
            max(len(modes) for modes, _ in self._models), max(0.25, settings.displacement / 24), np.float32
        )
        whole, widest = self._span(self._voted), np.max([self._span(group) for group in self._groups], axis=0)
        side = settings.patch + 2 * settings.search
        self._tiled = bool(len(self._groups) * np.prod(widest + side + BLOCK / 2) < np.prod(whole + side))
        self._tile_span = widest if self._tiled else whole
        for group in self._groups:
            if not examples.known[:, group].all(axis=1).any():
                names = ", ".join(recipe.points[point] for point in group)
                raise ShapevoteError(f"no example has all of these points, which share a group: {names}")

    def _span(self, points: Sequence[int] | np.ndarray) -> np.ndarray:
        """The greatest width and height that some points cover, which few examples understate."""
        usual, wide = np.percentile(np.ptp(to_pairs(self._shapes[:, points]), axis=1), [50, 98], axis=0)
        return np.ceil(wide + (wide - usual) * 8 / len(self._shapes))

    @property
    def round_cost(self) -> int:
        """Roughly, the microseconds that a round takes."""
        settings = self.settings
        area = (settings.frame_size + settings.patch + 2 * settings.displacement) ** 2
        return len(self._groups) * settings.samples // 2 + settings.frames * area // 300

    def grow(self, tree: int) -> list[VotingTree]:
        settings, examples = self.settings, self._examples
        rng = np.random.default_rng([*self._seed, tree + 1])
        chosen = examples.draw(settings.frames, tree, settings.trees, rng)
        placements = [
            perturbed(examples.views[n], examples.poses[n], settings, self._augmentation.stretch, rng)
            for n in chosen
        ]
        points = np.array(
            [place.to_frame(examples.points[n]) for n, place in zip(chosen, placements, strict=True)]
        )
        pairs = to_pairs(points[:, self._voted])
        low, high = pairs.min(axis=1), pairs.max(axis=1)
        margin = settings.patch // 2
        columns, rows = (
            whole_blocks(length + 2 * (margin + settings.displacement) + 2 + self._tiled * BLOCK)
            for length in np.percentile(high - low, 95, axis=0)
        )
        count = min(
            len(chosen), max(FRAME_BUDGET // ((4 if self._tiled else PLANE_COUNT) * rows * columns), 8)
        )
        firsts = ((low + high - (columns, rows)) / 2 + rng.random(low.shape))[:count] @ [1, 1j]
        points = points[:count] - firsts[:, None]
        size = settings.patch if settings.surroundings else settings.frame_size
        rendered = render(placements[:count], firsts, (rows, columns), size, self._augmentation, rng)
        if self._tiled:
            frames = scratch.take("frames", (count, rows, 4 * columns)).view(np.float32)
            for number, frame in enumerate(rendered):
                frames[number] = frame
        else:
            frames = planes_of(rendered, count)
        return [
            self._grow_voter(voter, frames, points, examples.known[chosen[:count]], rng)
            for voter in range(len(self._groups))
        ]

    def _grow_voter(
        self, voter: int, frames: np.ndarray, points: np.ndarray, known: np.ndarray, rng: np.random.Generator
    ) -> VotingTree:
        settings, group, (modes, deviations) = self.settings, self._groups[voter], self._models[voter]
        usable = np.flatnonzero(known[:, group].all(axis=1))
        # A point that is seldom labelled may be in none of this round's frames: its likeliest places serve.
        usable = usable if len(usable) else np.arange(len(frames))
        limits = np.array(
            [settings.displacement] * 2 + [*np.minimum(1.5 * deviations, settings.displacement / 2)], float
        )
        margin = settings.patch // 2
        pairs = to_pairs(points[usable][:, group])
        tiles, corners = self._tiles(frames, usable, pairs, settings.displacement + limits[2:].sum() / 2, rng)
        size = np.array(tiles.shape[:1:-1])
        steps = rng.random((settings.samples, len(modes)), np.float32)
        if settings.displacements == "triangular":
            steps = (steps + rng.random(steps.shape, np.float32)) / 2
        anchors = np.empty((settings.samples, max(map(len, self._groups))), np.int64)
        targets = np.zeros((settings.samples, len(self._units)), np.float32)
        _displace(
            to_complex(pairs - corners[:, None]),
            modes,
            limits,
            steps,
            int(size[1]),
            int(size[0]),
            margin,
            anchors,
            targets,
        )
        if settings.bootstrap:
            drawn = np.sort(rng.integers(settings.samples, size=settings.samples))
            anchors, targets = anchors[drawn], targets[drawn]
        samples = Samples(tiles.ravel(), anchors, targets, np.ones(settings.samples, np.bool_))
        grown = grow_tree(samples, bank_offsets(self._bank, size.prod(), size[0]), settings, rng)
        return fill_leaves(grown, samples, settings.voting, self._units)

    def _tiles(
        self,
        frames: np.ndarray,
        usable: np.ndarray,
        pairs: np.ndarray,
        reach: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The planes about one voter's points, packed for the grower, and their corners in the frames.

        A stage whose voters have tiles of their own prepares each as its search will.
        """
        low, high, room = pairs.min(axis=1), pairs.max(axis=1), np.array(frames.shape[:-3:-1])
        needed = (high - low).max(axis=0) + 2 * (self.settings.patch // 2 + reach) + 2
        size = np.minimum(
            [whole_blocks(needed[0]), whole_blocks(needed[1]) if self._tiled else int(needed[1])], room
        )
        # The blocks on which contrast is measured must not give away where the point lies.
        jitter = rng.uniform(-BLOCK / 2, BLOCK / 2, low.shape) * self._tiled
        corners = np.clip(np.rint((low + high - size + 1) / 2 + jitter), 0, room - size).astype(int)
        tiles = scratch.take("tiles", (len(usable), PLANE_COUNT, int(size[1]), int(size[0])))
        (_prepare_tiles if self._tiled else _copy_tiles)(frames, usable, corners, tiles)
        return tiles, corners

    def finish(self, rounds: list[list[VotingTree]]) -> Stage:
        members = np.full((len(self._groups), max(map(len, self._groups))), -1, np.int32)
        modes = np.zeros((len(members), len(self._units), members.shape[1]), np.complex128)
        for voter, (group, (own, _)) in enumerate(zip(self._groups, self._models, strict=True)):
            members[voter, : len(group)] = group
            modes[voter, : len(own), : len(group)] = own
        width, height = self._tile_span.astype(int).tolist()
        forest = pack_forest(self._bank, rounds, self._units)
        return Stage(self.settings, forest, members, modes, (width, height), self._tiled)


@kernel
def _displace(
    points: np.ndarray,
    modes: np.ndarray,
    limits: np.ndarray,
    steps: np.ndarray,
    rows: int,
    columns: int,
    margin: int,
    anchors: np.ndarray,
    targets: np.ndarray,
) -> None:
    """Move a group along its modes by `steps` (0 to 1 spans the limits), to whole pixels inside the frame.

    Fills in where the patches then lie, and the steps along the modes that lead back.
    """
    size = points.shape[1]
    for s in range(len(steps)):
        frame = s * len(points) // len(steps)
        for k in range(size):
            place = points[frame, k]
            for d in range(len(modes)):
                place += modes[d, k] * (limits[d] * (2 * steps[s, d] - 1))
            x = min(max(int(place.real + 0.5), margin), columns - 1 - margin)
            y = min(max(int(place.imag + 0.5), margin), rows - 1 - margin)
            anchors[s, k] = (frame * PLANE_COUNT * rows + y) * columns + x
            back_x, back_y = (points[frame, k].real - x) / size, (points[frame, k].imag - y) / size
            for d in range(len(modes)):
                targets[s, d] += back_x * modes[d, k].real + back_y * modes[d, k].imag
        for k in range(size, anchors.shape[1]):
            anchors[s, k] = anchors[s, k % size]


@kernel
def _prepare_tiles(frames: np.ndarray, chosen: np.ndarray, corners: np.ndarray, tiles: np.ndarray) -> None:
    _, _, height, width = tiles.shape
    tile, (_, rows, columns) = np.empty((height, width), np.float32), frames.shape
    for number in range(len(chosen)):
        start = (chosen[number] * rows + corners[number, 1]) * columns + corners[number, 0]
        for y in range(height):
            for x in range(0, width, BLOCK):
                store(tile, y * width + x, load_floats(frames, start + y * columns + x))
        fill_planes(tile, np.bool_(True), tiles[number].reshape(PLANE_COUNT, -1))


@kernel
def _copy_tiles(frames: np.ndarray, chosen: np.ndarray, corners: np.ndarray, tiles: np.ndarray) -> None:
    _, planes, rows, columns = frames.shape
    height, width = tiles.shape[2:]
    source, target, at = frames.ravel(), tiles.ravel().view(np.uint64), 0
    for number in range(len(chosen)):
        for plane in range(planes):
            start = ((chosen[number] * planes + plane) * rows + corners[number, 1]) * columns + corners[
                number, 0
            ]
            for _ in range(height):
                for x in range(0, width + 63, 64):
                    prefetch(source, start + rows * columns + x)
                for x in range(0, width, 8):
                    target[np.uint64(at)] = load_word(source, start + x)
                    at += 1
                start += columns
