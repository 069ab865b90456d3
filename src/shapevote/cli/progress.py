"""A progress bar on the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from shapevote.core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a callback that draws a bar with the time left. It is silent unless stderr is a terminal."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    with tqdm(total=1, disable=None, leave=False, bar_format=layout, smoothing=0.05) as bar:

        def show(done: int, total: int, activity: str) -> None:
            bar.total = total
            bar.set_description_str(activity, refresh=False)
            bar.update(done - bar.n)

        yield show
