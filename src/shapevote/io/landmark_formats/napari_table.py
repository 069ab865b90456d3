"""The table that napari saves for a points layer."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, check_count
from shapevote.io.landmark_formats.base import Context, write_point_table
from shapevote.io.table import Row, Table


def is_napari(columns: list[str]) -> bool:
    return {"axis-0", "axis-1"} <= set(columns)


def read(table: Table, context: Context) -> list[Landmarks]:
    """The last two axes are y and x. A third, before them, is the frame."""
    if "shape-type" in table.columns or "axis-3" in table.columns:
        raise ShapevoteError("holds shapes, or has more than three axes; only points on an image are read")
    stacked = "axis-2" in table.columns
    frames: dict[str, list[Row]] = defaultdict(list)
    for row in table:
        rows = frames[f"#{row.whole_number('axis-0')}" if stacked else ""]
        rows.append(row)
        check_count(len(rows))
    x, y = ("axis-2", "axis-1") if stacked else ("axis-1", "axis-0")
    if "index" in table.columns:
        for rows in frames.values():
            rows.sort(key=lambda row: row.whole_number("index"))
    return [
        Landmarks(
            frame, np.array([row.point(x, y) for row in rows]), names=tuple(row["name"] for row in rows)
        )
        for frame, rows in frames.items()
    ]


def write(path: Path, landmarks: Landmarks, context: Context) -> None:
    rows = [[number, y, x] for number, (x, y) in enumerate(landmarks.points)]
    write_point_table(path, ["index", "axis-0", "axis-1"], rows, landmarks.names)
