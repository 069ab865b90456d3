"""Whether the labels are in the images' own coordinates at all, and if not, what they may be in.

Read rightly, each image's own labels pick out more alike patches than another image's labels do. Each
likely mistake is undone in turn, to see whether that makes the patches agree far better.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from shapevote.core.image import Image

MOST_IMAGES = 16
_SIDE, _PATCH, _MOST_POINTS = 160, 17, 20
# Another reading is believed if it is this many standard errors above chance, and this many times as good.
_CLEAR, _BETTER = 5.0, 2.5


class Thumbnail(NamedTuple):
    """An image's fine detail, small and padded; its stored width + i height; and its complex labels."""

    detail: np.ndarray
    size: complex
    labels: np.ndarray

    @classmethod
    def of(cls, image: Image, points: np.ndarray) -> "Thumbnail":
        rows, columns = image.pixels.shape
        scale, skip = _SIDE / max(rows, columns), max(max(rows, columns) // (4 * _SIDE), 1)
        size = max(round(columns * scale), 1), max(round(rows * scale), 1)
        small = cv2.resize(
            image.pixels[::skip, ::skip].astype(np.float32), size, interpolation=cv2.INTER_AREA
        )
        detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), 3)
        return cls(np.pad(detail, _PATCH), complex(columns, rows), points @ [1, 1j])


Reading = Callable[[np.ndarray, complex], np.ndarray]
_TURNED = "they were placed on the picture turned another way, as when only one program heeds EXIF's turn"
_MISTAKES: list[tuple[str, Reading]] = [
    (
        "y seems to count from the bottom of the image, and it must count from the top",
        lambda z, size: z.conj() + 1j * size.imag,
    ),
    (
        "x seems to count from the right of the image, and it must count from the left",
        lambda z, size: size.real - z.conj(),
    ),
    (
        "they seem to be percentages of the image's size, not pixels",
        lambda z, size: (z.real * size.real + 1j * z.imag * size.imag) / 100,
    ),
    ("x and y seem to be exchanged", lambda z, size: 1j * z.conj()),
    (_TURNED, lambda z, size: 1j * z + size.real),
    (_TURNED, lambda z, size: -1j * z + 1j * size.imag),
    (_TURNED, lambda z, size: size - z),
]
_SCALES = [scale for step in np.arange(2, 21) / 6 for scale in (2**step, 2**-step)]


def likely_mistake(thumbnails: Sequence[Thumbnail]) -> str:
    """What is plainly wrong with all the labels, or "" if nothing is."""
    as_given, _ = _agreement(thumbnails, lambda z, _: z)
    named = [(*_agreement(thumbnails, reading), cause) for cause, reading in _MISTAKES]
    resized = [(*_agreement(thumbnails, partial(_scaled, scale)), _resized(scale)) for scale in _SCALES]
    # On square images, percentages are also a change of size, and the more telling name is preferred.
    gain, error, cause = max(named) if max(named)[0] > 0.8 * max(resized)[0] else max(resized)
    return cause if gain > _CLEAR * error and gain > _BETTER * max(as_given, 0.03) else ""


def _scaled(scale: float, labels: np.ndarray, size: complex) -> np.ndarray:
    return labels * scale


def _resized(scale: float) -> str:
    return (
        f"they seem to be in other units, or from copies about {1 / scale:.2g} times the size of these images"
    )


def _agreement(thumbnails: Sequence[Thumbnail], reading: Reading) -> tuple[float, float]:
    """How much better patches correlate under their own labels than under others', and its standard error."""
    every = -(-len(thumbnails[0].labels) // _MOST_POINTS)
    places = np.array([reading(each.labels[::every], each.size) for each in thumbnails])
    sizes = np.array([[each.size] for each in thumbnails])
    shares = places.real / sizes.real + 1j * places.imag / sizes.imag
    is_inside = (abs(shares.real - 0.5) <= 0.5) & (abs(shares.imag - 0.5) <= 0.5)
    if is_inside.sum() < 0.9 * np.count_nonzero(~np.isnan(shares)):
        return 0.0, 1.0
    shares = np.where(is_inside, shares, np.nan)
    gains = _likeness(thumbnails, shares) - np.mean(
        [_likeness(thumbnails, np.roll(shares, n, 0)) for n in (1, 2)], 0
    )
    return float(gains.mean()), float(gains.std() / np.sqrt(len(gains)) + 0.005)


def _likeness(thumbnails: Sequence[Thumbnail], shares: np.ndarray) -> np.ndarray:
    """For each image, the mean correlation of its patches with the same points' in the other images."""
    patches = np.zeros((*shares.shape, _PATCH**2), np.float32)
    for number, point in np.argwhere(~np.isnan(shares)).tolist():
        detail, share = thumbnails[number].detail, shares[number, point]
        left = int(share.real * (detail.shape[1] - 2 * _PATCH)) + _PATCH - _PATCH // 2
        top = int(share.imag * (detail.shape[0] - 2 * _PATCH)) + _PATCH - _PATCH // 2
        patches[number, point] = detail[top : top + _PATCH, left : left + _PATCH].ravel()
    patches /= np.linalg.norm(patches, axis=2, keepdims=True) + 1e-20
    others = (patches.sum(axis=0) - patches) / max(len(patches) - 1, 1)
    return (patches * others).sum(axis=2).mean(axis=1)
