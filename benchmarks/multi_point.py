"""Repeat the experiments of Bromiley et al. 2016 on forests that vote for K points at once.

    python benchmarks/multi_point.py [--only PART...] [--quick]

The paper's DXA scans are not public, so ours are simulated. Times are CPU time, so a busy machine will do.
"""

import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from harness import Bench, Row, compared, first, in_memory, megabytes, relative_image_errors, run, with_points
from msgspec.structs import replace

import shapevote
from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image
from shapevote.core.recipe import Curve, Recipe
from shapevote.core.settings import Augmentation, DetectorSettings, StageSettings
from shapevote.simulate.outlines import LEVELS
from shapevote.simulate.outlines import POINTS_PER_VERTEBRA as SIZE

GROUP_SIZES, DEPTHS = (1, 2, 4, 6, 10, 20), (15, 10, 5)
L1_TO_L3 = range(LEVELS.index("L1") * SIZE, LEVELS.index("L4") * SIZE)
L2 = slice(SIZE, 2 * SIZE)
OUTER_CORNERS, START_SD_MM = (0, 10, 2 * SIZE + 19, 2 * SIZE + 29), 2.0
# Searches start from given points, so the detector is never used. The least one keeps it out of the sizes.
NO_DETECTOR = DetectorSettings(trees=1, depth=1, samples=200, frames=10)
# The paper's two stages and its matching. The sizes were chosen on training spines, and serve every K.
_BOTH = StageSettings(trees=4, frames=160, samples=6000, iterations=2, matching="paper")
LUMBAR_STAGES = (
    replace(_BOTH, name="coarse", frame_size=70, patch=25, displacement=8, search=6, samples=3000),
    replace(_BOTH, name="fine", frame_size=170, patch=31, displacement=7, search=5),
)


class Lumbar(NamedTuple):
    point_mm: float
    curve_mm: float
    size_mb: float
    time_ms: float


def lumbar_trial(bench: Bench, stages: tuple, group_size: int, train: Dataset, test: Dataset) -> Lumbar:
    """Search from the four outer corners, roughly placed: telling the levels apart is another matter."""
    recipe = Recipe(
        points=tuple(map(str, range(3 * SIZE))),
        curves=tuple(Curve(tuple(range(at, at + SIZE)), closed=True) for at in range(0, 3 * SIZE, SIZE)),
        symmetry="asymmetric",
        augmentation=Augmentation(),
        detector=NO_DETECTOR,
        stages=stages,
    )
    model, rng, seconds = bench.train(train, recipe, group_size=group_size), np.random.default_rng(0), []

    def locate(image: Image, example: Example) -> np.ndarray:
        start = {
            n: example.points[n] + rng.normal(0, START_SD_MM, 2) / image.spacing[::-1] for n in OUTER_CORNERS
        }
        began = time.process_time()
        fit = model.locate(image, start)
        seconds.append(time.process_time() - began)
        return fit.points

    result = compared(recipe, test, locate)
    errors = result.errors[:, L2].mean(), result.curve_errors[:, L2].mean()
    return Lumbar(*errors, megabytes(model), 1000 * np.median(seconds))


def lumbar(bench: Bench) -> Iterator[Row]:
    for depth in DEPTHS[:1] if bench.quick else DEPTHS:
        stages = tuple(replace(stage, depth=depth) for stage in LUMBAR_STAGES)
        # The paper draws its conclusions at the greatest depth.
        sizes, judged = (1, 6, 20) if bench.quick else GROUP_SIZES, depth == max(DEPTHS)
        yield from _lumbar_rows(bench, f"depth {depth}", stages, sizes, judged)


def weighted(bench: Bench) -> Iterator[Row]:
    """Our default matching and a finer frame both lower the errors, but help single points the most."""
    coarse, fine = (replace(stage, depth=max(DEPTHS), matching="weighted") for stage in LUMBAR_STAGES)
    finer = replace(fine, frame_size=240, displacement=6, search=4)
    for name, last in (("weighted matching", fine), ("weighted matching, a finer frame", finer)):
        yield from _lumbar_rows(bench, name, (coarse, last), (1, 6, 20), False)


def _lumbar_rows(bench: Bench, name: str, stages: tuple, sizes: tuple, judged: bool) -> Iterator[Row]:
    trials = {}
    for size in sizes:
        trials[size] = lumbar_trial(bench, stages, size, _scans(bench, "train"), _scans(bench, "test"))
        figure = f"Simulated L1 to L3, {name}, K = {size}: mean error on L2, to point and to curve"
        yield Row(figure, "{:.3f} and {:.3f} mm; {:.2f} MB; {:.1f} ms".format(*trials[size]))
    point, curve = np.divide(trials[6], trials[1])[:2] - 1
    figure = f"**K = 6 against K = 1, {name}: error to point and to curve**"
    yield Row(figure, f"{point:+.1%} and {curve:+.1%}", *("within 5%", "lower") * judged)
    point, curve, size, _ = np.divide(trials[20], trials[1])
    yield Row(
        f"**K = 20 against K = 1, {name}: file size**",
        f"{1 / size:.1f} times smaller; errors {point - 1:+.1%} and {curve - 1:+.1%}",
        *("3.5 times smaller", "7 times, with no loss") * judged,
    )


@cache
def _scans(bench: Bench, part: str) -> Dataset:
    return with_points(bench.scans(part, 160, cropped_share=0), L1_TO_L3)


def wild(bench: Bench) -> Iterator[Row]:
    train, test = in_memory(first(bench.dataset("wild68", "train"), 500)), bench.dataset("wild68", "test")
    eye_corners = np.array([np.linalg.norm(each.points[36] - each.points[45]) for each in test])
    sizes, errors = {}, {}
    for size in (1, 8):
        model = bench.train(train, group_size=size)
        shares = bench.evaluate(model, test).image_errors / eye_corners
        sizes[size], errors[size] = megabytes(model), np.median(shares)
        yield Row(
            f"{len(train)} of wild68, no recipe, K = {size}: median error in outer eye corner distances",
            f"{errors[size]:.4f}, {np.isinf(shares).sum()} of {len(test)} not found; {sizes[size]:.2f} MB",
            "under 0.07; under 10 MB" * (size == 8),
        )
    measured = f"{sizes[1] / sizes[8]:.1f} times smaller; {errors[8] / errors[1] - 1:+.1%}"
    yield Row(
        "**wild68, K = 8 against K = 1: size; error**", measured, "half; within 10%", "7 times; no loss"
    )


def pairs(bench: Bench) -> Iterator[Row]:
    """As the paper does, train on 267 faces and test on BioID. Searches start near the pupils."""
    train = bench.dataset("muct", "train")
    train, test = in_memory(Dataset(train.examples[::4][:267])), in_memory(bench.dataset("bioid", "test"))
    base = StageSettings(trees=4, frames=267, samples=8000, iterations=2, scale=0.12, angle=10)
    stages = (
        replace(base, frame_size=30, patch=21, displacement=7, search=5),
        replace(base, frame_size=70, search=6),
    )
    recipe = replace(shapevote.load_recipe("face"), detector=NO_DETECTOR)
    mean = np.mean([each.points - each.points.mean(axis=0) for each in train], axis=0)

    def error(groups: tuple) -> float:
        model = bench.train(train, replace(recipe, stages=tuple(replace(s, groups=groups) for s in stages)))
        locate = partial(_from_pupils, model, np.random.default_rng(0))
        return float(np.median(relative_image_errors(compared(recipe, test, locate))))

    yield Row("BioID, median me17: 17 single points", f"{error(()):.4f}")
    for count in (9,) if bench.quick else (19, 13, 9):
        near = error(_pairs(np.linalg.norm(mean[:, None] - mean, axis=2), count))
        drawn = [error(_pairs(np.random.default_rng(seed).random((17, 17)), count)) for seed in range(2)]
        yield Row(
            f"The same, {count} pairs: near; two random draws", "{:.4f}; {:.4f}, {:.4f}".format(near, *drawn)
        )


def _from_pupils(
    model: shapevote.Model, rng: np.random.Generator, image: Image, example: Example
) -> np.ndarray:
    pupils = example.points[:2]
    rough = pupils + rng.normal(0, 0.05 * np.linalg.norm(pupils[1] - pupils[0]), (2, 2))
    return model.locate(image, dict(enumerate(rough))).points


def _pairs(costs: np.ndarray, count: int) -> tuple[tuple[int, int], ...]:
    """Choose cheap pairs, always one that covers as many new points as any does."""
    waiting, chosen = set(range(len(costs))), []
    left = list(combinations(range(len(costs)), 2))
    while len(chosen) < count:
        chosen.append(min(left, key=lambda pair: (-len(waiting.intersection(pair)), costs[pair])))
        left.remove(chosen[-1])
        waiting.difference_update(chosen[-1])
    return tuple(chosen)


if __name__ == "__main__":
    run(__doc__, accuracy=[lumbar, weighted, wild, pairs])
