"""Estimating a recipe's accuracy from the labels alone."""

from dataclasses import replace

from shapevote.analysis.comparison import Evaluation
from shapevote.analysis.evaluation import Pair, run_trials
from shapevote.core.arguments import checked
from shapevote.core.dataset import Dataset
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe

_WORK_PER_FOLD = 1000
_TRAINING_WORK = 950


@checked
def cross_validate(
    dataset: Dataset,
    recipe: Recipe | None = None,
    folds: int = 5,
    *,
    group_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Test each example on a model trained without it, its image or its person.

    People are as stated, or else come from the recipe's `person_pattern`, or else from DICOM headers.
    """
    from shapevote.training.train import train

    if dataset.has_outlines:
        from shapevote.outlines.points import with_points

        # Every fold must have the same points. The template holds a mean shape, and nothing of any image.
        dataset, recipe, _ = with_points(dataset, recipe, progress=progress)
    if recipe:
        dataset = dataset.with_default_people(recipe.person_pattern)
    people = len({each.person or each.name for each in dataset})
    splits = _split(dataset, folds, people, seed)

    def report(fold: int, start: int, end: int) -> Progress:
        def scaled(done: int, total: int, activity: str) -> None:
            work = fold * _WORK_PER_FOLD + start + (end - start) * done // max(total, 1)
            progress(work, folds * _WORK_PER_FOLD, f"fold {fold + 1} of {folds}: {activity}")

        return scaled

    trials: list[Pair] = []
    for fold, (training, test) in enumerate(splits):
        told = report(fold, 0, _TRAINING_WORK)
        model = train(training, recipe, group_size=group_size, seed=seed, threads=threads, progress=told)
        trials += run_trials(model, test, threads, report(fold, _TRAINING_WORK, _WORK_PER_FOLD))
    places = {(each.name, each.object): number for number, each in enumerate(dataset)}
    trials.sort(key=lambda pair: places[pair[1].image, pair[1].object])
    found, labels = zip(*trials, strict=True)
    return Evaluation(model.recipe, found, labels, {"folds": folds, "people": people})


def _split(dataset: Dataset, folds: int, people: int, seed: int) -> list[tuple[Dataset, Dataset]]:
    """Make every fold's two sets now, so that one that cannot work is refused before any training."""
    from shapevote.training.prepare import MIN_EXAMPLES

    if folds < 2:
        raise ShapevoteError(f"cross-validation needs at least 2 folds, not {folds}")
    if people < folds:
        raise ShapevoteError(
            f"{dataset.source}: {folds} folds need {folds} people or images, and it has {people}"
        )
    members = list(zip(dataset, dataset.folds(folds, seed), strict=True))
    splits = [
        (
            replace(dataset, examples=tuple(each for each, own in members if own != fold)),
            replace(dataset, examples=tuple(each for each, own in members if own == fold)),
        )
        for fold in range(folds)
    ]
    if (fewest := min(len(training) for training, _ in splits)) < MIN_EXAMPLES:
        raise ShapevoteError(
            f"{dataset.source}: {folds} folds leave {fewest} examples to train on, and {MIN_EXAMPLES} "
            "are needed; label more images or use more folds"
        )
    return splits
