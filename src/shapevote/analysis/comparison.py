"""Found points set against labels: the errors as arrays, and a summary of them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from shapevote.analysis.agreement import Series, agreement
from shapevote.analysis.curves import point_to_curve
from shapevote.analysis.geometry import physical
from shapevote.analysis.measurement import measure_objects
from shapevote.analysis.overlap import Overlap, overlap_statistics, overlaps
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe

SUMMARY_VERSION = 1
_THRESHOLDS = {"mm": (1, 2, 2.5, 3, 4), "px": (1, 2, 4, 8, 16), "share": (0.05, 0.1, 0.25)}
_WORST_COUNT = 10


class Evaluation:
    """The errors of M objects of N points. No object is ever left out.

    An error is NaN where the point has no label, and infinite where it has one but was not found.

    Attributes
    ----------
    names, objects, statuses, scores : one for each object
    points, labels : (M, N, 2) in pixels
    radius : (M, N), each found point's 90% radius in pixels
    unit, scale : "mm" or "px", and where it came from
    errors : (M, N), in `unit`
    relative_errors : (M, N), as a share of the labels' reference length; NaN where there is none
    accepted_points : how many labels are not scored, being suggestions that a person only accepted
    details : what else the summary says of how the points came about
    """

    def __init__(
        self,
        recipe: Recipe,
        found: Sequence[Landmarks],
        labelled: Sequence[Landmarks],
        details: dict[str, Any] | None = None,
    ) -> None:
        """Pair `found` and `labelled` in order. Names and pixel sizes are taken from `labelled`."""
        self.recipe, self.details, self._objects = recipe, details or {}, found
        self.names, self.objects = [each.image for each in labelled], [each.object for each in labelled]
        self.statuses = [each.status for each in found]
        self.scores = np.array([each.score for each in found])
        self.points = np.array([each.points for each in found], float)
        self.labels = np.array([each.points for each in labelled], float)
        # A model would agree perfectly with its own suggestions, however wrong they were.
        suggested = np.isfinite(self.labels[..., 0]) & [
            np.equal(label.origins, "accepted") & ~each.by_person
            for each, label in zip(found, labelled, strict=True)
        ]
        self.labels[suggested], self.accepted_points = np.nan, int(suggested.sum())
        if self.accepted_points and not np.isfinite(self.labels).any():
            raise ShapevoteError(
                "every label is a model's suggestion that a person only accepted, which cannot show a "
                "model's error; label some images from scratch, as with `view --blind`"
            )
        if not np.isfinite(self.labels).any():
            raise ShapevoteError("there are no labelled points to compare with")
        self.radius = np.array([each.radius for each in found])

        aspects = [
            each.spacing[0] / each.spacing[1] if each.spacing else each.pixel_aspect for each in labelled
        ]
        self._found, self._true = (physical(xy, 1, np.c_[aspects]) for xy in (self.points, self.labels))
        self._errors_px = np.abs(self._found - self._true)
        self._errors_px[np.isfinite(self._true) & ~np.isfinite(self._found)] = np.inf
        reference_px = self._reference_px(
            physical(np.array([each.points for each in labelled]), 1, np.c_[aspects])
        )
        self.relative_errors = self._errors_px / reference_px[:, None]
        self.unit, self.scale, self._pixel_size = self._choose_unit(labelled, reference_px)
        self.errors = self._errors_px * self._pixel_size[:, None]

        # One measurement's series must share a unit, so one image with no spacing puts them all in pixels.
        in_mm = all(each.spacing for each in labelled)
        self._labelled = [
            replace(each, points=points, spacing=each.spacing if in_mm else None, pixel_aspect=aspect)
            for each, points, aspect in zip(labelled, self.labels, aspects, strict=True)
        ]

    @property
    def image_errors(self) -> np.ndarray:
        """Each object's mean point error, (M,)."""
        return _mean_by_row(self.errors)

    @cached_property
    def curve_errors(self) -> np.ndarray:
        """(M, N) distances in `unit` from a spline through the labels; NaN for a point on no curve."""
        outlines = self.recipe.outlines if self.recipe.points else []
        distances = [point_to_curve(*pair, outlines) for pair in zip(self._found, self._true, strict=True)]
        return np.array(distances) * self._pixel_size[:, None]

    @cached_property
    def overlaps(self) -> list[list[Overlap]]:
        """For each object, each labelled outline's Dice overlap and its surface distances in `unit`."""
        return [
            [
                each._replace(distance=each.distance * size, distance_95=each.distance_95 * size)
                for each in overlaps(points, self.recipe, label.outlines, label.pixel_aspect)
            ]
            for points, label, size in zip(self.points, self._labelled, self._pixel_size, strict=True)
        ]

    def summary(self) -> dict[str, Any]:
        """Give the figures as plain values, with None for one that is undefined or is a failure's."""
        labelled, image_errors = ~np.isnan(self.errors), self.image_errors
        with_radius = np.isfinite(self.radius) & labelled
        # Sliding along an outline is no error, and such a point's radius does not allow for it.
        misses = self._errors_px.copy()
        for indices, _ in self.recipe.sliding_curves:
            misses[:, indices] = self.curve_errors[:, indices] / self._pixel_size[:, None]
        inside = (misses <= self.radius)[with_radius]
        worst_first = np.argsort(-image_errors, kind="stable")
        images = [
            self._image_row(number, image_errors[number]) for number in worst_first if labelled[number].any()
        ]
        names = self.recipe.point_names or map(str, range(self.labels.shape[1]))
        thresholds = _THRESHOLDS[self.unit]
        summary = {
            "version": SUMMARY_VERSION,
            **self.details,
            "images": len(set(self.names)),
            "objects": len(self.names),
            "accepted_points": self.accepted_points,
            "statuses": dict(Counter(filter(None, self.statuses)).most_common()),
            "unit": self.unit,
            "scale": self.scale,
            "point_error": _statistics(self.errors, thresholds),
            "image_error": _statistics(image_errors, thresholds),
            "curve_error": _statistics(self.curve_errors, thresholds),
            "reference": self.recipe.reference.name if self.recipe.reference else None,
            "relative_image_error": _statistics(_mean_by_row(self.relative_errors), _THRESHOLDS["share"]),
            "inside_radius": inside.mean() if len(inside) else None,
            "by_status": {
                status: _statistics(self.errors[np.array(self.statuses) == status], thresholds)
                for status in ("ok", "review")
                if status in self.statuses
            },
            "parts": _by_name(
                self.recipe.parts, np.hsplit(self.errors, len(self.recipe.parts) or 1), thresholds
            ),
            "points": _by_name(list(names), self.errors.T, thresholds),
            "outlines": self._outlines(),
            "measurements": [
                {"name": name, "unit": unit, **agreement(*pair)._asdict()}
                for name, unit, *pair in self.series
            ],
            "worst_images": images[:_WORST_COUNT],
            "all_images": images,
        }
        return _plain(summary)

    def _reference_px(self, labels: np.ndarray) -> np.ndarray:
        recipe = self.recipe
        if recipe.reference is None or not recipe.points:
            return np.full(len(labels), np.nan)
        first, second = np.transpose([recipe.indices(pair) for pair in recipe.reference.pairs])
        by_part = labels.reshape(len(labels), -1, len(recipe.points))
        lengths = _mean_by_row(np.abs(by_part[..., first] - by_part[..., second]).reshape(len(by_part), -1))
        return np.where(lengths > 0, lengths, np.nan)

    def _choose_unit(
        self, labelled: Sequence[Landmarks], reference_px: np.ndarray
    ) -> tuple[str, str, np.ndarray]:
        sizes = np.array([each.spacing[1] if each.spacing else np.nan for each in labelled])
        unknown, scale, reference = np.isnan(sizes), "from the pixel spacing", self.recipe.reference
        if unknown.any() and reference and reference.length_mm:
            sizes[unknown] = reference.length_mm / reference_px[unknown]
            scale = f"taking the {reference.name} as {reference.length_mm:g} mm"
            scale += "" if unknown.all() else " where the spacing is unknown"
        if np.isfinite(sizes).all():
            return "mm", scale, sizes
        culprit = f" for {self.names[np.isnan(sizes).argmax()]}" if np.isfinite(sizes).any() else ""
        return "px", f"as the spacing is unknown{culprit}", np.ones(len(sizes))

    def _image_row(self, number: int, error: float) -> dict[str, Any]:
        errors = self.errors[number]
        return {
            "image": self.names[number],
            "object": self.objects[number],
            "status": self.statuses[number],
            "score": self.scores[number],
            "error": error,
            "max": np.fmax.reduce(errors),
            "failed": np.isinf(errors).sum(),
            "dice": {each.name: each.dice for each in self.overlaps[number]},
        }

    def _outlines(self) -> list[dict[str, Any]]:
        by_name: dict[str, list[Overlap]] = {}
        for each in chain.from_iterable(self.overlaps):
            by_name.setdefault(each.name, []).append(each)
        return [{"name": name, **overlap_statistics(own)} for name, own in by_name.items()]

    @cached_property
    def series(self) -> list[Series]:
        """Each measurement of the found points, beside that of the labels."""
        found = (
            replace(label, points=each.points, choices=each.choices)
            for label, each in zip(self._labelled, self._objects, strict=True)
        )
        values, references = (
            np.array([[each.value for each in row] for _, row in measure_objects(objects, self.recipe)]).T
            for objects in (found, self._labelled)
        )
        _, first = next(measure_objects(self._labelled[:1], self.recipe))
        return [
            Series(each.name, each.unit, *pair) for each, *pair in zip(first, values, references, strict=True)
        ]


def _mean_by_row(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, 1) / (~np.isnan(values)).sum(1)


def _statistics(errors: np.ndarray, thresholds: Sequence[float]) -> dict[str, Any] | None:
    """Failures count in every figure but `mean_found`, as errors larger than any other."""
    errors = errors[~np.isnan(errors)]
    if not len(errors):
        return None
    found = errors[np.isfinite(errors)]
    return {
        "count": len(errors),
        "failed": len(errors) - len(found),
        "mean": errors.mean(),
        "mean_found": found.mean() if len(found) else None,
        "median": np.median(errors),
        "p90": np.quantile(errors, 0.9, method="inverted_cdf"),
        "max": errors.max(),
        "within": {f"{limit:g}": (errors <= limit + 1e-9).mean() for limit in thresholds},
    }


def _by_name(
    names: Sequence[str], errors: Sequence[np.ndarray] | np.ndarray, thresholds: Sequence[float]
) -> list[dict[str, Any]]:
    figures = (_statistics(each, thresholds) for each in errors)
    return [{"name": name, **each} for name, each in zip(names, figures, strict=False) if each]


def _plain(value: Any) -> Any:
    """Make a value fit for JSON, which has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return round(float(value), 6) if math.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value
