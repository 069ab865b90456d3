"""`shapevote track`."""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)s?", text.strip()):
        raise click.BadParameter(f"{text!r} is no time; give seconds, as 90.5, or minutes too, as 1:30.5")
    parts = text.strip().removesuffix("s").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _resolution(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,5})\s*[xX]\s*(\d{1,5})\s*", text)):
        raise click.BadParameter(f"{text!r} is no resolution; give the width and height, as 1280x720")
    return int(sides[1]), int(sides[2])


@click.command()
@click.argument("source", metavar="[CAMERA|VIDEO|FOLDER|ADDRESS]", required=False)
@click.option(
    "--model", metavar="NAME|FILE", help="Track with this model, such as `face68`, in place of `face`."
)
@click.option("--csv", metavar="FILE", help="Write each frame's points and head pose to this new table.")
@click.option("--measures", metavar="FILE", help="Write a new table with a row for each face in each frame.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write an annotated video: .webm, which browsers play, or .mp4, .mov, .mkv or .avi.",
)
@click.option("--max-faces", type=int, metavar="N", help="Follow at most N faces, and give only N ids.")
@click.option(
    "--smoothing", type=float, metavar="X", help="0 for none, 1 by default, more for steadier points."
)
@click.option("--start", "start_s", metavar="TIME", callback=_seconds, help="Begin here, as 90.5 or 1:30.5.")
@click.option("--end", "end_s", metavar="TIME", callback=_seconds, help="Stop at this time.")
@click.option("--resolution", metavar="WxH", callback=_resolution, help="Ask the camera for this size.")
@click.option("--no-window", is_flag=True, help="Show nothing, and read a file as fast as it decodes.")
def track(no_window: bool, **options: Any) -> None:
    """Follow faces in a video, a folder of videos, a stream, or a camera given by number (by default 0).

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
    for problem in summary.problems:
        click.echo(f"Error: {problem}", err=True)
    click.echo(summary.describe())
    if summary.interrupted:
        raise SystemExit(130)
    if summary.problems:
        raise SystemExit(1)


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
