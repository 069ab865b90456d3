"""`shapevote convert`."""

import click

from shapevote.cli import options

_FORMATS = ("csv", "wide", "coco", "tps", "pts", "bonefinder", "ibug", "slicer", "napari", "imagej")


@click.command()
@click.argument("source")
@click.option("-o", "--output", required=True, help="A file, or a folder for one file to each object.")
@click.option(
    "--to",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="The format, if OUTPUT's suffix does not tell.",
)
@click.option("--images", metavar="FOLDER", help="Where the images are, if not beside SOURCE.")
@click.option("--recipe", metavar="NAME|FILE", help="Name the points, and put them in this recipe's order.")
@options.spacing
@click.option(
    "--pts-convention",
    type=options.PTS_CONVENTIONS,
    help="Units of the .pts files read, if they state none; with no .pts to read, of those written.",
)
@click.option(
    "--imagej-units", type=click.Choice(["pixels", "mm"]), help="Units of ImageJ tables that state none."
)
def convert(
    source: str,
    output: str,
    to: str | None,
    images: str | None,
    recipe: str | None,
    spacing: float | None,
    pts_convention: str | None,
    imagej_units: str | None,
) -> None:
    """Convert landmark files to another format.

    SOURCE is a landmark file or a folder of them. A curve file (.crvs) converts to and from a recipe.
    Nothing is ever overwritten.
    """
    from shapevote.cli.progress import progress_bar
    from shapevote.io.recipe_file import load_recipe
    from shapevote.study.convert import convert as convert_files

    with progress_bar() as progress:
        written = convert_files(
            source,
            output,
            to,
            images=images,
            spacing_mm=spacing,
            pts_convention=pts_convention,
            imagej_units=imagej_units,
            recipe=load_recipe(recipe) if recipe else None,
            progress=progress,
        )
    click.echo(f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} files to {output}")
