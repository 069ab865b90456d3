"""Training the networks that tell repeated parts apart."""

from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as amend

from shapevote.core.pose import Pose
from shapevote.core.recipe import Recipe
from shapevote.core.settings import Augmentation, SequenceSettings
from shapevote.search.levels import Levels, Networks, band_shape, read_clues
from shapevote.training.crops import cut
from shapevote.training.examples import FOLDS, TrainingSet
from shapevote.training.frames import Placement, perturbed, render
from shapevote.training.jobs import Jobs
from shapevote.training.network import train_network

# Places up to this many gaps before the first part and after the last are learnt too.
_BEYOND = 4
# Every band is cut off at each end, between these many gaps from its middle.
_CUTS = (0.3, 3.0)
# The ends count the most in a search, so they are drawn the most. The middle has this share of their odds.
_END_PARTS, _MIDDLE_ODDS, _BEYOND_ODDS = 3.5, 0.3, 0.6
# This share of the bands are not on a row. Those beside it lie at least this many part sizes away.
_OFF_THE_ROW, _ASIDE = 0.2, 0.7
# By about this share of a part's size, a search's line misses the parts' centres.
_LINE_ERROR = 0.08
_BANDS_AT_ONCE = 1000


class _Place(NamedTuple):
    """A place on the row of the example `number`. Its `level` may lie beyond the parts."""

    number: int
    level: int
    pose: Pose


def train_levels(
    recipe: Recipe, examples: TrainingSet, gap: complex, seed: tuple[int, ...], jobs: Jobs, share: float
) -> Levels:
    """Train a network without each fold. `gap` leads from one part to the next."""
    assert recipe.sequence
    settings = recipe.sequence
    settings = amend(
        settings, along=settings.along or min(round(4 * abs(gap) * settings.frame_size + 7), 127)
    )
    bands = _Bands(recipe, settings, examples, gap)
    draws = [partial(bands.draw, (*seed, first)) for first in range(0, settings.samples, _BANDS_AT_ONCE)]
    clues, classes, folds = map(
        np.concatenate, zip(*jobs.run("reading parts", share / 2, draws), strict=True)
    )
    others = (np.flatnonzero((folds != fold) | (folds == fold).all()) for fold in range(FOLDS))
    trainings = [
        partial(train_network, clues, classes, len(recipe.parts) + 3, usable, (*seed, fold, 1))
        for fold, usable in enumerate(others)
    ]
    layers = zip(*jobs.run("naming parts", share / 2, trainings), strict=True)
    return Levels(settings, None, Networks(*map(np.array, layers)))


def unseen_levels(levels: Levels, fold: int) -> Levels:
    """Only the network that never saw a fold."""
    assert levels.networks
    own = slice(fold, fold + 1)
    return Levels(levels.settings, None, Networks(levels.networks.hidden[own], levels.networks.output[own]))


class _Bands:
    """Draws bands across the row, and others that are beside it, turned, negative or far from its size."""

    def __init__(
        self, recipe: Recipe, settings: SequenceSettings, examples: TrainingSet, gap: complex
    ) -> None:
        self._settings, self._examples, self._gap = settings, examples, gap
        self._count, self._augmentation = len(recipe.parts), recipe.augmentation or Augmentation()
        zooms, centres = np.array(examples.poses).T
        # Bands stand as the whole row does, since a pelvis or a shoulder does not tilt with its vertebra.
        whole = np.unique(examples.wholes, return_inverse=True)[1]
        angles = np.angle(np.bincount(whole, zooms.real) + 1j * np.bincount(whole, zooms.imag))
        upright = zooms if settings.tilts else abs(zooms) * np.exp(1j * angles[whole])
        self._places = []
        for number, part in enumerate(examples.parts.tolist()):
            for distance in range(-_BEYOND * (part == 0), _BEYOND * (part == self._count - 1) + 1):
                centre = complex(centres[number] + distance * zooms[number] * gap)
                if not distance or examples.views[number].holds(np.array(centre)):
                    self._places.append(_Place(number, part + distance, Pose(upright[number], centre)))
        levels = np.array([place.level for place in self._places])
        from_end = np.minimum(levels + 1, self._count - levels)
        odds = np.maximum(np.exp(-((from_end / _END_PARTS) ** 2)), _MIDDLE_ODDS)
        odds[from_end < 0] = _BEYOND_ODDS
        self._odds = odds / odds.sum()

    def draw(self, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some bands' clues, classes and folds."""
        rng, (rows, columns) = np.random.default_rng(seed), band_shape(self._settings)
        places = [self._places[n] for n in rng.choice(len(self._places), _BANDS_AT_ONCE, p=self._odds)]
        is_off, is_negative = rng.random((2, len(places))) < [[_OFF_THE_ROW], [0.15]]
        is_negative &= is_off
        placements = [
            self._place(place, is_astray, rng)
            for place, is_astray in zip(places, is_off & ~is_negative, strict=True)
        ]
        firsts = np.full(len(places), -complex(columns // 2, rows // 2))
        bands = render(placements, firsts, (rows, columns), self._settings.patch, self._augmentation, rng)
        clues = [read_clues(-band if own else band) for band, own in zip(bands, is_negative, strict=True)]
        names = np.clip([place.level + 1 for place in places], 0, self._count + 1)
        folds = self._examples.folds[[place.number for place in places]]
        return np.array(clues), np.where(is_off, self._count + 2, names), folds

    def _place(self, place: _Place, is_astray: bool, rng: np.random.Generator) -> Placement:
        view, (zoom, centre) = self._examples.views[place.number], place.pose
        onward, zoom = zoom * self._gap, zoom * self._gap / abs(self._gap) / 1j
        # The search asks at any place along the row, not just at the parts' centres.
        centre += onward * rng.uniform(-0.5, 0.5) + zoom * rng.normal(0, _LINE_ERROR)
        before, after = rng.uniform(*_CUTS, 2).tolist()
        kind, amount = rng.uniform(-1, 1, 2).tolist()
        if is_astray and kind < 0.3:
            # The band's middle stays on the picture, or its blankness would give it away.
            sides = centre + zoom * np.sign(amount) * np.linspace(_ASIDE, 6, 20)
            centre = complex(rng.choice(sides[view.holds(sides) | (sides == sides[0])]))
        view = cut(view, centre, onward, before, after, abs(zoom) / self._settings.frame_size / 2)
        if is_astray and kind >= 0.6:
            zoom *= 1j ** (2 + round(1.5 * amount))
        elif is_astray and kind >= 0.3:
            zoom *= np.exp(np.sign(amount) * (0.6 + 0.6 * abs(amount)))
        return perturbed(view, Pose(zoom, centre), self._settings, self._augmentation.stretch, rng)
