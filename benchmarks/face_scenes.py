"""Simulated footage made from stills, and what a tracker does on it. benchmarks/faces.py runs these."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from shapevote import Model, Tracker

SIZE = (640, 480)
NEVER = 30
"""The count of frames that stands for a face that was not found."""


def pupil_distance(points: np.ndarray) -> np.ndarray:
    left, right = (slice(36, 42), slice(42, 48)) if points.shape[-2] == 68 else (slice(0, 1), slice(1, 2))
    return np.linalg.norm(points[..., left, :].mean(axis=-2) - points[..., right, :].mean(axis=-2), axis=-1)


def placed(
    still: np.ndarray, about: np.ndarray, at: Sequence[float], roll: float = 0, zoom: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """A BGR frame with the still's point `about` moved to `at`, and the 2x3 matrix that moved it."""
    matrix = cv2.getRotationMatrix2D(about.tolist(), roll, zoom)
    matrix[:, 2] += at - about
    return cv2.cvtColor(cv2.warpAffine(still, matrix, SIZE, borderValue=110), cv2.COLOR_GRAY2BGR), matrix


def moved_still(model: Model, still: np.ndarray, own: np.ndarray, frames: int = 150) -> np.ndarray:
    """Each frame's distance from the still's `own` points moved alike, in pupil distances; NaN where lost.

    The path reaches 12 pixels a frame and 12 degrees of roll, and zooms by 15% either way.
    """
    tracker, errors = Tracker(model), np.full(frames, np.nan)
    for number in range(frames):
        at = 320 + 105 * np.sin(number / 10), 240 + 58 * np.sin(number * 0.07) * 10 / 7
        frame, matrix = placed(
            still, own.mean(axis=0), at, 12 * np.sin(number / 12), 1 + 0.15 * np.sin(number / 40)
        )
        truth = own @ matrix[:, :2].T + matrix[:, 2]
        gaps = [
            np.linalg.norm(face.points - truth, axis=1).mean() for face in tracker.update(frame, number / 30)
        ]
        if gaps and min(gaps) < 0.5 * pupil_distance(truth):
            errors[number] = min(gaps) / pupil_distance(truth)
    return errors


def frames_to_find(
    model: Model,
    still: np.ndarray,
    own: np.ndarray,
    slides: bool,
    other: tuple[np.ndarray, np.ndarray] | None,
    wait: int,
    shakes: bool = False,
) -> int:
    """Frames until a face is reported, from the first that shows all its points.

    It slides in from the side at 12 pixels a frame, or else is uncovered at once. The `other` still and its
    points, if given, are in view on the right throughout. If the camera `shakes`, everything keeps changing.
    """
    tracker, middle = Tracker(model), own.mean(axis=0)
    touching = middle[0] - own[:, 0].min()
    for number in range(-wait, NEVER):
        at = (min(touching + 12 * number, 200) if slides else 200, 240)
        frame = placed(still, middle, at)[0]
        if number < 0 and not slides:
            frame[100:380, 60:340] = 90
        if other:
            frame[:, 380:] = placed(other[0], other[1].mean(axis=0), (510, 240))[0][:, 380:]
        if shakes:
            frame = np.roll(frame, round(8 * np.sin(number / 2)), axis=0)
        faces = tracker.update(frame, number / 30)
        if number >= 0 and any(
            np.linalg.norm(face.points.mean(axis=0) - at) < pupil_distance(own) for face in faces
        ):
            return number + 1
    return NEVER


def id_passes(
    model: Model, first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray], gap: int
) -> bool:
    """Whether an id goes to another person, seen at the same place and size `gap` blank frames later."""
    tracker, ids = Tracker(model), []
    for still, own in (first, second):
        frame = placed(still, own.mean(axis=0), (320, 240), zoom=60 / float(pupil_distance(own)))[0]
        ids.append(
            {
                face.id
                for _ in range(10)
                for face in tracker.update(frame)
                if abs(face.points.mean(axis=0) - (320, 240)).max() < 30
            }
        )
        for _ in range(gap):
            tracker.update(np.full_like(frame, 110))
    return bool(ids[0] & ids[1])


def pan(picture: np.ndarray, frames: int) -> Iterator[np.ndarray]:
    """Frames of a camera that wanders and zooms over a grey picture."""
    rows, columns = picture.shape
    for number in range(frames):
        width = min(columns, rows * 4 / 3) * (0.8 + 0.19 * np.cos(number / 30))
        left = (columns - width) * (1 + np.sin(number / 17)) / 2
        top = (rows - width * 0.75) * (1 - np.cos(number / 25)) / 2
        window = picture[int(top) : int(top + width * 0.75), int(left) : int(left + width)]
        yield cv2.cvtColor(cv2.resize(window, SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_GRAY2BGR)


def false_frames(model: Model, picture: np.ndarray, frames: int) -> int:
    tracker = Tracker(model)
    return sum(bool(tracker.update(frame)) for frame in pan(picture, frames))


def backgrounds(model: Model, frame: np.ndarray) -> list[np.ndarray]:
    """The parts of a clip's frame that lie left of, right of and below all its heads."""
    grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    points = np.array([fit.points for fit in model.locate_all(frame)])
    margin = 0.4 * np.ptp(points, axis=1).max()
    (left, _), (right, bottom) = (
        (points.min(axis=(0, 1)) - margin).astype(int),
        (points.max(axis=(0, 1)) + margin).astype(int),
    )
    return [
        part for part in (grey[:, : max(left, 0)], grey[:, right:], grey[bottom:]) if min(part.shape) >= 40
    ]
