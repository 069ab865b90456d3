"""What a run asks of its workers, and what they hand back. Importing this is cheap."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from shapevote.core.landmarks import Landmarks
    from shapevote.search.model import Model

DEFAULT_TIMEOUT_S = 60.0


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


class Context(NamedTuple):
    """What a worker holds. `still_working` tells its parent that a file of many frames has not hung."""

    job: Job
    model: "Model"
    still_working: Callable[[], None]


Task = Callable[[Context, Any], Any]


class Outcome(NamedTuple):
    """What became of one file: its objects, or else the reason for skipping it.

    Copies of one DICOM instance share `instance`.
    """

    objects: "Sequence[Landmarks]" = ()
    skipped: str | None = None
    instance: bytes | None = None


class Failure(NamedTuple):
    """Stands in for the result of a task that raised, crashed or hung."""

    cause: str
