"""Repeat the experiments of Lindner et al. 2015 on our hands, by varying the `hand-2015` recipe.

    python benchmarks/paper_2015.py [--only PART...] [--quick]

Errors are each image's mean, as a percentage of its wrist width: the median, 90th and 95th percentiles.
"x-y" is the number of trees in the coarse and the fine stage. Times are CPU time, so a busy machine will do.
"""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from harness import Bench, Row, compared, error_text, in_memory, relative_image_errors, run
from msgspec.structs import replace

import shapevote
from shapevote.analysis.comparison import Evaluation
from shapevote.search.stage import Searcher, Stage
from shapevote.search.trace import Trace
from shapevote.search.view import View


def stages(bench: Bench) -> Iterator[Row]:
    """Section 4.1.1."""
    result = bench.evaluate(_model(bench), _hands(bench))
    yield Row("The recipe as it is, 1-10, by `locate`", f"{_percentiles(result)}; {error_text(result)}")
    for trees in (1, 10):
        coarse = _model(bench, coarse_trees=trees).chain.stages[1]
        yield _row(bench, f"One stage, {trees}-0", [_varied(coarse, relax=True)])
        yield _row(bench, f"Two stages, {trees}-10", [coarse, _model(bench).chain.stages[2]])


def trees(bench: Bench) -> Iterator[Row]:
    """Sections 4.1.2 and 4.1.3."""
    _, coarse, fine = _model(bench).chain.stages
    for votes, search in (("regional votes", fine.settings.search), ("votes from one patch", 0)):
        for count in (1, 2, 5, 10):
            yield _row(bench, f"1-{count}, {votes}", [coarse, _varied(fine, count, search=search)])


def step(bench: Bench) -> Iterator[Row]:
    """Section 4.1.4."""
    _, coarse, fine = _model(bench).chain.stages
    for size in range(1, 6):
        yield _row(bench, f"1-10, step {size} in the fine stage", [coarse, _varied(fine, step=size)])


def voting(bench: Bench) -> Iterator[Row]:
    """Section 4.2.3, which used faces. Every style has the same splits, and only the leaves differ."""
    for style in ("unit", "gaussian") if bench.quick else ("unit", "weighted", "gaussian", "samples"):
        yield _row(bench, f"1-10, {style} votes", _model(bench, style).chain.stages[1:])


def _row(bench: Bench, figure: str, later_stages: Sequence[Stage]) -> Row:
    """Run some stages from the nine-point starts, which are the same for every row."""
    model, starts, seconds = _model(bench), _starts(bench), []
    searchers = [Searcher(stage, model.shape) for stage in later_stages]

    def locate(_: shapevote.Image, example: shapevote.Example) -> np.ndarray:
        if not (start := starts[example.name]):
            return np.full(example.points.shape, np.nan)
        began = time.process_time()
        trace = start.through(*searchers)
        seconds.append(time.process_time() - began)
        return trace.view.to_stored(trace.points)

    result = compared(model.recipe, _hands(bench), locate)
    return Row(figure, f"{_percentiles(result)}; {1000 * np.median(seconds):.1f} ms in these stages")


def _percentiles(result: Evaluation) -> str:
    errors = np.percentile(100 * relative_image_errors(result), [50, 90, 95], method="inverted_cdf")
    return ", ".join(f"{error:.2f}%" for error in errors)


@cache
def _starts(bench: Bench) -> dict[str, Trace | None]:
    """The first stage's fit to the candidate that the unvaried model chose, with no help from the labels."""
    chain = _model(bench).chain
    found = {each.name: chain.search(chain.sides(View.of(each.load())))[0] for each in _hands(bench)}
    return {name: trace and Trace(*trace[:3], trace.estimates[:1]) for name, trace in found.items()}


def _model(bench: Bench, style: str = "unit", coarse_trees: int = 1) -> shapevote.Model:
    return _trained(bench, style, coarse_trees)


@cache
def _trained(bench: Bench, style: str, coarse_trees: int) -> shapevote.Model:
    recipe = shapevote.load_recipe("hand-2015")
    start, coarse, fine = recipe.stages
    # Of a model with more coarse trees only that stage is used, so the fine one is not grown in full.
    fine = replace(fine, voting=style, trees=fine.trees if coarse_trees == 1 else 1)
    varied = start, replace(coarse, voting=style, trees=coarse_trees), fine
    if bench.quick:
        varied = tuple(replace(stage, candidates=10, frames=30) for stage in varied)
    return bench.train(bench.dataset("hand", "train"), replace(recipe, stages=varied))


def _varied(stage: Stage, trees: int | None = None, **settings) -> Stage:
    """Keep a stage's first trees, and change settings that act only in the search."""
    trees = trees or stage.settings.trees
    forest = stage.forest.keeping(np.arange(stage.settings.trees) < trees)
    return dataclasses.replace(
        stage, forest=forest, settings=replace(stage.settings, trees=trees, **settings)
    )


@cache
def _hands(bench: Bench) -> shapevote.Dataset:
    return in_memory(bench.dataset("hand", "test"))


if __name__ == "__main__":
    run(__doc__, accuracy=[stages, trees, step, voting])
