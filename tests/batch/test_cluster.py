import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from batch.archives import tables_of

import shapevote

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A real `dask scheduler` and two `dask worker` processes, on loopback only."""
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(tmp_path / "scheduler.json")]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path)]
        workers = [start("worker", *options) for _ in range(2)]
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads((tmp_path / "scheduler.json").read_text())["address"], workers, client


def test_losing_a_worker_mid_run_loses_no_row(cluster, tmp_path, films, knee_model_file, unbroken):
    address, workers, client = cluster
    killed_at = []

    def kill_one(done, total, activity):
        if activity == "Annotating" and done and not killed_at:
            workers[0].kill()
            killed_at.append(done)

    shapevote.annotate(films, knee_model_file, tmp_path / "out", scheduler=address, progress=kill_one)
    assert 0 < killed_at[0] < 60
    assert tables_of(tmp_path / "out") == tables_of(unbroken)
    deadline = time.monotonic() + 30
    while len(client.nthreads()) > 1 and time.monotonic() < deadline:
        time.sleep(0.05)
    (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not [name for name in plugins if name.startswith("shapevote")]


def test_no_scheduler_gets_one_line(tmp_path, films, knee_model_file, monkeypatch):
    monkeypatch.setattr("shapevote.batch.cluster._CONNECT_S", 0.3)
    with socket.socket() as unused:  # bound, so that it is nobody else's, and not listening
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(shapevote.ShapevoteError, match="no Dask scheduler answers"):
            shapevote.annotate(films, knee_model_file, tmp_path, scheduler=address)
