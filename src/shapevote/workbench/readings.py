"""Two readings of a folder's images set against each other: by readers, a landmark file or the model."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shapevote.analysis.agreement import Agreement, Series, agreement
from shapevote.analysis.comparison import Evaluation
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.label_store import same_reader
from shapevote.io.model_file import read_model_bytes
from shapevote.study.folders import image_folder, is_batch_folder
from shapevote.workbench.export import check_output
from shapevote.workbench.objects import BatchObjects, FolderObjects, open_objects, own_readings
from shapevote.workbench.project import Project
from shapevote.workbench.tasks import Training

MODEL, CROSS_VALIDATED, FILES = "the model's results", "the model, cross-validated", "the landmark files"
_FOLDS = 5
_SCREEN_DPI = 96


class Comparison(NamedTuple):
    """`objects` has the image and object of each pair in a series. `summary` says what was compared."""

    readings: tuple[str, str]
    objects: list[tuple[str, str]]
    series: list[Series]
    agreements: list[Agreement]
    summary: str

    def farthest_apart(self, number: int) -> tuple[str, str]:
        """The object on which the readings of a measurement differ most."""
        differences = np.abs(self.series[number].values - self.series[number].references)
        return self.objects[int(np.nan_to_num(differences, nan=-1).argmax())]


def _open(folder: Path) -> FolderObjects | BatchObjects:
    images = image_folder(folder)
    return open_objects(images, folder if is_batch_folder(folder) else Project(images).results)


def list_readings(folder: Path, progress: Progress = ignore_progress) -> list[str]:
    """What can be compared in a labelled folder, or in a batch's results."""
    source = _open(folder)
    people = [*source.project.readers(), *[FILES] * bool(source.given)]
    if not people:
        raise ShapevoteError(f"{folder}: nothing is labelled yet")
    return [*people, *[MODEL] * isinstance(source, BatchObjects), CROSS_VALIDATED]


def compare(
    folder: Path, first: str, second: str, with_accepted: bool = False, progress: Progress = ignore_progress
) -> Comparison:
    """Differences are `first` minus `second`, each one of `list_readings`."""
    progress(0, 0, "Comparing")
    source = _open(folder)
    if CROSS_VALIDATED in (first, second):
        from shapevote.analysis.cross_validation import cross_validate

        evaluation = cross_validate(*Training(source.project.folder).inputs(), _FOLDS, progress=progress)
        said = f"Each image was measured by one of {_FOLDS} models that had not seen it."
        return _summed_up(("model", "labels"), evaluation, [said])
    if first == second:
        raise ShapevoteError("choose two different readings")
    pairs, notes = list(_pairs(source, first, second)), []
    if not pairs:
        raise ShapevoteError(f"no image has been finished by both {first} and {second}")
    if MODEL in (first, second) and isinstance(source, BatchObjects) and (trained_s := _trained_s(source)):
        unseen = [pair for pair in pairs if _labelled_s(source, pair[0].image) > trained_s]
        if not unseen:
            raise ShapevoteError(f'the model was trained on these images; choose "{CROSS_VALIDATED}"')
        if len(unseen) < len(pairs):
            notes.append(f"Left out: {len(pairs) - len(unseen)} that the model was trained on.")
        pairs = unseen
    points = np.array([[each.points for each in pair] for pair in pairs])
    accepted = np.array([np.equal([each.origins for each in pair], "accepted").any(0) for pair in pairs])
    if accepted.any() and not with_accepted:  # They would agree perfectly with where they came from.
        points.swapaxes(1, 2)[accepted] = np.nan
        if not np.isfinite(points).any():
            raise ShapevoteError("every point was only accepted; label some images with Blind ticked")
        notes.append(f"Left out: {accepted.sum()} points that were only accepted.")
    ours, theirs = (
        [replace(pair[side], points=xy[side], origins=()) for pair, xy in zip(pairs, points, strict=True)]
        for side in (0, 1)
    )
    return _summed_up((first, second), Evaluation(source.recipe, ours, theirs), notes)


def _pairs(source: FolderObjects | BatchObjects, first: str, second: str) -> Iterator[list[Landmarks]]:
    """The objects that both have finished and neither has rejected, with the pixel size of the tables."""
    labelled = {each.image: each for each in source if each.review != "unreviewed" and each.status != "error"}
    for image, sized in labelled.items():
        ours, theirs = (_reading(source, sized, name) for name in (first, second))
        for name in sorted(ours.keys() & theirs.keys()):
            yield [replace(each[name], image=image) for each in (ours, theirs)]


def _reading(source: FolderObjects | BatchObjects, sized: Landmarks, name: str) -> dict[str, Landmarks]:
    if name == MODEL and isinstance(source, BatchObjects):
        objects = [each.on(sized) for each in source.as_found(sized.image)]
    elif name == FILES:
        objects = [each.on(sized) for each in source.given.get(sized.image, ())]
    else:
        own = own_readings(source, sized, over_files=True)
        objects = [each for each in own if same_reader(each.reader, name) and each.finished]
    return {each.object: each for each in objects}


def _trained_s(source: BatchObjects) -> float | None:
    """When the folder's own model was made, unless the results are those of a model from elsewhere."""
    path, chosen = source.project.store.model_path, source.project.chosen_model
    if not path.is_file() or (chosen and read_model_bytes(chosen) == source.results.model_bytes):
        return None
    return path.stat().st_mtime


def _labelled_s(source: BatchObjects, image: str) -> float:
    """A model keeps no list of its images, but it saw all that were labelled before it was made."""
    return 0 if image in source.given else min(each.start_s() for each in source.study.labels(image))


def _summed_up(readings: tuple[str, str], evaluation: Evaluation, notes: list[str]) -> Comparison:
    found = evaluation.errors[np.isfinite(evaluation.errors)]
    said = [f"{len(set(evaluation.names))} images."]
    if len(found):
        said.append(f"The points lie {found.mean():.2f} {evaluation.unit} apart on average.")
    if missed := np.isinf(evaluation.errors).sum():
        said.append(f"{missed} are missing from the first reading.")
    if not (series := evaluation.series):
        said.append("Define some measurements to compare those too.")
    objects = list(zip(evaluation.names, evaluation.objects, strict=True))
    agreements = [agreement(each.values, each.references) for each in series]
    return Comparison(readings, objects, series, agreements, " ".join(said + notes))


def plot_png(comparison: Comparison, number: int) -> bytes:
    from shapevote.report.agreement_report import bland_altman

    bland_altman(comparison.series[number], comparison.readings).savefig(
        picture := BytesIO(), dpi=_SCREEN_DPI
    )
    return picture.getvalue()


def export_comparison(
    comparison: Comparison, folder: Path, output: Path, progress: Progress = ignore_progress
) -> None:
    from shapevote.report.agreement_report import write_agreement

    check_output(output, image_folder(folder).resolve())
    write_agreement(output, comparison.series, comparison.readings, comparison.objects, progress)
