"""Tables of the reviewed landmarks and measurements, which say what a person touched."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from shapevote.analysis.measurement import measure_objects
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.landmark_formats.long_table import READER_COLUMNS, choices_cell
from shapevote.io.table import write_table
from shapevote.study.folders import remember_image_folder
from shapevote.study.tables import LANDMARK_COLUMNS, has_both_units, landmark_rows, write_tables
from shapevote.workbench.objects import BatchObjects, FolderObjects, open_objects, own_readings

if TYPE_CHECKING:
    from shapevote.search.model import Model


def export(
    folder: Path,
    results: Path | None,
    output: Path,
    reviewed_only: bool = False,
    wide: bool = False,
    progress: Progress = ignore_progress,
) -> str:
    """Write the tables into a new or empty folder, and say in one line what they hold."""
    source = open_objects(folder, results)
    check_output(output, source.project.folder)
    counts: Counter[str] = Counter()
    touched: dict[str, Landmarks] = {}

    def chosen() -> Iterator[Landmarks]:
        for number, each in enumerate(source):
            if number % 50 == 0:
                progress(min(number, source.count), source.count, "Exporting")
            if each.finished or not reviewed_only:
                counts[each.review] += 1
                if each.image in source.given or each.reader:
                    touched[each.image] = each
                yield each

    if (first := next(objects := chosen(), None)) is None:
        raise ShapevoteError(f"{folder}: nothing is labelled or reviewed yet")
    measured = measure_objects(chain([first], objects), source.recipe, source.residuals)
    added = source.results.columns if isinstance(source, BatchObjects) else ()
    write_tables(
        output, measured, source.recipe, wide, added=added, both_units=wide and has_both_units(source)
    )
    remember_image_folder(output, source.project.folder)
    for reader, rows in _by_reader(source, touched).items():
        write_table(output / f"reader-{quote(reader, safe='')}.csv", LANDMARK_COLUMNS + READER_COLUMNS, rows)
    said = ", ".join(f"{count} {review}" for review, count in sorted(counts.items()))
    return "; ".join([said, *source.study.problems])


def export_objects(output: Path, objects: Sequence[Landmarks], model: "Model") -> None:
    """Write the tables of a few objects, such as those of the image in view."""
    check_output(output)
    write_tables(output, measure_objects(objects, model.recipe, model.residuals), model.recipe)


def _by_reader(source: FolderObjects | BatchObjects, images: dict[str, Landmarks]) -> dict[str, list[Any]]:
    """Each reader's own points and choices as rows of a landmark table, for studies of agreement."""
    names, rows = source.recipe.point_names, dict[str, list[Any]]()
    for sized in images.values():
        for own in own_readings(source, sized):
            ending = own.reader, choices_cell(own)
            rows.setdefault(own.reader.casefold(), []).extend(
                row + ending for row in landmark_rows(own, names)
            )
    return rows


def check_output(output: Path, images: Path | None = None) -> None:
    if images and output.resolve().is_relative_to(images):
        raise ShapevoteError(f"{output}: is among the images, where its tables would be taken for labels")
    with suppress(FileNotFoundError):
        if output.is_file() or any(output.iterdir()):
            raise ShapevoteError(f"{output}: is not an empty folder, and an export overwrites nothing")
