"""Looking widely about a repeated part, to say which one it is, or that it is none."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.pose import Pose
from shapevote.core.settings import SequenceSettings
from shapevote.forest.planes import PLANE_COUNT, fill_planes, whole_blocks
from shapevote.forest.trees import Forest
from shapevote.search.column import STEPS, Column
from shapevote.search.level_forest import forest_odds
from shapevote.search.view import View

# No name counts as far below chance.
_LEAST_ODDS = 0.1
_END_PARTS = 2.7
# No place is on the row, or off it, by greater odds than one to this.
_SUREST = np.exp(-12)
# The row itself is read finely, this many pixels to each side. The rest gives coarse brightness and edges.
_FINE_REACH, _FINE_PLANE, _COARSE_PLANES = 15, 1, [2, 4, 5, 6, 7]


class Looks(NamedTuple):
    """How a column looks at each position.

    Attributes
    ----------
    names : (before, each part, after; positions) log odds against chance
    trust : how much those count there
    presence : the log odds that the position is on a row at all
    """

    names: np.ndarray
    trust: np.ndarray
    presence: np.ndarray


@dataclass(frozen=True, eq=False)
class Networks:
    """Networks of one hidden layer, one for each fold, whose scores are averaged.

    Each layer is (networks, inputs + 1, outputs) float16, with the biases last. The outputs are: before the
    first part, each part, after the last, and off the row.
    """

    hidden: np.ndarray
    output: np.ndarray

    def __post_init__(self) -> None:
        check_array("hidden layer", self.hidden, np.float16, (None, None, None))
        count, _, width = self.hidden.shape
        check_array("output layer", self.output, np.float16, (count, width + 1, None))
        if not (self.hidden.size and self.output.size):
            raise ValueError("a network is empty")

    @cached_property
    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        return self.hidden.astype(np.float32), self.output.astype(np.float32)

    def odds(self, clues: np.ndarray) -> np.ndarray:
        """(bands, outputs) probabilities."""
        hidden, output = self._layers
        active = np.maximum(centred(clues) @ hidden[:, :-1] + hidden[:, -1:], 0)
        return softmax((active @ output[:, :-1] + output[:, -1:]).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Levels:
    """Names the parts by its `networks`, or in an older model by its `forest`."""

    settings: SequenceSettings
    forest: Forest | None
    networks: Networks | None = None

    def __post_init__(self) -> None:
        if self.forest:
            is_whole = len(self.forest.sizes) == 1
        else:
            clues = read_clues(np.zeros(band_shape(self.settings), np.float32))
            is_whole = self.networks is not None and self.networks.hidden.shape[1] == len(clues) + 1
        if not is_whole:
            raise ValueError("what names the parts has the wrong shape")

    @property
    def part_count(self) -> int:
        if self.forest:
            return len(self.forest.units) - 2
        assert self.networks
        return self.networks.output.shape[2] - 3

    def along(self, view: View, column: Column, in_view: np.ndarray, gap: complex) -> Looks:
        """`gap` leads from one part to the next, in a part's own units."""
        positions, zooms = np.arange(len(in_view)), column.zooms
        probes = positions[in_view][:: STEPS // 2]
        if not self.settings.tilts:
            zooms = abs(zooms) * np.exp(1j * np.angle(zooms[in_view].sum()))
        odds = self._odds(view, list(map(Pose, zooms[probes], column.centres[probes])), gap).T
        odds, off_the_row = odds[:-1], odds[-1]
        presence = np.log((1 - off_the_row).clip(_SUREST) / off_the_row.clip(_SUREST))
        odds /= odds.sum(axis=0) + 1e-30
        # The ends are told by bones. What lies about the middle, such as a diaphragm, moves between people.
        from_end = np.minimum(np.arange(len(odds)), np.arange(len(odds))[::-1])
        trust = np.maximum(np.exp(-((from_end / _END_PARTS) ** 2)), self.settings.middle_weight) @ odds
        *names, trust, presence = (
            np.interp(positions, probes, each)
            for each in (*np.log(odds * len(odds) + _LEAST_ODDS), trust, presence)
        )
        return Looks(np.array(names), trust * in_view, presence)

    def _odds(self, view: View, poses: list[Pose], gap: complex) -> np.ndarray:
        """(poses, outputs), as `Networks` gives them. A forest takes every place to be on the row."""
        if self.forest:
            return np.pad(forest_odds(self.forest, self.settings, view, poses), ((0, 0), (0, 1)))
        assert self.networks
        (rows, columns), clues = band_shape(self.settings), []
        for zoom, centre in poses:
            pixel = zoom * gap / abs(gap) / 1j / self.settings.frame_size
            first = centre - pixel * complex(columns // 2, rows // 2)
            clues.append(read_clues(view.resample(first, pixel, pixel * 1j, rows, columns)))
        return self.networks.odds(np.array(clues)).astype(float)


def band_shape(settings: SequenceSettings) -> tuple[int, int]:
    """The rows and columns of the frame that is read, down which the row runs."""
    return whole_blocks(settings.along), whole_blocks(settings.patch)


def read_clues(band: np.ndarray) -> np.ndarray:
    """The bytes by which a band is named."""
    planes = np.empty((PLANE_COUNT, *band.shape), np.uint8)
    fill_planes(band, True, planes.reshape(PLANE_COUNT, -1))
    middle = band.shape[1] // 2
    fine = planes[_FINE_PLANE, 2::2, max(middle - _FINE_REACH, 0) : middle + _FINE_REACH + 1 : 2]
    return np.concatenate([fine.ravel(), planes[_COARSE_PLANES, 2::4, 2::4].ravel()])


def centred(clues: np.ndarray) -> np.ndarray:
    return (clues - np.float32(128)) / 32


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
