"""Labelled examples, whose pixels are read only when they are needed."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.outline import Outline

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
    outlines : polygons or masks' borders, from which training makes points; `points` may then be (0, 2)
    accepted : (N,) which points are a model's suggestions that a person only accepted, if any. They can be
        learnt from, but they cannot show how far a model is out
    """

    name: str
    points: np.ndarray
    load: Callable[[], Image]
    object: str = ""
    person: str = ""
    outlines: tuple[Outline, ...] = ()
    accepted: np.ndarray | None = None

    def __post_init__(self) -> None:
        # Most labels are all a person's, and a copy with other points then needs no new mask.
        if self.accepted is not None and not self.accepted.any():
            object.__setattr__(self, "accepted", None)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples that all have the same points.

    `source` names them in error messages. `people_from_headers` means that nobody stated who is who.
    `problems` has a line for each damaged label file, whose image is left out.
    """

    examples: tuple[Example, ...]
    point_names: tuple[str, ...] | None = None
    source: str = "the data set"
    people_from_headers: bool = False
    problems: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "examples", tuple(self.examples) if isinstance(self.examples, Iterable) else (None,)
        )
        if not all(isinstance(each, Example) for each in self.examples):
            raise ShapevoteError("a Dataset is made of Examples; `read_dataset` makes one from a folder")
        for each in self.examples:
            if each.points is not None and np.shape(each.points)[1:] != (2,):
                raise ShapevoteError(f"{each.name}: its points must be an (N, 2) array of (x, y)")

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return iter(self.examples)

    @property
    def has_outlines(self) -> bool:
        return any(each.outlines for each in self)

    def with_people(self, pattern: str) -> "Dataset":
        """Take each example's person from its name: what a regular expression's groups, or all of it, match.

        The pattern is tried on the file name, then on the whole relative path. An example that it does not
        match keeps the person it had, and an empty pattern changes nothing.
        """
        try:
            compiled = re.compile(pattern)
        except re.error as error:
            raise ShapevoteError(
                f"the person pattern {pattern!r} is no regular expression: {error}"
            ) from error

        def person(example: Example) -> str:
            match = compiled.search(example.name.rpartition("/")[2]) or compiled.search(example.name)
            return (match and ("/".join(filter(None, match.groups())) or match[0])) or example.person

        examples = tuple(replace(each, person=person(each)) for each in self)
        return replace(self, examples=examples, people_from_headers=False)

    def with_default_people(self, pattern: str) -> "Dataset":
        """Apply a recipe's pattern, which yields to a person who was stated, but not to a header's id."""
        matched = self.with_people(pattern)
        if self.people_from_headers:
            return matched
        pairs = zip(self, matched, strict=True)
        return replace(self, examples=tuple(old if old.person else new for old, new in pairs))

    def folds(self, count: int, seed: int = 0) -> np.ndarray:
        """Give each example a fold from 0 to `count` - 1, keeping a person's examples together."""
        people, person = np.unique([each.person or each.name for each in self], return_inverse=True)
        return np.random.default_rng(seed).permutation(len(people))[person] % count
