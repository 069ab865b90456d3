"""The child's half of a `Job`: it reads a call from its input, and writes progress and the result."""

import os
import pickle
import sys
import threading

from shapevote.core.errors import Cancelled, ShapevoteError


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # The window comes first.
    channel, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # Whatever a library prints must stay out of the channel.

    def send(kind: str, value: object) -> None:
        try:
            with lock:
                channel.write(pickle.dumps((kind, value)))
                channel.flush()
        except OSError:
            raise Cancelled from None  # The window has gone.

    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        send("result", function(*arguments, progress=lambda *report: send("progress", report)))
    except ShapevoteError as error:
        send("error", str(error))


if __name__ == "__main__":
    main()
