"""Placing and correcting the points of one object. Every finished edit is on disk before it is shown."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from shapevote.analysis.choices import shifted_choices
from shapevote.analysis.measurement import measure_objects
from shapevote.analysis.sheet import Value
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import BY_MODEL, Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.label_store import DECIDED, same_reader
from shapevote.study.merge import decide, lay_over, ranked, readings_of
from shapevote.workbench.journal import Journal, Marks, new_mark
from shapevote.workbench.page import Page
from shapevote.workbench.proposal import Proposal, extent, spread_points

if TYPE_CHECKING:
    from shapevote.search.model import Model

_CLICKS_TO_START = 2
_MOST_RINGS = 12


class PointEditor:
    """One reader's work on one object.

    Attributes
    ----------
    points : (N, 2) as shown: this reader's marks, over other readers', over the proposal
    origins : for each point a `Mark.how`, "theirs" (another reader's or a landmark file's), or "model"
    choices : the end vertebrae and grades as shown: this reader's, over other readers'
    ruler : the spacing that a reader took from a ruler in the film, or None
    current : the point that keys act on
    other_points : each other reader's points, which a blind reader does not get
    """

    def __init__(
        self, page: Page, recipe: Recipe, reader: str, proposal: Proposal, blind: bool = False
    ) -> None:
        self.page, self.recipe, self.reader, self.blind = page, recipe, reader, blind
        self.names = recipe.point_names
        self.proposal = (
            Proposal(Landmarks.blank("", len(self.names), proposal.found.object)) if blind else proposal
        )
        self.read_only = page.store.why_read_only() if page.path else ""
        self._doubts_seen = 0
        self._asked: list[int] = []
        self._journal = Journal(page, reader, blind, self.proposal.objects, self.names)
        self._primary, found = page.store.read_settings().primary_reader, self.proposal.found
        # A reader's own marks from release 0.1.0 may lie in the file of another set of points.
        others = [
            each
            for each in page.read()
            if not (each.is_about(self.names) if same_reader(each.reader, reader) else blind)
        ]
        self._theirs = readings_of(others, self.proposal.objects, self.names).get(found.object, [])
        blank = Landmarks.blank("", len(self.names))
        self.other_points = {each.reader: lay_over(blank, [each]).points for each in self._theirs}
        self._compose()
        self.current = next(
            iter([*self.unplaced, *np.flatnonzero(np.isfinite(self.points[:, 0])).tolist()]), 0
        )

    def _compose(self) -> None:
        beneath = lay_over(self.proposal.found, ranked(self.proposal.found, self._theirs, self._primary))
        self.points, self._held_by_others = beneath.points, beneath.by_person
        choices = {**beneath.choices, **self._journal.reading.choices}
        self.choices = {name: choice for name, choice in choices.items() if choice}
        self.ruler = self._journal.reading.ruler or (
            beneath.spacing if beneath.spacing_source == "ruler" else None
        )
        self.origins = ["theirs" if held else "model" for held in self._held_by_others]
        for number, mark in self._journal.reading.marks.items():
            if mark.how in DECIDED or not (self.blind or self.origins[number] == "theirs"):
                self.points[number], self.origins[number] = mark.xy or np.nan, mark.how
        if self._asked:
            self.points[self._free()] = np.nan

    def _free(self) -> list[int]:
        return [number for number, origin in enumerate(self.origins) if origin in BY_MODEL]

    @property
    def model(self) -> "Model | None":
        return self.proposal.model

    @property
    def unplaced(self) -> list[int]:
        """The points that still wait for a click. Those that a model found to be out of view do not."""
        free = self._free()
        if self._asked:
            return [number for number in self._asked if number in free]
        return [] if np.isfinite(self.points[free]).any() else free

    @property
    def wanted(self) -> int | None:
        """The point that a click would place: the current one if it has no position, or the next unplaced."""
        return self.current if np.isnan(self.points[self.current, 0]) else next(iter(self.unplaced), None)

    @property
    def complete(self) -> bool:
        return not self._free()

    @property
    def untouched(self) -> bool:
        return self._journal.reading.is_empty

    @property
    def rejection(self) -> str:
        return self._journal.reading.rejection

    @property
    def in_tables(self) -> Landmarks:
        """The object as the tables will give it, as far as this reader may know."""
        own = [] if self.untouched else [self._journal.reading]
        return decide(self.proposal.found, [*own, *self._theirs], self._primary)

    @property
    def rejected_by_other(self) -> str:
        counted = self.in_tables
        stands = counted.rejection and not same_reader(counted.reader, self.reader)
        return f"Rejected by {counted.reader}: {counted.rejection}" if stands else ""

    @property
    def radius(self) -> np.ndarray:
        """The model's 90% radius in pixels, for the points that no person has decided."""
        radius = np.full(len(self.names), np.nan)
        radius[self._free()] = self.proposal.found.radius[self._free()]
        return np.where(np.isnan(self.points[:, 0]), np.nan, radius)

    @property
    def ringed(self) -> np.ndarray:
        """The points whose radius is worth drawing: the current one, and the most doubtful."""
        radius = np.nan_to_num(self.radius)
        largest = np.argsort(-radius * ~self.proposal.found.sure, kind="stable")[:_MOST_RINGS]
        ringed = np.union1d(
            largest[~self.proposal.found.sure[largest]], [self.current][: len(radius)]
        ).astype(int)
        return ringed[radius[ringed] > 0]

    @property
    def shown(self) -> Landmarks:
        """The object as it is on the screen."""
        origins = tuple("file" if origin == "theirs" else origin for origin in self.origins)
        status = "ok" if self.complete or self.proposal.found.status == "ok" else "review"
        shown = replace(
            self.proposal.found,
            points=self.points,
            origins=origins,
            radius=self.radius,
            status=status,
            choices=self.choices,
        )
        return shown.on(self.page.image).with_ruler(self.ruler)

    def measurements(self) -> list[Value]:
        return next(measure_objects([self.shown], self.recipe, self.proposal.residuals))[1]

    def choose(self, choices: Mapping[str, str]) -> None:
        """Overrule computed results, by their names. An empty choice goes back to the computed one."""
        self._do({}, choices=choices)

    def set_ruler(self, spacing: tuple[float, float] | None) -> None:
        self._check_writable()
        self._journal.record_ruler(spacing, self.points)
        self._compose()

    def step(self, by: int) -> None:
        self.current = (self.current + by) % len(self.names)

    def select_doubtful(self) -> None:
        """Go to the point with the next largest radius, starting again from the largest."""
        order = [n for n in np.argsort(-np.nan_to_num(self.radius)).tolist() if self.radius[n] > 0]
        if order:
            self.current = order[self._doubts_seen % len(order)]
            self._doubts_seen += 1

    def click(self, xy: Iterable[float]) -> None:
        """Place the wanted point, if there is one. A stray click moves nothing."""
        if self.wanted is not None:
            self.drop(self.wanted, xy)

    def grab(self) -> None:
        """Get ready to move a point: the votes must be those cast around the points now shown."""
        self._check_writable()
        if self._free() and not self.unplaced:
            self.proposal.follow(self.page.image, self.points)

    def drag(self, number: int, xy: Iterable[float]) -> None:
        """Show what dropping a point here would give, and save nothing."""
        self.points[number] = tuple(xy)
        if (followers := self._followers(number)) and self.proposal.has_votes and not self._asked:
            refitted = self.proposal.refit(self._pins(number, self._part(number)))
            if np.isfinite(refitted[followers]).all():
                self.points[followers] = refitted[followers]

    def drop(self, number: int, xy: Iterable[float]) -> None:
        """Pin a point, and refit those that no person has decided."""
        self._compose()
        self.grab()
        start, size = self.points[number].copy(), extent(self.points[self._part(number)])
        self.points[number] = tuple(xy)
        pins, followers = self._pins(number, range(len(self.names))), self._followers(number)
        # Votes reach only a little way, so a long drag needs new ones.
        far = np.linalg.norm(self.points[number] - start) > size / 8 and not self.recipe.parts
        lost = bool(self._asked) or not self.proposal.has_votes
        if followers and self.model and len(pins) >= _CLICKS_TO_START and (lost or far):
            self.proposal.restart(self.page.image, pins)
            self._asked, followers = [], [other for other in self._free() if other != number]
        marks: Marks = {number: new_mark("placed", self.points[number])}
        if followers and self.proposal.has_votes and not self._asked:
            refitted = self.proposal.refit(pins)
            if lost or np.isfinite(refitted[followers]).all():
                marks |= {other: new_mark("refitted", refitted[other]) for other in followers}
        self.current = number
        self._do(marks)
        self._advance()

    def place(self, places: Mapping[int, np.ndarray]) -> None:
        """Put points where they are given, and move no other."""
        self._do({number: new_mark("placed", xy) for number, xy in places.items()})
        self.current = min(places)

    def _part(self, number: int) -> range:
        """The points that share a shape with this one."""
        size = len(self.recipe.points)
        return range(number // size * size, (number // size + 1) * size)

    def _followers(self, number: int) -> list[int]:
        return [other for other in self._part(number) if other != number and self.origins[other] in BY_MODEL]

    def _pins(self, moved: int, among: range) -> dict[int, tuple[float, float]]:
        held = [n for n in among if n == moved or self.origins[n] not in (*BY_MODEL, "missing")]
        return {n: tuple(self.points[n].tolist()) for n in held if np.isfinite(self.points[n, 0])}

    def start_from_clicks(self) -> None:
        """Hide the model's points, and ask for a few that lie far apart to search again from."""
        if self.model is None:
            raise ShapevoteError("there is no model to start")
        self._asked = [number for number in spread_points(self.model, 8) if number in self._free()]
        self._compose()
        self._advance()

    def delete(self, numbers: Iterable[int]) -> None:
        """Mark points as missing. The others keep their numbers."""
        self._do({number: new_mark("missing") for number in numbers})
        self._advance()

    def mark_part_unreadable(self) -> None:
        """Mark every point of the current point's part, such as a vertebra, as missing."""
        self._check_parts()
        self.delete(self._part(self.current))

    def shift_levels(self, by: int) -> None:
        """Give each part's outline the name `by` places later in the recipe: +1 makes T12 into L1."""
        self._check_parts()
        offset, count = by * len(self.recipe.points), len(self.names)
        kept = [number for number in range(count) if 0 <= number - offset < count]
        shifted, hows = np.full((count, 2), np.nan), ["refitted"] * count
        for number in kept:
            origin, shifted[number] = self.origins[number - offset], self.points[number - offset]
            hows[number] = {"model": "refitted", "theirs": "accepted"}.get(origin, origin)
        new = sorted(set(range(count)) - set(kept))
        if self.model and np.isfinite(shifted).any():
            self.proposal.restart(self.page.image, shifted)
            shifted[new] = self.proposal.refit({})[new]
        for number in range(count):
            # Only a decision overrides another person's point.
            if hows[number] == "refitted" and self._held_by_others[number]:
                hows[number] = "accepted"
        marks: Marks = {number: new_mark(hows[number], shifted[number]) for number in range(count)}
        self._do(marks, choices=shifted_choices(self.choices, self.recipe.parts, by))

    def _check_parts(self) -> None:
        if not self.recipe.parts:
            raise ShapevoteError("this recipe has no parts, such as vertebrae")

    def accept(self) -> None:
        """Vouch for every point as it is shown."""
        if self.rejected_by_other:
            raise ShapevoteError(f"{self.rejected_by_other}. Only they can lift that")
        if self.unplaced:
            raise ShapevoteError(
                f"click {self.names[self.unplaced[0]]} first, or press Delete if it is unseen"
            )
        open_points = [n for n, origin in enumerate(self.origins) if origin not in DECIDED]
        self._do(
            {number: new_mark("accepted", self.points[number]) for number in open_points}, "", self.choices
        )

    def reject(self, reason: str) -> None:
        if not reason.strip():
            raise ShapevoteError("a rejection needs a reason")
        self._do({}, rejection=reason.strip())

    @property
    def can_undo(self) -> bool:
        return bool(self._asked) or self._journal.can_undo

    def undo(self) -> None:
        if not self._asked:
            self._journal.undo()
        self._resume()

    def redo(self) -> None:
        self._journal.redo()
        self._resume()

    def _resume(self) -> None:
        self._asked = []
        self._compose()
        self.current = next(iter(self.unplaced), self.current)

    def _advance(self) -> None:
        waiting = self.unplaced
        if self._asked and not waiting:
            self._asked = []
            self._compose()
            waiting = self.unplaced
        later = [number for number in waiting if number >= self.current and not self._asked]
        self.current = next(iter(later or waiting), self.current)

    def _check_writable(self) -> None:
        if self.read_only:
            raise ShapevoteError(self.read_only)

    def _do(
        self, marks: Marks, rejection: str | None = None, choices: Mapping[str, str] | None = None
    ) -> None:
        try:
            self._check_writable()
            self._journal.record(marks, rejection, choices or {}, self.points)
        finally:
            self._compose()
