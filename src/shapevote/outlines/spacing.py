"""Choosing a template's points: one on each corner, and more of them where the outline bends."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from shapevote.outlines.curves import CORNER_DEG, arc_lengths, at_lengths, signed_area, tangents
from shapevote.outlines.samples import SAMPLES, TemplateCurve

# How far a straight line between two points may stray from the outline, as a share of the region's thickness.
_STRAY = 0.015
_FEWEST, _MOST, _MOST_IN_ALL = 12, 72, 150


def spaced_points(template: dict[str, TemplateCurve]) -> dict[str, TemplateCurve]:
    """Give the same curves with the points that a model should have."""
    curves = {name: _in_usual_order(curve) for name, curve in template.items()}
    needs = {name: _need(curve) for name, curve in curves.items()}
    counts = np.clip([need.sum() for need in needs.values()], _FEWEST, _MOST)
    counts = np.maximum(counts * min(_MOST_IN_ALL / counts.sum(), 1), _FEWEST)
    return {
        name: TemplateCurve(_spaced(curve, needs[name], count), curve.closed, curve.to_edge)
        for (name, curve), count in zip(curves.items(), counts, strict=True)
    }


def _in_usual_order(curve: TemplateCurve) -> TemplateCurve:
    """A closed curve runs clockwise from its top, wherever the first drawing of it began."""
    if not curve.closed:
        return curve
    points = curve.points if signed_area(curve.points) > 0 else curve.points[::-1]
    return TemplateCurve(np.roll(points, -points.imag.argmin()), True)


def _turns(curve: TemplateCurve) -> np.ndarray:
    """The angle through which the curve turns at each sample."""
    headings = tangents(curve.samples, curve.closed)
    turns = np.angle(np.roll(headings, -1) * np.roll(headings, 1).conj()) / 2
    if not curve.closed:
        turns[[0, -1]] = 0
    return turns


def _need(curve: TemplateCurve) -> np.ndarray:
    """How many points each sample's stretch deserves. A chord of length h strays by curvature * h^2 / 8."""
    length = arc_lengths(curve.samples, curve.closed)[-1]
    step = length / SAMPLES
    thickness = max(2 * abs(signed_area(curve.samples)) / length, length / 40)
    curvature = gaussian_filter1d(abs(_turns(curve)), 2, mode="wrap" if curve.closed else "nearest") / step
    # A straight stretch needs points too, since it is not straight in everyone.
    return step * np.sqrt((curvature + 1.5 / length) / (8 * _STRAY * thickness))


def _spaced(curve: TemplateCurve, need: np.ndarray, count: float) -> np.ndarray:
    turns = abs(_turns(curve))
    sharpness = np.degrees(np.convolve(np.tile(turns, 3), [0.7, 1, 1.1, 1, 0.7], "same"))
    peaks = find_peaks(sharpness, height=0.8 * CORNER_DEG, distance=max(SAMPLES / count, 4))[0] - SAMPLES
    corners = peaks[(peaks >= 0) & (peaks < SAMPLES)].tolist()
    if curve.closed:
        corners = corners or [0]
        corners.append(corners[0] + SAMPLES)
    else:
        corners = sorted({0, *corners, SAMPLES - 1})
    deserved = np.append(0, np.tile(need * count / need.sum(), 2).cumsum())
    marks = [
        np.linspace(first, last, max(round(last - first), 1), endpoint=False)
        for first, last in pairwise(deserved[corners])
    ]
    places = np.interp(np.concatenate(marks), deserved, np.arange(len(deserved)))
    places = np.sort(places % SAMPLES) if curve.closed else np.append(places, SAMPLES - 1)
    along = arc_lengths(curve.samples, curve.closed)
    return at_lengths(curve.samples, curve.closed, np.interp(places, np.arange(len(along)), along))
