"""`shapevote evaluate`."""

from typing import Any

import click

from shapevote.cli import options


@click.command()
@click.argument("data")
@click.option("--model", metavar="NAME|FILE", help="The model to test.")
@click.option("--folds", type=int, metavar="N", help="Cross-validate: train and test N times within DATA.")
@click.option("--against", metavar="LABELS", help="Compare DATA's labels with these, and search no image.")
@click.option("--recipe", metavar="NAME|FILE", help="What --folds trains, or what --against measures.")
@click.option("--group-size", type=int, metavar="K", help="With --folds: points that each forest votes for.")
@click.option("--person", metavar="COLUMN|PATTERN", help="With --folds: keeps a person's images in one fold.")
@click.option(
    "--seed", type=click.IntRange(0), metavar="N", help="With --folds: for the split and the training."
)
@options.spacing
@options.pts_convention
@options.threads
@click.option("--plot", metavar="FILE", help="Draw the cumulative error, as .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every point and image.")
def evaluate(plot: str | None, as_json: bool, **choices: Any) -> None:
    """Compare a model, a recipe or another reader with the labels in DATA.

    \b
      shapevote evaluate DATA --model hand
      shapevote evaluate DATA --folds 5 --recipe hip.toml
      shapevote evaluate senior.csv --against junior.csv --recipe ceph
    """
    import json

    from shapevote.report.evaluation_text import describe
    from shapevote.report.plots import check_plot_path, plot_cumulative_error

    if plot:
        check_plot_path(plot)
    evaluation = _run(**choices)
    summary = evaluation.summary()
    click.echo(json.dumps(summary, indent=2) if as_json else describe(summary))
    if plot:
        plot_cumulative_error(evaluation, plot)


def _run(
    data: str,
    model: str | None,
    folds: int | None,
    against: str | None,
    recipe: str | None,
    person: str | None,
    spacing: float | None,
    pts_convention: str | None,
    threads: int | None,
    **training: int | None,
) -> Any:
    import shapevote
    from shapevote.analysis.cross_validation import cross_validate
    from shapevote.cli.measure import chosen_recipe
    from shapevote.cli.progress import note_compiling, note_problems, progress_bar
    from shapevote.study.compare import compare_files
    from shapevote.study.dataset import recipe_for

    given: dict[str, Any] = {key: value for key, value in training.items() if value is not None}
    if folds is None and (given or person):
        raise click.UsageError("--group-size, --person and --seed go with --folds.")
    if folds is not None and (model or against):
        raise click.UsageError("--folds trains its own models, so it takes neither --model nor --against.")
    if against:
        return compare_files(data, against, chosen_recipe(model, recipe)[0], spacing, pts_convention)
    if folds is None and (not model or recipe):
        raise click.UsageError("Give --model, --folds or --against. --recipe goes with the last two.")
    loaded = shapevote.load_model(model) if model else None
    chosen = loaded.recipe if loaded else recipe_for(data, recipe)
    dataset = shapevote.read_dataset(data, spacing, pts_convention, person, recipe=chosen)
    note_problems(dataset.problems)
    note_compiling("search" if folds is None else "training")
    with progress_bar() as progress:
        if folds is None:
            return shapevote.evaluate(loaded, dataset, threads=threads, progress=progress)
        return cross_validate(dataset, chosen, folds, threads=threads, progress=progress, **given)
