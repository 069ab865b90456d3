"""How each measurement was taken, as lines. The window, overlays, the report and DICOM all draw these."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from shapevote.analysis.choices import top_grade
from shapevote.analysis.geometry import fit_circle
from shapevote.analysis.measurement import sheet_of
from shapevote.analysis.sheet import Sheet, Value, plan_for
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import GRADE, Step
from shapevote.core.recipe import Recipe

Rgb = tuple[int, int, int]

# Dark enough to show on bone, and bright enough to show on air.
PLAIN_COLOUR = (0, 170, 165)
GRADE_COLOURS = ((30, 190, 70), (235, 200, 0), (255, 120, 0), (255, 30, 70))
_COMBINING = ("sum", "difference", "ratio", "grade")
_CHOOSING = ("least", "greatest")
_MOST_CAPTIONS = 12
_ARC_SHARE, _ARC_STEPS = 0.3, 12
_UNITS = {"deg": "\N{DEGREE SIGN}", "ratio": "", "grade": ""}


class Drawing(NamedTuple):
    """One value on its image.

    Attributes
    ----------
    lines : polylines, each (N, 2) in pixels
    caption : its name and value, or nothing where there would be too many
    anchor : (2,) where the caption belongs
    colour : that of its grade, or of its part's, and otherwise `PLAIN_COLOUR`
    """

    name: str
    lines: list[np.ndarray]
    caption: str
    anchor: np.ndarray
    colour: Rgb


def figure(number: float, unit: str) -> str:
    """A number to as many decimals as are worth reading on a film."""
    decimals = {"ratio": 2, "grade": 0}.get(unit, 1)
    return f"{number:z.{decimals}f}"


def spelt(value: Value) -> str:
    """A value with its unit."""
    return figure(value.value, value.unit) + _UNITS.get(value.unit, f" {value.unit}")


def drawings(each: Landmarks, recipe: Recipe, positions: Iterable[int] | None = None) -> list[Drawing]:
    """Draw the values at `positions` among an object's values. An empty value has no drawing.

    With no `positions` it is an overview, which draws no line twice and captions only graded parts.
    """
    if not (recipe.measures and each.has_points):
        return []
    plan = plan_for(recipe)
    sheet = sheet_of(plan, [each], each.points[None, None])
    (values,) = sheet.values([each], np.full((2, len(plan.outputs), 1), np.nan))
    graded = [(s, v.value) for s, v in zip(plan.outputs, values, strict=True) if s.operation == "grade"]
    part_colours: dict[int | None, Rgb] = {
        step.part: _colour(step, grade) for step, grade in graded if step.part is not None
    }
    few = sum(step.part is None for step in plan.outputs) <= _MOST_CAPTIONS
    pixel = np.array(each.spacing or (each.pixel_aspect, 1.0))[::-1]
    made, seen = [], set[Step | str]()
    for position in range(len(values)) if positions is None else positions:
        step, value = plan.outputs[position], values[position]
        if np.isnan(value.value):
            continue
        ends = sheet.member_name(step, sheet.members[step][0]) if step in sheet.turns else ""
        if ends and ends in seen and positions is None:  # Two angles between the same parts would blur.
            continue
        taken = list(dict.fromkeys(_taken(sheet, step)))
        own = [one for one in taken if one.part == step.part] or taken
        if positions is None and step.part is not None:  # A neighbour's line must keep its own colour.
            taken = own
        new = [one for one in taken if positions is not None or one not in seen]
        seen.update(taken, [ends])
        captioned = positions is not None or (
            few if step.part is None else step.kind == GRADE and value.value
        )
        if not (taken and (new or captioned)):
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            lines = {one: _in_pixels(_lines(sheet, one), pixel) for one in taken}
        if not lines[own[0]]:
            continue
        last = lines[own[0]][-1]
        # The note leaves out the end parts' names when the levels are in doubt.
        named = f", {ends}" if ends and value.note.startswith(ends) else ""
        made.append(
            Drawing(
                step.name,
                [line for one in new for line in lines[one]],
                f"{step.name} {spelt(value)}{named}" if captioned else "",
                (last[len(last) // 2] + last[(len(last) - 1) // 2]) / 2,
                _colour(step, value.value)
                if step.operation == "grade"
                else part_colours.get(step.part, PLAIN_COLOUR),
            )
        )
    return made


def _in_pixels(lines: list[np.ndarray], pixel: np.ndarray) -> list[np.ndarray]:
    return [np.column_stack([line.real, line.imag]) / pixel for line in lines if np.isfinite(line).all()]


def _colour(step: Step, grade: float) -> Rgb:
    """The highest grade is always red, however many there are."""
    if np.isnan(grade):
        return PLAIN_COLOUR
    return GRADE_COLOURS[int(np.ceil(grade / top_grade(step) * (len(GRADE_COLOURS) - 1)))]


def _taken(sheet: Sheet, step: Step | float) -> list[Step]:
    """The lengths, angles and areas that a value was worked out from."""
    if not isinstance(step, Step):
        return []
    if step.operation in _CHOOSING:
        return _taken(sheet, step.operands[sheet.members[step][0]])
    if step.operation in _COMBINING:
        return [each for operand in step.operands for each in _taken(sheet, operand)]
    return [step]


def _lines(sheet: Sheet, step: Step) -> list[np.ndarray]:
    """Polylines of complex numbers. The caption goes at the middle of the last."""
    parts = [_places(sheet, each) for each in step.operands if isinstance(each, Step)]
    places = np.concatenate(parts)
    match step.operation:
        case "angle" if len(places) == 3:
            arms = places[[0, 2]] - places[1]
            return [places, _arc(places[1], arms[0], arms[1], _ARC_SHARE * abs(arms).min())]
        case "angle":
            return _between_lines(places[:2], places[2:])
        case "greatest_angle":
            first, second = list(combinations(places.reshape(-1, 4), 2))[sheet.members[step][0]]
            return _between_perpendiculars(first[:2], second[2:])
        case "to_line":
            foot = _foot(places[0], places[1:])
            return [_reaching(places[1:], foot), np.array([places[0], foot])]
        case "extent":
            direction = (places[-1] - places[-2]) / abs(places[-1] - places[-2])
            if step.measure.image_axis:
                direction = 1 if abs(direction.real) > abs(direction.imag) else 1j
            turned = places[:-2] / direction
            ends = turned[[turned.real.argmin(), turned.real.argmax()]]
            return [np.array([ends[0], *(ends.real + 1j * ends.imag.mean()), ends[1]]) * direction]
        case "gap":
            one, other = np.unravel_index(abs(parts[0][:, None] - parts[1]).argmin(), list(map(len, parts)))
            return [np.array([parts[0][one], parts[1][other]])]
        case "circle_radius":
            centre = complex(fit_circle(places)[0])
            circle = centre + sheet.results[step][0] * np.exp(
                2j * np.pi * np.linspace(0, 1, 4 * _ARC_STEPS + 1)
            )
            return [circle, np.array([centre, circle[0]])]
        case "area":
            return [np.append(places, places[0])]
    return [places]


def _places(sheet: Sheet, step: Step) -> np.ndarray:
    """A point, or the points along a curve."""
    return np.ravel(sheet.results[step] if step.operation else sheet.positions[min(step.points)])


def _arc(centre: complex, start: complex, end: complex, radius: float) -> np.ndarray:
    """The short way from one direction to another."""
    turns = np.angle(start) + np.angle(end / start) * np.linspace(0, 1, _ARC_STEPS + 1)
    return centre + radius * np.exp(1j * turns)


def _foot(point: complex, line: np.ndarray) -> complex:
    return line[0] + ((point - line[0]) / (line[1] - line[0])).real * (line[1] - line[0])


def _reaching(line: np.ndarray, *points: complex) -> np.ndarray:
    """A line made long enough to reach points that lie on it."""
    places = np.append(line, points)
    along = (places / (line[1] - line[0])).real
    return places[[along.argmin(), along.argmax()]]


def _between_lines(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """The arc goes where the lines meet or, if that is far away, between one and a parallel of the other."""
    one, other, ends = first[1] - first[0], second[1] - second[0], np.append(first, second)
    vertex = first[0] + one * ((second[0] - first[0]) / other).imag / (one / other).imag
    meet = abs(ends - vertex).min() < np.ptp([ends.real, ends.imag], axis=1).max() / 2
    vertex = vertex if meet else second[0]
    if meet and ((first.mean() - vertex) / one + (second.mean() - vertex) / other).real < 0:
        one, other = -one, -other
    arc = _arc(vertex, one, other, _ARC_SHARE * min(abs(one), abs(other)))
    tips = vertex + 1.3 * (arc[[0, -1]] - vertex)
    firsts = [_reaching(first, vertex, tips[0])] if meet else [first, np.array([vertex, tips[0]])]
    return [*firsts, _reaching(second, vertex, tips[1]), arc]


def _between_perpendiculars(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    """Cobb's construction: endplates seldom meet on the film, so the angle is shown between their normals."""
    one, other, apart = first[1] - first[0], second[1] - second[0], second.mean() - first.mean()
    converging = -1 if (other / one).imag * (apart / one).imag > 0 else 1
    crossing = (first.mean() + second.mean()) / 2 + converging * 0.7 * (one + other)
    feet = _foot(crossing, first), _foot(crossing, second)
    onward = 1j * np.sign((apart / one).imag or 1)
    arc = _arc(crossing, onward * one, onward * other, _ARC_SHARE * abs(apart))
    beyond = crossing + 1.2 * (arc[0] - crossing)
    return [
        _reaching(first, feet[0]),
        _reaching(second, feet[1]),
        np.array([feet[0], beyond]),
        _reaching(np.array([crossing, arc[-1]]), feet[1]),
        arc,
    ]
