"""Tasks that fail as decoders do. Worker processes import them from here."""

import ctypes
import os
import re
from pathlib import Path

import numpy as np

from shapevote.batch.tasks import annotate_file


def annotate_or_fail(context, item):
    path = item[0]
    name = Path(path).stem
    if name == "crashes":
        ctypes.string_at(0)
        os.abort()
    if name == "hangs":
        re.match(r"(a+)+$", "a" * 99 + "b")  # spins in C and holds the GIL
    if name == "swells":
        np.empty(5 << 30, np.uint8)
    if name == "raises":
        raise KeyError(path)
    if name == "killed-once" and not Path(path).parent.with_name("was-killed").exists():
        Path(path).parent.with_name("was-killed").touch()
        os._exit(9)
    os.write(1, b"a decoder's chatter\n")
    return annotate_file(context, item)
