"""`shapevote track`."""

from typing import Any

import click


@click.command()
@click.argument("source", metavar="[CAMERA|VIDEO]", required=False)
@click.option("--model", metavar="NAME|FILE", help="Track with this model in place of `face`.")
@click.option("--csv", metavar="FILE", help="Write each frame's points and head pose to this new table.")
@click.option("-o", "--output", metavar="FILE", help="Write an annotated video: .mp4, .mov, .mkv or .avi.")
@click.option("--no-window", is_flag=True, help="Show nothing, and read a file as fast as it decodes.")
def track(no_window: bool, **options: Any) -> None:
    """Follow faces in a video file, or from a camera given by number (the first, 0, if none is given).

    In the window, space pauses, v shows the votes and q quits. Ctrl-C also stops, and leaves whole files.
    """
    from shapevote.cli.progress import note_compiling, progress_bar
    from shapevote.video import loop

    note_compiling()
    given = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as progress:
        summary = loop.track(window=not no_window, progress=progress, **given)
    click.echo(summary.describe())
    if summary.interrupted:
        raise SystemExit(130)
