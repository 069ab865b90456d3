"""A trained model, and the calls that run it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapevote.core.dataset import SIDES
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image, as_image
from shapevote.core.pyramid import View
from shapevote.core.recipe import Recipe
from shapevote.core.residuals import Residuals
from shapevote.core.shape import ShapeModel
from shapevote.search.cascade import Trace
from shapevote.search.chain import Chain
from shapevote.search.confidence import score_ceiling
from shapevote.search.fit import Fit, GivenPoints, given_points
from shapevote.search.sequence import SLIP_RADIUS, Placing, Sequence


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An immutable model, which any number of threads may run at once.

    Attributes
    ----------
    recipe : the recipe that it was trained by, with every choice filled in
    summary : facts about its training, for `shapevote info`
    chain : finds the object; with repeated parts it is only the guide of the `sequence`
    residuals : what gives measurements their intervals, if training measured it
    """

    recipe: Recipe
    summary: dict[str, Any]
    chain: Chain
    sequence: Sequence | None = None
    residuals: Residuals | None = None

    def __post_init__(self) -> None:
        parts = len(self.sequence.seen) if self.sequence else 0
        sizes = parts, len(self.shape.mean), len(self.chain.shape.mean)
        if sizes != (len(self.recipe.parts), len(self.point_names), 2 * parts or len(self.recipe.points)):
            raise ValueError("the recipe and the shape model have different points")

    def __repr__(self) -> str:
        return f"<shapevote.Model {self.recipe.name!r}, {len(self.point_names)} points>"

    @property
    def point_names(self) -> tuple[str, ...]:
        return self.recipe.point_names

    @property
    def shape(self) -> ShapeModel:
        return self.sequence.whole if self.sequence else self.chain.shape

    def locate(self, image: Image | np.ndarray, start: GivenPoints | None = None) -> Fit:
        """Find the best object in an image.

        Parameters
        ----------
        image : an `Image`, or a grey or BGR array
        start : a few rough points to search from, as {point number: (x, y)} or an (N, 2) array with NaN

        Examples
        --------
        >>> fit = load_model("hand").locate(read_image("hand.dcm"))
        >>> fit.points.shape, fit.status
        ((37, 2), 'ok')
        """
        view, count = View.of(as_image(image)), len(self.point_names)
        given = None if start is None else given_points(start, count)
        if given is not None and np.isnan(given).all():
            raise ShapevoteError("`start` holds no point")
        if self.sequence:
            placing = self.sequence.find(
                self.chain, view, None if given is None else given.reshape(len(self.recipe.parts), -1, 2)
            )
            return self._report_parts(self.sequence, placing) if placing else Fit.not_found(count)
        trace = (
            self.chain.find(view)
            if given is None
            else self.chain.refine(self.chain.starts_from(view, given), give_up=False)
        )
        return self.report(trace) if trace else Fit.not_found(count)

    def locate_all(self, image: Image | np.ndarray) -> list[Fit]:
        """Find every object in an image, best first. Of a sequence of parts, only the best is found."""
        if self.sequence:
            return [fit for fit in [self.locate(image)] if fit.status != "not_found"]
        return [self.report(trace) for trace in self.chain.find_all(View.of(as_image(image)))]

    def locate_objects(self, image: Image | np.ndarray, every: bool = False) -> list[Fit]:
        """The fits that a table wants: the best one, both sides of a pair, or with `every` all, numbered."""
        image, count = as_image(image), len(self.point_names)
        if every:
            fits = [replace(fit, object=str(number)) for number, fit in enumerate(self.locate_all(image))]
            return fits or [Fit.not_found(count)]
        if not self.recipe.paired:
            return [self.locate(image)]
        fits = sorted(self.locate_all(image)[:2], key=lambda fit: np.nanmean(fit.points[:, 0]))
        alone_on_right = len(fits) == 1 and np.nanmean(fits[0].points[:, 0]) > image.pixels.shape[1] / 2
        sides = dict(zip(SIDES[1:] if alone_on_right else SIDES, fits, strict=False))
        return [
            replace(sides[side], object=side) if side in sides else Fit.not_found(count, side)
            for side in SIDES
        ]

    def report(self, trace: Trace) -> Fit:
        """Judge a finished trace."""
        score = self.chain.score(trace)
        doubts = ["the votes are weak for some of the points"] if score < 0.5 else []
        if not trace.view.holds(trace.points, 0.02 * abs(trace.zoom)).all():
            doubts.append("some points lie outside the image")
        return Fit.of(self.chain, {0: trace}, 1, score, doubts + self._standing_doubts())

    def _report_parts(self, sequence: Sequence, placing: Placing) -> Fit:
        confidence, traces = sequence.part.confidence, placing.traces
        scores = {part: confidence.score(trace.estimates) for part, trace in traces.items()}
        # Among many parts one weak one is usual, and its radii say so.
        score = float(np.quantile(list(scores.values()), 0.2))
        score = min(score, score_ceiling(placing.quality))
        weak = ", ".join(self.recipe.parts[part] for part, each in scores.items() if each < 0.5)
        doubts = [f"the votes are weak for {weak or 'the whole'}"] if score < 0.5 else []
        oddness = sequence.oddness({part: trace.points for part, trace in traces.items()})
        sizing = float(0.5 - 0.5 * np.tanh((oddness.max() - sequence.limits.oddness) / 0.1))
        if sizing < 0.5:
            doubts.append(f"the size of {self.recipe.parts[list(traces)[oddness.argmax()]]} is unlikely")
        numbering = float(0.5 + 0.5 * np.tanh((placing.margin - sequence.limits.margin) / 3))
        if numbering < 0.5:
            doubts.append("the levels may be counted wrongly")
        fit = Fit.of(
            sequence.part,
            traces,
            len(self.recipe.parts),
            min(score, sizing, numbering),
            doubts + self._standing_doubts(),
        )
        slip = SLIP_RADIUS * sequence.slip(placing) * (placing.margin < sequence.limits.slip_margin)
        return replace(fit, radius=np.hypot(fit.radius * sequence.limits.radius, slip))

    def _standing_doubts(self) -> list[str]:
        doubts = ["the model was trained only on simulated images"] if self.recipe.simulated else []
        return doubts + (
            []
            if self.chain.confidence.calibrated
            else ["the model had too few examples, or learnt too little, to judge its fits"]
        )
