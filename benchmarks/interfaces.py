"""Time start-up, and every feature at its usual size and at ten times it, on one core.

    python benchmarks/interfaces.py [--only PART...] [--features TEXT] [--cpu-time] [--quick]

A command's time is that of its whole process. workbench.py times the napari plugin. The wheel needs uv.
"""

import os
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import workloads
from harness import ROOT, Bench, Row, on_cores, run

# Ten times the work may cost somewhat more than ten times as much, as it leaves the caches.
MOST_GROWTH = 13


def start_up(bench: Bench) -> Iterator[Row]:
    def median_s(arguments: Callable[[], list]) -> str:
        _command(bench, arguments())
        return f"{np.median([_command(bench, arguments()) for _ in range(1 if bench.quick else 5)]):.2f} s"

    yield Row("`shapevote --help`", median_s(lambda: ["--help"]), "0.3 s", "0.15 s")
    inputs = workloads.Inputs(bench)
    for name in ("ceph", "hand"):
        measured = median_s(lambda name=name: inputs.annotating(inputs.film(name), name))
        yield Row(f"Annotating one {name} DICOM, whole process, warm", measured, "1.5 s", "0.8 s")


def first_run(bench: Bench) -> Iterator[Row]:
    inputs = workloads.Inputs(bench)
    seconds = _command(
        bench, inputs.annotating(inputs.film("hand"), "hand"), NUMBA_CACHE_DIR=str(inputs.new())
    )
    yield Row("The first annotation, with no kernel compiled", f"{seconds:.1f} s", "20 s", "5 s")


def wheel(bench: Bench) -> Iterator[Row]:
    folder = bench.scratch / "dist"
    subprocess.run([sys.executable, "-m", "uv", "-q", "build", "--wheel", ROOT, "-o", folder], check=True)
    (path,) = folder.glob("*.whl")
    count = sum(name.endswith(".shapevote") for name in zipfile.ZipFile(path).namelist())
    yield Row(f"The wheel, with {count} models", f"{path.stat().st_size / 1e6:.1f} MB", "50 MB", "25 MB")


def growth(bench: Bench) -> Iterator[Row]:
    """Start-up hides a command's growth, so its row also gives the cost of each further job of that size."""
    factor = 2 if bench.quick else 10
    for feature in workloads.Inputs(bench).features():
        if bench.options.features.lower() not in feature.name.lower():
            continue
        small, large = feature.prepare(1), feature.prepare(factor)
        if small.call:
            with on_cores(1):
                small.call()
                times = [_call(bench, each.call) for each in (small, large)]
            yield _growth_row(f"{feature.name}: Python", *times)
        if small.command:
            times = [_command(bench, each.command()) for each in (small, large)]
            yield _growth_row(
                f"{feature.name}: command",
                *times,
                f"; {(times[1] - times[0]) / (factor - 1):.3f} s each more",
            )


def _growth_row(figure: str, small_s: float, large_s: float, more: str = "") -> Row:
    factor = large_s / small_s
    flag = ", **FASTER THAN ITS JOB**" * (factor > MOST_GROWTH)
    times = " and ".join(
        f"{each:.2f} s" if large_s > 1 else f"{1000 * each:.1f} ms" for each in (small_s, large_s)
    )
    return Row(figure, f"{times}, {factor:.1f} times{flag}{more}", "10 times or less")


def _call(bench: Bench, work: Callable[[], object]) -> float:
    """The median seconds of as many runs as fit in a moment."""
    times: list[float] = []
    while sum(times) < 0.25 and len(times) < 50:
        times.append(_with_children(bench, work))
    return float(np.median(times))


def _command(bench: Bench, arguments: Sequence[str | Path], **variables: str) -> float:
    command = [sys.executable, "-m", "shapevote", *map(str, arguments)]
    # An install compiles its bytecode, so this must too.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

    def work() -> None:
        done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")

    with on_cores(1):
        return _with_children(bench, work)


def _with_children(bench: Bench, work: Callable[[], object]) -> float:
    """CPU time must count the processes that the work starts, too."""
    before = sum(os.times()[2:4])
    seconds = bench.timed(work)[1]
    return seconds + bench.options.cpu_time * (sum(os.times()[2:4]) - before)


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[wheel],
        timing=[start_up, first_run, growth],
        add_options=lambda parser: parser.add_argument(
            "--features", default="", metavar="TEXT", help="in `growth`, only those with this in their name"
        ),
    )
