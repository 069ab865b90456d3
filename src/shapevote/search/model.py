"""A trained model, and the calls that run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shapevote.core.dataset import SIDES
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image, as_image
from shapevote.core.landmarks import LEVELS_IN_DOUBT
from shapevote.core.recipe import Recipe
from shapevote.core.residuals import Residuals
from shapevote.core.shape import ShapeModel
from shapevote.search.chain import Chain
from shapevote.search.confidence import OK_SCORE
from shapevote.search.fit import Fit, GivenPoints, given_points
from shapevote.search.orientation import likelier_views, shows_promise
from shapevote.search.others import find_all, find_pair, has_company
from shapevote.search.sequence import PART_LEEWAY, Row, Sequence
from shapevote.search.trace import Trace
from shapevote.search.verdict import ROW_REASONS, Verdict, judge, listed
from shapevote.search.view import View

# A negative or turned copy of the image is taken only for a fit of this quality, and this much better.
_LEAST_REORIENTED, _REORIENTING_COST = 0.35, 0.15
# No such copy is tried after a fit of this quality.
_SURE = 0.6


class _Found(NamedTuple):
    result: Trace | Row | None
    quality: float = -np.inf
    is_sure: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable model, which any number of threads may run at once.

    Attributes
    ----------
    recipe : the recipe that it was trained by, with every choice filled in
    summary : facts about its training, for `shapevote info`
    chain : finds the object; with repeated parts it is only the guide of the `sequence`
    caveat : why its fits are `review` at best, if training found a reason
    residuals : what gives measurements their intervals, if training measured it
    """

    recipe: Recipe
    summary: dict[str, Any]
    chain: Chain
    sequence: Sequence | None = None
    caveat: str = ""
    residuals: Residuals | None = None

    def __post_init__(self) -> None:
        parts = len(self.sequence.seen) if self.sequence else 0
        sizes = parts, len(self.shape.mean), len(self.chain.shape.mean)
        if sizes != (len(self.recipe.parts), len(self.point_names), 2 * parts or len(self.recipe.points)):
            raise ValueError("the recipe and the shape model have different points")
        if self.residuals and len(self.residuals.mean) != len(self.point_names):
            raise ValueError("the recipe and the residuals have different points")

    def __repr__(self) -> str:
        return f"<shapevote.Model {self.recipe.name!r}, {len(self.point_names)} points>"

    @cached_property
    def point_names(self) -> tuple[str, ...]:
        return self.recipe.point_names

    @property
    def shape(self) -> ShapeModel:
        return self.sequence.whole if self.sequence else self.chain.shape

    def locate(
        self, image: Image | np.ndarray, start: GivenPoints | None = None, mirror: bool | None = None
    ) -> Fit:
        """Find the best object in an image.

        Parameters
        ----------
        image : an `Image`, or a grey or BGR array
        start : a few rough points to search from, as {point number: (x, y)} or an (N, 2) array with NaN
        mirror : True to search only the mirror image, or False never to; by default, as the model does

        Examples
        --------
        >>> import shapevote
        >>> image = shapevote.read_image("sample_data/spines/spine-000-0.dcm")
        >>> shapevote.load_model("spine-dxa").locate(image).points.shape
        (494, 2)
        """
        image = as_image(image)
        view = View.of(image)
        if start is None:
            result = self._search_any_way(view, mirror)
        else:
            result = self._search_from(
                self.chain.sides(view, mirror), given_points(start, len(self.point_names))
            )
        if result is None:
            return Fit.not_found(len(self.point_names))
        is_one_of_two = start is None and isinstance(result, Trace) and has_company(self.chain, result)
        return self.report(result, image.spacing, is_one_of_two)

    def locate_all(self, image: Image | np.ndarray, mirror: bool | None = None) -> list[Fit]:
        """Find every object in an image, best first. Of a sequence of parts, only the best is found."""
        return self._with_others(as_image(image), mirror, find_all)

    def _with_others(
        self, image: Image, mirror: bool | None, find: Callable[[Chain, list[View], Trace], list[Trace]]
    ) -> list[Fit]:
        best = self._search_any_way(View.of(image), mirror)
        if isinstance(best, Trace):
            sides = self.chain.sides(best.view._replace(mirrored=False), mirror)
            return [self.report(trace, image.spacing) for trace in find(self.chain, sides, best)]
        return [self.report(best, image.spacing)] if best else []

    def locate_objects(
        self, image: Image | np.ndarray, every: bool = False, mirror: bool | None = None
    ) -> list[Fit]:
        """The fits that a table wants: the best one, both sides of a pair, or with `every` all, numbered."""
        image, count = as_image(image), len(self.point_names)
        if every:
            fits = [
                replace(fit, object=str(number)) for number, fit in enumerate(self.locate_all(image, mirror))
            ]
            return fits or [Fit.not_found(count)]
        if not self.recipe.paired:
            return [self.locate(image, mirror=mirror)]
        fits = sorted(
            self._with_others(image, mirror, find_pair),
            key=lambda fit: np.nanmean(fit.points[:, 0]),
        )
        alone_on_right = len(fits) == 1 and np.nanmean(fits[0].points[:, 0]) > image.pixels.shape[1] / 2
        sides = dict(zip(SIDES[1:] if alone_on_right else SIDES, fits, strict=False))
        return [
            replace(sides[side], object=side) if side in sides else Fit.not_found(count, side)
            for side in SIDES
        ]

    def report(
        self, result: Trace | Row, spacing: tuple[float, float] | None = None, is_one_of_two: bool = False
    ) -> Fit:
        """Judge a finished search."""
        cascade = self.sequence.part if self.sequence else self.chain
        traces = result.traces if isinstance(result, Row) else {0: result}
        size, view = len(cascade.shape.mean), next(iter(traces.values())).view
        numbers = np.concatenate([np.arange(part * size, (part + 1) * size) for part in traces])
        names = [self.point_names[number] for number in numbers.tolist()]
        leeway = PART_LEEWAY if self.sequence else 0.02
        outside = ~np.concatenate(
            [view.holds(each.points, leeway * abs(each.zoom)) for each in traces.values()]
        )
        if isinstance(result, Row) and self.sequence:
            verdict = judge(cascade.confidence, self.sequence.doubts(result), names, ROW_REASONS)
        else:
            verdict = judge(cascade.confidence, cascade.doubts(traces[0]), names)
        # An outline may run off the image, but a landmark there is only a guess.
        if (unseen := outside & ~self._slides[numbers]).any():
            verdict = verdict.doubting(
                f"these points lie outside the image: {listed(names, unseen.nonzero()[0])}", unseen
            )
        if is_one_of_two:
            verdict = verdict.doubting("a second object is in view")
        if view.turns == 2 and not self.chain.mirrors and self.recipe.mirror_pairs:
            verdict = verdict.doubting("the image is upside down, so left and right may be exchanged")
        if isinstance(result, Row) and self.sequence:
            verdict = self._with_row(verdict, self.sequence, result)
        if spacing:
            zooms = sorted(abs(each.zoom) for each in traces.values())
            verdict = self._with_size(verdict, zooms[len(zooms) // 2] * spacing[1])
        if self.recipe.simulated:
            verdict = verdict.doubting("the model was trained on simulated images")
        if self.caveat:
            verdict = verdict.doubting(self.caveat)
        return Fit.of(cascade, traces, max(len(self.recipe.parts), 1), verdict)

    @cached_property
    def _slides(self) -> np.ndarray:
        slides = np.zeros(len(self.point_names), bool)
        slides[[point for points, _ in self.recipe.sliding_curves for point in points]] = True
        return slides

    def _with_row(self, verdict: Verdict, sequence: Sequence, row: Row) -> Verdict:
        """A row's own doubts. Some measurements do not share that of the parts' numbers."""
        if sequence.is_partial(row):
            verdict = verdict.doubting(
                f"only {len(row.traces)} of the {len(self.recipe.parts)} parts are in view", False
            )
        for score, reason in (
            (sequence.following_score(row), "a stretch of the row can hardly be seen"),
            (sequence.naming_score(row), LEVELS_IN_DOUBT),
        ):
            verdict = verdict._replace(score=min(verdict.score, score))
            verdict = verdict if score >= OK_SCORE else verdict.doubting(reason)
        return verdict

    def _with_size(self, verdict: Verdict, size_mm: float) -> Verdict:
        least, greatest = self.recipe.size_mm or (0, np.inf)
        if least <= size_mm <= greatest:
            return verdict
        return verdict.doubting(
            f"the pixel spacing may be wrong: it gives a size of {size_mm:.0f} mm, "
            f"where {least:.0f} to {greatest:.0f} is believable"
        )

    def _search_from(self, sides: list[View], given: np.ndarray) -> Trace | Row | None:
        if np.isnan(given).all():
            raise ShapevoteError("`start` holds no point")
        if self.sequence:
            return self.sequence.find(self.chain, sides, given.reshape(len(self.recipe.parts), -1, 2))
        return self.chain.winner(self.chain.refine(self.chain.starts_from(sides, given), give_up=False))

    def _search_any_way(self, view: View, mirror: bool | None) -> Trace | Row | None:
        """Search the image as it is stored and then, unless that is sure, as a negative or turned."""
        best = self._search(view, mirror)
        for other, candidates in () if best.is_sure else likelier_views(self.chain, view, mirror):
            if not (self.sequence or shows_promise(self.chain, other, candidates)):
                continue
            found = self._search(other, mirror)
            if found.quality > max(best.quality + _REORIENTING_COST, _LEAST_REORIENTED):
                best = found
            if best.is_sure:
                break
        return best.result

    def _search(self, view: View, mirror: bool | None) -> _Found:
        sides = self.chain.sides(view, mirror)
        if self.sequence:
            row = self.sequence.find(self.chain, sides)
            return _Found(row, row.quality, row.is_sure) if row else _Found(None)
        trace, _ = self.chain.search(sides)
        if trace is None:
            return _Found(None)
        quality = self.chain.overall_quality(trace)
        return _Found(trace, quality, quality > _SURE)
