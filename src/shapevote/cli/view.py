from pathlib import Path

import click

from shapevote.cli import options


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--reader", metavar="NAME", help="Whose labels these are. The folder remembers it.")
@click.option("--blind/--no-blind", default=None, help="Hide suggestions and other readers' points.")
@click.option("--key", type=click.Path(path_type=Path), metavar="KEY.csv", help="The key of keyed results.")
@options.primary_reader
@options.spacing
@options.pts_convention
def view(
    paths: tuple[Path, ...],
    reader: str | None,
    blind: bool | None,
    key: Path | None,
    primary_reader: str | None,
    spacing: float | None,
    pts_convention: str | None,
) -> None:
    """Label, train, review and measure in napari.

    PATH is a folder of images, the output folder of `annotate`, or image and landmark files.
    """
    from shapevote._napari.preflight import check_paths, check_viewer

    check_paths(paths)
    check_viewer()
    from shapevote._napari.launch import run_viewer
    from shapevote.workbench.project import Choices

    run_viewer(paths, Choices(reader, blind, spacing, pts_convention, primary_reader, key))
