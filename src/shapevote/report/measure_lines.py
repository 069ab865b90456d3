"""The lines that show how a measurement was taken."""

import numpy as np

from shapevote.analysis.geometry import physical
from shapevote.analysis.sheet import Sheet, plan_for
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import Step
from shapevote.core.recipe import Recipe

# An endplate is too short to show its angle, so it is drawn this many times as long.
_LINE_STRETCH = 3


def measure_lines(each: Landmarks, recipe: Recipe, position: int) -> list[np.ndarray]:
    """The polylines, each (N, 2) in pixels, of the value at `position` among an object's values."""
    plan = plan_for(recipe)
    sheet = Sheet(plan, physical(each.points[:, None], 1.0, each.pixel_aspect), np.array([True]))
    with np.errstate(invalid="ignore", divide="ignore"):
        lines = [np.asarray(line) for line in _lines(sheet, plan.outputs[position])]
    return [np.c_[line.real, line.imag / each.pixel_aspect] for line in lines if np.isfinite(line).all()]


def _lines(sheet: Sheet, step: Step) -> list[np.ndarray]:
    operands = [each for each in step.operands if isinstance(each, Step)]
    if step.operation in ("least", "greatest"):
        chosen = step.operands[sheet.members[step][0]]
        return _lines(sheet, chosen) if isinstance(chosen, Step) else []
    if step.operation in ("sum", "difference", "ratio", "grade"):
        return [line for operand in operands for line in _lines(sheet, operand)]
    parts = [_places(sheet, each) for each in operands]
    places = np.concatenate(parts)
    match step.operation:
        case "angle" if len(places) == 4:
            return [places[:2], places[2:]]
        case "greatest_angle":
            first, second = (side[sheet.members[step][0]] for side in np.triu_indices(len(places) // 4, 1))
            pairs = places[4 * first :][:2], places[4 * second + 2 :][:2]
            return [pair.mean() + (pair - pair.mean()) * _LINE_STRETCH for pair in pairs]
        case "to_line":
            point, start, end = places
            foot = start + ((point - start) / (end - start)).real * (end - start)
            return [np.array([start, foot, end]), np.array([point, foot])]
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
        case "area" | "circle_radius":
            return [np.append(places, places[0])]
    return [places]


def _places(sheet: Sheet, step: Step) -> np.ndarray:
    """A point, or the points along a curve."""
    return np.ravel(sheet.results[step] if step.operation else sheet.positions[min(step.points)])
