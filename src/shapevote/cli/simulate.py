"""`shapevote simulate`."""

from pathlib import Path
from typing import Any

import click

from shapevote.cli.progress import progress_bar

_output = click.option(
    "-o", "--output", "folder", required=True, type=click.Path(path_type=Path), help="A new or empty folder."
)
_seed = click.option("--seed", type=click.IntRange(min=0), help="Another seed gives other images.")


@click.group()
def simulate() -> None:
    """Draw simulated images with their true points."""


@simulate.command()
@_output
@click.option("--count", type=int, help="How many labelled films to draw.")
@_seed
def films(folder: Path, **options: Any) -> None:
    """Draw small films of a knee: labelled PNG files, unlabelled DICOM files and a recipe."""
    from shapevote.simulate.samples import write_films

    with progress_bar() as progress:
        write_films(folder, progress=progress, **_given(options))
    click.echo(f"Wrote simulated films to {folder}")


@simulate.command()
@_output
@click.option("--count", type=int, help="How many films to draw for training.")
@_seed
def masks(folder: Path, **options: Any) -> None:
    """Draw films of a knee with a mask of each bone, for training and for testing, and a recipe."""
    from shapevote.simulate.samples import write_masked_films

    with progress_bar() as progress:
        write_masked_films(folder, progress=progress, **_given(options))
    click.echo(f"Wrote simulated films and masks to {folder}")


@simulate.command()
@_output
@click.option("--count", type=int, help="How many scans to draw.")
@_seed
@click.option(
    "--outlines",
    type=click.Path(path_type=Path),
    help="An .npz file of outlines. Without it they are made up.",
)
@click.option("--spacing", "spacing_mm", type=float, metavar="MM", help="One pixel size for every scan.")
def spines(folder: Path, **options: Any) -> None:
    """Draw lateral DXA scans of the spine as DICOM files, with a landmarks.csv."""
    from shapevote.simulate.samples import write_spines

    with progress_bar() as progress:
        write_spines(folder, progress=progress, **_given(options))
    click.echo(f"Wrote simulated scans to {folder}")


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
