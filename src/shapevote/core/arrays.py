"""Checks on the arrays of a model. Kernels trust them, so they are checked once, on construction."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike


def check_array(
    name: str,
    array: np.ndarray,
    dtype: DTypeLike,
    shape: Sequence[int | None],
    within: tuple[float, float] | None = None,
) -> None:
    """Raise ValueError unless the type and shape (None is any length) match and all values are in range."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"the {name} array has the wrong type or shape")
    if array.dtype.kind in "fc" and not (abs(array) < np.float32(1e6)).all():
        raise ValueError(f"the {name} array holds a value that is out of range")
    if within and array.size and not within[0] <= array.min() <= array.max() <= within[1]:
        raise ValueError(f"the {name} array holds a value that is out of range")
