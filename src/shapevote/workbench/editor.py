"""Editing one object: its single points, and whole outlines, which are traced, pulled and moved."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import BY_MODEL
from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex
from shapevote.outlines.editing import (
    SlidingCurve,
    distance_across,
    faces_other_way,
    pulled,
    sliding_curve_of,
    traced,
)
from shapevote.workbench.journal import new_mark
from shapevote.workbench.point_editor import PointEditor
from shapevote.workbench.proposal import Pins
from shapevote.workbench.ruler import check_length, spacing_by_ruler

_UNMOVED_PX = 0.05
# A new search is believed if it comes this share of the way to where the curve was pulled.
_AGREES = 0.6


class Editor(PointEditor):
    """`clicks` are those of the outline being traced, or of a ruler while `ruler_mm` gives its length."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.clicks: list[np.ndarray] = []
        self._retraced: SlidingCurve | None = None
        self.ruler_mm = 0.0
        super().__init__(*arguments, **options)

    @property
    def tracing(self) -> SlidingCurve | None:
        """The outline that clicks now trace: the one that was asked for, or one that has no points yet."""
        if self._retraced or self._asked or self.wanted is None:
            return self._retraced
        curve = sliding_curve_of(self.recipe, self.wanted)
        return curve if curve and np.isnan(self.points[curve.indices]).all() else None

    @property
    def mirrored(self) -> bool:
        """Whether the points as shown face the other way from the model's training examples."""
        places = to_complex(self.points * (1, self.page.image.pixel_aspect))
        shown = faces_other_way(self.model.shape.mean, places) if self.model else None
        return bool((self.proposal.fit or self.proposal.found).mirrored if shown is None else shown)

    def click(self, xy: Iterable[float]) -> None:
        if self.ruler_mm:
            self.clicks.append(np.array(tuple(xy), float))
            if len(ends := self.clicks) == 2:
                length_mm, self.ruler_mm, self.clicks = self.ruler_mm, 0.0, []
                self.set_ruler(spacing_by_ruler(ends, length_mm, self.page.image.pixel_aspect))
        elif self.tracing:
            self._check_writable()
            self.clicks.append(np.array(tuple(xy), float))
        else:
            super().click(xy)

    def start_ruler(self, length_mm: float) -> None:
        """Take the next two clicks as the ends of a ruler."""
        check_length(length_mm)
        self.ruler_mm, self._retraced, self.clicks = length_mm, None, []

    def trace_again(self) -> None:
        """Take the next clicks as a new tracing of the current outline, or stop doing so."""
        self._retraced, self.clicks = None if self._retraced else self._current_curve(), []

    def finish_trace(self) -> None:
        if (curve := self.tracing) and not self.ruler_mm:
            self.take_outlines([traced(curve.name, self.clicks, curve.encloses, self.page.image)])

    def take_outlines(self, outlines: Sequence[Outline]) -> None:
        """Give drawn outlines the recipe's points. One whose name is not the recipe's is the current one."""
        from shapevote.outlines.points import points_on, with_template

        recipe = with_template(self.recipe, self.model.shape.mean) if self.model else self.recipe
        decided = np.where(np.isin(self.origins, BY_MODEL)[:, None], np.nan, self.points)
        fallback = self.tracing or sliding_curve_of(recipe, self.current)
        taken = points_on(outlines, recipe, decided, fallback.name if fallback else "")
        marks = {number: new_mark("placed", xy) for number, xy in taken.items()}
        if self.model and (waiting := [number for number in self.unplaced if number not in taken]):
            found = self._searched_from(taken)
            marks |= {number: new_mark("refitted", found[number]) for number in waiting}
        self._do(dict(marks))
        self._retraced, self.clicks = None, []
        self._advance()

    def drag(self, number: int, xy: Iterable[float], whole: bool = False) -> None:
        """With `whole`, the point takes all its outline along."""
        if curve := self._curve_to_pull(number):
            self._compose()
            self.points = self._moved(curve, number, tuple(xy), whole)
        else:
            super().drag(number, xy)

    def drop(self, number: int, xy: Iterable[float], whole: bool = False) -> None:
        """On an outline, pull a stretch of it. Where the model then finds a better fit, that is taken too."""
        self._compose()
        if not (curve := self._curve_to_pull(number)):
            super().drop(number, xy)
            return
        goal = tuple(xy)
        points = self._moved(curve, number, goal, whole)
        if self.model and not whole and self._followers(number):
            points = self._helped_by_model(points, curve, number)
        self.current = number
        self._save(points, placed=() if whole else (number,))

    def fit_again(self) -> None:
        """Search afresh from where the current outline now lies, and keep the points that were dragged."""
        curve = self._current_curve()
        found = self._searched_from({number: self.points[number] for number in curve.indices})
        pins = self._held(curve)
        found = pulled(found, self.recipe, pins)
        self._do({n: new_mark("refitted", found[n]) for n in curve.indices if n not in pins})

    def flip(self) -> None:
        """Fit the object again, facing the other way, in place of all this reader's points."""
        if self.model is None or not np.isfinite(self.points).any():
            raise ShapevoteError("there is no fit to flip")
        start = self.points.copy()
        start[:, 0] = 2 * np.nanmean(start[:, 0]) - start[:, 0]
        found = self._searched_from(start, mirror=not self.mirrored)
        self._do({number: new_mark("refitted", xy) for number, xy in enumerate(found)})

    def delete(self, numbers: Iterable[int]) -> None:
        """An outline that is waiting to be traced is marked as missing whole."""
        curve, self._retraced, self.clicks = self.tracing, None, []
        super().delete(curve.indices if curve else numbers)

    def accept(self) -> None:
        if self.unplaced and (curve := self.tracing):
            raise ShapevoteError(f"trace {curve.name} first, or press Delete if it is unseen")
        self._retraced = None
        super().accept()

    @property
    def can_undo(self) -> bool:
        return bool(self.clicks or self._retraced or self.ruler_mm) or super().can_undo

    def undo(self) -> None:
        if self.clicks:
            self.clicks.pop()
        elif self._retraced or self.ruler_mm:
            self._retraced, self.ruler_mm = None, 0.0
        else:
            super().undo()

    def _current_curve(self) -> SlidingCurve:
        if curve := sliding_curve_of(self.recipe, self.current):
            return curve
        raise ShapevoteError("first click a point of an outline")

    def _curve_to_pull(self, number: int) -> SlidingCurve | None:
        return sliding_curve_of(self.recipe, number) if np.isfinite(self.points[number, 0]) else None

    def _held(self, curve: SlidingCurve) -> Pins:
        """The points that were dragged into place. On a traced outline all are placed, so none counts."""
        placed = [number for number in curve.indices if self.origins[number] == "placed"]
        return {} if 2 * len(placed) > len(curve.indices) else {n: tuple(self.points[n]) for n in placed}

    def _moved(self, curve: SlidingCurve, number: int, goal: tuple, whole: bool) -> np.ndarray:
        if not whole:
            return pulled(self.points, self.recipe, self._held(curve) | {number: goal}, number)
        points = self.points.copy()
        points[curve.indices] += goal - points[number]
        return points

    def _helped_by_model(self, points: np.ndarray, curve: SlidingCurve, number: int) -> np.ndarray:
        self.proposal.restart(self.page.image, points)
        if not self.proposal.has_votes:
            return points
        found, goal = self.proposal.refit({}), points[number]
        before, after = (distance_across(each, curve, goal) for each in (self.points, found))
        if not after < (1 - _AGREES) * before:
            return points
        pins = self._held(curve) | {number: tuple(goal)}
        free = [n for n in curve.indices if self.origins[n] in BY_MODEL and np.isfinite(found[n, 0])]
        points[free] = pulled(found, self.recipe, pins, number)[free]
        return points

    def _searched_from(self, start: Any, mirror: bool | None = None) -> np.ndarray:
        if self.model is None:
            raise ShapevoteError("there is no model to fit")
        self._check_writable()
        self.proposal.restart(self.page.image, start, mirror)
        if not self.proposal.has_votes:
            raise ShapevoteError("the model found nothing there")
        return self.proposal.refit({})

    def _save(self, points: np.ndarray, placed: Sequence[int]) -> None:
        """A point that was only carried along stays the model's, or the person's, as it was."""
        moved = np.flatnonzero(np.linalg.norm(points - self.points, axis=1) > _UNMOVED_PX).tolist()
        hows = {"model": "refitted", "theirs": "accepted"}
        marks = {n: new_mark(hows.get(self.origins[n], self.origins[n]), points[n]) for n in moved}
        self._do({**marks, **{number: new_mark("placed", points[number]) for number in placed}})
