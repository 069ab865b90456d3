"""What the landmark formats read and write, and what they may need to know of the image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.image import choose_spacing, image_format, open_image
from shapevote.io.image_source import ImageSource, Spacing
from shapevote.io.reading import read_text

MAX_FILE_MB = 20
"""For the formats that hold one image's points."""

_Layout = TypeVar("_Layout")
_FORMATS_WITH_SPACING = ("DICOM", "MetaImage", "NRRD", "NIfTI")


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

    def may_be_calibrated(self, name: str = "") -> bool:
        """Whether a program could have worked in millimetres: the image has a spacing, or is not there."""
        path = self.find(name)
        return not path or (image_format(path) in _FORMATS_WITH_SPACING and bool(open_image(path).spacing))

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
