"""Annotating many files: the public call."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapevote.batch.filters import parse_filters, parse_tags
from shapevote.batch.job import DEFAULT_TIMEOUT_S, Job, JobModel
from shapevote.batch.pool import WorkerPool, Workers, usable_cores
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from shapevote.search.model import Model


def annotate(
    paths: str | Path | Iterable[str | Path],
    model: "str | Path | Model | Sequence[str | Path | Model]",
    output: str | Path,
    *,
    files_from: str | Path | None = None,
    tags: str | Iterable[str] = (),
    exclude: str | Path | None = None,
    shard: str | tuple[int, int] | None = None,
    every: bool = False,
    spacing_mm: float | None = None,
    filters: str | Iterable[str] = (),
    overlays: bool = False,
    masks: bool = False,
    labelme: bool = False,
    wide: bool = False,
    corrections: bool = True,
    key: str | Path | None = None,
    export_dicom: str | Path | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    timeout_s: float | None = None,
    progress: Progress = ignore_progress,
) -> Any:
    """Annotate every image under `paths`, and write tables and a report into the folder `output`.

    The same call again continues a run that was stopped, and redoes files that changed or failed. A bad file
    gives an `error` row; only a fault of the whole run raises `ShapevoteError`. Returns a `Summary`, or for a
    list of models a summary for each, by the name of its subfolder.

    Parameters
    ----------
    paths : a file, folder or zip archive, or several; [] if `files_from` gives them all
    model : a bundled model's name, a model file, or a `Model`; or a list of them
    files_from : a table of paths, whose other columns reach the results
    tags : DICOM keywords, each of which becomes a column
    exclude : a table of the images to reject
    shard : (I, N) or "I/N": do only the Ith of N shares of the files, for `merge` to join
    every : give every object in an image, not only the best
    spacing_mm : the pixel size of files that state none
    filters : ``KEYWORD=PATTERN`` texts; only DICOM files that match each keyword are annotated
    overlays : draw each result into ``overlays/``, and put pictures in the report
    masks : write ``masks/OUTLINE/IMAGE.png`` for each outline that encloses a region
    labelme : write each image's outlines and landmarks as ``labelme/IMAGE.json``
    wide : give measurements.csv one row for each object
    corrections : whether what people have corrected or rejected in these images takes the model's place
    key : a CSV file outside `output` that ties ids to paths and patients; `output` then holds only the ids
    export_dicom : a folder for each DICOM image's report, presentation state and any segmentation
    threads : the number of worker processes, by default one for each core
    scheduler : the address of a Dask scheduler whose workers are to do the work
    timeout_s : how long one image may take before it counts as hung, by default a minute
    progress : called several times a second; it may raise `Cancelled`, and what is done stays saved
    """
    sources = _several(paths)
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
        from shapevote.batch.discovery import printable
        from shapevote.batch.lists import read_exclusions
        from shapevote.batch.options import Options, parse_shard
        from shapevote.batch.pipeline import Run
        from shapevote.batch.places import Places

        places = Places.checked(sources, files_from, output, key, export_dicom)
        job = Job(
            _job_models(model, places.output),
            every=bool(every),
            spacing_mm=spacing_mm and float(spacing_mm),
            filters=parse_filters(_several(filters)),
            tags=parse_tags(_several(tags)),
            overlays_in=places.output if overlays else None,
            timeout_s=timeout_s or DEFAULT_TIMEOUT_S,
        )
        options = Options(
            paths=() if key else tuple(printable(str(path)) for path in places.sources),
            files_from=printable(str(places.file_list.path)) if places.file_list and not key else None,
            every=job.every,
            spacing_mm=job.spacing_mm,
            filters=tuple((keyword, () if key else patterns) for keyword, patterns in job.filters),
            tags=job.tags,
            columns=places.file_list.columns if places.file_list else (),
            overlays=bool(overlays),
            masks=bool(masks),
            labelme=bool(labelme),
            wide=bool(wide),
            corrections=bool(corrections),
            keyed=bool(key),
            shard=None if shard is None else parse_shard(shard),
        )
        exclusions = read_exclusions(exclude, ids_only=bool(key)) if exclude else {}
        run = stack.enter_context(Run.opened(job, places, options, exclusions, progress))
        if scheduler:
            from shapevote.batch.cluster import dask_workers

            workers = stack.enter_context(dask_workers(scheduler, run.job, places.output))
        else:
            executor = stack.enter_context(ThreadPoolExecutor(threads, "shapevote-batch"))
            stack.callback(pool.close)  # before the executor waits for its threads
            workers = Workers(executor, partial(pool.run, run.job), lambda: threads)
        summaries = dict(zip((each.subfolder for each in job.models), run.finish(workers), strict=True))
        return summaries.get("") or summaries


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _job_models(given: Any, output: Path) -> tuple[JobModel, ...]:
    """A list of models, even of one, gets a subfolder for each."""
    from shapevote.io.model_file import model_to_bytes, read_model_bytes
    from shapevote.study.folders import is_batch_folder

    is_list, models = isinstance(given, list | tuple), {}
    for model in given if is_list else [given]:
        if isinstance(model, str | os.PathLike):
            data, name, label = read_model_bytes(os.fspath(model)), str(model), Path(model).stem
        else:
            data, name, label = (
                model_to_bytes(model),
                "the model",
                re.sub(r"[^\w-]", "_", model.recipe.name) or "model",
            )
        if label.casefold() in models:
            raise ShapevoteError(
                f"two of the models are called {label}, and would share a subfolder; rename one"
            )
        models[label.casefold()] = JobModel(data, name, label, label * is_list)
    if not models:
        raise ShapevoteError("give at least one model")
    if is_list and is_batch_folder(output):
        raise ShapevoteError(
            f"{output}: holds one model's results; several models need a folder of their own"
        )
    return tuple(models.values())
