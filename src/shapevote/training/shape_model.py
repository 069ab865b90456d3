"""Building a shape model from labels."""

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.pose import Pose, align, extent, to_pairs
from shapevote.core.recipe import SHAPE_VARIANCE
from shapevote.core.shape import ShapeModel

MAX_MODES = 48
_SMOOTH_MODES = 150


def procrustes(shapes: np.ndarray, zooms: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Align (S, N) shapes, which may have NaN points, and return their mean and the aligned shapes.

    The mean is one unit across and stands as the shapes do on average. With `zooms`, only position is fitted.
    """
    mean = _pieced_together(shapes, zooms)
    for _ in range(8 if np.isnan(shapes).any() else 3):
        poses = [align(mean, shape, None if zooms is None else zooms[n]) for n, shape in enumerate(shapes)]
        aligned = np.array([pose.remove(shape) for pose, shape in zip(poses, shapes, strict=True)])
        mean = np.nansum(aligned, axis=0) / np.maximum((~np.isnan(aligned)).sum(axis=0), 1)
        change = Pose(1, mean.mean())
        if zooms is None:
            turn = np.exp(1j * np.angle(sum(pose.zoom / abs(pose.zoom) for pose in poses)))
            change = Pose(extent(mean * turn) / turn, mean.mean())
        mean, aligned = change.remove(mean), change.remove(aligned)
    return mean, aligned


def _pieced_together(shapes: np.ndarray, zooms: np.ndarray | None) -> np.ndarray:
    """The fullest shape, with its gaps filled from the shapes that share most points with it."""
    known = ~np.isnan(shapes)
    fullest = known.sum(axis=1).argmax()
    whole = shapes[fullest] - np.nanmean(shapes[fullest])
    while (gaps := np.isnan(whole)).any():
        shared = (known & ~gaps).sum(axis=1) * (known & gaps).any(axis=1)
        best = shared.argmax()
        if shared[best] < (2 if zooms is None else 1):
            raise ShapevoteError(
                f"point {gaps.argmax()} is never labelled together with the others; label a few fully"
            )
        pose = align(
            shapes[best], whole + 0 * shapes[best], None if zooms is None else zooms[fullest] / zooms[best]
        )
        whole = np.where(gaps, pose.place(shapes[best]), whole)
    return whole


def build_shape_model(
    mean: np.ndarray, aligned: np.ndarray, anchored: bool, kept_variance: float = SHAPE_VARIANCE
) -> ShapeModel:
    """The modes of whole aligned shapes, with smooth synthetic ones that count more when shapes are few."""
    count, points = aligned.shape
    offsets = to_pairs(aligned - mean).reshape(count, -1)
    variance = max(float((offsets**2).mean()), 1e-6)
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(_SMOOTH_MODES, 2)) @ [1, 1j] * np.geomspace(1.5, 40, _SMOOTH_MODES)
    phases = (waves[:, None].conj() * mean).real + rng.uniform(0, 2 * np.pi, (_SMOOTH_MODES, 1))
    smooth = (
        np.cos(phases)
        * np.geomspace(1, 0.5, _SMOOTH_MODES)[:, None]
        * np.exp(1j * rng.uniform(0, 2 * np.pi, (_SMOOTH_MODES, 1)))
    )
    looseness = variance * 10.0 / count
    rows = np.concatenate(
        [
            offsets / np.sqrt(count),
            to_pairs(smooth).reshape(_SMOOTH_MODES, -1) * np.sqrt(4 * looseness / _SMOOTH_MODES),
        ]
    )
    _, deviations, directions = np.linalg.svd(rows, full_matrices=False)
    explained = np.cumsum(deviations**2) / (deviations**2).sum()
    kept = min(int(np.searchsorted(explained, kept_variance)) + 1, MAX_MODES)
    modes = np.ascontiguousarray(directions[:kept] * deviations[:kept, None]).view(np.complex128)
    left_out = float((deviations[kept:] ** 2).sum()) / (2 * points)
    return ShapeModel(mean, modes, 2 * left_out + 0.1 * looseness, anchored)


def model_shapes(
    shapes: np.ndarray, zooms: np.ndarray | None = None, kept_variance: float = SHAPE_VARIANCE
) -> tuple[ShapeModel, np.ndarray, list[Pose]]:
    """Model (S, N) shapes that may have NaN points. Also returns the shapes filled in, and their poses."""
    anchored, known = zooms is not None, ~np.isnan(shapes)
    given = [None] * len(shapes) if zooms is None else zooms.tolist()
    mean, aligned = procrustes(shapes, zooms)
    model, filled = build_shape_model(mean, np.where(known, aligned, mean), anchored, kept_variance), shapes
    for _ in range(0 if known.all() else 2):
        filled = np.array(
            [
                shape if whole else model.complete(shape, zoom)
                for shape, zoom, whole in zip(shapes, given, known.all(axis=1), strict=True)
            ]
        )
        model = build_shape_model(*procrustes(filled, zooms), anchored, kept_variance)
    return model, filled, [align(model.mean, shape, zoom) for shape, zoom in zip(filled, given, strict=True)]
