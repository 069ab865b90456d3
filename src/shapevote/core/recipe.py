"""A recipe: the anatomy, how to search for it, and what to measure."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from shapevote.core.errors import RecipeError
from shapevote.core.measures import POINT, CurvePoints, Measure, check_measures, plan_measures
from shapevote.core.settings import (
    Augmentation,
    DetectorSettings,
    PointRef,
    PolishSettings,
    ScreenSettings,
    SequenceSettings,
    Settings,
    StageSettings,
)

MAX_POINTS = 5000
SHAPE_VARIANCE = 0.98
"""The share of the labelled shapes' variance that a shape model keeps, unless its recipe asks for another."""
PIECE_MARK = "#"
"""Numbers the curves of a region that is in several pieces, as in `lungs#2`."""


class Curve(Settings, frozen=True):
    """Points that lie in order along an outline.

    With `sliding`, only the curve matters, and a point that has moved along it is no worse for that. With
    `to_edge`, it is the open part of a region that runs off the image.
    """

    points: Annotated[tuple[PointRef, ...], Meta(min_length=2)]
    name: str = ""
    closed: bool = False
    sliding: bool = False
    to_edge: bool = False

    def __post_init__(self) -> None:
        if self.closed and self.to_edge:
            raise ValueError("a curve is either `closed` or runs `to_edge`")

    @property
    def encloses(self) -> bool:
        """Whether it is the border of a region, which can be given as a mask."""
        return (self.closed or self.to_edge) and len(self.points) > 2


def region_of(curve_name: str) -> str:
    """A curve's name without the number of its piece."""
    region, mark, piece = curve_name.rpartition(PIECE_MARK)
    return region if mark and region and piece.isdigit() else curve_name


class Reference(Settings, frozen=True):
    """The length that errors are scaled by where images have no spacing: the mean over pairs of points."""

    pairs: Annotated[tuple[tuple[PointRef, PointRef], ...], Meta(min_length=1)]
    name: str = "reference length"
    length_mm: Annotated[float, Meta(gt=0)] | None = None


class Event(Settings, frozen=True):
    """In a video, a brief fall of a measure to `under` its usual value for that object, such as a blink."""

    name: Annotated[str, Meta(min_length=1)]
    measure: str
    under: Annotated[float, Meta(gt=0, lt=1)]
    longest_s: Annotated[float, Meta(gt=0, le=10)]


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
    size_mm: tuple[Annotated[float, Meta(gt=0)], float] | None = None
    person_pattern: str = ""
    reference: Reference | None = None
    curves: tuple[Curve, ...] = ()
    template: tuple[tuple[float, float], ...] = ()
    shape_variance: Annotated[float, Meta(ge=0.5, le=0.9999)] = SHAPE_VARIANCE
    augmentation: Augmentation | None = None
    detector: DetectorSettings | None = None
    sequence: SequenceSettings | None = None
    stages: tuple[StageSettings, ...] = ()
    screen: ScreenSettings | None = None
    polish: PolishSettings | None = None
    measures: tuple[Measure, ...] = ()
    events: tuple[Event, ...] = ()

    def __post_init__(self) -> None:
        try:
            self._check()
        except (TypeError, ValueError) as error:
            raise RecipeError(str(error)) from None

    def _check(self) -> None:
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
        if self.size_mm and not self.size_mm[0] < self.size_mm[1]:
            raise ValueError("`size_mm` must be the least and then the greatest")
        if self.screen and self.parts:
            raise ValueError("`screen` cannot go with `parts`")
        if self.sequence and not self.parts:
            raise ValueError("`sequence` needs `parts`")
        if self.sequence:
            Recipe(points=self.guide_points)._check_stages(self.sequence.guide, "sequence.guide")
        if self.template and len(self.template) != len(self.point_names):
            raise ValueError(f"`template` needs a place for each of the {len(self.point_names)} points")
        if self.points:
            self._check_references()

    def _check_references(self) -> None:
        self.indices((point for pair in self.mirror_pairs for point in pair), "mirror_pairs")
        for pair in self.reference.pairs if self.reference else ():
            self.indices(pair, "reference.pairs")
        for number, curve in enumerate(self.curves):
            self.indices(curve.points, f"curves[{number}].points")
        self._check_stages(self.stages, "stages")
        check_measures(self.measures, self.points, self.parts, self.curve_points)
        for number, event in enumerate(self.events):
            if event.measure not in self._shown_measures():
                raise ValueError(f"`events[{number}].measure` names {event.measure!r}, which is not reported")

    def _shown_measures(self) -> list[str]:
        steps = plan_measures(self.measures, self.points, self.parts, self.curve_points)
        return [step.name for step in steps if step.kind != POINT and not step.measure.hidden]

    def _check_stages(self, stages: tuple[StageSettings, ...], key: str) -> None:
        for number, stage in enumerate(stages):
            own = f"{key}[{number}]"
            count = len(self.indices(stage.points, f"{own}.points") or self.points)
            for group in stage.groups:
                self.indices(group, f"{own}.groups")
            if stage.surroundings and (
                len(stage.points) != 1 or not all(each.surroundings for each in stages[:number])
            ):
                raise ValueError(f"`{own}.surroundings` is for the first stages, each with one of `points`")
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
    def curve_points(self) -> tuple[CurvePoints, ...]:
        """The curves of one part. A curve with no name is called after its place, as `curve_1`."""
        return tuple(
            CurvePoints(
                curve.name or f"curve_{number}",
                tuple(self.indices(curve.points)),
                curve.closed,
                curve.to_edge,
            )
            for number, curve in enumerate(self.curves, 1)
        )

    @property
    def named_curves(self) -> list[tuple[str, list[int], Curve]]:
        """Each curve of each part, as (its name, positions in `point_names`, its settings)."""
        curves = list(zip(self.curve_points, self.curves, strict=True)) if self.points else []
        return [
            (
                f"{part}.{own.name}" if part else own.name,
                [at * len(self.points) + n for n in own.points],
                curve,
            )
            for at, part in enumerate(self.parts or [""])
            for own, curve in curves
        ]

    @property
    def outlines(self) -> list[tuple[list[int], bool]]:
        """Each curve of each part, as (positions in `point_names`, whether it is closed)."""
        return [(indices, curve.closed) for _, indices, curve in self.named_curves]

    @property
    def sliding_curves(self) -> list[tuple[list[int], bool]]:
        """Those of `outlines` whose points slide along them."""
        return [(indices, curve.closed) for _, indices, curve in self.named_curves if curve.sliding]

    @property
    def regions(self) -> list[str]:
        """The names of the masks that its curves enclose."""
        return list(dict.fromkeys(region_of(name) for name, _, curve in self.named_curves if curve.encloses))
