"""The points that a person starts from, and the votes that let the rest follow a correction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks
from shapevote.core.residuals import Residuals

if TYPE_CHECKING:
    from shapevote.search.fit import Fit
    from shapevote.search.model import Model

Pins = dict[int, tuple[float, float]]


def extent(points: np.ndarray) -> float:
    """The diagonal of the box around the points that are present, or NaN if none is."""
    present = points[np.isfinite(points[:, 0])]
    return float(np.linalg.norm(np.ptp(present, axis=0))) if len(present) else np.nan


def spread_points(model: "Model", count: int) -> list[int]:
    """Points of the mean shape, each as far as can be from those before it.

    Of parts, only the first point of each is offered, and not of the end parts, which are often out of view.
    """
    size, parts = len(model.recipe.points), len(model.recipe.parts)
    offered = size * np.arange(parts // 5, parts - parts // 5) if parts else np.arange(size)
    mean = model.shape.synthesise(np.zeros(0))[offered]
    chosen = [int(np.linalg.norm(mean - mean.mean(0), axis=1).argmax())]
    while len(chosen) < min(count, len(mean)):
        chosen.append(int(np.linalg.norm(mean[:, None] - mean[chosen], axis=2).min(1).argmax()))
    return offered[chosen].tolist()


def search_sides(model: "Model", image: Image, every: bool, sides: str) -> "list[Fit]":
    """A model's fits. The `sides` "never mirror" and "both sides" overrule how it was trained."""
    if sides == "both sides":
        if model.recipe.parts:
            raise ShapevoteError("a model with levels finds one object in an image")
        model = replace(model, recipe=msgspec.structs.replace(model.recipe, paired=True))
    return model.locate_objects(image, every, mirror=False if sides == "never mirror" else None)


@dataclass(eq=False)
class Proposal:
    """What a person starts from: one object as a model, a batch or a landmark file gives it.

    `others` holds the image's other objects. `fit` holds the votes, and may lag behind or be absent.
    """

    found: Landmarks
    others: Sequence[Landmarks] = ()
    model: "Model | None" = None
    fit: "Fit | None" = None
    residuals: Residuals | None = None

    @classmethod
    def among(cls, objects: Sequence[Landmarks], name: str) -> "Proposal":
        found = next(each for each in objects if each.object == name)
        return cls(found, [each for each in objects if each is not found])

    @classmethod
    def from_fits(cls, model: "Model", fits: "list[Fit]", name: str) -> "Proposal":
        """The fit of the named object, or a blank if there is none."""
        absent = Landmarks.blank("", len(model.point_names), name, status="not_found")
        objects = {name: absent} | {fit.object: Landmarks.from_fit("", fit) for fit in fits}
        fit = next((fit for fit in fits if fit.object == name), None)
        return replace(
            cls.among(list(objects.values()), name), model=model, fit=fit, residuals=model.residuals
        )

    @property
    def objects(self) -> list[Landmarks]:
        return [self.found, *self.others]

    @property
    def from_file(self) -> bool:
        return "file" in self.found.origins

    @property
    def has_votes(self) -> bool:
        return self.fit is not None and bool(np.isfinite(self.fit.points).any())

    def refit(self, pins: Pins) -> np.ndarray:
        assert self.fit is not None
        return self.fit.refit(pins).points

    def restart(self, image: Image, start: Pins | np.ndarray, mirror: bool | None = None) -> None:
        """Cast new votes, searching from these points."""
        assert self.model is not None
        self.fit = self.model.locate(image, start=start, mirror=mirror)
        if self.has_votes:
            self.found = replace(self.found, radius=self.fit.radius, sure=self.fit.sure)

    def follow(self, image: Image, points: np.ndarray) -> None:
        """Cast new votes if there are none near these points, as after an undo or on reopening an image."""
        if self.model is None or np.isfinite(points[:, 0]).sum() < 2:
            return
        if self.fit and self.has_votes:
            apart = np.linalg.norm(self.fit.points - points, axis=1)[np.isfinite(points[:, 0])]
            if np.mean(apart < extent(points) / 40) >= 0.5:
                return
        self.restart(image, points)
