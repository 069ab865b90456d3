"""Large buffers that each training thread reuses, since fresh memory costs more to touch than to fill."""

import math
import threading

import numpy as np


class Scratch(threading.local):
    def __init__(self) -> None:
        self._buffers: dict[str, np.ndarray] = {}

    def take(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """A uint8 array of any content, which is valid until this thread takes that name again."""
        size = math.prod(shape)
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers.pop(name, None)
            self._buffers[name] = np.empty(size + size // 4, np.uint8)
        return self._buffers[name][:size].reshape(shape)


scratch = Scratch()
