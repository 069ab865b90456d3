"""`shapevote annotate`."""

from typing import Any

import click

from shapevote.cli import options


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--model", required=True, metavar="NAME|FILE", help="A bundled model's name, or a model file.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the tables and report.")
@click.option("--all", "every", is_flag=True, help="Give every object in an image, not only the best.")
@options.spacing
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="KEYWORD=PATTERN",
    help="Take only DICOM files that match, as Modality=CR,DX or 'ProtocolName=*spine*'. Repeatable.",
)
@click.option("--overlays", is_flag=True, help="Draw each result, and put the most doubtful in the report.")
@click.option("--wide", is_flag=True, help="Give measurements.csv one row for each image or object.")
@options.corrections
@click.option("--key", metavar="KEY.csv", help="Name images by id, and tie ids to paths and patients here.")
@click.option("--export-dicom", metavar="DIR", help="Write DICOM reports and presentation states here.")
@options.threads
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="When an image counts as hung.")
def annotate(paths: tuple[str, ...], model: str, output: str, spacing: float | None, **settings: Any) -> None:
    """Place landmarks on every image in files and folders.

    Run the same command again to continue after a stop, or to take in new and changed files. A file that
    cannot be read gets an `error` row, and the exit status is then 1.
    """
    from shapevote.batch import run
    from shapevote.cli.progress import note_compiling, note_problems, progress_bar

    if not settings["scheduler"]:
        note_compiling()
    try:
        with progress_bar() as progress:
            summary = run.annotate(paths, model, output, spacing_mm=spacing, progress=progress, **settings)
    except KeyboardInterrupt:
        click.echo("Stopped. Run the same command again to continue.", err=True)
        raise SystemExit(130) from None
    note_problems(summary.problems)
    for image, cause in summary.errors:
        click.echo(f"Error: {image if image.isprintable() else repr(image)}: {cause}", err=True)
    if more := summary.error_count - len(summary.errors):
        click.echo(f"... and {more:,} more errors", err=True)
    click.echo(f"{summary.describe()} The tables and report.html are in {output}")
    if summary.error_count:
        raise SystemExit(1)
