"""Tables of the reviewed landmarks and measurements, which say what a person touched."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from shapevote.analysis.measurement import MeasuredObject
from shapevote.batch.folder import IMAGES, LANDMARKS, MEASUREMENTS
from shapevote.batch.job import Found
from shapevote.batch.results import read_results
from shapevote.batch.store import Record, connect, stored_rows
from shapevote.batch.tables import IMAGE_COLUMNS, LANDMARK_COLUMNS, image_rows, landmark_rows, unpack_points
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.io.image import choose_spacing, open_image
from shapevote.io.measurement_table import write_measurements
from shapevote.io.own_labels import OwnLabels, image_folder, lay_over, remember_image_folder, split_frame
from shapevote.io.table import write_table
from shapevote.workbench.project import Project
from shapevote.workbench.survey import batch_recipe, labels_for_batch, survey_folder


@dataclass(frozen=True)
class Entry:
    """One object as it is exported. `record` holds the points that people's labels give."""

    record: Record
    origins: tuple[str, ...]
    review: str
    reader: str = ""
    rejection: str = ""

    def measured(self) -> MeasuredObject:
        found = self.record.found
        values = unpack_points(found.points, len(self.origins))
        row_mm, column_mm = found.row_spacing_mm, found.column_spacing_mm
        spacing = (row_mm, column_mm) if row_mm and column_mm else None
        geometry = spacing, found.spacing_source, found.pixel_aspect or 1.0
        radius = np.nan_to_num(values[:, 2])
        return MeasuredObject(self.record.image, found.object, values[:, :2], radius, found.status, *geometry)


class Findings:
    """Every object of a batch, or with no batch every labelled object of the folder."""

    def __init__(self, folder: Path, results: Path | None) -> None:
        project = Project(folder)
        self._results, self._spacing_mm = results, project.spacing_mm
        self.folder = image_folder(results) if results else project.folder
        self._own = OwnLabels(self.folder)
        if results:
            self.recipe = project.with_own_measures(batch_recipe(results))
            self.count = len(read_results(results).rows)
            self._given = labels_for_batch(project, self.recipe)
        else:
            self._survey = survey_folder(project.folder)
            project.adopt_points(self._survey.given_names)
            self.recipe, self.count = project.recipe, len(self._survey.images)
            self._given = self._survey.given_for(self.recipe)

    def _records(self) -> Iterator[Record]:
        if not self._results:
            yield from self._labelled_records()
            return
        with connect(self._results) as database:
            for file, path, first_copy, *found in stored_rows(database, Found._fields):
                record = Record(file, os.fsdecode(path or file), first_copy, Found(*found))
                if (given := self._given.get(record.image, {}).get(record.found.object)) is not None:
                    labelled = record.found._replace(
                        status="ok", score=None, mirrored=None, message="", points=_pack(given)
                    )
                    record = record._replace(found=labelled)
                yield record

    def _labelled_records(self) -> Iterator[Record]:
        names = self.recipe.point_names
        for image in self._survey.images:
            given = self._given.get(image, {})
            file, frame = split_frame(image)
            for name in dict.fromkeys([*given, *self._own.prefer(image, given, names)]):
                source = open_image(self.folder / file)
                spacing, origin = choose_spacing(source, self._spacing_mm)
                packed = _pack(given[name]) if name in given else None
                row_mm, column_mm = spacing or (None, None)
                found = Found(
                    -1 if frame is None else frame, name, "ok" if packed else "review", points=packed
                )
                found = found._replace(row_spacing_mm=row_mm, column_spacing_mm=column_mm)
                yield Record(
                    file, file, None, found._replace(spacing_source=origin, pixel_aspect=source.pixel_aspect)
                )

    def __iter__(self) -> Iterator[Entry]:
        names = self.recipe.point_names
        for image, group in groupby(self._records(), key=lambda record: record.image):
            records = {record.found.object: record for record in group}
            values = {name: unpack_points(each.found.points, len(names)) for name, each in records.items()}
            labels = self._own.prefer(image, {name: each[:, :2] for name, each in values.items()}, names)
            first = next(iter(records.values()))
            for name in dict.fromkeys([*records, *labels]):
                record, label = records.get(name, first), labels.get(name)
                predicted = self._results and name not in self._given.get(image, ())
                untouched = "model" if predicted else "file"
                if label is None:
                    yield Entry(record, (untouched,) * len(names), "unreviewed" if predicted else "labelled")
                    continue
                radius = values[name][:, 2] if name in values else np.nan
                packed = _pack(label.points, np.where(label.by_person, np.nan, radius))
                status = "ok" if label.complete or record.found.status == "ok" else "review"
                found = record.found._replace(object=name, status=status, points=packed)
                review = "corrected" if {"placed", "missing"} & set(label.origins) else "accepted"
                review = review if name in values and record.found.points else "labelled"
                review = review if label.complete or name in self._given.get(image, ()) else "partly reviewed"
                if label.rejection:
                    found, review = found._replace(status="review", points=None), "rejected"
                origins = tuple(untouched if each == "model" else each for each in label.origins)
                yield Entry(record._replace(found=found), origins, review, label.reader, label.rejection)

    def by_reader(self, images: Iterable[str]) -> dict[str, list[tuple[Any, ...]]]:
        """Each reader's own points as rows of a landmark table, for studies of agreement."""
        names, rows = self.recipe.point_names, dict[str, list[tuple[Any, ...]]]()
        for image in images:
            for labels in self._own.labels(image):
                for name, label in lay_over([labels], {}, names).items():
                    points = np.where(label.by_person[:, None], label.points, np.nan).tolist()
                    if label.by_person.any() and not label.rejection:
                        rows.setdefault(labels.reader.casefold(), []).extend(
                            (
                                image,
                                name,
                                n,
                                names[n],
                                *points[n],
                                label.origins[n] * bool(label.by_person[n]),
                            )
                            for n in range(len(names))
                        )
        return rows


def _pack(points: np.ndarray, radius: np.ndarray | float = np.nan) -> bytes:
    return np.column_stack([points, np.broadcast_to(radius, len(points))]).astype("<f8").tobytes()


def _landmarks(entries: Iterable[Entry], recipe: Recipe) -> Iterator[tuple[Any, ...]]:
    names = recipe.point_names
    for entry in entries:
        for row, origin in zip(landmark_rows([entry.record], names), entry.origins, strict=False):
            yield *row, "" if origin in ("model", "file") and np.isnan(row[4]) else origin


def _check_empty(output: Path, images: Path) -> None:
    if output.resolve().is_relative_to(images):
        raise ShapevoteError(f"{output}: is among the images, where its tables would be taken for labels")
    with suppress(FileNotFoundError):
        if output.is_file() or any(output.iterdir()):
            raise ShapevoteError(f"{output}: is not an empty folder, and an export overwrites nothing")


def export(
    folder: Path,
    results: Path | None,
    output: Path,
    reviewed_only: bool = False,
    progress: Progress = ignore_progress,
) -> str:
    """Write the tables into a new or empty folder, and say in one line what they hold."""
    findings = Findings(folder, results)
    _check_empty(output, findings.folder)
    counts: dict[str, int] = {}
    touched: dict[str, None] = {}

    def entries(table: int) -> Iterator[Entry]:
        for number, entry in enumerate(findings):
            if number % 50 == 0:
                progress(
                    table * findings.count + min(number, findings.count), 3 * findings.count, "Exporting"
                )
            if not (reviewed_only and entry.review in ("unreviewed", "partly reviewed")):
                yield entry

    def images() -> Iterator[tuple[Any, ...]]:
        for entry in entries(0):
            counts[entry.review] = counts.get(entry.review, 0) + 1
            if entry.reader:
                touched[entry.record.image] = None
            yield *next(image_rows([entry.record])), entry.review, entry.reader, entry.rejection

    if next(entries(0), None) is None:
        raise ShapevoteError(f"{folder}: nothing is labelled or reviewed yet")
    write_table(output / IMAGES, (*IMAGE_COLUMNS, "review", "reader", "rejection"), images())
    write_table(output / LANDMARKS, (*LANDMARK_COLUMNS, "origin"), _landmarks(entries(1), findings.recipe))
    measured = (entry.measured() for entry in entries(2) if not entry.rejection)
    write_measurements(output / MEASUREMENTS, findings.recipe, measured)
    remember_image_folder(output, findings.folder)
    for reader, rows in findings.by_reader(touched).items():
        write_table(output / f"reader-{quote(reader, safe='')}.csv", (*LANDMARK_COLUMNS[:6], "origin"), rows)
    return ", ".join(f"{count} {review}" for review, count in sorted(counts.items()))
