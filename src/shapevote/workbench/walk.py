"""Going through objects one at a time, with the next ones read and searched ahead."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import REVIEWS, Landmarks, split_frame
from shapevote.io.image import read_image
from shapevote.io.label_store import same_reader
from shapevote.study.merge import merge
from shapevote.study.study import Study
from shapevote.workbench.editor import Editor
from shapevote.workbench.guide import Guide
from shapevote.workbench.jobs import in_thread
from shapevote.workbench.objects import BatchObjects, FolderObjects
from shapevote.workbench.page import Page
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal
from shapevote.workbench.survey import Survey

if TYPE_CHECKING:
    from shapevote.search.model import Model

REASONS = ("implant", "poor image", "wrong anatomy", "not all in view", "duplicate")
FILTERS = ("all", "still to do", "doubtful", *REVIEWS[2:])


class Walk:
    """`items` are (image name, object). `reviews` has, by position, each review but "unreviewed".

    An object whose image cannot be read is "unreadable", so that the walk does not come back to it.
    """

    def __init__(self, source: FolderObjects | BatchObjects, items: Sequence[tuple[str, str]]) -> None:
        self.source, self.project, self.recipe, self.items = (
            source,
            source.project,
            source.recipe,
            items,
        )
        self.model: Model | None = None
        self.reviews = {position: each.review for position, each in self._labelled()}
        self._loads: dict[int, Future] = {}
        self.position = self.next_waiting(-1) or 0

    def _labelled(self) -> Iterator[tuple[int, Landmarks]]:
        """The objects that have labels which this reader may see."""
        source, project = self.source, self.project
        for position, (image, name) in enumerate(self.items):
            with suppress(ShapevoteError):  # Damaged labels say so when their image is opened.
                labels = source.study.labels(image)
                labels = [
                    each for each in labels if not project.blind or same_reader(each.reader, project.reader)
                ]
                if labels or image in source.given:
                    merged = merge(
                        source.on_image(image), labels, self.recipe.point_names, project.primary_reader
                    )
                    yield from (
                        (position, each)
                        for each in merged
                        if each.object == name and each.review != "unreviewed"
                    )

    def read(self, position: int) -> tuple[Page, Proposal]:
        raise NotImplementedError

    def use_model(self, model: "Model | None") -> None:
        """Take suggestions from a model, if it places this recipe's points."""
        renamed = self.project.renamed
        self.model = model if model and renamed(model.recipe) == renamed(self.recipe) else None
        self._loads = {}

    def is_done(self, position: int) -> bool:
        return self.reviews.get(position, "unreviewed") not in ("unreviewed", "partly reviewed")

    def is_doubtful(self, position: int) -> bool:
        """Whether the model asks for a person's look, or somebody has begun one and not finished."""
        return False

    def state(self, position: int) -> str:
        return "doubtful" if self.is_doubtful(position) else self.reviews.get(position, "unreviewed")

    def matching(self, kind: str, words: str) -> list[int]:
        """The positions that pass one of `FILTERS`, and whose image's name holds the words."""
        words = words.strip().casefold()
        named = (n for n, (image, _) in enumerate(self.items) if words in image.casefold())
        if kind == "still to do":
            return [position for position in named if not self.is_done(position)]
        return [position for position in named if kind in ("all", self.state(position))]

    @property
    def left(self) -> int:
        return len(self.items) - sum(map(self.is_done, self.reviews))

    def next_waiting(self, after: int) -> int | None:
        """The first object after a position that is not done, going round to the start."""
        count = len(self.items)
        return next(
            (n % count for n in range(after + 1, after + 1 + count) if not self.is_done(n % count)), None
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
        self.reviews[self.position] = editor.in_tables.review

    def pass_over(self) -> None:
        """Stop coming back to the current object, whose image cannot be read."""
        if not self.is_done(self.position):
            self.reviews[self.position] = "unreadable"


class LabelWalk(Walk):
    """Every image of a folder, in the order of their names."""

    def __init__(self, project: Project, survey: Survey) -> None:
        source = FolderObjects(project, replace(survey, given=[]) if project.blind else survey)
        super().__init__(
            source, [(image, each.object) for image in survey.images for each in source.on_image(image)]
        )

    def read(self, position: int) -> tuple[Page, Proposal]:
        image, name = self.items[position]
        page, model = self.project.page(image), self.model
        if model and not (self.project.blind or image in self.source.given):
            return page, Proposal.from_fits(model, model.locate_objects(page.image), name)
        return page, Proposal.among(self.source.on_image(image), name)

    def guide(self, side: int) -> Guide | None:
        """A picture of the first labelled object. A blind reader is shown only their own."""
        self.source.study = Study(self.project.folder)
        for _, each in self._labelled():
            if each.has_points:
                with suppress(ShapevoteError):
                    page = self.project.page(each.image)
                    return Guide(page.key, page.image, each.points, side)
        return None


class ReviewWalk(Walk):
    """A batch's objects, the most doubtful first. Files that the batch could not read are only counted."""

    source: BatchObjects

    def __init__(self, project: Project, folder: Path) -> None:
        source = BatchObjects(project, folder)
        self.results, self.outdated = source.results, project.why_outdated(source.results)
        self.rows = [row for row in self.results.rows if row.status != "error" and row.location]
        self.unreadable = len(self.results.rows) - len(self.rows)
        if not self.rows:
            raise ShapevoteError(f"{folder}: holds no results whose images can be opened")
        super().__init__(source, [(row.image, row.object) for row in self.rows])

    def is_doubtful(self, position: int) -> bool:
        review = self.reviews.get(position, "unreviewed")
        return review == "partly reviewed" or (review == "unreviewed" and self.rows[position].status != "ok")

    def read(self, position: int) -> tuple[Page, Proposal]:
        row, model = self.rows[position], self.model
        assert row.path
        image = read_image(row.path, self.source.spacing_mm, row.frame)
        proposal = Proposal.among(self.source.on_image(row.image), row.object)
        if (
            found := proposal.found
        ).spacing:  # as in the tables, where a list of files may overrule the header
            image = replace(image, spacing=found.spacing, spacing_source=found.spacing_source)
        page = Page(image, row.path, split_frame(row.image)[1], self.project.folder)
        proposal.residuals = self.source.residuals
        if model and not proposal.from_file:
            fits = (
                model.locate_objects(image, every=row.object.isdigit()) if proposal.found.has_points else []
            )
            proposal.model, proposal.fit = (
                model,
                next((fit for fit in fits if fit.object == row.object), None),
            )
        return page, proposal
