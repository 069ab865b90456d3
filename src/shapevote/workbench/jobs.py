"""Long work in another process, where it can neither hold the window's interpreter nor outlive a cancel."""

import atexit
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from shapevote.core.errors import Cancelled, ShapevoteError


def in_thread(function: Callable[..., Any], *arguments: Any) -> Future:
    """Run a function on a thread that does not keep the program alive once its window has closed."""
    future: Future = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Job:
    """A call of `function(*arguments, progress=...)`, which must be importable, in a fresh interpreter.

    multiprocessing is of no use here: to start a child safely it would run the user's script again.
    `progress` is the latest (done, total, activity), and `future` gets the result or the error.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.progress = (0, 0, "Starting")
        self._cancelled = False
        self._process: subprocess.Popen | None = None
        self.future = in_thread(self._run, pickle.dumps((function, arguments)))
        atexit.register(self.cancel)
        self.future.add_done_callback(lambda _: atexit.unregister(self.cancel))

    def cancel(self) -> None:
        """Stop at once. Jobs write their files atomically, so nothing is left half done."""
        self._cancelled = True
        if self._process:
            self._process.terminate()

    def _run(self, call: bytes) -> Any:
        command = [sys.executable, "-P", "-m", "shapevote.workbench.job_process"]
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        pipe = subprocess.PIPE
        with tempfile.TemporaryFile() as log:
            with subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, creationflags=flags
            ) as process:
                self._process = process
                if self._cancelled:
                    process.terminate()
                assert process.stdin and process.stdout
                with suppress(EOFError, OSError, pickle.UnpicklingError):
                    with process.stdin:
                        process.stdin.write(call)
                    while (message := pickle.load(process.stdout))[0] == "progress":
                        self.progress = message[1]
                    if message[0] == "error":
                        raise ShapevoteError(message[1])
                    return message[1]
            if self._cancelled:
                raise Cancelled
            log.seek(0)
            lines = log.read().decode(errors="replace").strip().splitlines()
        raise ShapevoteError(f"the job stopped: {lines[-1] if lines else f'exit code {process.returncode}'}")


class ThreadJob:
    """The same as a `Job`, for work on data that cannot be sent to another process."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.progress = (0, 0, "Starting")
        self._cancelled = False
        self.future = in_thread(lambda: function(*arguments, progress=self._report))

    def cancel(self) -> None:
        self._cancelled = True

    def _report(self, done: int, total: int, activity: str) -> None:
        if self._cancelled:
            raise Cancelled
        self.progress = done, total, activity
