"""The measurements that a recipe can declare, and their expansion into steps that can be computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from shapevote.core.settings import PointRef, Settings

MAX_STEPS = 20_000
MAX_PAIRED_PARTS = 100

POINT, LENGTH, ANGLE, RATIO, GRADE = "point", "length", "angle", "ratio", "grade"
AREA, CURVE = "area", "curve"

# Each operation's fewest and most operands, and what it gives. None means that it works on other measures.
_OPERATIONS: dict[str, tuple[int, int | None, str | None]] = {
    "midpoint": (2, None, POINT),
    "circle_centre": (3, None, POINT),
    "circle_radius": (3, None, LENGTH),
    "distance": (2, 2, LENGTH),
    "path": (2, None, LENGTH),
    "to_line": (3, 3, LENGTH),
    "extent": (1, None, LENGTH),
    "gap": (2, 2, LENGTH),
    "area": (1, None, AREA),
    "angle": (3, 4, ANGLE),
    "greatest_angle": (4, 4, ANGLE),
    "sum": (1, None, None),
    "difference": (2, 2, None),
    "ratio": (2, 2, None),
    "least": (1, None, None),
    "greatest": (1, None, None),
    "grade": (1, 1, None),
}
_THRESHOLDS = ("at_least", "over", "at_most", "under")
_OPTIONS = {
    "towards": ("angle", "to_line"),
    "along": ("extent",),
    "image_axis": ("extent",),
    "before": ("greatest_angle",),
    "after": ("greatest_angle",),
    "within_curve": ("greatest_angle",),
    "skip_missing": ("least", "greatest", "greatest_angle"),
} | dict.fromkeys(_THRESHOLDS, ("grade",))
_SETS = ("sum", "least", "greatest")
# In these a curve or a stretch stands for its points. In the next it stands for the smooth line through them.
_ON_POINTS_OF_CURVES = ("midpoint", "circle_centre", "circle_radius")
_ON_CURVES = ("path", "extent", "gap", "area")
_NEIGHBOURS = {"previous": -1, "next": 1}


class CurvePoints(NamedTuple):
    """A curve that measures may name, with the positions of its points."""

    name: str
    points: tuple[int, ...]
    closed: bool
    to_edge: bool = False


class Measure(Settings, frozen=True):
    """A name and exactly one operation, on points or on measures declared earlier.

    docs/measurements.md describes each key.
    """

    name: str
    midpoint: tuple[PointRef, ...] = ()
    circle_centre: tuple[PointRef, ...] = ()
    circle_radius: tuple[PointRef, ...] = ()
    distance: tuple[PointRef, ...] = ()
    path: tuple[PointRef, ...] = ()
    to_line: tuple[PointRef, ...] = ()
    extent: tuple[PointRef, ...] = ()
    along: tuple[PointRef, ...] = ()
    image_axis: bool = False
    gap: tuple[PointRef, ...] = ()
    area: tuple[PointRef, ...] = ()
    angle: tuple[PointRef, ...] = ()
    towards: PointRef | None = None
    greatest_angle: tuple[PointRef, ...] = ()
    before: str = ""
    after: str = ""
    within_curve: float = 0.0
    sum: tuple[str | float, ...] = ()
    difference: tuple[str | float, ...] = ()
    ratio: tuple[str | float, ...] = ()
    least: tuple[str | float, ...] = ()
    greatest: tuple[str | float, ...] = ()
    skip_missing: bool = False
    grade: str = ""
    at_least: tuple[float, ...] = ()
    over: tuple[float, ...] = ()
    at_most: tuple[float, ...] = ()
    under: tuple[float, ...] = ()
    hidden: bool = False


@dataclass(frozen=True, eq=False)
class Step:
    """One quantity of one object: a measure as applied to one part, or one of the model's own points.

    Attributes
    ----------
    operands : earlier steps, or constants
    points : the positions of all the model's points that the quantity depends on
    extra : the point that signs an angle, or the greatest angle that bounds another
    operation : a measure's key; or "loop", "line" or "line in view" for a smooth curve through the operands
    needs_spacing : whether a length meets a constant, which is in millimetres
    part : the position of its part, or None for a measure of the whole object
    needs_names : whether it would change if the same parts were numbered differently
    """

    name: str
    kind: str
    points: frozenset[int]
    operation: str = ""
    operands: tuple["Step | float", ...] = ()
    extra: "Step | None" = None
    needs_spacing: bool = False
    part: int | None = None
    needs_names: bool = True
    measure: Measure = Measure("")  # noqa: RUF009 (frozen)


def check_measures(
    measures: Sequence[Measure], points: Sequence[str], parts: Sequence[str], curves: Sequence[CurvePoints]
) -> None:
    """Raise ValueError, naming the key, where a measure cannot be computed."""
    if measures:
        plan_measures(tuple(measures), tuple(points), tuple(parts), tuple(curves))


@lru_cache(maxsize=16)
def plan_measures(
    measures: tuple[Measure, ...],
    points: tuple[str, ...],
    parts: tuple[str, ...],
    curves: tuple[CurvePoints, ...],
) -> tuple[Step, ...]:
    """Expand measures into steps, each after those it depends on."""
    planner = _Planner(points, parts, curves)
    steps: list[Step] = []
    for number, measure in enumerate(measures):
        try:
            steps += planner.add(measure)
        except ValueError as error:
            raise ValueError(f"`measures[{number}]` ({measure.name}): {error}") from None
        if len(steps) > MAX_STEPS:
            raise ValueError(f"`measures` is over the limit of {MAX_STEPS} values")
    return tuple(steps)


def _operation(measure: Measure) -> tuple[str, tuple]:
    """Give a measure's operation and its references, once its keys are known to belong together."""
    given = [key for key in _OPERATIONS if getattr(measure, key)]
    if len(given) != 1:
        raise ValueError(f"needs exactly one of {', '.join(given or _OPERATIONS)}")
    operation = given[0]
    for key, owners in _OPTIONS.items():
        if getattr(measure, key) != getattr(Measure(""), key) and operation not in owners:
            raise ValueError(f"`{key}` goes only with `{'` or `'.join(owners)}`")
    if operation == "grade" and not any(getattr(measure, key) for key in _THRESHOLDS):
        raise ValueError(f"`grade` needs thresholds, in {', '.join(_THRESHOLDS)}")
    if measure.before and measure.after:
        raise ValueError("takes `before` or `after`, not both")
    if not 0 <= measure.within_curve <= 180:
        raise ValueError("`within_curve` must be from 0 to 180 degrees")
    if operation == "extent" and len(measure.along) != 2:
        raise ValueError("`extent` needs `along`: two points that give its direction")
    return operation, (measure.grade,) if measure.grade else getattr(measure, operation)


def _check_count(operation: str, count: int) -> None:
    fewest, most, _ = _OPERATIONS[operation]
    if not fewest <= count <= (most or MAX_STEPS):
        wanted = fewest if most == fewest else f"{fewest} or {most or 'more'}"
        raise ValueError(f"`{operation}` takes {wanted} entries, not {count}")


class _Planner:
    """Resolves names. What each part has is a list by part, with None where a neighbour is lacking."""

    def __init__(
        self, points: tuple[str, ...], parts: tuple[str, ...], curves: tuple[CurvePoints, ...]
    ) -> None:
        self.points, self.parts, self.curves = points, parts, curves
        self.curve_steps: dict[tuple[str, str, int | None], Step] = {}
        self.whole: dict[PointRef, Step] = {}
        self.by_part: dict[PointRef, list[Step | None]] = {}
        for number, name in enumerate(points):
            if parts:
                self.by_part[name] = self.by_part[number] = [
                    Step(f"{part}.{name}", POINT, frozenset([place * len(points) + number]))
                    for place, part in enumerate(parts)
                ]
            else:
                self.whole[name] = self.whole[number] = Step(name, POINT, frozenset([number]))

    def add(self, measure: Measure) -> list[Step]:
        if not measure.name.strip() or measure.name in self.whole or measure.name in self.by_part:
            raise ValueError("`name` must differ from those of the points and the other measures")
        operation, references = _operation(measure)
        if not any(self._curve(each) for each in references):
            _check_count(operation, len(references))
        if operation == "greatest_angle":
            step = self._over_pairs(measure)
        elif any(
            self._is_relative(each, operation) for each in (*references, *measure.along, measure.towards)
        ):
            steps = [self._step(measure, operation, references, place) for place in range(len(self.parts))]
            self.by_part[measure.name] = steps
            return [step for step in steps if step]
        elif (found := self._step(measure, operation, references, None)) is not None:
            step = found
        else:
            raise ValueError(f"`{operation}` names something that its part does not have")
        self.whole[measure.name] = step
        return [step]

    def _is_relative(self, reference: PointRef | float | None, operation: str) -> bool:
        if not isinstance(reference, str):
            return bool(self.parts and _OPERATIONS[operation][2]) and reference is not None
        is_neighbour = reference.partition(".")[0] in _NEIGHBOURS and reference not in self.whole
        return bool(self.parts) and (
            reference in self.by_part or is_neighbour or bool(self._curve(reference))
        )

    def _curve(self, reference: PointRef | float) -> CurvePoints | None:
        """The curve of this name, or the stretch ``first:last`` of one, unless a point or measure has it."""
        if not isinstance(reference, str) or reference in self.whole or reference in self.by_part:
            return None
        ends = [self.points.index(end) for end in reference.split(":") if end in self.points]
        for curve in self.curves:
            if curve.name == reference:
                return curve
            if len(ends) == 2 and set(ends) <= set(curve.points):
                first, last = map(curve.points.index, ends)
                if first <= last:
                    return CurvePoints(reference, curve.points[first : last + 1], False)
                onward = curve.points[first:] + curve.points[: last + 1]
                return CurvePoints(
                    reference, onward if curve.closed else curve.points[last : first + 1], False
                )
        return None

    def _find_curve(self, curve: CurvePoints, place: int | None, key: str) -> list[Step | None]:
        points = [self.whole[n] if place is None else self.by_part[n][place] for n in curve.points]
        if key in _ON_POINTS_OF_CURVES or len(points) == 1:
            return points
        if key not in _ON_CURVES:
            raise ValueError(f"`{key}` cannot take the curve {curve.name!r}")
        known = tuple(filter(None, points))
        used = frozenset().union(*(each.points for each in known))
        # A gap can be had from what is in view, while a length or an extent needs both ends.
        operation = "loop" if curve.closed else "line in view" if curve.to_edge and key == "gap" else "line"
        step = Step(curve.name, CURVE, used, operation, known)
        return [self.curve_steps.setdefault((curve.name, operation, place), step)]

    def _find(self, reference: PointRef, place: int | None, key: str) -> list[Step | None]:
        if reference in self.whole:
            return [self.whole[reference]]
        if reference in self.by_part and place is not None:
            return [self.by_part[reference][place]]
        if curve := self._curve(reference):
            return self._find_curve(curve, place, key)
        prefix, _, name = str(reference).partition(".")
        if prefix in (*self.parts, *_NEIGHBOURS) and (curve := self._curve(name)):
            other = self.parts.index(prefix) if prefix in self.parts else (place or 0) + _NEIGHBOURS[prefix]
            return self._find_curve(curve, other, key) if 0 <= other < len(self.parts) else [None]
        if steps := self.by_part.get(name):
            if prefix in self.parts:
                return [steps[self.parts.index(prefix)]]
            if prefix in _NEIGHBOURS and place is not None:
                neighbour = place + _NEIGHBOURS[prefix]
                return [steps[neighbour] if 0 <= neighbour < len(steps) else None]
            if prefix == "*" and key in (
                *_SETS,
                "midpoint",
                "path",
                "circle_centre",
                "circle_radius",
                "extent",
            ):
                return [step for step in steps if step]
        raise ValueError(f"`{key}` names {reference!r}, which is no point, curve or earlier measure")

    def _step(self, measure: Measure, operation: str, references: tuple, place: int | None) -> Step | None:
        kind = _OPERATIONS[operation][2]
        found: list[Step | float | None] = []
        for each in references:
            found += self._find(each, place, operation) if kind or isinstance(each, str) else [float(each)]
        is_curve = [isinstance(each, Step) and each.kind == CURVE for each in found]
        if operation in ("gap", *_ON_POINTS_OF_CURVES):
            _check_count(operation, len(found))
        if operation == "area" and not any(is_curve) and len(found) < 3:
            raise ValueError("`area` takes a curve, or 3 or more points")
        for each in measure.along:
            found += self._find(each, place, "along")
        extras = [] if measure.towards is None else self._find(measure.towards, place, "towards")
        inputs = [each for each in (*found, *extras) if isinstance(each, Step)]
        if None in (*found, *extras) and not (inputs and operation in ("least", "greatest")):
            return None
        for each in inputs:
            if (each.kind in (POINT, CURVE)) != bool(kind):
                wanted = "points" if kind else "measures"
                raise ValueError(f"`{operation}` works on {wanted}, and {each.name!r} is not one")
        meets_constant = operation == "grade" or any(isinstance(each, float) for each in found)
        kind = kind or _result_kind(operation, inputs, found)
        in_mm = meets_constant and inputs[0].kind in (LENGTH, AREA) and operation != "ratio"
        return Step(
            name=measure.name if place is None else f"{self.parts[place]}.{measure.name}",
            kind=kind,
            points=frozenset().union(*(each.points for each in inputs)),
            operation=operation,
            operands=tuple(each for each in found if each is not None),
            extra=extras[0] if extras else None,
            needs_spacing=in_mm or any(each.needs_spacing for each in inputs),
            part=place,
            needs_names=any(map(self._needs_names, (*references, *measure.along, measure.towards))),
            measure=measure,
        )

    def _needs_names(self, reference: PointRef | float | None) -> bool:
        if isinstance(reference, str | int) and reference in self.whole:
            return self.whole[reference].needs_names
        return not (reference is None or isinstance(reference, float) or str(reference).startswith("*."))

    def _over_pairs(self, measure: Measure) -> Step:
        """Plan a `greatest_angle`, whose operands are the four points of each part in turn."""
        if not 2 <= len(self.parts) <= MAX_PAIRED_PARTS:
            raise ValueError(f"`greatest_angle` needs from 2 to {MAX_PAIRED_PARTS} `parts`")
        found = [
            self._find(each, place, "greatest_angle")[0]
            for place in range(len(self.parts))
            for each in measure.greatest_angle
        ]
        ends = tuple(each for each in found if each and each.kind == POINT)
        if len(ends) < len(found):
            raise ValueError("`greatest_angle` works on points that every part has")
        bound = self.whole.get(measure.before or measure.after)
        if (measure.before or measure.after) and not (bound and bound.operation == "greatest_angle"):
            raise ValueError("`before` and `after` must name an earlier `greatest_angle`")
        points = frozenset().union(*(each.points for each in ends), bound.points if bound else ())
        needs_names = any(each not in self.by_part for each in measure.greatest_angle)
        needs_names |= bool(bound and bound.needs_names)
        return Step(
            measure.name,
            ANGLE,
            points,
            "greatest_angle",
            ends,
            bound,
            needs_names=needs_names,
            measure=measure,
        )


def _result_kind(operation: str, inputs: list[Step], operands: list[Step | float | None]) -> str:
    kinds = sorted({each.kind for each in inputs})
    if not kinds:
        raise ValueError(f"`{operation}` needs at least one measure")
    if len(kinds) > 1:
        raise ValueError(f"`{operation}` cannot mix {' with '.join(kinds)}")
    if operation == "ratio" and isinstance(operands[0], float) and kinds[0] != RATIO:
        raise ValueError("`ratio` can divide a constant only by another ratio")
    if operation == "ratio" and len(inputs) == 2:
        return RATIO
    return GRADE if operation == "grade" else kinds[0]
