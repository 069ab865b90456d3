"""`shapevote annotate`."""

from pathlib import Path
from typing import Any

import click

from shapevote.cli import options


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option(
    "--model",
    "models",
    required=True,
    multiple=True,
    metavar="NAME|FILE",
    help="A bundled model's name, or a model file. Repeat it to give each of several models a subfolder.",
)
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the tables and report.")
@click.option("--files-from", metavar="LIST.csv", help="Annotate these paths, and keep their other columns.")
@click.option("--tags", multiple=True, metavar="KEYWORD,...", help="Add these DICOM values to the tables.")
@click.option("--exclude", metavar="LIST.csv", help="Reject these images, given by name or id.")
@click.option("--all", "every", is_flag=True, help="Give every object in an image, not only the best.")
@options.spacing
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="KEYWORD=PATTERN",
    help="Take only DICOM files that match, as Modality=CR,DX or 'ProtocolName=*spine*'. Repeatable.",
)
@click.option("--overlays", is_flag=True, help="Draw each result, and put pictures in the report.")
@click.option("--masks", is_flag=True, help="Write a mask of each outline that encloses a region.")
@click.option("--labelme", is_flag=True, help="Write each image's outlines and landmarks for labelme.")
@click.option("--wide", is_flag=True, help="Give measurements.csv one row for each image or object.")
@options.corrections
@click.option("--key", metavar="KEY.csv", help="Name images by id, and tie ids to paths and patients here.")
@click.option("--export-dicom", metavar="DIR", help="Write DICOM reports and presentation states here.")
@options.threads
@click.option("--shard", metavar="I/N", help="Do only share I of N, counted from 1, for `merge` to join.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="When an image counts as hung.")
def annotate(
    paths: tuple[str, ...], models: tuple[str, ...], output: str, spacing: float | None, **settings: Any
) -> None:
    """Place landmarks on every image in files, folders and zip archives.

    Run the same command again to continue after a stop, or to take in new and changed files. A file that
    cannot be read gets an `error` row, and the exit status is then 1, as it is if no image is found.
    """
    from shapevote.batch import run
    from shapevote.cli.progress import note_compiling, progress_bar

    if not (paths or settings["files_from"]):
        raise click.UsageError("give a PATH, or --files-from")
    model = models if len(models) > 1 else models[0]
    if not settings["scheduler"]:
        note_compiling()
    try:
        with progress_bar() as progress:
            summaries = run.annotate(paths, model, output, spacing_mm=spacing, progress=progress, **settings)
    except KeyboardInterrupt:
        click.echo("Stopped. Run the same command again to continue.", err=True)
        raise SystemExit(130) from None
    finish(summaries, output)


def finish(summaries: Any, output: str) -> None:
    """Say what became of one model or of each, and exit."""
    from shapevote.cli.progress import note_problems

    by_model = summaries if isinstance(summaries, dict) else {"": summaries}
    # A damaged file is an error to every model, and is named once.
    note_problems(list(dict.fromkeys(line for each in by_model.values() for line in each.problems)))
    for image, cause in dict.fromkeys(error for each in by_model.values() for error in each.errors):
        click.echo(f"Error: {image if image.isprintable() else repr(image)}: {cause}", err=True)
    if more := max(each.error_count - len(each.errors) for each in by_model.values()):
        click.echo(f"... and {more:,} more errors", err=True)
    for name, summary in by_model.items():
        folder = Path(output, name) if name else output
        click.echo(f"{name and name + ': '}{summary.describe()} The tables and report.html are in {folder}")
    if any(each.failed for each in by_model.values()):
        raise SystemExit(1)
