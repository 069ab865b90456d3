"""`shapevote train`."""

from typing import Any

import click

from shapevote.cli import options


@click.command()
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option("--recipe", metavar="NAME|FILE", help="Whatever it leaves out is chosen from the data.")
@click.option("--group-size", type=int, metavar="K", help="How many points each forest votes for.")
@click.option("--person", metavar="COLUMN|PATTERN", help="Tells which images show the same person.")
@options.spacing
@options.pts_convention
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same model.")
@options.threads
def train(
    data: str,
    output: str,
    recipe: str | None,
    person: str | None,
    spacing: float | None,
    pts_convention: str | None,
    **training: Any,
) -> None:
    """Train a model on the labelled images in DATA, and list any labels that look wrong."""
    import shapevote
    from shapevote.cli.progress import note_compiling, note_problems, progress_bar
    from shapevote.io.model_file import check_model_path
    from shapevote.io.recipe_file import bundled_anatomy, save_choices
    from shapevote.report.model_text import advice, held_out_error
    from shapevote.study.dataset import recipe_for

    check_model_path(output)
    chosen = recipe_for(data, recipe)
    dataset = shapevote.read_dataset(data, spacing, pts_convention, person, recipe=chosen)
    chosen = chosen or bundled_anatomy(dataset.point_names or ())
    note_problems(dataset.problems)
    note_compiling("training")
    with progress_bar() as progress:
        given = {key: value for key, value in training.items() if value is not None}
        model, suspects = shapevote.run_training(dataset, chosen, progress=progress, **given)
    shapevote.save_model(model, output)
    click.echo(f"Wrote {output}, from {model.summary['examples']} examples.")
    click.echo(f"Held-out error: {held_out_error(model.summary)}.")
    if model.caveat:
        click.echo(advice(model))
    if not (chosen and chosen.stages):
        click.echo(f"The settings chosen are in {save_choices(model.recipe, output)}, to edit for --recipe.")
    if suspects:
        click.echo("Look again at these labels:")
    for suspect in suspects:
        click.echo(f"  {suspect.name}{f' ({suspect.object})' if suspect.object else ''}: {suspect.message}")
