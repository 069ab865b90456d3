"""A folder's objects before anyone's marks. Label, Review, Export and Shape all start from these."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from shapevote.batch.results import Row
from shapevote.core.landmarks import Landmarks
from shapevote.io.image_finder import ImageFinder
from shapevote.study.merge import lay_over, readings_of
from shapevote.study.objects import with_image_geometry
from shapevote.study.study import Study
from shapevote.workbench.project import Project
from shapevote.workbench.survey import Survey, read_landmark_files, survey_folder


class FolderObjects:
    """What the landmark files give for a folder's images, and a blank for each other object."""

    def __init__(self, project: Project, survey: Survey) -> None:
        project.adopt_points(survey.given_names)
        self.project, self.recipe, self.residuals = project, project.recipe, None
        self.study, self._survey, self.count = Study(project.folder), survey, len(survey.images)
        self.given = survey.given_for(self.recipe)

    def on_image(self, image: str) -> list[Landmarks]:
        blanks = (Landmarks.blank(image, len(self.recipe.point_names), name) for name in self.project.objects)
        return self.given.get(image) or list(blanks)

    def __iter__(self) -> Iterator[Landmarks]:
        """Every object that anyone has labelled, under people's labels."""
        images, names = ImageFinder(self.project.folder), self.recipe.point_names
        for image in self._survey.images:
            for each in self.study.merge_image(image, self.on_image(image), names):
                if each.review != "unreviewed" or each.status == "error":
                    yield with_image_geometry(each, images).with_spacing(self.project.spacing_mm)


class BatchObjects:
    """A batch's results. A landmark file's points take the model's place, or a guess could go over a label.

    The folder's pixel size overrules one that was given to the batch, since it may have been corrected.
    """

    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.results, self.study = project, project.open_results(folder), Study(project.folder)
        self.recipe, self.residuals = project.with_own_measures(self.results.recipe), self.results.residuals
        self.count, self.spacing_mm = self.results.count, project.spacing_mm or self.results.spacing_mm
        self.given = read_landmark_files(project, []).given_for(self.recipe)

    @cached_property
    def _rows(self) -> dict[str, Row]:
        return {row.image: row for row in self.results.rows}

    def on_image(self, image: str) -> list[Landmarks]:
        return [self._standing(each) for each in self.results.objects(self._rows[image])]

    def as_found(self, image: str) -> list[Landmarks]:
        return list(self.results.objects(self._rows[image]))

    def _standing(self, found: Landmarks) -> Landmarks:
        # A run's object numbers mean nothing to a landmark file.
        for each in () if found.object.isdigit() else self.given.get(found.image, ()):
            if each.object == found.object:
                found = replace(each.on(found), duplicate_of=found.duplicate_of, cells=found.cells)
        return found.with_spacing(self.spacing_mm)

    def __iter__(self) -> Iterator[Landmarks]:
        """Every object, under people's labels."""
        return self.study.merged(map(self._standing, self.results.objects()), self.recipe.point_names)


def own_readings(
    source: FolderObjects | BatchObjects, sized: Landmarks, over_files: bool = False
) -> Iterator[Landmarks]:
    """Each reader's own points on the image of `sized`, unless they rejected the object.

    With `over_files`, one who corrected a landmark file has its other points too, as accepted ones.
    """
    image, names = sized.image, source.recipe.point_names
    labels = source.study.labels(image) if sized.status != "error" else []
    given = {each.object: each for each in source.given.get(image, ())} if over_files else {}
    for name, readings in readings_of(labels, source.on_image(image), names).items():
        for reading in (each for each in readings if not each.rejection):
            base = Landmarks.blank(image, len(names), name)
            if name in given and not reading.blind:
                base = replace(base, points=given[name].points, origins=("accepted",) * len(names))
            yield replace(lay_over(base.on(sized), [reading]), reader=reading.reader)


def open_objects(folder: Path, results: Path | None) -> FolderObjects | BatchObjects:
    project = Project(folder)
    return BatchObjects(project, results) if results else FolderObjects(project, survey_folder(folder))
