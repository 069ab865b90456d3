"""Time start-up, every feature at its usual size and at ten times it, and the tree walker, on one core.

    python benchmarks/interfaces.py [--only PART...] [--features TEXT] [--cpu-time] [--quick]

A command's time is that of its whole process. workbench.py times the napari plugin. The wheel needs uv.
"""

import os
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import workloads
from harness import ROOT, Bench, Row, arrays, on_cores, run
from numba import njit

from shapevote.forest import vote
from shapevote.search import detector, stage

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


def walking(bench: Bench) -> Iterator[Row]:
    """Record the walks that `locate` makes, and replay them alone, image after image, as it made them."""
    for name, folder in (("ceph", "ceph"), ("hand", "hand"), ("face", "bioid")):
        model, images = bench.model(name), arrays(bench.dataset(folder, "test"), 12)
        records = [_recorded_walks(model, image) for image in images]
        whole_ms, walking_ms = bench.side_by_side((model.locate, images), (_replay, records), rounds=7)
        visits = np.mean([_replay(record) for record in records])
        yield Row(
            f"Tree walking in `locate`, {name}",
            f"{walking_ms / whole_ms:.0%} of {whole_ms:.2f} ms: {visits:,.0f} node visits "
            f"of {1e6 * walking_ms / visits:.2f} ns",
        )


class Walks(NamedTuple):
    """The walks of one kernel call: each row of `roots` from the same row of `anchors`, at every step."""

    pixels: np.ndarray
    nodes: np.ndarray
    roots: np.ndarray
    depth: int
    anchors: np.ndarray
    steps: np.ndarray


def _recorded_walks(model, image: np.ndarray) -> list[Walks]:
    record = []

    def cast_votes(pixels, stride, nodes, roots, depth, votes, members, centres, grid, *rest):
        anchors = (centres @ (1, stride))[np.where(members < 0, members[:, :1], members)]
        record.append(Walks(pixels, nodes, roots, depth, anchors, grid @ (1, stride)))
        return vote.cast_votes(pixels, stride, nodes, roots, depth, votes, members, centres, grid, *rest)

    def sweep(pixels, rows, stride, margin, step, nodes, roots, depth, *rest):
        anchors = stride * np.arange(margin, rows - margin, step)[:, None]
        steps = np.arange(margin, stride - margin, step)
        record.append(Walks(pixels, nodes, np.tile(roots, (len(anchors), 1)), depth, anchors, steps))
        return vote.sweep(pixels, rows, stride, margin, step, nodes, roots, depth, *rest)

    with mock.patch.object(stage, "cast_votes", cast_votes), mock.patch.object(detector, "sweep", sweep):
        model.locate(image)
    return record


def _replay(record: Sequence[Walks]) -> int:
    return sum(_walk_all(*each) for each in record)


@njit
def _walk_all(pixels, nodes, roots, depth, anchors, steps):
    reached = np.empty((roots.shape[1], len(steps)), np.uint32)
    for row in range(len(roots)):
        vote.walk(pixels, nodes, roots[row], depth, anchors[row], steps, reached)
    return roots.size * len(steps) * depth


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
        timing=[start_up, first_run, growth, walking],
        add_options=lambda parser: parser.add_argument(
            "--features", default="", metavar="TEXT", help="in `growth`, only those with this in their name"
        ),
    )
