"""The same workers on a Dask cluster: each Dask thread drives one worker process, as a local thread does."""

import hashlib
import os
import socket
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from shapevote import __version__
from shapevote.batch.job import Job, Task
from shapevote.batch.pool import WorkerPool, Workers
from shapevote.core.errors import Cancelled, ShapevoteError

try:
    from distributed import Client, KilledWorker, Reschedule, WorkerPlugin, get_worker
    from distributed.comm import CommClosedError
except ImportError as error:
    raise ShapevoteError("a scheduler needs Dask: pip install 'shapevote[cluster]'") from error

_CONNECT_S = 10
_RECOUNT_S = 5


class _JobPlugin(WorkerPlugin):
    """Carries the job, and so the model, once to each Dask worker, including those that join later."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.version = __version__

    def setup(self, worker: Any) -> None:
        self.pool = WorkerPool()

    def teardown(self, worker: Any) -> None:
        self.pool.close()


def _run_chunk(plugin_name: str, task: Task, items: Sequence[Any]) -> list[Any]:
    plugin: Any = get_worker().plugins[plugin_name]
    if plugin.version != __version__:
        raise ShapevoteError(f"a Dask worker has shapevote {__version__}, and this is {plugin.version}")
    try:
        return plugin.pool.run(plugin.job, task, items)
    except Cancelled:  # This Dask worker is closing, as at the end of its SLURM job.
        raise Reschedule from None


@contextmanager
def dask_workers(address: str, job: Job, output: Path) -> Iterator[Workers]:
    """Connect to a running scheduler. Its workers must see the images under the same paths."""
    # Named after the output folder, so that a resumed run replaces what a killed one left on the workers.
    name = "shapevote-" + hashlib.sha256(os.fsencode(f"{socket.gethostname()} {output}")).hexdigest()[:16]
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ShapevoteError(f"{address}: no Dask scheduler answers there") from error

    @lru_cache(maxsize=1)
    def count_threads(period: float) -> int:
        return sum(client.nthreads().values())

    try:
        try:
            client.register_plugin(_JobPlugin(job), name=name)
        except (ImportError, RuntimeError) as error:
            raise ShapevoteError(f"{address}: the scheduler and its workers need shapevote") from error
        executor = client.get_executor(pure=False)
        yield Workers(
            executor, partial(_run_chunk, name), lambda: count_threads(time.monotonic() // _RECOUNT_S)
        )
    except Exception as error:
        # A client that has lost its scheduler raises errors of many kinds.
        if client.status == "running" and not isinstance(
            error, KilledWorker | CancelledError | CommClosedError
        ):
            raise
        lost = "its workers keep dying" if isinstance(error, KilledWorker) else "the connection was lost"
        raise ShapevoteError(f"{address}: {lost}; run the same command again to continue") from error
    finally:
        _disconnect(client, name)


def _disconnect(client: Client, plugin_name: str) -> None:
    if client.status == "running":
        with suppress(Exception):
            client.unregister_worker_plugin(plugin_name)
    client.close()
