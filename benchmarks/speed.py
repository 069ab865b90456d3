"""Time the search and the command on one core, beside release 0.1.0 and a U-Net, in one run.

    python benchmarks/speed.py [--only PART...] [--cpu-time] [--quick]

Release 0.1.0 is unpacked from this clone's history. The U-Net needs onnxruntime, and its graph in `--unet`.
"""

import gzip
import io
import os
import resource
import subprocess
import sys
import tarfile
import time
import tracemalloc
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from harness import ROOT, Bench, Row, arrays, on_cores, run

import shapevote
from shapevote.io.model_file import bundled_models
from shapevote.simulate.dicom_file import write_dicom

RELEASE = "b16f1a5"
UNET_INPUT = (800, 640)
# Each line that it reads asks for one pass over the images, and it answers with the mean milliseconds.
TIMER = """
import sys, time, glob, cv2, shapevote
cv2.setNumThreads(1)
model, clock = shapevote.load_model(sys.argv[1]), getattr(time, sys.argv[3])
images = [cv2.imread(path, 0) for path in sorted(glob.glob(sys.argv[2] + "/*.jpg"))[: int(sys.argv[4])]]
for _ in sys.stdin:
    start = clock()
    for image in images:
        model.locate(image)
    print(1000 * (clock() - start) / len(images), flush=True)
"""


@cache
def _sources(bench: Bench) -> tuple[Path, Path]:
    """This checkout's source folder, and the release's."""
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "src"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(bench.scratch / "release", filter="data")
    return ROOT / "src", bench.scratch / "release" / "src"


def _locating_ms(bench: Bench, model: str, folder: str, count: int) -> np.ndarray:
    """Ours and the release's, as the medians of rounds that alternate, after one that warms them."""
    command = [sys.executable, "-c", TIMER, model, bench.data / folder, bench.clock.__name__, str(count)]
    with on_cores(1):
        timers = [
            subprocess.Popen(
                command, env=os.environ | {"PYTHONPATH": str(source)}, stdin=-1, stdout=-1, text=True
            )
            for source in _sources(bench)
        ]
    times = np.zeros((2 if bench.quick else 6, 2))
    for round_, number in np.ndindex(times.shape):
        print(file=timers[number].stdin, flush=True)
        times[round_, number] = float(timers[number].stdout.readline())
    for timer in timers:
        timer.communicate()
    return np.median(times[1:], axis=0)


def _unet_ms(bench: Bench) -> float:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(gzip.decompress(bench.options.unet.read_bytes()), options)
    (given,) = session.get_inputs()
    shape = [
        size if isinstance(size, int) else own
        for size, own in zip(given.shape, (1, 1, *UNET_INPUT), strict=True)
    ]
    feed = {given.name: np.random.default_rng(0).random(shape, np.float32)}
    return bench.side_by_side((lambda each: session.run(None, each), [feed]))[0]


def locating(bench: Bench) -> Iterator[Row]:
    unet = _unet_ms(bench)
    for name in ("ceph", "hand"):
        ours, old = _locating_ms(bench, name, f"{name}/test", 150)
        yield Row(
            f"`locate` on {name}, against 0.1.0",
            f"{old / ours:.2f} times as fast: {ours:.2f} and {old:.2f} ms",
            "2",
        )
        yield Row(
            "The same, against the U-Net",
            f"{unet / ours:.0f} times as fast as its {unet:.0f} ms",
            "120",
            "250",
        )


def not_found(bench: Bench) -> Iterator[Row]:
    for name, other in (("ceph", "hand"), ("hand", "ceph")):
        ours, old = _locating_ms(bench, name, f"{other}/test", 8)
        yield Row(
            f"Finding no {name} in a {other}, against 0.1.0",
            f"{ours / old:.2f} of the time: {ours:.0f} and {old:.0f} ms",
            "2",
        )


def no_recipe(bench: Bench) -> Iterator[Row]:
    chest, films = bench.train(bench.dataset("chest", "train")), arrays(bench.dataset("chest", "test"))
    ours, ceph = bench.side_by_side(
        (chest.locate, films), (bench.model("ceph").locate, arrays(bench.dataset("ceph", "test")))
    )
    yield Row(
        "A chest of 166 points with no recipe, against a ceph",
        f"{ours / ceph:.1f} times its time: {ours:.1f} ms",
        "4",
    )


def _annotating_s(bench: Bench, source: Path, **variables: str) -> float:
    film = bench.scratch / "film.dcm"
    if not film.exists():
        write_dicom(
            shapevote.read_image(next((bench.data / "ceph" / "full-size").glob("*.jpg")), 0.1),
            film,
            "ceph",
            bits=12,
        )
    command = [
        sys.executable,
        "-m",
        "shapevote",
        "annotate",
        film,
        "--model",
        "ceph",
        "-o",
        bench.scratch / str(time.time_ns()),
    ]

    def clock() -> float:
        return (
            sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            if bench.options.cpu_time
            else time.perf_counter()
        )

    start = clock()
    with on_cores(1):
        subprocess.run(
            command, env=os.environ | variables | {"PYTHONPATH": str(source)}, check=True, capture_output=True
        )
    return clock() - start


def one_film(bench: Bench) -> Iterator[Row]:
    ours, old = np.median(
        [[_annotating_s(bench, source) for source in _sources(bench)] for _ in range(6)][1:], axis=0
    )
    yield Row(
        "One film by the command, warm, against 0.1.0",
        f"{old / ours:.2f} times as fast: {ours:.2f} and {old:.2f} s",
        "1.4",
    )


def first_run(bench: Bench) -> Iterator[Row]:
    ours, old = (
        _annotating_s(bench, source, NUMBA_CACHE_DIR=str(bench.scratch / f"cache-{n}"))
        for n, source in enumerate(_sources(bench))
    )
    yield Row(
        "The first run after an install, against 0.1.0",
        f"{ours / old:.2f} of the time: {ours:.1f} and {old:.1f} s",
        "1",
    )


def sizes(bench: Bench) -> Iterator[Row]:
    noise = np.random.default_rng(0).random((300, 240))
    for name in bundled_models():
        shapevote.load_model(bench.model_path(name)).locate(noise)  # loads the kernels
        tracemalloc.start()
        model = shapevote.load_model(bench.model_path(name))
        model.locate(noise, {0: (100, 100)})
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        on_disk = bench.model_path(name).stat().st_size
        yield Row(
            f"The {name} model", f"{on_disk / 1e6:.1f} MB on disk, {held / 1e6:.1f} MB in memory", "5; 25"
        )


if __name__ == "__main__":
    default = ROOT.parent / "shared" / "peers" / "unet-timing.onnx.gz"
    run(
        __doc__,
        accuracy=[sizes],
        timing=[locating, not_found, no_recipe, one_film, first_run],
        add_options=lambda parser: parser.add_argument("--unet", type=Path, default=default),
    )
