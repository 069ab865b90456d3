"""`shapevote measure`."""

from typing import TYPE_CHECKING

import click

from shapevote.cli import options

if TYPE_CHECKING:
    from shapevote.core.recipe import Recipe


def chosen_recipe(model: str | None, recipe: str | None) -> "Recipe | None":
    """Load whichever of --model and --recipe was given."""
    from shapevote.io.model_file import read_model_bytes, recipe_from_bytes
    from shapevote.io.recipe_file import load_recipe

    if model and recipe:
        raise click.UsageError("Give --model or --recipe, not both.")
    if model:
        return recipe_from_bytes(read_model_bytes(model), model)
    return load_recipe(recipe) if recipe else None


@click.command()
@click.argument("landmarks", metavar="LANDMARKS.csv")
@click.option("--model", metavar="NAME|FILE", help="The model whose measurements to make.")
@click.option("--recipe", metavar="NAME|FILE", help="A recipe to take them from instead.")
@click.option("-o", "--output", required=True, metavar="FILE.csv", help="The table to write.")
@options.spacing
@click.option("--wide", is_flag=True, help="One row for each image or object, not for each value.")
def measure(
    landmarks: str, model: str | None, recipe: str | None, output: str, spacing: float | None, wide: bool
) -> None:
    """Turn a table of landmarks into lengths, angles, ratios and grades.

    Spacing and status come from an images.csv beside the table; with no spacing, lengths are in pixels.
    Corrections made in the workbench come first, and rejected objects are left out.
    """
    from shapevote.cli.progress import progress_bar
    from shapevote.io.measurement_table import measure_table

    chosen = chosen_recipe(model, recipe)
    if chosen is None:
        raise click.UsageError("Give --model or --recipe.")
    with progress_bar() as progress:
        measure_table(landmarks, chosen, output, spacing, wide, progress)
    click.echo(f"Wrote {output}")
