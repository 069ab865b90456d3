"""A structured report, a presentation state and any segmentation for each DICOM image, in one folder.

They name the patient, as a PACS needs, so they are kept apart from the output folder's keyed tables.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from shapevote.batch.discovery import printable
from shapevote.batch.folder import clear_partial_files, digest, path_for
from shapevote.batch.job import Context, Failure
from shapevote.batch.pool import Workers
from shapevote.batch.store import Store, Stored
from shapevote.batch.tasks import cause_of
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.atomic import write_file
from shapevote.io.dicom_header import read_header
from shapevote.io.image import open_image
from shapevote.io.reading import naming

_SUFFIXES = (".sr.dcm", ".pr.dcm", ".seg.dcm")


class Export(NamedTuple):
    """One source file's objects, and the files to write."""

    source: Path
    report: Path
    presentation: Path
    segmentation: Path
    objects: list[Landmarks]
    model: int


def claim_folder(folder: Path, store: Store) -> None:
    """Take a new or empty folder, or one that this run has used before: all else may be somebody's files."""
    name = f"exports to {digest(os.fsencode(folder))}"
    if not store.fact(name) and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ShapevoteError(f"{folder}: is not empty; give a new folder for the DICOM results")
    store.set_fact(name, True)


def result_paths(folder: Path, relative: str) -> list[Path]:
    return [path_for(folder, printable(relative), suffix) for suffix in _SUFFIXES]


def export_dicom(
    folder: Path,
    root: Path,
    images: Iterable[Stored],
    store: Store,
    workers: Workers,
    model: int,
) -> None:
    """Write what is missing or out of date, and note each file that cannot be written."""
    clear_partial_files(folder)

    def outdated() -> Iterator[tuple[tuple[str, str], Export]]:
        for (file, relative), group in groupby(images, key=lambda image: image[:2]):
            located = [each for image in group for each in image.objects if each.has_points]
            if not located:
                continue
            report, presentation, regions = result_paths(folder, relative)
            facts = [(each.object, each.status, each.spacing, each.points.tobytes()) for each in located]
            choices = [sorted(each.choices.items()) for each in located if each.choices]
            content = digest(repr((str(folder), facts, *choices)).encode())
            if not (store.keep_export(file, content) and report.is_file() and presentation.is_file()):
                yield (file, content), Export(root / relative, report, presentation, regions, located, model)

    for (file, content), result in workers.map(write_results, outdated(), store.count_rows(), lambda _: None):
        if isinstance(result, Failure):
            store.save_export_failure(file, f"no DICOM results: {result.cause}")
        else:
            store.save_export(file, content)
            store.commit(when_due=True)
    for relative in store.unwanted_exports():  # rejected by a person since, or no longer found
        for path in result_paths(folder, relative):
            path.unlink(missing_ok=True)
    store.commit()


def _earlier(report: Path) -> Path | None:
    """The report that a new one replaces. One that has been damaged is only overwritten."""
    with suppress(ShapevoteError):
        return report if read_header(report) else None
    return None


def write_results(context: Context, export: Export) -> Failure | None:
    """The task that a worker runs for one source file."""
    from shapevote.io.dicom_export import presentation_state, segmentation, structured_report

    objects, recipe = export.objects, context.models[export.model].recipe
    try:
        with naming(export.source, third_party=True):
            header = open_image(export.source).header
            if header is None:
                return None
            files = (
                structured_report(header, objects, recipe, _earlier(export.report)),
                presentation_state(header, objects, recipe),
                segmentation(header, objects, recipe),
            )
    except ShapevoteError as error:
        return Failure(cause_of(error, export.source))
    for path, data in zip((export.report, export.presentation, export.segmentation), files, strict=True):
        if data:
            write_file(path, data)
    return None
