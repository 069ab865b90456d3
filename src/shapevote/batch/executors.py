"""Spreading tasks over a `concurrent.futures.Executor`, whose threads each drive one worker process."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from shapevote.batch.pool import WorkerPool

Task = Callable[[Any, Any], Any]

_LARGEST_CHUNK = 16
_SMALLEST_CHUNK = 2
_CHUNKS_PER_SLOT = 3
_POLL_S = 0.2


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


def usable_cores() -> int:
    """The cores that this process may use, which under SLURM or taskset are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_workers(pool: WorkerPool, threads: int) -> Iterator[Workers]:
    with ThreadPoolExecutor(threads, "shapevote-batch") as executor:
        try:
            yield Workers(executor, pool.run, lambda: threads)
        finally:
            pool.close()
