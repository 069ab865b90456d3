"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from shapevote.core.cache import cache_folder, can_write

# NaN must keep its meaning, so these are all of LLVM's fast-math flags but "nnan" and "ninf".
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _KernelCache(FunctionCache):
    """Loads compiled code without first making numba ready to compile, which takes half a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It needs no way in from Python, which is slow to make."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if any folder is writable."""
    compiled, folder = numba.njit(**_OPTIONS)(function), cache_folder()
    if can_write(folder):
        # Left to choose, numba would first probe a read-only install, which on Windows never ends.
        chosen = "" if folder.name == "__pycache__" else str(folder)
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, chosen  # type: ignore[attr-defined]
        try:
            compiled._cache = _KernelCache(function)
        finally:
            numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return compiled
