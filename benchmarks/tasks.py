"""Small studies as a researcher starts them: twelve labels, a few points, no recipe. Is `ok` right?

    python benchmarks/tasks.py [--only first more] [--tasks NAME...] [--tune DRAW]

A fit is *wrong* when it is not found, or when its mean error passes the task's limit in pixels, which is
about three times the error of a fit in the right place. `--tune` scores on other training images instead of
the test set, from another draw of twelve.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from harness import Bench, Row, run, with_points

from shapevote import Dataset, Fit, Model

LABELS, SCORED = 12, 60


class Task(NamedTuple):
    folder: str
    points: range | list[int]
    limit_px: float


FIRST = {
    "index-tip": Task("hand", [24], 8),
    "ring-tip": Task("hand", [32], 8),
    "five-tips": Task("hand", [20, 24, 28, 32, 36], 8),
    "two-knuckles": Task("hand", [25, 29], 8),
    "middle-finger": Task("hand", [15, 25, 26, 27, 28], 8),
    "sella": Task("ceph", [0], 20),
    "gonion": Task("ceph", [9], 48),
    "profile": Task("ceph", [12, 13, 14, 15], 15),
    "clavicles": Task("chest", range(120, 166), 12),
    "one-clavicle": Task("chest", range(120, 143), 12),
    "heart": Task("chest", range(94, 120), 27),
    "lungs": Task("chest", range(94), 20),
    "apices": Task("chest", [0, 44], 26),
    "T12": Task("spine-ap", range(44, 48), 30),
    "L4-L5": Task("spine-ap", range(60, 68), 30),
    "lumbar": Task("spine-ap", range(48, 68), 30),
}
# From other data sets. They and their limits were written before any was run, and nothing is tuned on them.
MORE = {
    "neck": Task("spine-lateral", range(22), 25),
    "lateral-L3": Task("spine-lateral", range(78, 82), 35),
    "sacrum": Task("spine-lateral", [90, 91], 40),
    "lateral-lumbar": Task("spine-lateral", range(70, 92), 35),
    "pupils": Task("muct", [0, 1], 5),
    "one-pupil": Task("muct", [0], 5),
    "mouth": Task("muct", [2, 3, 15, 16], 8),
    "nose-tip": Task("muct", [12], 12),
    "brows": Task("muct", [4, 5, 6, 7], 14),
    "wild-eyes": Task("wild68", range(36, 48), 7),
    "wild-lips": Task("wild68", range(48, 60), 8),
}


class Result(NamedTuple):
    """`errors` has each fit's mean, and is infinite where it found nothing."""

    model: Model
    fits: list[Fit]
    errors: np.ndarray
    wrong: np.ndarray
    ok: np.ndarray

    @property
    def stated_and_measured(self) -> tuple[float, float]:
        found = self.errors[np.isfinite(self.errors)]
        return self.model.summary.get("held_out_error_px", np.nan), found.mean() if len(found) else np.nan


def study(bench: Bench, task: Task, draw: int | None) -> Result:
    train = with_points(bench.dataset(task.folder, "train"), task.points).examples
    every = max(len(train) // LABELS, 1)
    chosen = train[(draw or 0) % every :: every][:LABELS]
    if draw is None and (bench.data / task.folder / "test").is_dir():
        scored = with_points(bench.dataset(task.folder, "test"), task.points).examples[:SCORED]
    else:
        # The start of a name tells the person in the sets that have several images of each.
        people = {each.name[:4] for each in chosen if task.folder in ("muct", "spine-ap")}
        others = [each for each in train if each not in chosen and each.name[:4] not in people]
        scored = tuple(others[:: max(len(others) // SCORED, 1)][:SCORED])
    model = bench.train(Dataset(tuple(replace(each, person="") for each in chosen)))
    fits = [model.locate(each.load()) for each in scored]
    errors = np.linalg.norm(
        [fit.points - each.points for fit, each in zip(fits, scored, strict=True)], axis=2
    )
    means = np.nan_to_num(errors.mean(axis=1), nan=np.inf, posinf=np.inf)
    return Result(model, fits, means, means > task.limit_px, np.array([fit.status == "ok" for fit in fits]))


def _counts(wrong: np.ndarray, ok: np.ndarray) -> str:
    return (
        f"{wrong.sum()} of {len(wrong)} wrong; {(wrong & ok).sum()} of {ok.sum()} `ok` fits wrong; "
        f"{(ok & ~wrong).sum()} of {(~wrong).sum()} right fits `ok`"
    )


def _rows(bench: Bench, tasks: dict[str, Task], musts: tuple[str, str]) -> Iterator[Row]:
    results = []
    for name in (name for name in tasks if name in (bench.options.tasks or tasks)):
        results.append(result := study(bench, tasks[name], bench.options.tune))
        stated, measured = result.stated_and_measured
        figures = f"stated {stated:.1f} px, measured {measured:.1f}; {_counts(result.wrong, result.ok)}"
        yield Row(name, figures + "; gives `review` at best" * bool(result.model.caveat))
    if results:
        wrong, ok = (
            np.concatenate([each.wrong for each in results]),
            np.concatenate([each.ok for each in results]),
        )
        yield Row("All", _counts(wrong, ok), musts[0])
        close = sum(0.5 <= np.divide(*each.stated_and_measured) <= 2 for each in results)
        yield Row("Stated error within a factor of two", f"{close} of {len(results)} tasks", musts[1])


def first(bench: Bench) -> Iterator[Row]:
    yield from _rows(bench, FIRST, ("90 wrong; 2% of `ok`; 65% of right", "14"))


def more(bench: Bench) -> Iterator[Row]:
    yield from _rows(bench, MORE, ("", ""))


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tasks", nargs="+", choices=FIRST | MORE, metavar="NAME")
    parser.add_argument("--tune", type=int, metavar="DRAW")


if __name__ == "__main__":
    run(__doc__, accuracy=[first, more], add_options=_add_options)
