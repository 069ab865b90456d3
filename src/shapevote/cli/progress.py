"""A progress bar on the terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from shapevote.core.progress import Progress, ignore_progress


def note_compiling(job: str = "search") -> None:
    """Say so if this is the first "search" or "training" since the install, which compiles its kernels."""
    from shapevote.search.warm_up import kernels_are_cached

    if not kernels_are_cached(job):
        click.echo(
            "Compiling the kernels for this machine. This happens once, and takes some seconds.", err=True
        )


def note_problems(problems: Iterable[str]) -> None:
    """Name the damaged label files, each of which has cost its own image."""
    for problem in problems:
        click.echo(f"Warning: {problem}. Its image is not used; mend or delete that file.", err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a callback that draws a bar with the time left. It is silent unless stderr is a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    with tqdm(total=1, leave=False, bar_format=layout, smoothing=0.05) as bar:

        def show(done: int, total: int, activity: str) -> None:
            bar.total = total
            bar.set_description_str(activity, refresh=False)
            bar.update(done - bar.n)

        yield show
