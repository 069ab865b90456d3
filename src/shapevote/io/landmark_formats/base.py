"""What the landmark formats read and write, and what they may need to know of the image."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.image import choose_spacing, open_image
from shapevote.io.image_source import ImageSource, Spacing
from shapevote.io.reading import read_text
from shapevote.io.table import write_table

MAX_FILE_MB = 20
"""For the formats that hold one image's points."""
DOUBTFUL_STEP = 0.5
"""An object could lie in a corner this large of its image, so that its pixels would pass for millimetres."""

_Layout = TypeVar("_Layout")


@dataclass(frozen=True)
class Context:
    """What a file may leave unsaid. `find` maps a name in it, or "" for its one image, to an image file."""

    spacing_mm: float | Spacing | None = None
    pts_convention: str | None = None
    imagej_units: str | None = None
    person_column: str = "person"
    progress: Progress = ignore_progress
    find: Callable[[str], Path | None] = lambda name: None

    def source(self, name: str = "") -> ImageSource | None:
        path = self.find(name)
        return open_image(path) if path else None

    def required_source(self, why: str, name: str = "") -> ImageSource:
        if (source := self.source(name)) is None:
            raise ShapevoteError(f"{why}, but {name or 'that image'} was not found; give --images")
        return source

    def pixel_mm(self, name: str = "") -> np.ndarray | None:
        """A pixel's (width, height), which scales (x, y), from the image or else as given."""
        source = self.source(name)
        spacing = choose_spacing(source, self.spacing_mm)[0]
        return np.array(spacing[::-1]) if spacing else None

    def required_pixel_mm(self, name: str = "") -> np.ndarray:
        pixel_mm = self.pixel_mm(name)
        if pixel_mm is None:
            cause = "gives no spacing" if self.find(name) else "was not found"
            raise ShapevoteError(f"works in millimetres, but its image {cause}; give --spacing")
        return pixel_mm


def read_json(path: Path, layout: type[_Layout], limit_mb: int) -> _Layout:
    try:
        return msgspec.json.decode(read_text(path, limit_mb), type=layout)
    except msgspec.DecodeError as error:
        raise ShapevoteError(str(error).replace("`$.", "`")) from error
    except RecursionError as error:
        raise ShapevoteError("its JSON is nested too deeply") from error


def number(text: str, line: int | None = None) -> float:
    """Read a number with a decimal point or comma. NA and NaN stand for a missing one."""
    try:
        value = math.nan if text.lower() == "na" else float(text.replace(",", "."))
    except ValueError:
        value = math.inf
    if math.isinf(value) or "_" in text:
        raise ShapevoteError(f"{f'line {line}: ' if line else ''}{text[:40]!r} is not a number")
    return value


def check_stated_size(source: ImageSource | None, width: float | None, height: float | None) -> None:
    """Refuse labels that their file says were made on an image of another size."""
    if source and width and height and (width, height) != (source.columns, source.rows):
        turned = (height, width) == (source.columns, source.rows)
        cause = "a program that differs about its EXIF turn" if turned else "a resized or cropped copy"
        raise ShapevoteError(
            f"says that {source.path.name} is {width:g} x {height:g} pixels, but the image is "
            f"{source.columns} x {source.rows}; was it labelled in {cause}?"
        )


def write_point_table(path: Path, columns: list[str], rows: list[list[Any]], names: tuple[str, ...]) -> None:
    """Write for napari or ImageJ. Both read NaN as a number, and an empty cell as text."""
    rows = [["NaN" if cell != cell else cell for cell in row] for row in rows]
    if names:
        columns, rows = [*columns, "name"], [[*row, name] for row, name in zip(rows, names, strict=True)]
    write_table(path, columns, rows)


def shared_names(objects: Sequence[Landmarks]) -> tuple[str, ...]:
    """The names for a format that has one list of points for the whole file."""
    for each in objects:
        first = objects[0]
        if len(each.points) != len(first.points):
            raise ShapevoteError(
                f"{each.image} has {len(each.points)} points, but {first.image} has {len(first.points)}"
            )
    names = {each.names for each in objects} - {()}
    return names.pop() if len(names) == 1 else ()
