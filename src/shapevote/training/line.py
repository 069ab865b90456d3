"""Training the forest that finds the line of a row of parts."""

from dataclasses import replace

import numpy as np

from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, DetectorSettings
from shapevote.forest.features import bank_offsets, draw_bank
from shapevote.forest.grow import Samples, grow_tree
from shapevote.forest.planes import PLANE_COUNT, whole_blocks
from shapevote.search.detector import ZOOM_UNITS
from shapevote.search.line import LineForest
from shapevote.training.crops import cut
from shapevote.training.examples import TrainingSet
from shapevote.training.frames import Placement, perturbed, planes_of, render
from shapevote.training.leaves import VotingTree, fill_leaves, pack_forest
from shapevote.training.rehearsal import evenly
from shapevote.training.trials import unseen_trees

# Of the frames, these shares show a row, and these show a negative of one. The rest are other background.
_ROWS, _NEGATIVES = 0.7, 0.03
# Sizes are swept from this share of training's, as on a longer film, up to so few parts in view.
_SMALLER, _FEWEST_PARTS = 0.5, 7


class LineTrainer:
    """Grows the line forest, a tree to a round.

    Background is whatever lies beside the row, and the row itself turned, mirrored, negative or far too
    large or small.
    """

    def __init__(
        self,
        recipe: Recipe,
        settings: DetectorSettings,
        examples: TrainingSet,
        gap: complex,
        seed: tuple[int, ...],
    ) -> None:
        self.settings, self._examples, self._gap, self._seed = settings, examples, gap, seed
        self._augmentation = recipe.augmentation or Augmentation()
        self._mirrors = recipe.symmetry == "asymmetric"
        self._bank = draw_bank(settings.patch, settings.features, np.random.default_rng(seed))
        self._units = np.full(4, max(0.25, settings.displacement / 100), np.float32)
        self.round_cost = settings.samples + 100 * settings.frames
        self._zooms, self._centres = np.array(examples.poses).T
        # Each part with its labelled neighbours, or with itself in place of one that it lacks.
        numbers = np.arange(len(self._zooms))
        linked = (np.diff(examples.wholes) == 0) & (np.diff(examples.parts) == 1)
        self._previous, self._next = numbers - np.r_[False, linked], numbers + np.r_[linked, False]
        # A sweep has one size for the whole row, though its parts differ.
        logs, whole = np.log(abs(self._zooms)), np.unique(examples.wholes, return_inverse=True)[1]
        self._sizes = np.exp(np.bincount(whole, logs) / np.bincount(whole))[whole]

    def grow(self, tree: int) -> list[VotingTree]:
        settings, examples = self.settings, self._examples
        rng = np.random.default_rng([*self._seed, tree + 1])
        chosen, kinds = examples.draw(settings.frames, tree, settings.trees, rng), rng.random(settings.frames)
        placements = [
            self._place(n, kind < _ROWS + _NEGATIVES, rng) for n, kind in zip(chosen, kinds, strict=True)
        ]
        margin, half_gap = settings.patch // 2, abs(self._gap) * settings.frame_size / 2
        rows = whole_blocks(2 * (margin + half_gap + 2))
        columns = whole_blocks(2 * (margin + 2 * settings.displacement + 2))
        # Some frames lie well to one side, to learn what is not the line.
        aside = rng.uniform(-5, 5, len(chosen)) * settings.displacement * (rng.random(len(chosen)) < 0.35)
        widths = [
            abs(each.view.size.real * self._gap.imag) + abs(each.view.size.imag * self._gap.real)
            for each in placements
        ]
        anywhere = (
            rng.uniform(-0.6, 0.6, len(chosen))
            * widths
            / np.abs([each.across * self._gap for each in placements])
        )
        aside = np.where(rng.random(len(chosen)) < 0.3, anywhere, aside)
        firsts = aside + (rng.uniform(-2, 2, (len(chosen), 2)) - (columns / 2, rows / 2)) @ [1, 1j]
        frames = render(placements, firsts, (rows, columns), settings.patch, self._augmentation, rng)
        is_negative = (kinds >= _ROWS) & (kinds < _ROWS + _NEGATIVES)
        shown = (-frame if negative else frame for frame, negative in zip(frames, is_negative, strict=True))
        planes = planes_of(shown, len(chosen))
        frame = np.arange(settings.samples) * len(chosen) // settings.samples
        x, y = (rng.integers(margin, length - margin, settings.samples) for length in (columns, rows))
        targets = self._targets(chosen, placements, frame, firsts[frame] + x + 1j * y)
        is_near = np.hypot(*targets[:, :2].T) <= settings.displacement
        anchors = ((frame * PLANE_COUNT * rows + y) * columns + x)[:, None]
        samples = Samples(planes.ravel(), anchors, targets, is_near & (kinds < _ROWS)[frame])
        grown = grow_tree(samples, bank_offsets(self._bank, rows * columns, columns), settings, rng)
        return [fill_leaves(grown, samples, "hough", self._units)]

    def finish(self, rounds: list[list[VotingTree]]) -> LineForest:
        examples = self._examples
        least = float(
            np.clip(
                _SMALLER * np.median(self._sizes / [view.longer_side for view in examples.views]), 0.002, 10
            )
        )
        sizes = least, min(max(least, 1 / (_FEWEST_PARTS * abs(self._gap))), 10)
        forest = pack_forest(self._bank, rounds, self._units)
        line = LineForest(self.settings, forest, self.settings.sizes or sizes, 1.0)
        return replace(line, usual=float(np.median([self._strength(line, n) for n in self._some()])) + 1e-6)

    def _some(self) -> list[int]:
        return list(evenly(np.flatnonzero(self._examples.originals), 60))

    def _strength(self, line: LineForest, number: int) -> float:
        """The votes at one part, by trees that never saw it."""
        line = replace(line, forest=unseen_trees(line.forest, self._examples.folds[number]))
        cells, frame = line.votes(self._examples.views[number], self._sizes[number], self._gap)
        cell = complex(frame.remove(self._centres[number]))
        row, column = max(round(cell.imag), 1), max(round(cell.real), 1)
        return float(line.strengths(cells)[row - 1 : row + 2, column - 1 : column + 2].max(initial=0))

    def _place(self, number: int, is_row: bool, rng: np.random.Generator) -> Placement:
        settings, view, centre = self.settings, self._examples.views[number], self._centres[number]
        zoom = self._sizes[number] * self._gap / abs(self._gap) / 1j
        kind, size, turn = rng.uniform(-1, 1, 3).tolist()
        before, after = rng.uniform(0.3, 3 * settings.patch / settings.frame_size, 2).tolist()
        view = cut(
            view, centre, self._sizes[number] * self._gap, before, after, abs(zoom) / settings.frame_size / 3
        )
        if not is_row and kind < 0.0:
            zoom *= np.exp(np.sign(size) * (2.2 * settings.scale + 1.1 * abs(size)))
        elif not is_row and kind < 0.4 and self._mirrors:
            view, centre = view.flipped(), -centre.conjugate()
        elif not is_row:
            zoom *= np.exp(0.7 * size) * 1j ** (2 + round(1.5 * turn))
        return perturbed(view, Pose(zoom, centre), settings, self._augmentation.stretch, rng)

    def _targets(
        self, chosen: np.ndarray, placements: list[Placement], frame: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """For each sample: the step to the line, and the log of a part's zoom there against the frame's."""
        trio = np.column_stack([self._previous[chosen], chosen, self._next[chosen]])
        before, centre, after = np.array(
            [place.to_frame(centres) for place, centres in zip(placements, self._centres[trio], strict=True)]
        )[frame].T
        heading = np.exp(1j * np.angle(after - before + 1e-6j))
        steps = 1j * heading * ((centre - places) / heading).imag
        pixels = np.array([(place.across - 1j * place.down) / 2 for place in placements])
        upright = self._gap / abs(self._gap) / 1j
        zooms = np.log(self._zooms[trio].mean(axis=1) * upright / (pixels * self.settings.frame_size))
        zooms = zooms[frame] * ZOOM_UNITS
        return np.stack([steps.real, steps.imag, zooms.real, zooms.imag], axis=1).astype(np.float32)
