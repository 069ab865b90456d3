"""The one rule that decides between a person and a model. Nothing here touches a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from shapevote.core.dataset import SIDES
from shapevote.core.landmarks import Landmarks
from shapevote.io.label_store import DECIDED, Labels, Mark, ObjectLabel, same_reader

MEAN = "mean"
"""In place of a primary reader's name: the readers' mean counts."""
_SAME_POINT_PX = 0.002


class Reading(NamedTuple):
    """What one reader has said about one object. `marks` is by point number."""

    reader: str
    marks: dict[int, Mark]
    rejection: str = ""
    started_s: float = 0.0
    blind: bool = False
    choices: Mapping[str, str] = MappingProxyType({})
    ruler: tuple[float, float] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.marks or self.rejection or self.ruler or any(self.choices.values()))


def merge(
    found: Sequence[Landmarks], labels: Sequence[Labels], point_names: Sequence[str], primary: str = ""
) -> list[Landmarks]:
    """Lay people's labels of one image over the objects that a model or a landmark file gives for it.

    `found` is never empty: an image with no object has a blank one. `primary` is a reader's name or `MEAN`.
    """
    objects = {each.object: each for each in found}
    for name, readings in readings_of(labels, found, point_names).items():
        blank = Landmarks.blank(found[0].image, len(point_names), name, names=found[0].names).on(found[0])
        blank = replace(blank, cells=found[0].cells, duplicate_of=found[0].duplicate_of)
        objects[name] = decide(objects.get(name, blank), readings, primary)
    return list(objects.values())


def readings_of(
    labels: Sequence[Labels], found: Sequence[Landmarks], point_names: Sequence[str]
) -> dict[str, list[Reading]]:
    """What each reader has said about these points, by the name of the object that it is about."""
    readings: dict[str, list[Reading]] = {}
    for each in labels:
        for stored_name, label in each.objects.items():
            reading = reading_of(each, label, point_names)
            if not reading.is_empty:
                readings.setdefault(matching_object(stored_name, label, found), []).append(reading)
    return readings


def reading_of(labels: Labels, label: ObjectLabel, point_names: Sequence[str]) -> Reading:
    """One of a reader's objects, which is empty if they were labelling another set of points."""
    keys, is_about = labels.keys_for(point_names), labels.is_about(point_names)
    marks = {number: label.marks[key] for number, key in enumerate(keys) if key in label.marks}
    # Release 0.1.0 kept every set of points in one file, and named only the latest.
    marks = marks if is_about or 2 * len(marks) > len(keys) else {}
    reading = Reading(labels.reader, marks, started_s=labels.start_s(), blind=labels.blind)
    own = reading._replace(rejection=label.rejection, choices=dict(label.choices), ruler=label.ruler)
    return own if is_about else reading


def ranked(base: Landmarks, readings: Sequence[Reading], primary: str) -> list[Reading]:
    """The readings that count, the weightiest first: the primary reader's, then finished ones by age."""

    def is_primary(reading: Reading) -> bool:
        return same_reader(reading.reader, primary)

    if "file" in base.origins and primary != MEAN:  # A blind reading is a second opinion, not a correction.
        readings = [each for each in readings if is_primary(each) or not each.blind]
    return sorted(
        readings, key=lambda each: (not is_primary(each), not _finished(each, base), each.started_s)
    )


def lay_over(base: Landmarks, readings: Sequence[Reading]) -> Landmarks:
    """Give each point to the first of the readers who has decided it.

    A reader who has finished has also decided to make no other choices than their own.
    """
    points, origins, choices = base.points.copy(), list(base.origins), base.choices
    for reading in reversed(readings):
        choices = {**({} if _finished(reading, base) else choices), **reading.choices}
        for number, mark in reading.marks.items():
            if mark.how in DECIDED:
                origins[number] = _origin(mark, origins[number], points[number], base)
                points[number] = mark.xy or np.nan
    choices = {name: choice for name, choice in choices.items() if choice}
    laid = replace(base, points=points, origins=tuple(origins), choices=choices)
    laid = laid.with_ruler(next((each.ruler for each in readings if each.ruler), None))
    return replace(laid, radius=np.where(laid.by_person, np.nan, base.radius))


def matching_object(name: str, label: ObjectLabel, found: Sequence[Landmarks]) -> str:
    """Which of the found objects a stored label is about, or a name that none of them has.

    Numbers follow the order of the scores, which changes with the model, so numbered objects match by place.
    """
    names = [each.object for each in found]
    if name in SIDES or (name == "" and "" in names) or label.box is None:
        return name
    low, high = np.reshape(label.box, (2, 2))
    distances = {
        each.object: np.linalg.norm(np.nanmin(each.points, 0) + np.nanmax(each.points, 0) - low - high) / 2
        for each in found
        if each.has_points
    }
    nearest = min(distances, key=distances.__getitem__, default=None)
    if nearest is not None and distances[nearest] <= np.linalg.norm(high - low) / 3:
        return nearest
    if not distances and len(names) == 1:
        return name or names[0]
    return f"own-{name}" if name in names else name


def decide(base: Landmarks, readings: Sequence[Reading], primary: str) -> Landmarks:
    """Do as `merge` for one object."""
    primary = primary.strip().casefold()
    if not (readings := ranked(base, readings, primary)):
        return base
    if base.model_points is None and "model" in base.origins:
        base = replace(base, model_points=base.points)
    finished = [each for each in readings if _finished(each, base)]
    for each in finished if primary == MEAN else finished[:1]:
        if each.rejection:
            return replace(base.emptied("review"), reader=each.reader, rejection=each.rejection)
    counted = [each for each in readings if not (each.rejection or _is_draft(each, base))]
    if not counted:
        return replace(base, status="review", sure=np.zeros_like(base.sure), reader=readings[0].reader)
    if primary == MEAN and finished:
        merged = _mean(base, finished)
    else:
        merged = replace(lay_over(base, counted), reader=counted[0].reader)
    if merged.by_person.all():
        return replace(merged, status="ok", message="", rejection="")
    return replace(merged, status="ok" if base.status == "ok" else "review")


def _finished(reading: Reading, base: Landmarks) -> bool:
    decided = np.equal(base.origins, "file")
    decided[[number for number, mark in reading.marks.items() if mark.how in DECIDED]] = True
    return bool(reading.rejection or decided.all())


def _is_draft(reading: Reading, base: Landmarks) -> bool:
    """A drag that the model's other points followed counts only once it is accepted.

    Its followers belong to the model of that day, and without them it gives a shape that nobody has seen.
    """
    followers = [number for number, mark in reading.marks.items() if mark.how == "refitted"]
    return base.has_points and any(base.origins[number] != "file" for number in followers)


def _origin(mark: Mark, origin: str, point: np.ndarray, base: Landmarks) -> str:
    """Agreeing with a point changes nothing about where it came from."""
    if mark.xy is None:
        out_of_view = origin in ("model", "accepted") and np.isnan(point[0]) and base.has_points
        return "accepted" if out_of_view else "missing"
    agrees = mark.how == "accepted" and np.abs(point - mark.xy).max() < _SAME_POINT_PX
    return origin if agrees and origin in ("placed", "file") else mark.how


def _mean(base: Landmarks, readings: Sequence[Reading]) -> Landmarks:
    versions = [lay_over(base, [each]) for each in readings]
    if "file" in base.origins and all(each.blind for each in readings):
        versions.append(base)
    points = np.ma.masked_invalid([each.points for each in versions]).mean(0).filled(np.nan)
    by_point = zip(*(each.origins for each in versions), strict=True)
    origins = tuple(min(each, key=("placed", "file", "accepted", "missing").index) for each in by_point)
    return replace(
        versions[0], points=points, origins=origins, reader="; ".join(each.reader for each in readings)
    )
