"""What figures for print share."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from shapevote.io.atomic import atomic_path

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_PRINT_DPI = 300


def plain(text: str) -> str:
    """Keep a user's name for something from being read as mathematics, or hidden as a private label."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def save_figure(figure: Figure, paths: Iterable[Path], title: str) -> None:
    """`title` goes into each file, by which a later run knows that it may replace it."""
    for path in paths:
        with atomic_path(path) as temporary:
            figure.savefig(temporary, dpi=_PRINT_DPI, metadata={"Title": title})
