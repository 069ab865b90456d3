"""A structured report and a presentation state for each DICOM image, in a folder of their own.

They name the patient, as a PACS needs, so they are kept apart from the output folder's keyed tables.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapevote.analysis.measurement import measure
from shapevote.batch.discovery import printable
from shapevote.batch.executors import Workers
from shapevote.batch.folder import clear_partial_files, digest, path_for
from shapevote.batch.job import Failure
from shapevote.batch.store import Store
from shapevote.batch.tables import Corrected
from shapevote.batch.tasks import Context, cause_of
from shapevote.core.errors import ShapevoteError
from shapevote.io.atomic import atomic_path
from shapevote.io.image import open_image
from shapevote.io.reading import naming

_SUFFIXES = (".sr.dcm", ".pr.dcm")


class Export(NamedTuple):
    source: Path
    report: Path
    presentation: Path
    objects: list[Corrected]


def claim_folder(folder: Path, store: Store) -> None:
    """Take a new or empty folder, or one that this run has used before: all else may be somebody's files."""
    name = f"exports to {digest(os.fsencode(folder))}"
    if not store.fact(name) and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ShapevoteError(f"{folder}: is not empty; give a new folder for the DICOM results")
    store.set_fact(name, True)


def export_dicom(
    folder: Path,
    root: Path,
    objects: Iterable[Corrected],
    store: Store,
    workers: Workers,
    tick: Callable[[], None],
) -> Iterator[tuple[str, str]]:
    """Write what is missing or out of date, and yield (file, cause) for each that cannot be written."""
    clear_partial_files(folder)
    store.start_exports()

    def outdated() -> Iterator[tuple[tuple[str, str], Export]]:
        for (file, relative), group in groupby(objects, key=lambda each: each.record[:2]):
            tick()
            located = [each for each in group if np.isfinite(each.points).any()]
            if not located:
                continue
            report, presentation = (path_for(folder, printable(relative), suffix) for suffix in _SUFFIXES)
            facts = [(each.object, each.status, each.points.tobytes()) for each in located]
            content = digest(repr((str(folder), facts)).encode())
            if not (store.keep_export(file, content) and report.is_file() and presentation.is_file()):
                yield (file, content), Export(root / relative, report, presentation, located)

    for (file, content), result in workers.map(
        write_results, outdated(), store.count_rows(), lambda _: tick()
    ):
        if isinstance(result, Failure):
            yield file, f"no DICOM results: {result.cause}"
        else:
            store.save_export(file, content)
            store.commit(when_due=True)
    for relative in store.unwanted_exports():  # rejected by a person since, or no longer found
        for suffix in _SUFFIXES:
            path_for(folder, printable(relative), suffix).unlink(missing_ok=True)
    store.commit()


def write_results(context: Context, export: Export) -> Failure | None:
    """The task that a worker runs for one source file."""
    from shapevote.io.dicom_export import Finding, presentation_state, structured_report

    recipe = context.model.recipe
    findings = [
        Finding(
            each.points,
            context.model.point_names,
            object=each.object,
            status=each.status,
            outlines=recipe.outlines,
            measurements=measure(each.points, recipe, each.spacing, each.pixel_aspect),
            frame=max(each.record.found.frame, 0),
        )
        for each in export.objects
    ]
    try:
        with naming(export.source, third_party=True):
            header = open_image(export.source).header
            if header is None:
                return None
            files = structured_report(header, findings), presentation_state(header, findings)
    except ShapevoteError as error:
        return Failure(cause_of(error, export.source))
    for path, data in zip((export.report, export.presentation), files, strict=True):
        with atomic_path(path) as temporary:
            temporary.write_bytes(data)
    return None
