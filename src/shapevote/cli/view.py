from pathlib import Path

import click


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--reader", metavar="NAME", help="Whose labels these are. The folder remembers it.")
@click.option("--blind/--no-blind", default=None, help="Hide suggestions and other readers' points.")
def view(paths: tuple[Path, ...], reader: str | None, blind: bool | None) -> None:
    """Label, train, review and measure in napari.

    PATH is a folder of images, the output folder of `annotate`, or image and landmark files.
    """
    from shapevote._napari.preflight import check_paths, check_viewer

    check_paths(paths)
    check_viewer()
    from shapevote._napari.launch import run_viewer

    run_viewer(paths, reader, blind)
