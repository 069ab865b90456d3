"""Running a recipe's steps over many objects at once, and saying why a value is empty."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shapevote.analysis.choices import CHOSEN, pair_name
from shapevote.analysis.geometry import extent_along, fit_circle, least_gap, turn_deg, without_missing_ends
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import ANGLE, AREA, CURVE, LENGTH, POINT, Step, plan_measures
from shapevote.core.recipe import Recipe
from shapevote.outlines.curves import signed_area, smooth

# A height of exactly 80% must meet a threshold of 20% loss, though 1 - 0.8 is a little under 0.2 in binary.
_GRADE_DECIMALS = 9
_PASSES = {"at_least": operator.ge, "over": operator.gt, "at_most": operator.le, "under": operator.lt}
# Enough to follow a curve to within a thousandth of its area, where many objects are measured at once.
_SAMPLES_PER_SPAN = 4
_UNDEFINED = {
    "to_line": "the line's points coincide or leave its sign open",
    "extent": "the points of its direction coincide",
    "angle": "its points coincide or leave its sign open",
    "ratio": "it divides by zero",
    "circle_centre": "its points lie on a line",
    "circle_radius": "its points lie on a line",
    "greatest_angle": "its points coincide",
}


class Value(NamedTuple):
    """One measurement of one object.

    Attributes
    ----------
    value : NaN where it cannot be measured
    unit : "mm", "px", "mm2", "px2", "deg", "ratio" or "grade"
    radius : the largest 90% radius in pixels among the points it depends on, or NaN
    note : which member of a set it was, or why it is empty
    low, high : a 90% interval in `unit`; NaN without a model's residuals, or if people placed all its points
    status : "ok" if all its points are sure or a person's, or if only their levels are in doubt and it does
        not depend on those; otherwise the object's
    """

    name: str
    value: float
    unit: str
    radius: float
    note: str
    low: float = np.nan
    high: float = np.nan
    status: str = ""


def measured_steps(recipe: Recipe) -> list[Step]:
    """The steps that are reported, in the order of `measure`'s values: each part's, then the whole's."""
    steps = plan_measures(recipe.measures, recipe.points, recipe.parts, recipe.curve_points)
    shown = [step for step in steps if step.kind != POINT and not step.measure.hidden]
    return sorted(shown, key=lambda step: len(recipe.parts) if step.part is None else step.part)


def names_a_member(step: Step) -> bool:
    return step.operation in ("least", "greatest", "greatest_angle")


class Plan:
    """What is the same for every object. `used` lists each output's points, cut at `starts`."""

    def __init__(self, recipe: Recipe) -> None:
        self.steps = plan_measures(recipe.measures, recipe.points, recipe.parts, recipe.curve_points)
        self.outputs = measured_steps(recipe)
        self.point_names, self.parts = recipe.point_names, recipe.parts
        self.names = [step.name for step in self.outputs]
        self.used = np.array([point for step in self.outputs for point in sorted(step.points)], int)
        self.starts = np.cumsum([0] + [len(step.points) for step in self.outputs])[:-1]
        self.is_nameless = np.array([not step.needs_names for step in self.outputs], bool)
        self.units = {
            in_mm: [
                {LENGTH: length, AREA: f"{length}2", ANGLE: "deg"}.get(step.kind, step.kind)
                for step in self.outputs
            ]
            for in_mm, length in ((True, "mm"), (False, "px"))
        }


plan_for = lru_cache(maxsize=16)(Plan)


class Sheet:
    """Every step's result, as an array over objects. `chosen` is as `chosen_options` gives it."""

    def __init__(
        self, plan: Plan, positions: np.ndarray, in_mm: np.ndarray, chosen: dict[Step, np.ndarray]
    ) -> None:
        self.plan, self.positions, self.in_mm, self.chosen = plan, positions, in_mm, chosen
        self.results: dict[Step, np.ndarray] = {}
        self.members: dict[Step, np.ndarray] = {}
        self.turns: dict[Step, np.ndarray] = {}
        with np.errstate(invalid="ignore", divide="ignore"):
            for step in plan.steps:
                result = self._compute(step, [self._get(each) for each in step.operands])
                self.results[step] = np.where(in_mm, result, np.nan) if step.needs_spacing else result

    def numbers(self) -> np.ndarray:
        """The reported values, as (values, objects)."""
        return np.array([self.results[step] for step in self.plan.outputs])

    def values(self, objects: Sequence[Landmarks], bounds: np.ndarray) -> list[list[Value]]:
        """Say all that is known of each value. `bounds` is (2, values, objects)."""
        plan = self.plan
        if not plan.outputs:
            return [[] for _ in self.in_mm]
        numbers, radius = self.numbers(), np.array([each.radius for each in objects]).T
        empty = np.isnan(numbers)
        radii = np.where(empty, np.nan, np.fmax.reduceat(radius[plan.used], plan.starts))
        low, high = np.where(
            radii > 0, [np.minimum(bounds[0], numbers), np.maximum(bounds[1], numbers)], np.nan
        )
        sure = np.array([each.sure | each.by_person for each in objects]).T
        statuses = np.array([each.status for each in objects], object)
        is_sure = np.logical_and.reduceat(sure[plan.used], plan.starts)
        is_sure |= np.outer(plan.is_nameless, [each.is_sure_but_for_levels for each in objects])
        statuses = np.where(is_sure & (statuses == "review") & ~empty, "ok", statuses)
        columns = (
            each.T.tolist() for each in (numbers, radii, self._notes(objects, empty), low, high, statuses)
        )
        return [
            list(map(Value, plan.names, values, plan.units[in_mm], *rest))
            for in_mm, values, *rest in zip(self.in_mm.tolist(), *columns, strict=True)
        ]

    def _notes(self, objects: Sequence[Landmarks], empty: np.ndarray) -> np.ndarray:
        plan, missing = self.plan, np.isnan(self.positions)
        notes = np.full(empty.shape, "", object)
        for row, step in enumerate(plan.outputs):
            if names_a_member(step):
                notes[row] = [self.member_name(step, member) for member in self.members[step].tolist()]
            for column in np.flatnonzero(self.chosen[step] >= 0).tolist() if step in self.chosen else ():
                notes[row, column] = (
                    f"{notes[row, column] or f'measured as {self.members[step][column]:g}'}; {CHOSEN}"
                )
        absent = missing.all(0)
        notes[:, absent] = np.array(
            ["rejected" if each.rejection else "no points" for each in objects], object
        )[absent]
        lacking = np.logical_or.reduceat(missing[plan.used], plan.starts)
        for row, column in np.argwhere((empty | lacking) & ~absent).tolist():
            step = plan.outputs[row]
            if empty[row, column]:
                notes[row, column] = self._reason(step, column)
            else:
                skipped = plan.point_names[min(point for point in step.points if missing[point, column])]
                notes[row, column] = f"{notes[row, column]} (without {skipped})".lstrip()
        unnamed = np.outer(plan.is_nameless, [each.has_unsure_levels for each in objects])
        for row, step in enumerate(plan.outputs):
            if step in self.chosen:  # A reader who chose the parts has seen their names.
                unnamed[row] &= self.chosen[step] < 0
        notes[unnamed & ~empty] = "the levels are not sure"
        magnified = np.outer(
            [step.kind in (LENGTH, AREA) for step in plan.outputs], [each.at_detector for each in objects]
        )
        for row, column in np.argwhere(magnified & ~empty).tolist():
            notes[row, column] = f"{notes[row, column]}; at the detector".removeprefix("; ")
        return notes

    def _get(self, operand: Step | float) -> np.ndarray:
        if isinstance(operand, float):
            return np.full(len(self.in_mm), operand)
        if operand.kind == CURVE and operand not in self.results:
            points = np.array([self._get(each) for each in operand.operands])
            if operand.operation == "line in view":
                points = without_missing_ends(points)
            line = smooth(points, operand.operation == "loop", _SAMPLES_PER_SPAN)
            self.results[operand] = np.concatenate([line, line[:1]]) if operand.operation == "loop" else line
        return self.results[operand] if operand.operation else self.positions[min(operand.points)]

    def _compute(self, step: Step, inputs: list[np.ndarray]) -> np.ndarray:
        match step.operation:
            case "midpoint":
                return np.add.reduce(inputs) / len(inputs)
            case "circle_centre":
                return fit_circle(np.array(inputs))[0]
            case "circle_radius":
                return fit_circle(np.array(inputs))[1]
            case "distance":
                return np.abs(inputs[1] - inputs[0])
            case "path":
                return np.abs(np.diff(np.vstack(inputs), axis=0)).sum(0)
            case "to_line":
                return self._to_line(step, *inputs)
            case "extent":
                return extent_along(np.vstack(inputs[:-2]), inputs[-1] - inputs[-2], step.measure.image_axis)
            case "gap":
                return least_gap(*map(np.atleast_2d, inputs))
            case "area":
                return np.abs(signed_area(np.vstack(inputs)))
            case "angle":
                return self._angle(step, inputs)
            case "greatest_angle":
                return self._greatest_angle(step, np.array(inputs))
            case "sum":
                return np.add.reduce(inputs)
            case "difference":
                return inputs[0] - inputs[1]
            case "ratio":
                return np.where(inputs[1] == 0, np.nan, inputs[0] / inputs[1])
            case "least" | "greatest":
                return self._extreme(step, np.array(inputs))
        return self._grade(step, inputs[0])

    def _angle(self, step: Step, inputs: list[np.ndarray]) -> np.ndarray:
        a, b, c, d = inputs if len(inputs) == 4 else (inputs[1], inputs[0], inputs[1], inputs[2])
        turn = turn_deg(b - a, d - c)
        if step.extra is None:
            return np.abs(turn)
        return turn * self._side(step.extra, a, b)

    def _to_line(self, step: Step, point: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        across = ((point - a) * (b - a).conj()).imag / np.abs(b - a)
        return np.abs(across) if step.extra is None else across * self._side(step.extra, a, b)

    def _side(self, point: Step, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """1 or -1 by the side of the line from a to b that a point is on, and NaN if it is on the line."""
        side = np.sign(((self._get(point) - a) * (b - a).conj()).imag)
        return np.where(side == 0, np.nan, side)

    def _greatest_angle(self, step: Step, ends: np.ndarray) -> np.ndarray:
        count = len(self.plan.parts)
        first, second = _pairs(count)
        lines = np.array([ends[1::4] - ends[0::4], ends[3::4] - ends[2::4]])
        turns = turn_deg(lines[0, first], lines[1, second])
        sizes = np.nan_to_num(np.abs(turns), nan=-1) if step.measure.skip_missing else np.abs(turns)
        if step.measure.within_curve:
            bends: np.ndarray = _bends(lines)[:, first, second]
            sizes[np.where(turns > 0, bends[1], bends[0]) > step.measure.within_curve] = -1
        if step.extra:
            bound = self.members[step.extra]
            beyond = (
                second[:, None] <= first[bound] if step.measure.before else first[:, None] >= second[bound]
            )
            sizes[~(beyond & (turns * self.turns[step.extra] < 0))] = -1
        if step in self.chosen:
            chosen = self.chosen[step]
            sizes = np.where(chosen >= 0, np.arange(len(sizes))[:, None] == chosen, sizes)
        # argmax takes NaN as the greatest, so that one unknown line leaves the result unknown.
        self.members[step] = best = sizes.argmax(0)
        objects = np.arange(len(best))
        self.turns[step] = np.where(sizes[best, objects] >= 0, turns[best, objects], np.nan)
        return np.abs(self.turns[step])

    def _extreme(self, step: Step, inputs: np.ndarray) -> np.ndarray:
        order = inputs if step.operation == "least" else -inputs
        if step.measure.skip_missing:
            order = np.where(np.isnan(order), np.inf, order)
        self.members[step] = best = order.argmin(0)
        return inputs[best, np.arange(len(best))]

    def _grade(self, step: Step, value: np.ndarray) -> np.ndarray:
        value = value.round(_GRADE_DECIMALS)
        grade = np.where(np.isnan(value), np.nan, 0.0)
        for key, passes in _PASSES.items():
            for threshold in getattr(step.measure, key):
                grade += passes(value, threshold)
        if step in self.chosen:
            self.members[step] = grade
            return np.where((self.chosen[step] >= 0) & ~np.isnan(grade), self.chosen[step], grade)
        return grade

    def member_name(self, step: Step, member: int) -> str:
        if step.operation == "greatest_angle":
            first, second = _pairs(len(self.plan.parts))
            return pair_name(self.plan.parts[first[member]], self.plan.parts[second[member]])
        operand = step.operands[member]
        return operand.name if isinstance(operand, Step) else f"{operand:g}"

    def _reason(self, step: Step, column: int) -> str:
        """Follow the empty operands back to the first thing that could not be had."""
        while step.operation:
            inputs = (each for each in (*step.operands, step.extra) if isinstance(each, Step))
            cause = next((each for each in inputs if np.isnan(self._get(each)[..., column]).any()), None)
            if (
                step.operation == "greatest_angle"
                and step.extra
                and np.isfinite(self._get(step.extra)[column])
            ):
                cause = None if step.measure.skip_missing else cause
            if cause is None:
                if step.needs_spacing and not self.in_mm[column]:
                    return f"{step.name} needs the pixel spacing"
                if step.operation == "greatest_angle" and step.extra:
                    return (
                        f"no opposite bend {'before' if step.measure.before else 'after'} {step.extra.name}"
                    )
                return f"{step.name} is undefined: {_UNDEFINED.get(step.operation, 'it is not a number')}"
            step = cause
        return f"{step.name} is missing"


def _bends(lines: np.ndarray) -> np.ndarray:
    """(2, first part, last part, objects): the greatest bend each way that lies within a stretch of parts.

    `lines` is (2, parts, objects). A part's two lines are averaged, since one alone is often a little out.
    """
    turns = turn_deg(lines[:, :, None], lines[:, None]).mean(axis=0)
    turns[np.tril_indices(len(turns))] = 0
    up_to_last = np.fmax.accumulate([turns, -turns], axis=2)
    return np.fmax.accumulate(up_to_last[:, ::-1], axis=1)[:, ::-1]


@lru_cache(maxsize=16)
def _pairs(count: int) -> tuple[np.ndarray, ...]:
    """Every part with every later part."""
    return np.triu_indices(count, 1)
