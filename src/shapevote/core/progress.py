"""How long jobs report their progress."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Called with (work done, total work, what is happening). It may raise `Cancelled` to stop the job."""


def ignore_progress(done: int, total: int, activity: str) -> None:
    """Stand in where the caller wants no reports."""
