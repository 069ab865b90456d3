"""The face models' training sets: wild68 with warped copies, and for `face` MUCT as well.

Run this file to measure `OFFSETS` again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from face_warps import filmed_copies, warped_copies
from msgspec.structs import replace as amend

import shapevote
from shapevote.core.dataset import Dataset, Example

COPIES = 4000
EYES = (slice(36, 42), slice(42, 48))
STAND_INS = [48, 54, 17, 21, 22, 26, 36, 39, 42, 45, 30, 32, 34, 51, 57]
"""iBUG's nearest points to ours from 2 on. The pupils have none, and start from the eyes' centroids."""
OFFSETS = np.array([
    [-0.006, -0.016], [0.006, -0.016], [0.024, 0.007], [-0.024, 0.007], [0.065, -0.001], [-0.045, 0.049],
    [0.045, 0.049], [-0.065, -0.001], [0.006, 0.002], [-0.02, -0.014], [0.02, -0.014], [-0.006, 0.002],
    [0.0, 0.0], [-0.049, -0.069], [0.049, -0.069], [0.0, -0.03], [0.0, -0.019],
])  # fmt: skip
"""From each stand-in to MUCT's point, in the axes of `_face_axes`."""
# In eye widths: how far a pupil may lie from the eye's centroid, and the size of the dark part of an iris.
_GAZE, _IRIS_WIDTH, _IRIS_HEIGHT = 0.25, 0.4, 0.15
_SAMPLES = 40
# Lashes and shadows are dark too: on MUCT, the labelled pupil goes about half as far as the darkest patch.
_GAZE_SHARE = 0.5


def face68_dataset(data_folder: str | Path, copies: int = COPIES) -> Dataset:
    """Read wild68/train, and add warped copies."""
    wild = shapevote.read_dataset(Path(data_folder, "wild68", "train"))
    faces = [replace(each, person=_photograph(each.name)) for each in wild]
    return Dataset((*faces, *warped_copies(faces, copies)), source="wild68")


def face_dataset(data_folder: str | Path, copies: int = COPIES) -> Dataset:
    """The same as 17 points, after muct/train. That sets what the points mean, so it has copies too."""
    studio = shapevote.read_dataset(Path(data_folder, "muct", "train"))
    faces = studio.with_default_people(shapevote.load_recipe("face").person_pattern).examples
    wild = map(reconciled, face68_dataset(data_folder, copies))
    return Dataset((*faces, *filmed_copies(faces, copies // 2), *wild), source="muct and wild68")


def _photograph(name: str) -> str:
    """A name is a photograph's, then the number of the face in it."""
    return name if name.startswith("lfpw") else name.rpartition("_")[0]


def reconciled(example: Example) -> Example:
    """Turn an example of iBUG's 68 points into one of MUCT's 17."""
    points = stand_ins(example.points)
    points += OFFSETS @ _face_axes(points)
    widths = points[[9, 11]] - points[[8, 10]]
    points[:2] += _GAZE_SHARE * _gaze(example.load().pixels, points[:2], widths) * widths
    accepted = None if example.accepted is None else np.ones(len(points), bool)
    return replace(example, points=points, accepted=accepted)


def stand_ins(points: np.ndarray) -> np.ndarray:
    return np.vstack([*(points[eye].mean(axis=0) for eye in EYES), points[STAND_INS]])


def _face_axes(points: np.ndarray) -> np.ndarray:
    """From the left pupil to the right, and from between them to between the corners of the mouth."""
    return np.array([points[1] - points[0], points[2:4].mean(axis=0) - points[:2].mean(axis=0)])


def _gaze(pixels: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> float:
    """How far along both eyes the darkest iris-sized patch lies, in eye widths; 0 if none stands out."""
    size = np.rint(np.array([2 * _GAZE + _IRIS_WIDTH, _IRIS_HEIGHT]) * _SAMPLES).astype(int)
    profile = np.zeros(size[0])
    for centre, (x, y) in zip(centres, widths / _SAMPLES, strict=True):
        axes = np.array([[x, -y], [y, x]])
        matrix = np.column_stack([axes, centre - axes @ (size - 1) / 2])
        strip = cv2.warpAffine(pixels, matrix, size.tolist(), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        profile += np.log(strip + 10.0).mean(axis=0) / 2
    iris = round(_IRIS_WIDTH * _SAMPLES)
    brightness = np.convolve(profile, np.ones(iris) / iris, "valid")
    places = np.linspace(-_GAZE, _GAZE, len(brightness))
    weights = np.exp((brightness.min() - brightness) / 0.04 - (places / _GAZE) ** 2 * 2)
    return float(places @ weights / weights.sum())


def measure_offsets(data_folder: Path) -> np.ndarray:
    """Train on the stand-ins, and take the median way from that model's points to MUCT's labels."""
    studio, wild = (shapevote.read_dataset(data_folder / name / "train") for name in ("muct", "wild68"))
    recipe = shapevote.load_recipe("face")
    recipe = amend(recipe, stages=tuple(amend(stage, frames=1000, samples=6000) for stage in recipe.stages))
    model = shapevote.train(
        Dataset(tuple(replace(each, points=stand_ins(each.points)) for each in wild)), recipe
    )
    found = [model.locate(each.load(), start=each.points).points for each in studio]
    offsets = np.median(
        [
            (each.points - points) @ np.linalg.inv(_face_axes(points))
            for each, points in zip(studio, found, strict=True)
        ],
        axis=0,
    )
    opposite = np.arange(len(offsets))
    for left, right in map(recipe.indices, recipe.mirror_pairs):
        opposite[[left, right]] = right, left
    return (offsets + offsets[opposite] * (-1, 1)) / 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    print(measure_offsets(parser.parse_args().data).round(3).tolist())
