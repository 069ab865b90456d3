"""Spreading tasks over worker processes, so that a decoder's crash or hang costs only its own file."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

from shapevote.batch import worker
from shapevote.batch.job import Failure, Job, Task
from shapevote.batch.process import Died, Process
from shapevote.core.errors import Cancelled, ShapevoteError

_STARTS = 3
_LARGEST_CHUNK = 16
_SMALLEST_CHUNK = 2
_CHUNKS_PER_SLOT = 3
_POLL_S = 0.2
_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("OPENCV_FOR_THREADS_NUM", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"),
)


def usable_cores() -> int:
    """The cores that this process may use, which under SLURM or taskset are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerPool:
    """Gives each thread that calls `run` a process of its own, and keeps the processes between calls.

    Some may be `started` before the job is known, so that they import meanwhile.
    """

    def __init__(self, started: int = 0) -> None:
        self._idle = [self._new() for _ in range(started)]
        self._busy: set[Process] = set()
        self._ready: set[Process] = set()
        self._lock, self._closed = threading.Lock(), False

    def run(self, job: Job, task: Task, items: Sequence[Any]) -> list[Any]:
        """Give ``task(context, item)`` for each item, or a `Failure` in its place."""
        results: list[Any] = []
        crashed_at, failed_starts = -1, 0
        while len(results) < len(items):
            process, sound = self._take(), False
            try:
                if process not in self._ready:  # Starting is never timed: the first one compiles the kernels.
                    process.call(worker.start, job)
                    self._ready.add(process)
                left = items[len(results) :]
                process.call(
                    worker.run_chunk,
                    task,
                    left,
                    progress=lambda *got: results.extend(got),
                    timeout_s=job.timeout_s,
                )
                sound = not process.hung
            except Died as death:
                if process not in self._ready:
                    if (failed_starts := failed_starts + 1) == _STARTS:
                        raise ShapevoteError(f"worker processes die as they start ({death})") from None
                elif process.hung:
                    results.append(Failure(f"its decoder hung: no result after {job.timeout_s:g} s"))
                elif crashed_at == len(results):
                    results.append(Failure(f"its decoder crashed ({death})"))
                else:  # The file gets a second try, as something else may have killed the process.
                    crashed_at = len(results)
            finally:
                self._release(process, sound)
        return results[: len(items)]

    def close(self) -> None:
        """Kill every process. Calls of `run` that are under way raise `Cancelled`."""
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.kill()
            while self._idle:
                self._idle.pop().close()

    def _new(self) -> Process:
        return Process("shapevote.search.model", dict.fromkeys(_THREAD_LIMITS, "1"))

    def _take(self) -> Process:
        with self._lock:
            if self._closed:
                raise Cancelled
            self._busy.add(process := self._idle.pop() if self._idle else self._new())
            return process

    def _release(self, process: Process, sound: bool) -> None:
        with self._lock:
            self._busy.remove(process)
            if sound and not self._closed:
                self._idle.append(process)
                return
            self._ready.discard(process)
        process.close()
        if self._closed:
            raise Cancelled


@dataclass(frozen=True)
class Workers:
    """An executor, the function that runs a chunk on it, and how many chunks it can now run at once."""

    executor: Executor
    run_chunk: Callable[[Task, Sequence[Any]], list[Any]]
    slots: Callable[[], int]

    def map(
        self,
        task: Task,
        work: Iterable[tuple[Any, Any]],
        total: int,
        tick: Callable[[int], None],
        ordered: bool = False,
    ) -> Iterator[tuple[Any, Any]]:
        """For each (label, item) of `work`, yield (label, result), holding only a few chunks at a time.

        `tick` is told the number finished, several times a second, and may raise to stop the work.
        """
        work = iter(work)
        running: deque[tuple[Future, tuple[Any, ...]]] = deque()
        sent = done = 0
        try:
            while True:
                slots = max(self.slots(), 1)
                while len(running) < _CHUNKS_PER_SLOT * slots:
                    # Chunks shrink towards the end, so that the workers finish together.
                    size = min(max((total - sent) // (4 * slots), _SMALLEST_CHUNK), _LARGEST_CHUNK)
                    chunk = list(islice(work, size))
                    if not chunk:
                        break
                    labels, items = zip(*chunk, strict=True)
                    running.append((self.executor.submit(self.run_chunk, task, items), labels))
                    sent += len(items)
                tick(done)
                if not running:
                    return
                awaited = [running[0]] if ordered else list(running)
                finished = wait([future for future, _ in awaited], _POLL_S, FIRST_COMPLETED).done
                for future, labels in awaited:
                    if future in finished:
                        running.remove((future, labels))
                        yield from zip(labels, future.result(), strict=True)
                        done += len(labels)
        finally:
            for future, _ in running:
                future.cancel()
