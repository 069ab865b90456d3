"""A recipe: the anatomy, how to search for it, and what to measure."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from shapevote.core.measures import Measure, check_measures
from shapevote.core.settings import (
    Augmentation,
    DetectorSettings,
    PointRef,
    SequenceSettings,
    Settings,
    StageSettings,
)

MAX_POINTS = 5000


class Curve(Settings, frozen=True):
    """Points that lie in order along an outline."""

    points: Annotated[tuple[PointRef, ...], Meta(min_length=2)]
    name: str = ""
    closed: bool = False


class Reference(Settings, frozen=True):
    """The length that errors are scaled by where images have no spacing: the mean over pairs of points."""

    pairs: Annotated[tuple[tuple[PointRef, PointRef], ...], Meta(min_length=1)]
    name: str = "reference length"
    length_mm: Annotated[float, Meta(gt=0)] | None = None


class Recipe(Settings, frozen=True):
    """Everything that is particular to one anatomy. Training chooses whatever is left out.

    With `parts`, such as the vertebrae of a spine, every other key describes one part. The model's points are
    then the first part's, the second part's and so on, named ``part.point``.
    """

    name: str = ""
    description: str = ""
    terms: str = ""
    credit: str = ""
    simulated: bool = False
    points: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    symmetry: Literal["auto", "symmetric", "asymmetric"] = "auto"
    mirror_pairs: tuple[tuple[PointRef, PointRef], ...] = ()
    paired: bool = False
    person_pattern: str = ""
    reference: Reference | None = None
    curves: tuple[Curve, ...] = ()
    augmentation: Augmentation | None = None
    detector: DetectorSettings | None = None
    sequence: SequenceSettings | None = None
    stages: tuple[StageSettings, ...] = ()
    measures: tuple[Measure, ...] = ()

    def __post_init__(self) -> None:
        for key, names in (("points", self.points), ("parts", self.parts)):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            if repeated:
                raise ValueError(f"`{key}` holds {repeated[0]!r} twice")
        if len(self.points) * max(len(self.parts), 1) > MAX_POINTS:
            raise ValueError(f"`points` is over the limit of {MAX_POINTS}")
        if len(self.parts) == 1 or (self.parts and self.paired):
            raise ValueError("`parts` needs two or more names, and cannot go with `paired`")
        if self.mirror_pairs and self.symmetry == "asymmetric":
            raise ValueError("`mirror_pairs` is for symmetric objects, but `symmetry` is asymmetric")
        if self.sequence and not self.parts:
            raise ValueError("`sequence` needs `parts`")
        if self.sequence:
            Recipe(points=self.guide_points)._check_stages(self.sequence.guide, "sequence.guide")
        if self.points:
            self._check_references()

    def _check_references(self) -> None:
        self.indices((point for pair in self.mirror_pairs for point in pair), "mirror_pairs")
        for pair in self.reference.pairs if self.reference else ():
            self.indices(pair, "reference.pairs")
        for number, curve in enumerate(self.curves):
            self.indices(curve.points, f"curves[{number}].points")
        self._check_stages(self.stages, "stages")
        check_measures(self.measures, self.points, self.parts)

    def _check_stages(self, stages: tuple[StageSettings, ...], key: str) -> None:
        for number, stage in enumerate(stages):
            own = f"{key}[{number}]"
            count = len(self.indices(stage.points, f"{own}.points") or self.points)
            for group in stage.groups:
                self.indices(group, f"{own}.groups")
            if stage.group_size > count:
                raise ValueError(f"`{own}.group_size` is more than the {count} points to group")
            if number == len(stages) - 1 and count < len(self.points):
                raise ValueError(f"`{own}.points`: the last stage must vote for every point")

    def indices(self, references: Iterable[PointRef], key: str = "points") -> list[int]:
        """Turn names or numbers into positions in `points`."""
        known: dict[PointRef, int] = {number: number for number in range(len(self.points))}
        known.update({name: number for number, name in enumerate(self.points)})
        try:
            found = [known[reference] for reference in references]
        except KeyError as error:
            raise ValueError(f"`{key}` names the unknown point {error.args[0]!r}") from None
        if len(set(found)) < len(found):
            raise ValueError(f"`{key}` names a point twice")
        return found

    @property
    def point_names(self) -> tuple[str, ...]:
        """The names of all the model's points, in order."""
        return tuple(f"{part}.{point}" for part in self.parts for point in self.points) or self.points

    @property
    def guide_points(self) -> tuple[str, ...]:
        """The names of the guide's points, of which each part has two."""
        return tuple(map(str, range(2 * len(self.parts))))

    @property
    def outlines(self) -> list[tuple[list[int], bool]]:
        """Each curve of each part, as (positions in `point_names`, whether it is closed)."""
        return [
            ([part * len(self.points) + point for point in self.indices(curve.points)], curve.closed)
            for part in range(max(len(self.parts), 1))
            for curve in self.curves
        ]
