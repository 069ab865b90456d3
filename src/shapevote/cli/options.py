"""Options that several commands share."""

import click

PTS_CONVENTIONS = click.Choice(["pixels", "bonefinder", "ibug"], case_sensitive=False)

spacing = click.option("--spacing", type=float, metavar="MM", help="Pixel size, for images that give none.")
threads = click.option(
    "--threads", type=click.IntRange(1), metavar="N", help="By default, one for each core."
)
corrections = click.option(
    "--corrections/--no-corrections", default=True, help="Heed what people have corrected or rejected."
)
primary_reader = click.option(
    "--primary-reader",
    metavar="NAME|mean",
    help="Whose labels count. By default, each image's first reader's.",
)
pts_convention = click.option(
    "--pts-convention",
    type=PTS_CONVENTIONS,
    help="Units of .pts files that state none.",
)
