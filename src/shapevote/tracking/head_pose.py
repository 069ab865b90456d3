"""Which way a head is turned, from the face model's points."""

from typing import NamedTuple

import numpy as np

# An average face, in pupil distances: x to the image's right, y down, z away from the camera.
# The lower lip is left out, since it moves with the jaw.
_HALF_FACE = {
    "pupil": (0.5, 0.0, 0.0),
    "mouth": (0.41, 1.07, -0.06),
    "brow_outer": (0.85, -0.2, 0.17),
    "brow_inner": (0.23, -0.21, -0.2),
    "eye_outer": (0.68, 0.02, 0.14),
    "eye_inner": (0.31, 0.03, 0.03),
    "nostril": (0.17, 0.65, -0.3),
}
_FACE = {
    "nose_tip": (0.0, 0.55, -0.52),
    "upper_lip": (0.0, 0.94, -0.32),
    **{f"left_{name}": (-x, y, z) for name, (x, y, z) in _HALF_FACE.items()},
    **{f"right_{name}": place for name, place in _HALF_FACE.items()},
}
_SOLVER = np.linalg.pinv(np.array(list(_FACE.values())) - np.mean(list(_FACE.values()), axis=0))


class HeadPose(NamedTuple):
    """Angles in degrees, all zero for a face that looks straight at the camera.

    Yaw is positive when the nose turns to the image's right, pitch when it turns up, and roll when the head
    leans clockwise in the image.
    """

    yaw: float
    pitch: float
    roll: float


def head_pose(points: np.ndarray, names: tuple[str, ...]) -> HeadPose | None:
    """Fit an average face to (N, 2) points, as seen from afar. None unless they include the face model's."""
    if not _FACE.keys() <= set(names):
        return None
    seen = np.asarray(points, float)[[names.index(name) for name in _FACE]]
    if not np.isfinite(seen).all():
        return None
    # The best linear map from the face to the image, then the nearest rotation to it.
    left, _, right = np.linalg.svd((_SOLVER @ seen).T, full_matrices=False)
    across, down = left @ right
    away = np.cross(across, down)
    angles = np.arcsin(np.clip(away[0], -1, 1)), -np.arctan2(away[1], away[2]), np.arctan2(down[0], across[0])
    return HeadPose(*np.degrees(angles).tolist())
