"""`shapevote shape`."""

from typing import Any

import click

from shapevote.cli import options


@click.command()
@click.argument("landmarks")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the tables and figures.")
@click.option(
    "--groups", metavar="FILE.csv|folders", help="A table of each image's group; or group them by subfolder."
)
@click.option("--model", metavar="NAME|FILE", help="The model whose outlines to draw and slide along.")
@click.option("--recipe", metavar="NAME|FILE", help="A recipe to take them from instead.")
@click.option("--ok-only", is_flag=True, help="Leave out the fits that still need review.")
@options.spacing
@options.pts_convention
def shape(
    landmarks: str, output: str, model: str | None, recipe: str | None, spacing: float | None, **settings: Any
) -> None:
    """Find how a cohort's shapes vary, and whether groups differ.

    LANDMARKS is the output folder of `annotate`, a folder of labelled images, or a file of landmarks.
    """
    from shapevote.batch.shapes import shape_statistics
    from shapevote.cli.measure import chosen_recipe
    from shapevote.cli.progress import progress_bar
    from shapevote.report.shape_report import describe_shapes

    chosen = chosen_recipe(model, recipe)[0]
    with progress_bar() as progress:
        statistics = shape_statistics(
            landmarks, output, recipe=chosen, spacing_mm=spacing, progress=progress, **settings
        )
    click.echo(f"{describe_shapes(statistics)}\nThe tables, figures and report.html are in {output}")
