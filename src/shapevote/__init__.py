"""Place landmarks on images with random forest regression voting.

Points are float ``(N, 2)`` arrays of (x, y) in pixels of the stored image: 0-based, with integers at pixel
centres and NaN where a point is missing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Loaded on first use, so that `shapevote --help` and napari's start do not wait for numba.
_HOMES = {
    "Cancelled": "core.errors",
    "Dataset": "core.dataset",
    "Example": "core.dataset",
    "Fit": "search.fit",
    "Image": "core.image",
    "Model": "search.model",
    "Outline": "core.outline",
    "Recipe": "core.recipe",
    "ShapevoteError": "core.errors",
    "Tracker": "tracking.tracker",
    "annotate": "batch.run",
    "evaluate": "analysis.evaluation",
    "load_model": "io.model_file",
    "load_recipe": "io.recipe_file",
    "masks": "outlines.masks",
    "measure": "analysis.measurement",
    "merge": "batch.merging",
    "read_dataset": "study.dataset",
    "read_image": "io.image",
    "read_results": "batch.results",
    "run_training": "training.train",
    "save_model": "io.model_file",
    "save_recipe": "io.recipe_file",
    "smooth_outlines": "outlines.masks",
    "shape_statistics": "batch.shapes",
    "track": "video.loop",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shapevote' has no attribute {name!r}")
    found = getattr(import_module(f"shapevote.{_HOMES[name]}"), name)
    if not isinstance(found, type):
        found = import_module("shapevote.core.arguments").checked(found)
        found.__module__ = __name__  # where pickle looks for it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
