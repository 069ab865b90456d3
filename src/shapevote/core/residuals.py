"""How labels lie about fits, from which any measurement gets its interval."""

from dataclasses import dataclass

import numpy as np

from shapevote.core.arrays import check_array
from shapevote.core.pose import to_complex, to_pairs


@dataclass(frozen=True, eq=False)
class Residuals:
    """Steps from a fit to its labels, as training met them on people whom the trees had not seen.

    A row is one whole object, so points that err together still do.

    Attributes
    ----------
    mean : (N,) complex, the mean shape, which tells which way a step leads on an image
    steps : (K, N) complex64, in units of each point's radius
    """

    mean: np.ndarray
    steps: np.ndarray

    def __post_init__(self) -> None:
        check_array("mean shape", self.mean, np.complex128, (None,))
        check_array("residuals", self.steps, np.complex64, (None, len(self.mean)))
        if not self.steps.size:
            raise ValueError("the residuals are empty")

    def draws(self, points: np.ndarray, radius: np.ndarray, pixel_aspect: float = 1.0) -> np.ndarray:
        """Give (K, N, 2) plausible true places for (N, 2) points. A point with no radius stays put."""
        square = to_complex(points * (1, pixel_aspect))
        steps = self._facing(square) * np.nan_to_num(radius)
        return to_pairs(square + steps) / (1, pixel_aspect)

    def _facing(self, points: np.ndarray) -> np.ndarray:
        """The steps, turned and perhaps mirrored as the object is."""
        known = ~np.isnan(points)
        if known.sum() < 2:
            return self.steps
        offsets, mean = points[known] - points[known].mean(), self.mean[known]
        plain, mirrored = np.vdot(mean, offsets), np.vdot(mean.conj(), offsets)
        if abs(mirrored) > 1.01 * abs(plain):
            return self.steps.conj() * np.exp(1j * np.angle(mirrored))
        return self.steps * np.exp(1j * np.angle(plain))
