"""Shape statistics: agreement with morphops, an independent implementation, and the time for a large cohort.

pip install morphops; python benchmarks/shapes.py [--data FOLDER]
"""

import argparse
import tempfile
import time
from pathlib import Path

import morphops
import numpy as np

import shapevote
from shapevote.analysis.morphometry import ShapeStatistics
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Curve
from shapevote.io.landmarks import write_landmarks

SHAPES, POINTS = 10_000, 200


def agreement(folder: Path) -> None:
    ours = shapevote.shape_statistics(folder)
    shapes = np.array([each.points[ours.points] for each in ours.objects])
    aligned = morphops.gpa(shapes, do_project=True, no_reflect=True)["aligned"].reshape(len(shapes), -1)
    theirs = np.linalg.svd(aligned - aligned.mean(0), full_matrices=False)[0]
    least = min(abs(np.corrcoef(theirs[:, n], ours.scores[:, n])[0, 1]) for n in range(3))
    print(f"{folder}: the least r of the first three components is {least:.7f}")


def timed(what: str, call, *arguments) -> None:
    start = time.process_time()
    call(*arguments)
    print(f"{what}: {time.process_time() - start:.1f} s")


def speed() -> None:
    random, angles = np.random.default_rng(0), np.arange(POINTS) * 2 * np.pi / POINTS
    waves = 2 * random.normal(size=(SHAPES, 7)) @ np.cos(np.outer(np.arange(2, 9), angles))
    radii = (
        100
        + 20 * np.cos(2 * angles)
        + 20 * np.cos(3 * angles + 1)
        + waves
        + random.normal(0, 0.3, waves.shape)
    )
    shapes = 300 + radii[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])
    objects = [Landmarks(f"{number}.png", points) for number, points in enumerate(shapes)]
    for sliding in (False, True):
        curve = Curve(tuple(range(POINTS)), closed=True, sliding=sliding)
        recipe = shapevote.Recipe(points=tuple(map(str, range(POINTS))), curves=(curve,))
        timed(
            f"Statistics with two groups, {sliding=}",
            ShapeStatistics,
            objects,
            recipe,
            ["a", "b"] * (SHAPES // 2),
        )
    with tempfile.TemporaryDirectory() as scratch:
        write_landmarks(table := Path(scratch, "landmarks.csv"), objects)
        timed("From a table to tables and figures", shapevote.shape_statistics, table, Path(scratch, "out"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    data = parser.parse_args().data
    for name in ("ceph", "hand", "chest"):
        agreement(data / name / "train")
    speed()
