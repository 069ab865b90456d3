"""Worker processes that can be killed, so that a decoder's crash or hang costs only its own file.

They are plain subprocesses. `multiprocessing` would import the caller's script again, and refuses to start
children inside a Dask worker; the executors built on it lose every pending task when one process dies.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from shapevote.batch.job import Failure, Job
from shapevote.core.errors import Cancelled, ShapevoteError

_TICK_S = 0.25
_STARTS = 3
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    ),
    "1",
)
# glibc otherwise hands each film's buffers back to the system, and faults them in again for the next.
_KEEP_BUFFERS = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class _Died(Exception):
    """The process ended before it answered."""


class _Worker:
    """The parent's end of one `shapevote.batch.worker` process."""

    def __init__(self) -> None:
        search_path = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shapevote.batch.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_KEEP_BUFFERS | dict(os.environ) | _ONE_THREAD | search_path,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise ShapevoteError(f"a worker process cannot be started: {error.strerror}") from error
        self.ready = self.timed = self.hung = False
        self.silence_s = 0.0

    def send(self, message: Any) -> None:
        assert self.process.stdin
        self.silence_s = 0.0
        try:
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
        except OSError as error:
            raise _Died from error

    def receive(self) -> Any:
        assert self.process.stdout
        while True:
            try:
                kind, value = pickle.load(self.process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError) as error:
                raise _Died from error
            self.silence_s = 0.0
            if kind == "result":
                return value
            if kind == "stop":
                raise ShapevoteError(value)

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(OSError):
                pipe.close()


class WorkerPool:
    """Gives each thread that calls `run` a process of its own, and keeps the processes between calls."""

    def __init__(self, started: int = 0) -> None:
        self._idle = [_Worker() for _ in range(started)]
        self._busy: set[_Worker] = set()
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def assign(self, job: Job) -> None:
        """Say what the processes are for. They may be started first, so that they import meanwhile."""
        self._job = job
        threading.Thread(target=self._watch, name="shapevote-watchdog", daemon=True).start()

    def run(self, task: Callable[[Any, Any], Any], items: Sequence[Any]) -> list[Any]:
        """Give ``task(context, item)`` for each item, or a `Failure` in its place."""
        results: list[Any] = []
        crashed_at = -1
        while len(results) < len(items):
            worker = self._take()
            try:
                worker.send((task, items[len(results) :]))
                worker.timed = True
                while len(results) < len(items):
                    results.append(worker.receive())
            except _Died:
                self._discard(worker)
                if worker.hung:
                    results.append(Failure(f"its decoder hung: no result after {self._job.timeout_s:g} s"))
                elif crashed_at == len(results):
                    results.append(Failure(f"its decoder crashed (exit code {worker.process.returncode})"))
                else:  # The file gets a second try, as something else may have killed the process.
                    crashed_at = len(results)
            except BaseException:
                self._discard(worker)
                raise
            else:
                self._release(worker)
        return results

    def close(self) -> None:
        """Kill every process. Calls of `run` that are under way raise `Cancelled`."""
        with self._lock:
            self._closed.set()
            for worker in self._busy:
                worker.process.kill()
            while self._idle:
                self._idle.pop().end()

    def _take(self) -> _Worker:
        for _ in range(_STARTS):
            with self._lock:
                if self._closed.is_set():
                    raise Cancelled
                worker = self._idle.pop() if self._idle else _Worker()
                self._busy.add(worker)
            try:
                if not worker.ready:  # Starting is never timed: the first one compiles the kernels.
                    worker.send(self._job)
                    worker.ready = worker.receive()
                return worker
            except BaseException as error:
                self._discard(worker)
                if not isinstance(error, _Died):
                    raise
        raise ShapevoteError(f"worker processes die as they start (exit code {worker.process.returncode})")

    def _release(self, worker: _Worker) -> None:
        with self._lock:
            worker.timed = False
            if not (self._closed.is_set() or worker.hung):
                self._busy.remove(worker)
                self._idle.append(worker)
                return
        self._discard(worker)

    def _discard(self, worker: _Worker) -> None:
        worker.end()
        with self._lock:
            self._busy.remove(worker)
        if self._closed.is_set():
            raise Cancelled

    def _watch(self) -> None:
        # Counting ticks, not reading a clock, leaves out the time for which the whole run was suspended.
        while not self._closed.wait(_TICK_S):
            with self._lock:
                for worker in self._busy:
                    worker.silence_s += _TICK_S
                    if worker.timed and worker.silence_s > self._job.timeout_s:
                        worker.hung = True
                        worker.process.kill()
