"""DeepLabCut's CollectedData table: a row for each image, under three or four rows of headings."""

from collections import defaultdict

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmark_formats.named_points import Clicked, line_up
from shapevote.io.table import Table


def is_deeplabcut(columns: list[str]) -> bool:
    return len(columns) > 2 and columns[0].lower() == "scorer" and "x" not in columns


def read(table: Table, context: Context) -> list[Landmarks]:
    rows = iter(table)
    headings: dict[str, list[str]] = {}
    for row in rows:
        headings[row["0"].lower()] = [row[column] for column in table.columns]
        if "coords" in headings or len(headings) > 2:
            break
    if not {"bodyparts", "coords"} <= headings.keys():
        raise ShapevoteError("lacks the rows `bodyparts` and `coords` of a DeepLabCut table")
    animals: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    owners = headings.get("individuals", [""] * len(table.columns))
    for column, animal, part, axis in zip(
        table.columns, owners, headings["bodyparts"], headings["coords"], strict=True
    ):
        # "single" holds the points of the scene, which belong to no animal.
        if axis.lower() in ("x", "y") and animal != "single":
            animals[animal][part][axis.lower()] = column
    if not animals or any(len(axes) < 2 for parts in animals.values() for axes in parts.values()):
        raise ShapevoteError("needs a column of x and one of y for each body part")
    # The image's path is in one cell, or spread over three.
    path_columns = table.columns[: [each.lower() for each in headings["coords"]].index("x")]
    objects = []
    for row in rows:
        if not (image := "/".join(filter(None, (row[column] for column in path_columns)))):
            raise row.error("names no image")
        objects += [
            Clicked(image, [(part, row.point(axes["x"], axes["y"])) for part, axes in parts.items()])
            for parts in animals.values()
        ]
    return line_up(objects)
