"""Compiling the search kernels ahead of their first use. Importing this does not import numba."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from shapevote.core.cache import cache_folder

_SOURCES = [
    path
    for folder in ("forest", "search")
    for path in sorted((Path(__file__).parent.parent / folder).glob("*.py"))
]


def _stamp() -> str:
    numba = find_spec("numba")
    files = [*_SOURCES, *([Path(numba.origin)] if numba and numba.origin else [])]
    return " ".join([sys.version, *(str(path.stat().st_mtime_ns) for path in files)])


def kernels_are_cached(job: str = "search") -> bool:
    """Whether the "search" or "training" kernels have been compiled since they or numba were installed."""
    try:
        return (cache_folder() / f"{job}.stamp").read_text(encoding="utf-8") == _stamp()
    except OSError:
        return False


def note_cached(job: str) -> None:
    """Record that the kernels of "search" or "training" have run."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        (cache_folder() / f"{job}.stamp").write_text(_stamp(), encoding="utf-8")


def warm_up() -> None:
    """Compile the search kernels, or load them from the disk."""
    import numpy as np

    from shapevote.core.image import Image
    from shapevote.core.settings import DetectorSettings, StageSettings
    from shapevote.core.shape import ShapeModel
    from shapevote.forest.trees import Forest
    from shapevote.search.detector import Detector
    from shapevote.search.shortfall import Norms, log_contrast, point_doubts
    from shapevote.search.stage import Searcher, Stage
    from shapevote.search.view import View

    one_leaf = Forest(
        np.zeros((1, 2, 3), np.int8),
        np.ones((1, 1), np.uint16),
        np.zeros(1, np.bool_),
        np.zeros(0, np.uint16),
        np.zeros(0, np.int8),
        np.zeros((1, 1, 5), np.int8),
        np.ones(4, np.float32),
    )
    view, point = View.of(Image(np.zeros((32, 32), np.uint8))), np.zeros(1, complex)
    view.level(2.0)
    detector = Detector(DetectorSettings(), one_leaf, (1, 1), (1, 1))
    detector.scan(view, next(detector.tiles(view, 32 + 0j)), 1)
    stage = Stage(
        StageSettings(), one_leaf, np.zeros((1, 1), np.int32), np.zeros((1, 4, 1), complex), (0, 0), False
    )
    searcher = Searcher(stage, ShapeModel(point, np.zeros((1, 1), complex), 1.0, True))
    texture, calm = log_contrast(view, searcher.run(view, point, 32 + 0j))[:, None]
    norm = np.zeros(1), np.ones(1)
    point_doubts(Norms(np.ones((1, 1)), norm, norm, norm, norm), np.zeros((1, 1)), texture, calm)
    note_cached("search")
