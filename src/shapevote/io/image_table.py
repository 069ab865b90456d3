"""images.csv: one row for each object, with all that is known of it but its points."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.core.landmarks import Landmarks
from shapevote.io.landmark_formats.long_table import choices_cell, object_name, read_choices
from shapevote.io.table import Table, read_table, unescape

IMAGE_COLUMNS = (
    *("image", "object", "status", "score", "mirrored"),
    *("row_spacing_mm", "column_spacing_mm", "spacing_source", "pixel_aspect", "message", "duplicate_of"),
    *("review", "reader", "rejection", "read_as", "choices"),
)


def image_row(each: Landmarks) -> tuple[Any, ...]:
    message = "; ".join(
        filter(None, (each.message, each.duplicate_of and f"a duplicate of {each.duplicate_of}"))
    )
    aspect = None if each.status == "error" and not each.spacing else each.pixel_aspect
    return (
        *(each.image, each.object, each.status, each.score, each.mirrored),
        *(*(each.spacing or (None, None)), each.spacing_source, aspect, message, each.duplicate_of),
        *(each.review, each.reader, each.rejection, each.read_as, choices_cell(each)),
    )


def added_columns(path: Path) -> tuple[str, ...]:
    """The headings that a batch, or a person, has added to those that every such table has."""
    return tuple(_added(read_table(path, ["image"])))


def _added(table: Table) -> dict[str, str]:
    pairs = zip(table.headings, table.columns, strict=True)
    return {unescape(heading): column for heading, column in pairs if column and column not in IMAGE_COLUMNS}


def read_image_table(path: Path) -> Iterator[Landmarks]:
    """Give each row as an object that has no points."""
    table = read_table(path, ["image"])
    added = _added(table)
    for row in table:
        row_mm, column_mm, aspect = map(row.number, ("row_spacing_mm", "column_spacing_mm", "pixel_aspect"))
        if (row_mm > 0) != (column_mm > 0) or row_mm < 0 or column_mm < 0 or aspect <= 0:
            raise row.error("needs both spacings or neither, and they and pixel_aspect must be above zero")
        yield Landmarks(
            row["image"],
            np.empty((0, 2)),
            object_name(row),
            status=row["status"].lower(),
            score=row.number("score"),
            mirrored={"true": True, "false": False}.get(row["mirrored"].lower()),
            message=row["message"],
            read_as=row["read_as"],
            reader=row["reader"],
            rejection=row["rejection"] or "no reason given" * (row["review"].lower() == "rejected"),
            spacing=(row_mm, column_mm) if row_mm > 0 else None,
            spacing_source=(row["spacing_source"] or path.name) if row_mm > 0 else None,
            pixel_aspect=aspect if aspect > 0 else row_mm / column_mm if row_mm > 0 else 1.0,
            duplicate_of=row["duplicate_of"],
            choices=read_choices(row),
            cells={heading: row[column] for heading, column in added.items()},
        )
