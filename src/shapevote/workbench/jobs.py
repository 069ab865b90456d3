"""Long work in the background, so that the window never waits for it."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from shapevote.batch.process import Died, Process
from shapevote.core.errors import Cancelled, ShapevoteError
from shapevote.core.progress import Progress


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
    """A call of `function(*arguments, progress=...)`. `future` gets its result or its error.

    It runs in another process, where it can neither hold the window's interpreter nor outlive a cancel. Work
    on data that cannot be sent there runs `here`, on a thread. `progress` is the latest report.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any, here: bool = False) -> None:
        self.progress, self._cancelled = (0, 0, "Starting"), False
        self._process = None if here else Process()
        self.future = in_thread(self._run, function, arguments)
        atexit.register(self.cancel)
        self.future.add_done_callback(lambda _: atexit.unregister(self.cancel))

    def cancel(self) -> None:
        """Stop at once. Jobs write their files atomically, so nothing is left half done."""
        self._cancelled = True
        if self._process:
            self._process.kill()

    def _report(self, done: int, total: int, activity: str) -> None:
        if self._cancelled:
            raise Cancelled
        self.progress = done, total, activity

    def _run(self, function: Callable[..., Any], arguments: tuple) -> Any:
        if self._process is None:
            return function(*arguments, progress=self._report)
        try:
            with closing(self._process):
                return self._process.call(_run_nicely, function, arguments, progress=self._report)
        except Died as death:
            raise Cancelled if self._cancelled else ShapevoteError(f"the job stopped ({death})") from None


def _run_nicely(function: Callable[..., Any], arguments: tuple, progress: Progress) -> Any:
    if hasattr(os, "nice"):
        os.nice(5)  # The window comes first.
    return function(*arguments, progress=progress)
