"""An outline as a person drew it, whose vertices correspond to nothing in another image."""

from dataclasses import dataclass

import numpy as np

from shapevote.core.errors import ShapevoteError

MAX_VERTICES = 1_000_000
_MAX_COORDINATE = 1e7


@dataclass(frozen=True, eq=False)
class Outline:
    """A polygon, a line, or the border of a mask.

    Attributes
    ----------
    vertices : (M, 2) array of (x, y), from any start and in either direction
    image_shape : the image's (rows, columns), which show where its edge has cut the outline
    """

    name: str
    vertices: np.ndarray
    image_shape: tuple[int, int]
    closed: bool = True

    def __post_init__(self) -> None:
        vertices, fewest = np.array(self.vertices, float), 3 if self.closed else 2
        if vertices.ndim != 2 or vertices.shape[1] != 2 or not fewest <= len(vertices) <= MAX_VERTICES:
            raise ShapevoteError(
                f"the outline {self.name!r} needs from {fewest} to {MAX_VERTICES} vertices of (x, y)"
            )
        if not (abs(vertices) < _MAX_COORDINATE).all():
            raise ShapevoteError(f"the outline {self.name!r} has a vertex that is no place in an image")
        if not np.ptp(vertices, axis=0).any():
            raise ShapevoteError(f"the outline {self.name!r} has all its vertices in one place")
        object.__setattr__(self, "vertices", vertices)
