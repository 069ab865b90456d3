"""`shapevote track`."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    # Without this, Windows can take 20 s to open a camera. OpenCV reads it on import.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    from shapevote.cli.progress import note_compiling, progress_bar
    from shapevote.video import loop

    note_compiling()
    given = {name: value for name, value in options.items() if value is not None}
    with progress_bar() as progress, _deferred_signals() as stopped:
        summary = loop.track(window=not no_window, progress=progress, stopped=stopped, **given)
    click.echo(summary.describe())
    if summary.interrupted:
        raise SystemExit(130)


@contextmanager
def _deferred_signals() -> Iterator[Callable[[], bool]]:
    """Yield a test of whether Ctrl-C or the like has come, so that the loop can stop between frames."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    earlier = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
