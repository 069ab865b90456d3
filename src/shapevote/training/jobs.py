"""Running training's many small jobs on threads, with progress."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Protocol, TypeVar

from shapevote.core.progress import Progress
from shapevote.training.leaves import VotingTree

_Result = TypeVar("_Result")


class Trainer(Protocol):
    """Grows a forest in rounds, which can run in any order or at once. Costs are roughly microseconds."""

    @property
    def settings(self) -> Any: ...
    @property
    def round_cost(self) -> int: ...
    def grow(self, tree: int) -> list[VotingTree]: ...
    def finish(self, rounds: list[list[VotingTree]]) -> Any: ...


class Jobs:
    """Each phase is given its share of the whole training, and progress is reported in thousandths."""

    def __init__(self, pool: Executor, progress: Progress) -> None:
        self.pool, self._progress, self._done = pool, progress, 0.0

    def advance(self, share: float, activity: str) -> None:
        self._done += share
        self._progress(min(round(1000 * self._done), 1000), 1000, activity)

    def run(
        self, activity: str, share: float, jobs: Sequence[Callable[[], _Result]], costs: Iterable[int] = ()
    ) -> list[_Result]:
        weights = list(costs) or [1] * len(jobs)
        self.advance(0 if jobs else share, activity)
        results, total = [], sum(weights)
        for weight, future in zip(weights, [self.pool.submit(job) for job in jobs], strict=True):
            results.append(future.result())
            self.advance(share * weight / total, activity)
        return results

    def grow(self, share: float, trainers: Sequence[Trainer]) -> list[Any]:
        """Grow every trainer's forest. The longest rounds go first, so that threads finish together."""
        rounds = [
            (each, tree)
            for each in sorted(trainers, key=lambda each: -each.round_cost)
            for tree in range(each.settings.trees)
        ]
        grown = self.run(
            "growing trees",
            share,
            [partial(each.grow, tree) for each, tree in rounds],
            (each.round_cost for each, _ in rounds),
        )
        return [
            each.finish([trees for (owner, _), trees in zip(rounds, grown, strict=True) if owner is each])
            for each in trainers
        ]
