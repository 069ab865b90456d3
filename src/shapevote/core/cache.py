"""Where compiled kernels are noted."""

import os
import secrets
from functools import cache
from pathlib import Path


@cache
def can_write(folder: Path) -> bool:
    """Try it. On Windows `os.access` ignores permissions, and `tempfile` retries a refusal for hours."""
    probe = folder / f".{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True


def cache_folder() -> Path:
    """A folder that goes with numba's own cache: beside the kernels, or the user's if that is read-only."""
    package = Path(__file__).parent.parent
    if "NUMBA_CACHE_DIR" in os.environ:
        return Path(os.environ["NUMBA_CACHE_DIR"]) / "shapevote"
    if can_write(package / "forest" / "__pycache__"):
        return package / "forest" / "__pycache__"
    from platformdirs import user_cache_path

    return user_cache_path("numba") / "shapevote"
