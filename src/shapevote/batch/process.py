"""The one way to run work in another process, where it can crash, hang or be killed at no cost to the caller.

It is a plain subprocess. `multiprocessing` would import the caller's script again, and refuses to start
children inside a Dask worker; the executors built on it lose every pending task when one process dies.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from shapevote.core.errors import Cancelled, ShapevoteError
from shapevote.io.quiet import quieten_libraries

_TICK_S = 0.25


class Died(Exception):
    """The process ended before it answered."""


class Process:
    """A fresh interpreter that runs one call at a time. It imports the module `preload` while it waits."""

    def __init__(self, preload: str = "shapevote", variables: Mapping[str, str] = {}) -> None:
        try:
            self._child: Any = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({preload!r})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **variables, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ShapevoteError(f"a worker process cannot be started: {error.strerror}") from error
        self.hung, self._silence_s = False, 0.0

    def call(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        progress: Callable[..., Any] = lambda: None,
        timeout_s: float = 0,
    ) -> Any:
        """Give ``function(*arguments, progress=progress)``, for a function that can be imported.

        With a timeout, the process is killed once the function has reported nothing for that long.
        """
        finished, self._silence_s = threading.Event(), 0.0
        if timeout_s:
            threading.Thread(target=self._watch, args=(finished, timeout_s), daemon=True).start()
        try:
            pickle.dump((function, arguments, timeout_s), self._child.stdin)
            self._child.stdin.flush()
            while (message := pickle.load(self._child.stdout))[0] == "progress":
                self._silence_s = 0.0
                progress(*message[1])
        except (EOFError, OSError, pickle.UnpicklingError):
            self.close()
            raise Died(f"exit code {self._child.returncode}") from None
        finally:
            finished.set()
        if message[0] == "error":
            raise ShapevoteError(message[1])
        return message[1]

    def kill(self) -> None:
        """Stop at once, from any thread. A call that is under way raises `Died`."""
        self._child.kill()

    def close(self) -> None:
        self.kill()
        self._child.wait()
        for pipe in (self._child.stdin, self._child.stdout):
            with suppress(OSError):
                pipe.close()

    def _watch(self, finished: threading.Event, timeout_s: float) -> None:
        # Counting ticks, not reading a clock, leaves out the time for which the whole run was suspended.
        while not finished.wait(_TICK_S):
            self._silence_s += _TICK_S
            if self._silence_s > timeout_s + _TICK_S:
                self.hung = True
                self.kill()


def serve(preload: str) -> None:
    """The child's half: answer calls until the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process.
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # Decoders print, and must not do so into the pipe.
    quieten_libraries()
    import_module(preload)

    def send(kind: str, value: Any) -> None:
        try:
            with lock:
                replies.write(pickle.dumps((kind, value)))
                replies.flush()
        except OSError:
            raise Cancelled from None  # The parent has gone.

    def wind_watchdog() -> None:
        if timeout_s:  # The parent kills a child that hangs. This ends one whose parent has been killed.
            faulthandler.dump_traceback_later(2 * timeout_s + 5, exit=True)

    def progress(*report: Any) -> None:
        wind_watchdog()
        send("progress", report)

    while True:
        function, arguments, timeout_s = pickle.load(sys.stdin.buffer)
        wind_watchdog()
        try:
            send("result", function(*arguments, progress=progress))
        except ShapevoteError as error:
            send("error", str(error))
        except Exception as error:
            send("error", f"a worker process failed: {type(error).__name__}: {' '.join(str(error).split())}")
        faulthandler.cancel_dump_traceback_later()
