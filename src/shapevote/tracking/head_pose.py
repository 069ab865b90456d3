"""Which way a head is turned, from a face model's points."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

Place = tuple[float, float, float]


def _whole(middle: dict[str, Place], right: dict[str, Place]) -> dict[str, Place]:
    left = {f"left_{name}": (-x, y, z) for name, (x, y, z) in right.items()}
    return middle | left | {f"right_{name}": place for name, place in right.items()}


# Average faces in the conventions of `face` and `face68`, fitted to the labels of their 300-W photographs.
# x runs to the image's right, y down and z away from the camera. Jaw and lids move, and are left out.
_FACE = _whole(
    {"nose_tip": (0.0, 0.356, -0.478), "upper_lip": (0.0, 0.654, -0.292)},
    {
        "pupil": (0.368, -0.018, -0.043),
        "mouth": (0.302, 0.755, -0.061),
        "brow_outer": (0.624, -0.148, 0.079),
        "brow_inner": (0.17, -0.175, -0.223),
        "eye_outer": (0.5, 0.0, 0.0),
        "eye_inner": (0.231, 0.001, -0.059),
        "nostril": (0.122, 0.441, -0.318),
    },
)
_FACE68 = _whole(
    {
        "nose_bridge": (0.0, -0.027, -0.232),
        "nose_upper": (0.0, 0.108, -0.303),
        "nose_lower": (0.0, 0.242, -0.382),
        "nose_tip": (0.0, 0.379, -0.458),
        "nose_base": (0.0, 0.531, -0.312),
        "upper_lip": (0.0, 0.686, -0.252),
    },
    {
        "mouth": (0.317, 0.746, -0.017),
        "brow_outer": (0.665, -0.148, 0.075),
        "brow_inner": (0.136, -0.197, -0.229),
        "eye_outer": (0.5, 0.0, 0.0),
        "eye_inner": (0.215, 0.016, -0.059),
        "nose_wing": (0.165, 0.479, -0.255),
    },
)
_ROUNDS = 4


class HeadPose(NamedTuple):
    """Angles in degrees, all zero for a face that looks straight at the camera.

    Yaw is positive when the nose turns to the image's right, pitch when it turns up, and roll when the head
    leans clockwise in the image.
    """

    yaw: float
    pitch: float
    roll: float


def head_pose(points: np.ndarray, names: tuple[str, ...]) -> HeadPose | None:
    """Fit an average face to (N, 2) points, as seen from afar. None unless they include a face model's."""
    numbers, solid, solver = _average_face(tuple(names))
    seen = np.asarray(points, float)[numbers]
    if not (numbers and np.isfinite(seen).all() and np.ptp(seen) > 0):
        return None
    # The best linear map from the face to the image, then the nearest rotation to it.
    seen = seen - seen.mean(axis=0)
    left, _, right = np.linalg.svd((solver @ seen).T, full_matrices=False)
    turn = np.vstack([left @ right, np.cross(*(left @ right))])
    # That map trusts the face's slight depth as much as its width, so the rigid fit is then made properly.
    for _ in range(_ROUNDS):
        placed = solid @ turn.T
        size = np.vdot(placed[:, :2], seen) / np.vdot(placed[:, :2], placed[:, :2])
        left, _, right = np.linalg.svd(np.column_stack([seen, size * placed[:, 2]]).T @ solid)
        turn = left @ right
    across, down, away = turn
    angles = np.arcsin(np.clip(away[0], -1, 1)), -np.arctan2(away[1], away[2]), np.arctan2(down[0], across[0])
    return HeadPose(*np.degrees(angles).tolist())


@lru_cache(maxsize=8)
def _average_face(names: tuple[str, ...]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Which of the points it has, their places about their centre, and the pseudoinverse of those."""
    for face in (_FACE, _FACE68):
        if face.keys() <= set(names):
            solid = np.array(list(face.values())) - np.mean(list(face.values()), axis=0)
            return [names.index(name) for name in face], solid, np.linalg.pinv(solid)
    return [], np.empty(0), np.empty(0)
