"""The two things that are matched: a template's curve and a drawn outline, each evenly sampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex, to_pairs
from shapevote.outlines.curves import SAMPLES_PER_SPAN, arc_lengths, evenly, smooth, tangents

SAMPLES = 256
# People do not click exactly on the last pixel.
_EDGE_PX = 1.25


@dataclass(frozen=True, eq=False)
class TemplateCurve:
    """One curve of a template.

    Attributes
    ----------
    points : (N,) complex, the places of its points
    to_edge : it is open because the image's edge cuts it, so an outline may run on past its ends
    """

    points: np.ndarray
    closed: bool
    to_edge: bool = False

    @cached_property
    def samples(self) -> np.ndarray:
        return evenly(smooth(self.points, self.closed), self.closed, SAMPLES)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each point lies among the samples, as a fractional index."""
        along = arc_lengths(smooth(self.points, self.closed), self.closed)
        return along[::SAMPLES_PER_SPAN][: len(self.points)] / along[-1] * (SAMPLES - (not self.closed))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(to_pairs(self.samples))


@dataclass(frozen=True, eq=False)
class Drawn:
    """A drawn outline.

    Attributes
    ----------
    line : (M,) complex, its vertices
    corner : the centre of the image's last pixel
    """

    line: np.ndarray
    closed: bool
    corner: complex

    @classmethod
    def of(cls, outline: Outline) -> "Drawn":
        rows, columns = outline.image_shape
        return cls(to_complex(outline.vertices), outline.closed, complex(columns - 1, rows - 1))

    def reversed(self) -> "Drawn":
        return Drawn(self.line[::-1], self.closed, self.corner)

    @cached_property
    def length(self) -> float:
        return float(arc_lengths(self.line, self.closed)[-1])

    @cached_property
    def samples(self) -> np.ndarray:
        return evenly(self.line, self.closed, SAMPLES)

    @cached_property
    def tangents(self) -> np.ndarray:
        """Directions that do not follow the steps of a mask's pixels."""
        blur = max(1.0, SAMPLES / self.length)
        blurred = gaussian_filter1d(self.samples, blur, mode="wrap" if self.closed else "nearest")
        return tangents(blurred, self.closed)

    @cached_property
    def on_edge(self) -> np.ndarray:
        """Which samples follow the image's edge, and so are no part of the anatomy."""
        return self.at_edge(self.samples) & self.closed

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(to_pairs(self.samples))

    def at_edge(self, places: np.ndarray) -> np.ndarray:
        beyond = self.corner - places
        return np.min([places.real, places.imag, beyond.real, beyond.imag], axis=0) < _EDGE_PX - 0.5

    def in_view(self, places: np.ndarray) -> np.ndarray:
        """Move places that lie outside the image on to its edge, where a cut outline runs."""
        if not self.on_edge.any():
            return places
        return places.real.clip(0, self.corner.real) + 1j * places.imag.clip(0, self.corner.imag)
