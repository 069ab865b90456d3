"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

from shapevote.core.cache import cache_folder, can_write

# NaN must keep its meaning, so these are all of LLVM's fast-math flags but "nnan" and "ninf".
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any folder is writable."""
    folder = cache_folder()
    if not can_write(folder):
        return numba.njit(**_OPTIONS)(function)
    # Left to choose, numba would first probe a read-only install, which on Windows never ends.
    chosen = "" if folder.name == "__pycache__" else str(folder)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, chosen  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
