"""The result of a search, in the stored image's own coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import cv2
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.search.cascade import Cascade
from shapevote.search.trace import Trace
from shapevote.search.verdict import Verdict

Status = Literal["ok", "review", "not_found", "error"]
GivenPoints = Mapping[int, tuple[float, float]] | np.ndarray
_MAP_SIDE = 2000


@dataclass(frozen=True, eq=False)
class Fit:
    """One object's landmarks.

    Attributes
    ----------
    points : (N, 2) array of (x, y), NaN where missing
    radius : (N,) the distance in pixels within which each point lies nine times in ten
    score : the probability that the fit is right; `ok` needs 0.5
    status : "ok", "review" or "not_found"
    mirrored : whether the object faces the other way from the training examples
    message : why the status is not `ok`
    object : the side of a pair, or the number among several objects
    read_as : how the film was taken, such as "negative, turned 90 degrees"; empty if as it is stored
    sure : (N,) whether each point on its own can be relied on; all True in an `ok` fit
    """

    points: np.ndarray
    radius: np.ndarray
    score: float
    status: Status
    mirrored: bool = False
    message: str = ""
    object: str = ""
    read_as: str = ""
    sure: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    _cascade: Cascade | None = field(default=None, repr=False)
    _traces: Mapping[int, Trace] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if not len(self.sure):
            object.__setattr__(self, "sure", np.full(len(self.points), self.status == "ok"))

    def __getstate__(self) -> dict[str, Any]:
        """Only the results are pickled. The votes and the model stay in the process that made the fit."""
        return vars(self) | {"_cascade": None, "_traces": {}}

    @classmethod
    def not_found(cls, point_count: int, object: str = "") -> "Fit":
        missing = np.full((point_count, 2), np.nan)
        message = "no such object is in view"
        return cls(missing, missing[:, 0].copy(), 0.0, "not_found", message=message, object=object)

    @classmethod
    def of(cls, cascade: Cascade, traces: Mapping[int, Trace], part_count: int, verdict: Verdict) -> "Fit":
        """Gather the traces of the parts that were found, by part number, and the verdict on their points."""
        size = len(cascade.shape.mean)
        points, radius = np.full((part_count, size, 2), np.nan), np.full((part_count, size), np.nan)
        sure = np.zeros((part_count, size), bool)
        sure[list(traces)] = verdict.sure.reshape(-1, size)
        for part, trace in traces.items():
            points[part] = trace.view.to_stored(trace.points)
            radius[part] = cascade.calibration.radius(trace.estimates[-1])
        return cls(
            points.reshape(-1, 2),
            radius.ravel(),
            verdict.score,
            "review" if verdict.reasons else "ok",
            trace.view.mirrored,
            "; ".join(verdict.reasons),
            read_as=trace.view.read_as,
            sure=sure.ravel(),
            _cascade=cascade,
            _traces={part: trace.without_pixels() for part, trace in traces.items()},
        )

    @property
    def steps(self) -> list[tuple[str, np.ndarray]]:
        """The (name, points) of the start and of each stage."""
        if self._cascade is None:
            return []
        names = [
            stage.settings.name or f"stage {number}" for number, stage in enumerate(self._cascade.stages, 1)
        ]
        steps = np.full((len(names) + 1, *self.points.shape), np.nan)
        for part, trace in self._traces.items():
            each = np.array([trace.start_points, *(estimate.points for estimate in trace.estimates)])
            steps[:, self._own(part)] = trace.view.to_stored(each)
        return list(zip(["start", *names], steps, strict=True))

    def refit(self, pinned: GivenPoints) -> "Fit":
        """Hold some points where they are given, and fit the rest again to the votes already cast."""
        pins = given_points(pinned, len(self.points))
        points, radius = self.points.copy(), self.radius.copy()
        held = ~np.isnan(pins[:, 0])
        for part, trace in self._traces.items():
            own = self._own(part)
            if self._cascade and held[own].any():
                estimate = self._cascade.searchers[-1].refit(
                    trace.estimates[-1], trace.view.from_stored(pins[own])
                )
                points[own] = trace.view.to_stored(estimate.points)
        points[held], radius[held] = pins[held], 0
        return replace(self, points=points, radius=radius, sure=self.sure | held)

    def vote_map(self) -> tuple[np.ndarray, np.ndarray]:
        """The last stage's votes as a float32 picture, and the 2x3 matrix from its (x, y) to the image's."""
        if self._cascade is None:
            return np.zeros((1, 1), np.float32), np.eye(2, 3)
        patches = []
        for trace in self._traces.values():
            estimate = trace.estimates[-1]
            corners = estimate.frame.place(estimate.corners)
            axes = trace.view.to_stored(estimate.frame.zoom * np.array([1, 1j])).T
            patches += [
                (votes, axes, at)
                for votes, at in zip(estimate.votes, trace.view.to_stored(corners), strict=True)
            ]
        side, pixel = len(patches[0][0]), abs(patches[0][1]).sum(axis=1).min()
        places = np.array([at + axes @ (side / 2, side / 2) for _, axes, at in patches])
        reach = max(abs(axes).sum(axis=1).max() for _, axes, _ in patches) * side / 2 + 2 * pixel
        pixel = max(pixel, (np.ptp(places, axis=0).max() + 2 * reach) / _MAP_SIDE)
        origin, window = places.min(axis=0) - reach, int(2 * reach / pixel) + 1
        picture = np.zeros((np.ptp(places, axis=0)[::-1] / pixel).astype(int) + window + 1, np.float32)
        for (votes, axes, at), place in zip(patches, places, strict=True):
            left, top = ((place - reach - origin) / pixel + 1e-6).astype(int)
            matrix = np.column_stack([axes / pixel, (at - origin) / pixel - (left, top)])
            area = picture[top : top + window, left : left + window]
            np.maximum(area, cv2.warpAffine(votes, matrix, (window, window)), out=area)
        return picture, np.column_stack([np.eye(2) * pixel, origin])

    def _own(self, part: int) -> slice:
        size = len(self._traces[part].points)
        return slice(part * size, (part + 1) * size)


def given_points(given: GivenPoints, count: int) -> np.ndarray:
    """Turn {point number: (x, y)} or an (N, 2) array into an (N, 2) array with NaN where nothing is given."""
    if isinstance(given, Mapping):
        unknown = [number for number in given if number not in range(count)]
        if unknown:
            raise ShapevoteError(f"there is no point {unknown[0]!r}: points are numbered 0 to {count - 1}")
    try:
        rows = [given.get(n, (np.nan, np.nan)) for n in range(count)] if isinstance(given, Mapping) else given
        points = np.array(rows, float)
    except (TypeError, ValueError):
        raise ShapevoteError("each given point must be two numbers, (x, y)") from None
    if points.shape != (count, 2):
        raise ShapevoteError(f"expected points of shape ({count}, 2), not {points.shape}")
    points[~(abs(points) < 1e6).all(axis=1)] = np.nan
    return points
