"""Annotating many files: the public call."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.batch.filters import parse_filters
from shapevote.batch.job import DEFAULT_TIMEOUT_S, Job
from shapevote.batch.pool import WorkerPool, Workers, usable_cores
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from shapevote.batch.summary import Summary
    from shapevote.search.model import Model


def annotate(
    paths: str | Path | Iterable[str | Path],
    model: "str | Path | Model",
    output: str | Path,
    *,
    every: bool = False,
    spacing_mm: float | None = None,
    filters: str | Iterable[str] = (),
    overlays: bool = False,
    wide: bool = False,
    corrections: bool = True,
    key: str | Path | None = None,
    export_dicom: str | Path | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    timeout_s: float | None = None,
    progress: Progress = ignore_progress,
) -> "Summary":
    """Annotate every image under `paths`, and write tables and a report into the folder `output`.

    The same call again continues a run that was stopped, and redoes files that changed or failed. A bad file
    gives an `error` row; only a fault of the whole run raises `ShapevoteError`.

    Parameters
    ----------
    paths : a file or folder, or several
    model : a bundled model's name, a model file, or a `Model`
    every : give every object in an image, not only the best
    spacing_mm : the pixel size of files that state none
    filters : ``KEYWORD=PATTERN`` texts; only DICOM files that match each keyword are annotated
    overlays : draw each result into ``overlays/``, and the most doubtful into the report
    wide : give measurements.csv one row for each object
    corrections : whether what people have corrected or rejected in these images takes the model's place
    key : a CSV file outside `output` that ties ids to paths and patients; `output` then holds only the ids
    export_dicom : a folder for a structured report and a presentation state of each DICOM image
    threads : the number of worker processes, by default one for each core
    scheduler : the address of a Dask scheduler whose workers are to do the work
    timeout_s : how long one image may take before it counts as hung, by default a minute
    progress : called several times a second; it may raise `Cancelled`, and what is done stays saved
    """
    sources = [_absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for name, value in (("spacing", spacing_mm), ("threads", threads), ("timeout", timeout_s)):
        if value is not None and not 0 < value < math.inf:
            raise ShapevoteError(f"{name} must be above zero, not {value}")
    if scheduler and threads:
        raise ShapevoteError("with a scheduler, the Dask workers set the number of threads")
    threads = threads or usable_cores()
    one_file = len(sources) == 1 and os.path.isfile(sources[0])  # noqa: PTH113 - never raises

    with ExitStack() as stack:
        # Workers start before this process's own imports, so that the two waits overlap.
        pool = WorkerPool(started=0 if scheduler else min(threads, 1 if one_file else 2))
        stack.callback(pool.close)
        from shapevote.batch.pipeline import Places, Run

        places = Places.checked(sources, output, key, export_dicom)
        job = Job(
            *_model_bytes(model),
            every=bool(every),
            spacing_mm=spacing_mm and float(spacing_mm),
            filters=parse_filters([filters] if isinstance(filters, str) else filters),
            overlays=places.overlays if overlays else None,
            timeout_s=timeout_s or DEFAULT_TIMEOUT_S,
        )
        run = stack.enter_context(Run.opened(job, places, progress))
        if scheduler:
            from shapevote.batch.cluster import dask_workers

            workers = stack.enter_context(dask_workers(scheduler, run.job, places.output))
        else:
            executor = stack.enter_context(ThreadPoolExecutor(threads, "shapevote-batch"))
            stack.callback(pool.close)  # before the executor waits for its threads
            workers = Workers(executor, partial(pool.run, run.job), lambda: threads)
        return run.finish(workers, wide, corrections)


def _absolute(path: str | Path) -> Path:
    """Keep links as they are named, so that images under them get the names that their user knows."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


def _model_bytes(model: "str | Path | Model") -> tuple[bytes, str]:
    from shapevote.io.model_file import model_to_bytes, read_model_bytes

    if isinstance(model, str | os.PathLike):
        return read_model_bytes(model), str(model)
    return model_to_bytes(model), "the model"
