"""Labelled examples, whose pixels are read only when they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shapevote.core.image import Image

SIDES = ("left", "right")
"""The objects of a pair, named by their side of the image."""


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled object.

    Attributes
    ----------
    name : the image's name, as in a table's `image` column
    points : (N, 2) array of (x, y), NaN where missing
    load : reads the image
    object : tells apart several objects in one image, and is otherwise empty
    person : examples that share it stay in one fold; empty means that only the image is shared
    """

    name: str
    points: np.ndarray
    load: Callable[[], Image]
    object: str = ""
    person: str = ""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples that all have the same points. `source` names them in error messages."""

    examples: tuple[Example, ...]
    point_names: tuple[str, ...] | None = None
    source: str = "the data set"

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    def folds(self, count: int, seed: int = 0) -> np.ndarray:
        """Give each example a fold from 0 to `count` - 1, keeping a person's examples together."""
        people, person = np.unique([each.person or each.name for each in self], return_inverse=True)
        return np.random.default_rng(seed).permutation(len(people))[person] % count
