"""What runs in a worker process of a batch. It is given its job once, and then chunks of tasks."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from shapevote.batch.job import Context, Failure, Job, Task
from shapevote.core.cache import cache_folder
from shapevote.core.errors import ShapevoteError

MEMORY_CAP_BYTES = 4 << 30
_LONGEST_COMPILE_S = 180
_context: Context


def start(job: Job, progress: Callable[..., None]) -> None:
    """Load the models and the kernels before any file is timed."""
    from shapevote.io.model_file import model_from_bytes
    from shapevote.search.warm_up import kernels_are_cached, warm_up

    global _context
    _context = Context(job, [model_from_bytes(each.data, each.name) for each in job.models], progress)
    with ExitStack() as stack:
        if not kernels_are_cached():  # One process compiles, while the others wait and then load its work.
            from filelock import FileLock

            with suppress(OSError):  # Without the lock, the work is only done twice.
                stack.enter_context(FileLock(cache_folder() / "compile.lock", timeout=_LONGEST_COMPILE_S))
        warm_up()
    _cap_memory()


def run_chunk(task: Task, items: Sequence[Any], progress: Callable[..., None]) -> None:
    """Report each item's result as it comes, so that a crash can be blamed on one item."""
    for item in items:
        try:
            result = task(_context, item)
        except ShapevoteError:
            raise  # Tasks keep bad input to themselves: this is a fault of the run, such as a full disk.
        except MemoryError:
            result = Failure(f"it needs more than the {MEMORY_CAP_BYTES >> 30} GB that a worker may use")
        except Exception as error:
            # Only the type: the text may quote the file's path or its header.
            result = Failure(f"it caused an unexpected {type(error).__name__}")
        progress(result)


def _cap_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold a patient's image.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > MEMORY_CAP_BYTES:
            with suppress(ValueError, OSError):  # macOS refuses it
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, hard))
