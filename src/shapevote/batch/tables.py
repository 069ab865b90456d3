"""The rows of a run's tables, made one at a time from its stored records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

from shapevote.analysis.measurement import MeasuredObject
from shapevote.batch.job import image_name
from shapevote.batch.store import Record
from shapevote.io.measurement_table import with_own_labels

LANDMARK_COLUMNS = ("image", "object", "point", "name", "x", "y", "x_mm", "y_mm", "radius")
IMAGE_COLUMNS = (
    *("image", "object", "status", "score", "mirrored"),
    *("row_spacing_mm", "column_spacing_mm", "spacing_source", "pixel_aspect", "message", "duplicate_of"),
)
KEY_COLUMNS = ("image", "path", "PatientID", "StudyDate", "SOPInstanceUID")


@dataclass(frozen=True, eq=False)
class Corrected(MeasuredObject):
    """An object with people's corrections laid over it, and the record that it came from."""

    record: Record = field(kw_only=True)


def unpack_points(packed: bytes | None, count: int) -> np.ndarray:
    """Give (N, 3) of x, y and radius, all NaN where nothing was found."""
    return np.frombuffer(packed, "<f8").reshape(-1, 3) if packed else np.full((count, 3), np.nan)


def image_rows(records: Iterable[Record]) -> Iterator[tuple[Any, ...]]:
    for record in records:
        found = record.found
        original = record.first_copy and image_name(record.first_copy, found.frame)
        message = "; ".join(filter(None, (found.message, original and f"a duplicate of {original}")))
        mirrored = None if found.mirrored is None else bool(found.mirrored)  # SQLite gives 0 or 1
        yield (
            *(record.image, found.object, found.status, found.score, mirrored),
            *(found.row_spacing_mm, found.column_spacing_mm, found.spacing_source, found.pixel_aspect),
            *(message, original),
        )


def landmark_rows(records: Iterable[Record], names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    for record in records:
        found, image = record.found, record.image
        if found.points is None:
            continue
        points = unpack_points(found.points, len(names))
        step_mm = np.array([found.column_spacing_mm, found.row_spacing_mm], float)
        values = np.column_stack([points[:, :2], (points[:, :2] * step_mm).round(4), points[:, 2]])
        for number, (name, numbers) in enumerate(zip(names, values.tolist(), strict=True)):
            yield image, found.object, number, name, *numbers


def corrected_objects(records: Iterable[Record], root: Path, names: Sequence[str]) -> Iterator[Corrected]:
    """The objects to measure or export. `image` is the source's real name, even under a key."""

    def predicted(record: Record) -> Corrected:
        found = record.found
        points = unpack_points(found.points, len(names))
        row_mm, column_mm = found.row_spacing_mm, found.column_spacing_mm
        return Corrected(
            image_name(record.relative, found.frame),
            found.object,
            points[:, :2],
            points[:, 2],
            found.status,
            (row_mm, column_mm) if row_mm and column_mm else None,
            found.spacing_source,
            found.pixel_aspect or 1.0,
            record=record,
        )

    return cast(Iterator[Corrected], with_own_labels(map(predicted, records), root, names))
