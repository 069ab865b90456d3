"""Training the Hough forest."""

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, DetectorSettings
from shapevote.forest.features import bank_offsets
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.planes import PLANE_COUNT, whole_blocks
from shapevote.search.detector import ZOOM_UNITS, Detector
from shapevote.training.clutter import Clutter
from shapevote.training.examples import TrainingSet
from shapevote.training.frames import Placement, perturbed, planes_of, render
from shapevote.training.leaves import VotingTree, fill_leaves, pack_forest


class DetectorTrainer:
    """Grows the detector, a tree to a round.

    Background comes from the training images themselves. Turned on their side or head, they hold no upright
    object, labelled or not. Seen far too near or far, the labelled object is no match either. Places away
    from it serve only where the recipe says that an image holds just one.
    """

    def __init__(
        self, recipe: Recipe, settings: DetectorSettings, examples: TrainingSet, seed: tuple[int, ...]
    ) -> None:
        self.settings, self._examples, self._seed = settings, examples, seed
        self._augmentation = recipe.augmentation or Augmentation()
        self._alone = settings.only_object and not recipe.paired
        self._mirrors = recipe.symmetry == "asymmetric"
        self._bank = examples.draw_bank(settings, seed)
        self._units = np.full(
            4,
            max(0.25, settings.displacement / 100, np.radians(settings.angle) * ZOOM_UNITS / 120),
            np.float32,
        )
        self.round_cost = settings.samples + 80 * settings.frames

    def grow(self, tree: int) -> list[VotingTree]:
        settings, examples = self.settings, self._examples
        rng = np.random.default_rng([*self._seed, tree + 1])
        chosen = examples.draw(settings.frames, tree, settings.trees, rng)
        is_object = np.arange(len(chosen)) % 2 == 0
        rng.shuffle(chosen)
        placements = [
            perturbed(examples.views[n], examples.poses[n], settings, self._augmentation.stretch, rng)
            if wanted
            else self._background(n, rng)
            for n, wanted in zip(chosen, is_object, strict=True)
        ]
        margin = settings.patch // 2
        side = whole_blocks(2 * (margin + settings.displacement + 4))
        firsts = (rng.uniform(-3, 3, (len(chosen), 2)) - side / 2) @ [1, 1j]
        shown = (
            self._cluttered(placements, is_object, side, rng) if self._augmentation.clutter else placements
        )
        size = settings.patch if settings.surroundings else settings.frame_size
        planes = planes_of(render(shown, firsts, (side, side), size, self._augmentation, rng), len(chosen))
        frame = np.arange(settings.samples) * len(chosen) // settings.samples
        places = -firsts[frame] + rng.uniform(-1, 1, (settings.samples, 2)) @ [1, 1j] * (
            settings.displacement + 0.5
        )
        x, y = (
            np.clip(np.rint(axis), margin, side - 1 - margin).astype(np.int64)
            for axis in (places.real, places.imag)
        )
        pixels = np.array([(place.across - 1j * place.down) / 2 for place in placements])
        zooms = (
            np.log(np.array([examples.poses[n].zoom for n in chosen]) / (pixels * settings.frame_size))
            * ZOOM_UNITS
        )
        back = -firsts[frame] - (x + 1j * y)
        targets = np.stack([back.real, back.imag, zooms.real[frame], zooms.imag[frame]], axis=1).astype(
            np.float32
        )
        anchors = ((frame * PLANE_COUNT * side + y) * side + x)[:, None]
        samples = Samples(planes.ravel(), anchors, targets, is_object[frame])
        grown = grow_tree(samples, bank_offsets(self._bank, side * side, side), settings, rng)
        return [fill_leaves(grown, samples, "hough", self._units)]

    def finish(self, rounds: list[list[VotingTree]]) -> Detector:
        examples = self._examples
        shares = [
            abs(pose.zoom) / view.longer_side
            for pose, view in zip(examples.poses, examples.views, strict=True)
        ]
        low, high = np.clip(np.percentile(shares, [2, 98]), 0.002, 6).tolist()
        least, greatest = self.settings.sizes or (
            max(low / 4, min(low / 1.5, 0.04), 0.002),
            max(high * 1.3, min(3 * high, 1.0)),
        )
        low, high = self.settings.usual_sizes or (low, high)
        usual = (min(max(low, least), greatest), min(max(high, least), greatest))
        return Detector(self.settings, pack_forest(self._bank, rounds, self._units), (least, greatest), usual)

    def _cluttered(
        self, placements: list[Placement], is_object: np.ndarray, side: int, rng: np.random.Generator
    ) -> list[Placement]:
        """Clutter replaces some of the background, and surrounds both kinds, so that its edge is no clue."""
        clutter, share, shown = Clutter(side + 8, rng), self._augmentation.clutter, list(placements)
        for number, (replaced, surrounded) in enumerate(rng.random((len(shown), 2)) < share):
            if replaced and not is_object[number]:
                shown[number] = clutter.alone()
            elif surrounded:
                shown[number] = clutter.about(shown[number], self.settings.frame_size)
        return shown

    def _background(self, number: int, rng: np.random.Generator) -> Placement:
        settings, view, pose = self.settings, self._examples.views[number], self._examples.poses[number]
        kind, x, y, size, turn = rng.uniform(-1, 1, 5).tolist()
        anywhere = view.centre + complex(x * view.size.real, y * view.size.imag) / 2
        far = abs(anywhere - pose.centre) * settings.frame_size > abs(pose.zoom) * 3 * settings.displacement
        if kind < -0.4:
            wrong = Pose(
                pose.zoom * np.exp(np.sign(size) * (2.5 * settings.scale + 0.7 * abs(size))), pose.centre
            )
        elif kind < -0.25 and self._mirrors and (settings.surroundings or not self._examples.shape.anchored):
            view, wrong = view.flipped(), Pose(pose.zoom.conjugate(), -pose.centre.conjugate())
        elif kind < 0.25 and self._mirrors and settings.surroundings:
            # In the mirror image, a look-alike may lie just where the object does.
            place = pose.centre - view.centre + view.longer_side * complex(x, y) / 8
            view, wrong = view.flipped(), Pose(pose.zoom, view.flipped().centre + place)
        elif self._alone and far and kind < 0.6:
            wrong = Pose(pose.zoom * np.exp(0.8 * size - 0.3), anywhere)
        else:
            least = min(np.radians(2 * settings.angle + 35), np.pi)
            wrong = Pose(
                pose.zoom * np.exp(0.9 * size - 0.5 + 1j * (np.pi + turn * (np.pi - least))), anywhere
            )
        return perturbed(view, wrong, settings, self._augmentation.stretch, rng)
