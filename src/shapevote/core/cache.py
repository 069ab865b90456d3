"""Where compiled kernels are noted."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """A folder that goes with numba's own cache: beside the kernels, or the user's if that is read-only."""
    package = Path(__file__).parent.parent
    if "NUMBA_CACHE_DIR" in os.environ:
        return Path(os.environ["NUMBA_CACHE_DIR"]) / "shapevote"
    if os.access(package / "forest", os.W_OK):
        return package / "forest" / "__pycache__"
    from platformdirs import user_cache_path

    return user_cache_path("numba") / "shapevote"
