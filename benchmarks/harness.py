"""What the benchmarks share: their options, data, clocks and table."""

import argparse
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import shapevote
from shapevote.analysis.comparison import Evaluation
from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.model_file import model_to_bytes
from shapevote.simulate.spines import ScanOptions, read_outlines, spine_dataset

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
from build_models import SPACINGS_MM, spine_numbers  # noqa: E402

FILMS = ("ceph", "hand", "spine-ap")
TEST_SETS = {name: name for name in FILMS} | {"face": "bioid"}


class Row(NamedTuple):
    figure: str
    measured: str
    must: str = ""
    aim: str = ""


class Bench:
    """One run's options and scratch folder, and what its parts have already read."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.quick, self.data, self.threads = options.quick, options.data, options.threads
        self.clock = time.process_time if options.cpu_time else time.perf_counter
        self.model, self.dataset, self.tested = map(cache, (self._model, self._dataset, self._tested))

    def model_path(self, name: str) -> Path:
        return self.options.models / f"{name}.shapevote"

    def scans(self, part: str, count: int | None = None, seed: int = 0, **options) -> Dataset:
        """One simulated scan of each NHANES spine in spine-dxa's "train" or "test" part."""
        spines = read_outlines(self.data / "vfa-outlines.npz")
        numbers = spine_numbers(len(spines), part)[:count][: 12 if self.quick else None]
        return in_memory(spine_dataset(spines, numbers, seed=seed, options=ScanOptions(**options)))

    def train(self, dataset: Dataset, recipe=None, **settings) -> shapevote.Model:
        return shapevote.train(dataset, recipe, **{"threads": self.threads} | settings)

    def evaluate(self, model: shapevote.Model, dataset: Dataset) -> Evaluation:
        return shapevote.evaluate(model, dataset, threads=self.threads)

    def timed(self, work: Callable[[], object]) -> tuple[object, float]:
        """The result, and the seconds that it took."""
        start = self.clock()
        return work(), self.clock() - start

    def side_by_side(self, *jobs: tuple[Callable, Sequence], rounds: int = 3) -> list[float]:
        """Each (function, inputs) pair's mean milliseconds for one input, as the median of warm rounds.

        The rounds alternate, so that a change in the machine's load falls on all alike.
        """
        times = np.zeros((rounds, len(jobs)))
        with on_cores(1):
            for work, inputs in jobs:
                work(inputs[0])
            for round_, number in np.ndindex(times.shape):
                work, inputs = jobs[number]
                start = self.clock()
                for each in inputs:
                    work(each)
                times[round_, number] = 1000 * (self.clock() - start) / len(inputs)
        return np.median(times, axis=0).tolist()

    def _model(self, name: str) -> shapevote.Model:
        return shapevote.load_model(self.model_path(name))

    def _dataset(self, name: str, part: str) -> Dataset:
        whole = shapevote.read_dataset(self.data / name / part, SPACINGS_MM.get(name))
        return first(whole, 12 if self.quick else None)

    def _tested(self, name: str) -> Evaluation:
        """A bundled model on its own test set."""
        return self.evaluate(self.model(name), self.dataset(TEST_SETS[name], "test"))


Part = Callable[[Bench], Iterable[Row]]


def with_points(dataset: Dataset, numbers: Sequence[int]) -> Dataset:
    """The same images, with only some of their points."""
    return Dataset(tuple(replace(each, points=each.points[list(numbers)]) for each in dataset))


def first(dataset: Dataset, count: int | None) -> Dataset:
    return replace(dataset, examples=dataset.examples[:count])


def in_memory(dataset: Dataset) -> Dataset:
    """The same examples, each of whose images is read or drawn only once."""
    return replace(dataset, examples=tuple(replace(each, load=cache(each.load)) for each in dataset))


def arrays(dataset: Dataset, count: int | None = None) -> list[np.ndarray]:
    return [each.load().pixels for each in first(dataset, count)]


def compared(recipe: Recipe, dataset: Dataset, locate: Callable[[Image, Example], np.ndarray]) -> Evaluation:
    """Score points that come from elsewhere than a model's own search, as `shapevote.evaluate` would."""
    found, labelled = [], []
    for example in dataset:
        image = example.load()
        labelled.append(Landmarks(example.name, example.points, spacing=image.spacing))
        found.append(replace(labelled[-1], points=locate(image, example)))
    return Evaluation(recipe, found, labelled)


def megabytes(model: shapevote.Model) -> float:
    return len(model_to_bytes(model)) / 1e6


def relative_image_errors(evaluation: Evaluation) -> np.ndarray:
    """Each image's mean point error as a share of its reference length, infinite if it was not found."""
    return np.nanmean(evaluation.relative_errors, axis=1)


def mean_error(evaluation: Evaluation) -> float:
    """The mean over all points, which one that was not found makes infinite."""
    return float(np.nanmean(evaluation.errors))


def error_text(evaluation: Evaluation) -> str:
    figures, unit = evaluation.summary()["point_error"], evaluation.unit
    within = f"{figures['within']['2']:.1%} within 2 {unit}"
    if not figures["failed"]:
        return f"{figures['mean']:.3f} {unit}, {within}"
    rest = f" (the rest {figures['mean_found']:.3f} {unit})" if figures["mean_found"] else ""
    return f"FAILED on {np.isinf(evaluation.image_errors).sum()} of {len(evaluation.names)}{rest}, {within}"


def share_text(hits: Sequence[bool] | np.ndarray) -> str:
    return f"{np.mean(hits):.1%} ({np.sum(hits)} of {len(hits)})" if len(hits) else "no cases"


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Keep this thread, and the threads and processes that it starts, on some cores, where the system can."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def hardware() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text("utf-8").splitlines() if listing.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"


def run(
    description: str,
    accuracy: Sequence[Part] = (),
    timing: Sequence[Part] = (),
    add_options: Callable[[argparse.ArgumentParser], object] | None = None,
) -> None:
    """Run the parts asked for on the command line, and print their rows as they come."""
    groups = {part.__name__: [part] for part in (*accuracy, *timing)}
    groups |= {name: parts for name, parts in (("accuracy", accuracy), ("timing", timing)) if parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=groups, metavar="PART", help=", ".join(groups))
    parser.add_argument(
        "--quick", action="store_true", help="try it on a little data; the figures mean little"
    )
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--models", type=Path, default=Path(shapevote.__file__).with_name("models"))
    parser.add_argument("--threads", type=int, help="for the work that is not timed; by default every core")
    parser.add_argument("--cpu-time", action="store_true", help="time by CPU use, on a busy machine")
    if add_options:
        add_options(parser)
    options = parser.parse_args()
    chosen = (
        [part for name in options.only for part in groups[name]] if options.only else [*accuracy, *timing]
    )
    cv2.setNumThreads(1)
    print("| Figure | Measured | Must | Aim |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(options, Path(scratch))
        for part in dict.fromkeys(chosen):
            for row in part(bench):
                print(f"| {' | '.join(row)} |", flush=True)
    notes = [hardware(), *["Times are CPU time"] * options.cpu_time, *["A quick trial only"] * options.quick]
    print(f"\n{'. '.join(notes)}.")
