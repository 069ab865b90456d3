"""Finding out, before Qt can abort the process, whether a window can open."""

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from shapevote.core.errors import ShapevoteError

_BINDINGS = ("PySide6", "PyQt6")
# Debian's and Ubuntu's packages for what Qt loads, by whether only its X11 plugin needs them.
_ALWAYS = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11 = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def check_paths(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise ShapevoteError(f"{path}: no such file or folder")
    if sum(path.is_dir() for path in paths) > 1:
        raise ShapevoteError("give one folder at a time, or the folder that holds them all")


def check_viewer() -> None:
    """Raise one line that says what to install, if napari could not start."""
    if not (find_spec("napari") and find_spec("magicgui") and any(map(find_spec, _BINDINGS))):
        raise ShapevoteError('the viewer is not installed; run: pip install "shapevote[viewer]"')
    if sys.platform != "linux":
        return
    wayland = bool(os.environ.get("WAYLAND_DISPLAY"))
    if not (wayland or os.environ.get("DISPLAY")):
        raise ShapevoteError("there is no display to open a window on; use a desktop, or ssh -X")
    needed = _ALWAYS | ({} if wayland else _X11)
    missing = [package for library, package in needed.items() if not _loads(library)]
    if missing:
        raise ShapevoteError(
            f"the viewer needs system libraries; on Debian or Ubuntu: apt install {' '.join(missing)}"
        )


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
