"""Measure accuracy and speed on cephalograms and hands, beside dlib.

    python benchmarks/radiographs.py [--only PART...] [--quick]

`--only accuracy` suits a busy machine, and `--only timing` needs a quiet one with two cores, and dlib-bin.
The parts that train nothing use the bundled models.
"""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import cv2
import damage
import numpy as np
import pydicom
from harness import (
    Bench,
    Row,
    arrays,
    compared,
    error_text,
    first,
    mean_error,
    megabytes,
    on_cores,
    run,
    with_points,
)

import shapevote
from shapevote.analysis.comparison import Evaluation
from shapevote.core.dataset import Dataset
from shapevote.io.landmarks import read_landmarks
from shapevote.io.model_file import model_to_bytes
from shapevote.simulate.dicom_file import write_dicom

FEW_LABEL_TARGETS_MM = {
    ("ceph", 10): ("1.55 mm", "1.35 mm"),
    ("ceph", 25): ("1.35 mm", "1.20 mm"),
    ("hand", 10): ("1.50 mm", "1.10 mm"),
    ("hand", 25): ("1.15 mm", "0.90 mm"),
}
# Chosen before any was tried: a lone point, then ever wider parts of each film.
FEW_POINTS = {
    "ceph": ([0], [10, 11], [6, 7, 8], [0, 1, 4, 5, 9]),
    "hand": ([25], [1, 5], [18, 19, 20], [6, 7, 8, 9, 10]),
    "spine-ap": ([0], [66, 67], [0, 32, 66], [60, 61, 62, 63, 64]),
}
PEAK_MEMORY = """
import pathlib, sys, shapevote
examples = shapevote.read_dataset(sys.argv[1], 0.2).examples[: int(sys.argv[2])]
shapevote.train(shapevote.Dataset(examples), shapevote.load_recipe("ceph"), threads=2)
if sys.platform == "linux":  # where ru_maxrss would include what the parent held
    print(1024 * int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
elif sys.platform == "win32":
    import psutil
    print(psutil.Process().memory_info().peak_wset)
else:
    import resource
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def bundled(bench: Bench) -> Iterator[Row]:
    ceph = bench.tested("ceph")
    yield Row("ceph test, against the mean labels", error_text(ceph), "1.15 mm", "1.00 mm, 90% within 2 mm")
    yield Row("ceph test, worst image", f"{ceph.image_errors.max():.2f} mm", "4 mm")
    test, found = bench.dataset("ceph", "test"), dict(zip(ceph.names, ceph.points, strict=True))
    for doctor in ("senior", "junior"):
        own = {each.image: each.points for each in read_landmarks(bench.data / "ceph" / f"{doctor}.csv")}
        relabelled = Dataset(tuple(replace(each, points=own[each.name]) for each in test))
        result = compared(ceph.recipe, relabelled, lambda _, example: found[example.name])
        yield Row(f"ceph test, against the {doctor} doctor", error_text(result))
    yield Row("hand test", error_text(bench.tested("hand")), "0.95 mm", "0.70 mm")
    for name in ("ceph", "hand"):
        yield Row(
            f"The {name} model", f"{bench.model_path(name).stat().st_size / 1e6:.2f} MB", "5 MB", "3 MB"
        )


def posed(bench: Bench) -> Iterator[Row]:
    test = bench.dataset("hand", "test")
    draws = (damage.altered(test, _pose, 1, seed) for seed in range(1 if bench.quick else 3))
    moved = [replace(each, name=f"{n}/{each.name}") for n, draw in enumerate(draws) for each in draw]
    result = bench.evaluate(bench.model("hand"), Dataset(tuple(moved)))
    ratio = mean_error(result) / mean_error(bench.tested("hand"))
    yield Row(
        f"{len(moved)} hands turned up to 25°, scaled 0.55 to 1.8, mirrored or not, on a larger canvas",
        f"{ratio:.3f} times the plain error: {error_text(result)}",
        "1.25",
        "1.05",
    )


def few_labels(bench: Bench) -> Iterator[Row]:
    for (name, count), targets in list(FEW_LABEL_TARGETS_MM.items())[:: 4 if bench.quick else 1]:
        draws = (_drawn(bench.dataset(name, "train"), count, seed) for seed in range(1 if bench.quick else 3))
        results = [_untuned(bench, name, draw) for draw in draws]
        measured = (
            f"{np.mean([mean_error(each) for each in results]):.3f} mm: {'; '.join(map(error_text, results))}"
        )
        yield Row(f"{name} from {count} labels, no recipe, mean of {len(results)} draws", measured, *targets)


def no_recipe(bench: Bench) -> Iterator[Row]:
    for name in ("hand",) if bench.quick else ("ceph", "hand"):
        result = _untuned(bench, name, bench.dataset(name, "train"))
        measured = f"{mean_error(result) / mean_error(bench.tested(name)) - 1:+.1%}: {error_text(result)}"
        yield Row(f"{name}, no recipe against the bundled model", measured, "within 10%", "equal")


def few_points(bench: Bench) -> Iterator[Row]:
    """Tasks that nothing was tuned on. The yardstick is the bundled model, which saw more of everything."""
    for name, tasks in FEW_POINTS.items():
        whole, train = bench.tested(name), _drawn(bench.dataset(name, "train"), 40, 0)
        test = first(bench.dataset(name, "test"), 50)
        for numbers in tasks[1:2] if bench.quick else tasks:
            result = bench.evaluate(bench.train(with_points(train, numbers)), with_points(test, numbers))
            # These few points may not include the reference length, so it is taken from the full labels.
            theirs = whole.errors[: len(test), numbers]
            ours = result.errors * (
                1 if result.unit == whole.unit else _pixel_sizes(whole)[: len(test), None]
            )
            yield Row(
                f"{name}, points {numbers} alone, {len(train)} labels, no recipe: median image error",
                f"{np.median(ours.mean(axis=1)):.2f} {whole.unit}, {result.statuses.count('not_found')} of "
                f"{len(test)} not found; the bundled model there {np.median(theirs.mean(axis=1)):.2f}",
            )


def locating(bench: Bench) -> Iterator[Row]:
    from dlib_peer import locate_dlib

    model, test, (predictor, _) = bench.model("ceph"), bench.dataset("ceph", "test"), _dlib(bench)
    result = compared(model.recipe, test, lambda image, _: locate_dlib(predictor, image.pixels))
    yield Row("dlib on ceph test, for comparison", error_text(result))
    films = arrays(test)
    ours, theirs = bench.side_by_side((model.locate, films), (partial(locate_dlib, predictor), films))
    measured = f"{ours / theirs:.1f} times its time: {ours:.2f} and {theirs:.2f} ms"
    yield Row("`locate` on a ceph array, against dlib's predictor with its shrinking", measured, "20", "5")

    paths = []
    for photo in sorted((bench.data / "ceph" / "full-size").glob("*.jpg")):
        paths.append(bench.scratch / f"{photo.stem}.dcm")
        write_dicom(shapevote.read_image(photo, 0.1), paths[-1], "ceph", bits=12)
    ours, theirs = bench.side_by_side(
        (lambda path: model.locate(shapevote.read_image(path)), 5 * paths),
        (lambda path: locate_dlib(predictor, pydicom.dcmread(path).pixel_array), 5 * paths),
        rounds=7,
    )
    measured = f"{ours / theirs:.2f} times its time: {ours:.1f} and {theirs:.1f} ms"
    yield Row(
        "Full-size 12-bit ceph DICOM to landmarks, against pydicom, OpenCV and dlib", measured, "2", "1"
    )


def training(bench: Bench) -> Iterator[Row]:
    """Every time includes reading the images, and ours include calibration."""
    train, recipe = bench.dataset("ceph", "train"), shapevote.load_recipe("ceph")

    def timed(
        dataset: Dataset, recipe: shapevote.Recipe | None, threads: int
    ) -> tuple[shapevote.Model, float]:
        with on_cores(threads):
            return bench.timed(lambda: bench.train(dataset, recipe, threads=threads))

    timed(first(train, 5), None, 1)  # loads the kernels
    (alone, alone_s), (shared, shared_s) = (timed(train, recipe, threads) for threads in (1, 2))
    dlib_s = _dlib(bench)[1]
    measured = f"{dlib_s / alone_s:.1f} times as fast: {alone_s:.1f} and {dlib_s:.1f} s"
    yield Row("Training ceph on one thread, against dlib", measured, "4")
    same = "identical" if model_to_bytes(alone) == model_to_bytes(shared) else "A DIFFERENT"
    measured = (
        f"{alone_s / shared_s:.2f} times as fast: {shared_s:.1f} s, {same} model of {megabytes(alone):.2f} MB"
    )
    if bench.options.cpu_time:
        measured = f"CPU time cannot tell the gain; {same} model"
    yield Row("Training on two threads, against one", measured, "1.7, identical", "1.9")
    few_s, all_s = (timed(dataset, None, 1)[1] for dataset in (_drawn(train, 10, 0), train))
    measured = f"{few_s / all_s:.2f} of the time: {few_s:.1f} and {all_s:.1f} s"
    yield Row(f"Training from 10 labels, against from {len(train)}, no recipe", measured, "0.5", "0.2")


def memory(bench: Bench) -> Iterator[Row]:
    arguments = bench.data / "ceph" / "train", str(len(bench.dataset("ceph", "train")))
    peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *arguments]))
    yield Row(
        "Peak memory of a process that trains ceph on two threads", f"{peak / 1e9:.2f} GB", "1.5 GB", "0.5 GB"
    )


@cache
def _dlib(bench: Bench) -> tuple[object, float]:
    from dlib_peer import train_dlib

    with on_cores(1):
        return bench.timed(lambda: train_dlib(bench.dataset("ceph", "train"), bench.quick))


def _drawn(dataset: Dataset, count: int, seed: int) -> Dataset:
    chosen = np.random.default_rng(seed).permutation(len(dataset))[:count]
    return replace(dataset, examples=tuple(dataset.examples[number] for number in sorted(chosen)))


def _untuned(bench: Bench, name: str, train: Dataset) -> Evaluation:
    """Train with no recipe. The bundled one serves only to score the points, by its reference length."""
    model = bench.train(train)
    return compared(
        bench.model(name).recipe, bench.dataset(name, "test"), lambda image, _: model.locate(image).points
    )


def _pixel_sizes(evaluation: Evaluation) -> np.ndarray:
    recipe = evaluation.recipe
    ends = evaluation.labels[:, recipe.indices(recipe.reference.pairs[0])]
    return recipe.reference.length_mm / np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)


def _pose(pixels: np.ndarray, points: np.ndarray, strength: float, rng: np.random.Generator) -> tuple:
    """Turn, scale and perhaps mirror a film, and lay it anywhere on a larger black canvas."""
    scale = np.exp(rng.uniform(np.log(0.55), np.log(1.8)))
    matrix = cv2.getRotationMatrix2D((0, 0), strength * rng.uniform(-25, 25), scale)
    matrix[0] *= rng.choice([-1, 1])
    corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * pixels.shape[::-1] @ matrix[:, :2].T
    spare = np.ptp(corners, axis=0) * rng.uniform(0.15, 0.5, 2)
    matrix[:, 2] = spare * rng.random(2) - corners.min(axis=0)
    size = np.ceil(np.ptp(corners, axis=0) + spare).astype(int).tolist()
    return cv2.warpAffine(pixels, matrix, size), points @ matrix[:, :2].T + matrix[:, 2]


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[bundled, posed, few_labels, no_recipe, few_points, memory],
        timing=[training, locating],
    )
