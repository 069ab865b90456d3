"""Measure `shapevote annotate` on archives: its overhead, scaling, memory and safety under kills.

    python benchmarks/batch.py [--only FIGURE] [--films N] [--small-files N] [--kills N]

Every time is that of a whole process. "For each film" first takes away the time of the same command on a
few films, which is nearly all start-up. It needs the `cluster` extra, and Linux to pin the cores.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pydicom

import shapevote
from shapevote.batch.results import read_results
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import simulate_film, simulated_dataset

FEW = 8
TABLES = ("landmarks.csv", "images.csv", "measurements.csv")
PLAIN_LOOP = """
import pathlib, sys, cv2, shapevote
cv2.setNumThreads(1)
model = shapevote.load_model(sys.argv[2])
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.dcm")):
    model.locate(shapevote.read_image(path))
"""


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.cores = sorted(os.sched_getaffinity(0))

    def archive(self, kind: str, count: int) -> Path:
        """`count` hard links to a few DICOM files, which have no UID, so that none counts as a duplicate."""
        folder = self.scratch / f"{kind}-{count}"
        if folder.exists():
            return folder
        if kind == "ceph":
            photos = sorted((self.options.data / "ceph" / "full-size").glob("*.jpg"))
            images = [shapevote.read_image(path, 0.1) for path in photos]
        else:
            images = [simulate_film((1, seed), (1.2, 1.2))[0] for seed in range(16)]
        originals = [self.scratch / f"{folder.name}-{number}.dcm" for number in range(len(images))]
        for image, path in zip(images, originals, strict=True):
            write_dicom(image, path, kind, bits=12)
            header = pydicom.dcmread(path)
            del header.SOPInstanceUID
            header.save_as(path)
        for number in range(count):
            path = folder / f"patient-{number // 4:06d}" / f"{number % 4}.dcm"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(originals[number % len(originals)])
        return folder

    def small_model(self) -> Path:
        path = self.scratch / "knee.shapevote"
        if not path.exists():
            recipe = shapevote.load_recipe(Path(__file__).parent.parent / "sample_data/films/recipe.toml")
            shapevote.save_model(shapevote.train(simulated_dataset(12), recipe), path)
        return path

    def command(self, archive: Path, model: str | Path, *options: str) -> tuple[list, Path]:
        output = Path(tempfile.mkdtemp(dir=self.scratch))
        start = [sys.executable, "-m", "shapevote", "annotate", archive]
        return [*start, "--model", model, "-o", output, *options], output

    def start(self, command: list, cores: int, **options) -> subprocess.Popen:
        return subprocess.Popen(
            command,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            preexec_fn=lambda: os.sched_setaffinity(0, self.cores[:cores]),
            **options,
        )

    def seconds(self, command: list, cores: int) -> float:
        began = time.perf_counter()
        if self.start(command, cores).wait():
            sys.exit(f"This failed: {command}")
        return time.perf_counter() - began

    def compare(self, ways: dict[str, tuple[int, list[str] | None]]) -> None:
        """Time two ways of doing the cephalograms, in turns. Each is (cores, options or None for a loop)."""
        counts, model = (FEW, self.options.films), self.options.model
        times: dict[tuple[str, int], list[float]] = {(name, count): [] for name in ways for count in counts}
        for _ in range(self.options.repeats):
            for name, count in times:
                (cores, options), archive = ways[name], self.archive("ceph", count)
                loop = [sys.executable, "-c", PLAIN_LOOP, archive, model]
                command = loop if options is None else self.command(archive, model, *options)[0]
                times[name, count].append(self.seconds(command, cores))
        whole = [min(times[name, counts[1]]) for name in ways]
        each = [(min(times[name, counts[1]]) - min(times[name, FEW])) / (counts[1] - FEW) for name in ways]
        for name, whole_s, each_s in zip(ways, whole, each, strict=True):
            print(f"  {name}: {each_s * 1000:.2f} ms for each film; {whole_s:.2f} s for all {counts[1]}")
        print(
            f"  first over second: {each[0] / each[1]:.2f} for each film; {whole[0] / whole[1]:.2f} for all"
        )

    def one_film(self) -> None:
        """One full-size cephalogram, whole process, warm"""
        film = next(self.archive("ceph", FEW).rglob("*.dcm"))
        for cores in (2, 1):
            times = [self.seconds(self.command(film, self.options.model)[0], cores) for _ in range(5)]
            print(f"  on {cores} of the cores: median {sorted(times)[2]:.2f} s")

    def overhead(self) -> None:
        """One core, against a plain loop of locate(read_image(path))"""
        self.compare({"annotate": (1, ["--threads", "1"]), "plain loop": (1, None)})

    def scaling(self) -> None:
        """One core against two"""
        self.compare({"one core": (1, ["--threads", "1"]), "two cores": (2, ["--threads", "2"])})

    def dask(self) -> None:
        """Two Dask workers against two local ones, with the scheduler on the same two cores"""
        with self.cluster() as address:
            self.compare({"Dask": (2, ["--scheduler", address]), "local": (2, ["--threads", "2"])})

    def memory(self) -> None:
        """Peak resident memory on small simulated files"""
        peaks = []
        for count in (self.options.small_files // 10, self.options.small_files):
            command, _ = self.command(self.archive("knee", count), self.small_model(), "--threads", "2")
            process, parent_mb, all_mb = self.start(command, 2), 0.0, 0.0
            while process.poll() is None:
                with suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    sizes = [each.memory_info().rss / 10**6 for each in (parent, *parent.children())]
                    parent_mb, all_mb = max(parent_mb, sizes[0]), max(all_mb, sum(sizes))
                time.sleep(0.1)
            if process.returncode:
                sys.exit(f"This failed: {command}")
            print(f"  {count} files: {all_mb:.0f} MB with the workers, {parent_mb:.0f} MB without")
            peaks.append((all_mb, parent_mb))
        growth = [large / small - 1 for small, large in zip(*peaks, strict=True)]
        print(f"  growth: {growth[0]:+.1%} with, {growth[1]:+.1%} without")

    def kills(self) -> None:
        """Tables after kills at random moments, against an unbroken run's"""
        archive, rng = self.archive("ceph", self.options.films), random.Random(0)
        command, expected = self.command(archive, self.options.model)
        unbroken_s = self.seconds(command, 2)
        killed = part_way = runs = differing = 0
        while killed < self.options.kills:
            command, output = self.command(archive, self.options.model)
            while True:
                process = self.start(command, 2)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(rng.uniform(0, 1 + unbroken_s / 3) if killed < self.options.kills else None)
                    break
                # Half the kills take the workers too; the others leave them to notice.
                victims = psutil.Process(process.pid).children() if rng.random() < 0.5 else []
                for victim in (process, *victims):
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
                process.wait()
                killed += 1
                with suppress(shapevote.ShapevoteError):  # killed before it had made its database
                    part_way += 0 < len(read_results(output).rows) < self.options.films
            runs += 1
            differing += any(
                (output / name).read_bytes() != (expected / name).read_bytes() for name in TABLES
            )
        print(f"  {killed} kills over {runs} runs, {part_way} of them with only some of the films saved")
        print(f"  runs whose tables differ by even a byte: {differing}")

    @contextmanager
    def cluster(self) -> Iterator[str]:
        from distributed import Client

        contact = self.scratch / "scheduler.json"
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(self.scratch)]
        with ExitStack() as stack:
            for arguments in (["scheduler", "--port", "0"], worker, worker):
                command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", contact]
                process = stack.enter_context(self.start(command, 2, stderr=subprocess.DEVNULL))
                stack.callback(process.kill)
            with Client(scheduler_file=contact, timeout=60) as client:
                client.wait_for_workers(2, timeout=60)
            yield json.loads(contact.read_text())["address"]


def main() -> None:
    figures = ("one_film", "overhead", "scaling", "dask", "memory", "kills")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="ceph", help="the model for the cephalograms")
    parser.add_argument("--only", choices=figures, action="append", help="run this figure; repeatable")
    parser.add_argument("--films", type=int, default=2000, help="full-size cephalograms in a timed run")
    parser.add_argument("--small-files", type=int, default=100_000, help="compared with a tenth as many")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=2, help="each time is the least of this many")
    options = parser.parse_args()
    if options.films <= FEW:
        parser.error(f"--films must be over {FEW}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        bench.seconds(bench.command(bench.archive("ceph", FEW), options.model)[0], 2)  # compiles the kernels
        for name in options.only or figures:
            print(getattr(bench, name).__doc__, flush=True)
            getattr(bench, name)()


if __name__ == "__main__":
    main()
