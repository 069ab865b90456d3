"""Going through objects one at a time, with the next ones read and searched ahead."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapevote.batch.results import read_results
from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.io.image import read_image
from shapevote.io.label_store import same_reader
from shapevote.io.own_labels import OwnLabels, image_folder, lay_over, split_frame
from shapevote.workbench.editor import Editor
from shapevote.workbench.guide import Guide
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.page import Page
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal
from shapevote.workbench.survey import Survey, batch_recipe, labels_for_batch

if TYPE_CHECKING:
    from shapevote.search.model import Model

REASONS = ("implant", "poor image", "wrong anatomy", "not all in view", "duplicate")


class Walk:
    """`items` are (image name, object). `done` holds the positions of those accepted or rejected."""

    def __init__(self, project: Project, recipe: Recipe, items: Sequence[tuple[str, str]]) -> None:
        self.project, self.recipe, self.items = project, recipe, items
        self.model: Model | None = None
        self.done: set[int] = set()
        self.rejected: set[int] = set()
        self.passed_over: set[int] = set()
        self.position = 0
        self._loads: dict[int, Future] = {}

    def read(self, position: int) -> tuple[Page, Proposal]:
        raise NotImplementedError

    def use_model(self, model: "Model | None") -> None:
        """Take suggestions from a model, if it places this recipe's points."""
        self.model = model if model and model.point_names == self.recipe.point_names else None
        self._loads = {}

    @property
    def left(self) -> int:
        return len(self.items) - len(self.done)

    def next_waiting(self, after: int) -> int | None:
        """The first object after a position that is not done, going round to the start."""
        count = len(self.items)
        return next(
            (n % count for n in range(after + 1, after + 1 + count) if n % count not in self.done), None
        )

    def go(self, position: int) -> Future:
        """Move to an object. The future's result is for `editor`."""
        self.position = position = min(max(position, 0), len(self.items) - 1)
        kept = (position - 1, position, position + 1, self.next_waiting(position))
        self._loads = {n: load for n, load in self._loads.items() if n in kept}
        return self._load(position)

    def _load(self, position: int) -> Future:
        load = self._loads.get(position)
        if load is None or (load.done() and load.exception()):
            load = self._loads[position] = in_thread(self.read, position)
        return load

    def read_ahead(self) -> None:
        for position in (self.next_waiting(self.position), self.position + 1):
            if position is not None and position < len(self.items):
                self._load(position)

    def editor(self, loaded: tuple[Page, Proposal]) -> Editor:
        return Editor(loaded[0], self.recipe, self.project.reader, loaded[1], self.project.blind)

    def note(self, editor: Editor) -> None:
        """Keep the count true after an edit of the current object."""
        self._set(self.position, editor.complete, bool(editor.rejection or editor.rejected_by_other))

    def pass_over(self) -> None:
        """Stop coming back to the current object, whose image cannot be read."""
        if self.position not in self.done:
            self.done.add(self.position)
            self.passed_over.add(self.position)

    def _set(self, position: int, complete: bool, rejected: bool) -> None:
        self.passed_over.discard(position)
        (self.done.add if complete or rejected else self.done.discard)(position)
        (self.rejected.add if rejected else self.rejected.discard)(position)


class LabelWalk(Walk):
    """Every image of a folder, in the order of their names."""

    def __init__(self, project: Project, survey: Survey) -> None:
        names = project.recipe.point_names
        self._given = {} if project.blind else survey.given_for(project.recipe)
        items = [(image, each) for image in survey.images for each in self._given.get(image, project.objects)]
        super().__init__(project, project.recipe, items)
        self._own = OwnLabels(project.folder)
        for position, (image, name) in enumerate(items):
            labels = self._own.labels(image)
            if project.blind:
                labels = [each for each in labels if same_reader(each.reader, project.reader)]
            given = self._given.get(image, {})
            label = lay_over(labels, given, names).get(name) if names else None
            self._set(
                position, name in given or bool(label and label.complete), bool(label and label.rejection)
            )
        self.position = self.next_waiting(-1) or 0

    def read(self, position: int) -> tuple[Page, Proposal]:
        image, name = self.items[position]
        page, model = self.project.page(image), self.model
        proposal = Proposal.blank(len(self.recipe.point_names), name)
        if given := self._given.get(image):
            proposal.points, proposal.by_person = given[name].astype(float), True
            proposal.others = {key: points for key, points in given.items() if key != name}
        elif model and not self.project.blind:
            proposal = Proposal.from_fits(model, model.locate_objects(page.image), name)
        return page, proposal

    def guide(self, side: int) -> Guide | None:
        """A picture of the first object that anyone has labelled."""
        names, own = self.recipe.point_names, OwnLabels(self.project.folder)
        for image, name in self.items:
            given = self._given.get(image, {})
            label = own.prefer(image, given, names).get(name)
            points = given.get(name) if label is None else label.points
            if points is not None and np.isfinite(points).any() and not (label and label.rejection):
                with suppress(ShapevoteError):
                    page = self.project.page(image)
                    return Guide(page.key, page.image, points, side)
        return None


class ReviewWalk(Walk):
    """A batch's objects, the most doubtful first. Files that the batch could not read are only counted.

    A landmark file's points are shown in place of the model's, or accepting would put a guess over a label.
    """

    def __init__(self, project: Project, folder: Path) -> None:
        self.results = results = read_results(folder)
        self.rows = [row for row in results.rows if row.status != "error" and row.location]
        self.unreadable = len(results.rows) - len(self.rows)
        if not self.rows:
            raise ShapevoteError(f"{results.folder}: holds no results whose images can be opened")
        super().__init__(
            project,
            project.with_own_measures(batch_recipe(folder)),
            [(row.image, row.object) for row in self.rows],
        )
        self._images = image_folder(results.folder)
        self._given = labels_for_batch(project, self.recipe)
        self._by_image: dict[str, list[int]] = {}
        for position, row in enumerate(self.rows):
            self._by_image.setdefault(row.image, []).append(position)
            if row.object in self._given.get(row.image, ()):
                self.done.add(position)
        own, names = OwnLabels(self._images), self.recipe.point_names
        unknown = np.full((len(names), 2), np.nan)
        for image, positions in self._by_image.items():
            if labels := own.labels(image):
                # Reading a row's points is slow, and only numbered objects need them to be told apart.
                by_name = {self.rows[n].object: unknown for n in positions}
                found = self._found(image) if any(name.isdigit() for name in by_name) else by_name
                merged = lay_over(labels, found, names)
                for position in positions:
                    if label := merged.get(self.rows[position].object):
                        self._set(position, label.complete or position in self.done, bool(label.rejection))
        self.position = self.next_waiting(-1) or 0

    def _found(self, image: str) -> dict[str, np.ndarray]:
        return {self.rows[n].object: self.results.points(self.rows[n])[0] for n in self._by_image[image]}

    def read(self, position: int) -> tuple[Page, Proposal]:
        row, model = self.rows[position], self.model
        assert row.path
        image = read_image(row.path, self.results.spacing_mm, row.frame)
        page = Page(image, row.path, split_frame(row.image)[1], self._images)
        points, radius = self.results.points(row)
        proposal = Proposal(points, radius, row.object, row.status, row.score or np.nan, row.message)
        proposal.model = model
        proposal.others = {name: each for name, each in self._found(row.image).items() if name != row.object}
        if (given := self._given.get(row.image, {}).get(row.object)) is not None:
            others, proposal = proposal.others, Proposal.blank(len(given), row.object)
            proposal.points, proposal.by_person, proposal.others = given.copy(), True, others
        elif model and np.isfinite(points).any():
            fits = model.locate_objects(image, every=row.object.isdigit())
            proposal.fit = next((fit for fit in fits if fit.object == row.object), None)
        return page, proposal
