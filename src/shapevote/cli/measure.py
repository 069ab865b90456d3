"""`shapevote measure`."""

from typing import TYPE_CHECKING, Any

import click

from shapevote.cli import options

if TYPE_CHECKING:
    from shapevote.core.recipe import Recipe
    from shapevote.core.residuals import Residuals


def chosen_recipe(model: str | None, recipe: str | None) -> "tuple[Recipe | None, Residuals | None]":
    """Load whichever of --model and --recipe was given. Only a model has residuals."""
    from shapevote.io.model_file import describe_model, read_model_bytes
    from shapevote.io.recipe_file import load_recipe

    if model and recipe:
        raise click.UsageError("Give --model or --recipe, not both.")
    if model:
        return describe_model(read_model_bytes(model), model)
    return load_recipe(recipe) if recipe else None, None


@click.command()
@click.argument("landmarks", metavar="LANDMARKS.csv")
@click.option("--model", metavar="NAME|FILE", help="The model whose measurements to make.")
@click.option("--recipe", metavar="NAME|FILE", help="A recipe to take them from instead.")
@click.option("-o", "--output", required=True, metavar="FILE.csv", help="The table to write.")
@options.spacing
@click.option("--wide", is_flag=True, help="One row for each image or object, not for each value.")
@options.corrections
@options.primary_reader
def measure(
    landmarks: str, model: str | None, recipe: str | None, output: str, spacing: float | None, **settings: Any
) -> None:
    """Turn a table of landmarks into lengths, angles, ratios and grades.

    Spacing and status come from an images.csv beside the table; with no spacing, lengths are in pixels.
    Corrections made in the workbench come first, and rejected objects have empty values.
    """
    from shapevote.cli.progress import note_problems, progress_bar
    from shapevote.study.measure import measure_table

    chosen, residuals = chosen_recipe(model, recipe)
    if chosen is None:
        raise click.UsageError("Give --model or --recipe.")
    with progress_bar() as progress:
        problems = measure_table(
            landmarks, chosen, output, spacing, progress=progress, residuals=residuals, **settings
        )
    note_problems(problems)
    click.echo(f"Wrote {output}")
