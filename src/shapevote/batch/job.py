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
class JobModel:
    """A model file's bytes. `name` is as the user gave it, and `subfolder` is empty if it runs alone."""

    data: bytes = field(repr=False)
    name: str
    label: str
    subfolder: str = ""


@dataclass(frozen=True)
class Job:
    """Sent once to each worker.

    `filters` pairs a DICOM keyword with the patterns that it may match. `overlays_in` is the output folder,
    if overlays are wanted.
    """

    models: tuple[JobModel, ...]
    every: bool = False
    spacing_mm: float | None = None
    filters: tuple[tuple[str, tuple[str, ...]], ...] = ()
    tags: tuple[str, ...] = ()
    overlays_in: Path | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S


class Source(NamedTuple):
    """A file. `relative` has forward slashes, and `stamp` changes whenever the file does.

    `spacing_mm` and `cells` come from its row in a list of files.
    """

    relative: str
    stamp: bytes
    spacing_mm: Any = None
    cells: tuple[str, ...] | None = None


class Work(NamedTuple):
    """A file to annotate, with its name in the tables and the numbers of the models that are to see it."""

    path: str
    file: str
    source: Source
    models: tuple[int, ...]
    keyed: bool = False


class Context(NamedTuple):
    """What a worker holds. `still_working` tells its parent that a file of many frames has not hung."""

    job: Job
    models: "Sequence[Model]"
    still_working: Callable[[], None]


Task = Callable[[Context, Any], Any]


class Outcome(NamedTuple):
    """What became of one file: its objects, or else the reason for skipping it.

    Copies of one DICOM instance share `instance`.
    """

    objects: "Sequence[Landmarks]" = ()
    skipped: str | None = None
    instance: bytes | None = None
    image_id: str | None = None
    tags: tuple[str, ...] | None = None


class Failure(NamedTuple):
    """Stands in for the result of a task that raised, crashed or hung."""

    cause: str
