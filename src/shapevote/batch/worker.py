"""The program that a worker process runs: it takes a job, then tasks, as pickles from its parent's pipe."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from shapevote.batch.job import Failure
from shapevote.core.errors import ShapevoteError

MEMORY_CAP_BYTES = 4 << 30


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Decoders print, and must not do so into the pipe.

    def reply(kind: str, value: Any = None) -> None:
        replies.write(pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))
        replies.flush()

    try:
        _serve(reply)
    except ShapevoteError as error:
        reply("stop", str(error))
    except Exception as error:
        reply("stop", f"a worker process failed: {type(error).__name__}: {' '.join(str(error).split())}")


def _serve(reply: Callable[..., None]) -> None:
    # The slow imports come before the job is read, so that they overlap the parent's own.
    gc.disable()  # Imports make many objects and little garbage.
    _import_engine()
    from shapevote.batch.tasks import start_job

    job = pickle.load(sys.stdin.buffer)

    def wind_watchdog() -> None:
        # The parent kills a worker that hangs. This ends one whose parent has itself been killed.
        faulthandler.dump_traceback_later(2 * job.timeout_s + 5, exit=True)

    def still_working() -> None:
        wind_watchdog()
        reply("alive")

    context = start_job(job, still_working)
    gc.freeze()
    gc.enable()
    _cap_memory()
    reply("result", True)
    while True:
        task, items = pickle.load(sys.stdin.buffer)
        for item in items:
            wind_watchdog()
            try:
                result = task(context, item)
            except ShapevoteError:
                raise  # Tasks keep bad input to themselves: this is a fault of the run, such as a full disk.
            except MemoryError:
                result = Failure(f"it needs more than the {MEMORY_CAP_BYTES >> 30} GB that a worker may use")
            except Exception as error:
                # Only the type: the text may quote the file's path or its header.
                result = Failure(f"it caused an unexpected {type(error).__name__}")
            reply("result", result)
        faulthandler.cancel_dump_traceback_later()


def _import_engine() -> None:
    """Leave out optional imports that take a fifth of the time for one film. None marks one as absent.

    This suits only a process that runs nothing but our tasks, so it has no place in the library.
    """
    modules: dict[str, Any] = sys.modules
    modules.setdefault("requests", None)  # with which pydicom would download its examples
    modules.setdefault("tqdm", None)  # and show the download's progress
    modules.setdefault("scipy.linalg", None)  # which this module of numba's only wants for np.correlate
    with suppress(ImportError):
        import_module("numba.np.arraymath")
    if modules["scipy.linalg"] is None:
        del modules["scipy.linalg"]
    import_module("shapevote.search.model")


def _cap_memory() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold a patient's image.
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if soft == resource.RLIM_INFINITY or soft > MEMORY_CAP_BYTES:
            with suppress(ValueError, OSError):  # macOS refuses it
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, hard))


if __name__ == "__main__":
    main()
