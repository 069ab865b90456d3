"""What a run asks of its workers, and what they hand back. Importing this is cheap."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

DEFAULT_TIMEOUT_S = 60.0
STATUSES = ("ok", "review", "not_found", "error")


@dataclass(frozen=True)
class Job:
    """Sent once to each worker. `filters` pairs a DICOM keyword with the patterns that it may match."""

    model: bytes = field(repr=False)
    model_name: str
    every: bool = False
    spacing_mm: float | None = None
    filters: tuple[tuple[str, tuple[str, ...]], ...] = ()
    overlays: Path | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S


class Found(NamedTuple):
    """One row of images.csv. `frame` is -1 in a file of one frame; `points` is float64 (x, y, radius)."""

    frame: int
    object: str
    status: str
    message: str = ""
    score: float | None = None
    mirrored: bool | None = None
    row_spacing_mm: float | None = None
    column_spacing_mm: float | None = None
    spacing_source: str | None = None
    pixel_aspect: float | None = None
    points: bytes | None = None


class Outcome(NamedTuple):
    """What became of one file: rows, or else the reason for skipping it.

    Copies of one DICOM instance share `instance`.
    """

    rows: tuple[Found, ...] = ()
    skipped: str | None = None
    instance: bytes | None = None


class Failure(NamedTuple):
    """Stands in for the result of a task that raised, crashed or hung."""

    cause: str


def image_name(file_name: str, frame: int) -> str:
    return file_name if frame < 0 else f"{file_name}#{frame}"
