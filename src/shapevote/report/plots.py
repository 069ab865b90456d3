"""Plots of an evaluation."""

from pathlib import Path

import numpy as np

from shapevote.analysis.comparison import Evaluation
from shapevote.core.errors import ShapevoteError
from shapevote.io.atomic import atomic_path, check_replaceable
from shapevote.io.reading import naming

_SUFFIXES = (".png", ".svg", ".pdf")
_TITLE = "shapevote cumulative error"


def check_plot_path(path: str | Path) -> None:
    """Refuse an unknown format, or to replace anything but an earlier plot: a PNG may be someone's film."""
    path = Path(path)
    with naming(path):
        if path.suffix.lower() not in _SUFFIXES:
            raise ShapevoteError(f"a plot's name must end in {', '.join(_SUFFIXES)}")
    check_replaceable(path, "earlier plot", lambda old: _TITLE.encode() in old.read_bytes())


def plot_cumulative_error(evaluation: Evaluation, path: str | Path) -> None:
    """Draw the share of errors under each size. Failures keep a line from reaching 100%."""
    from matplotlib.figure import Figure

    check_plot_path(path)
    series = {
        "Point to point": evaluation.errors,
        "Point to curve": evaluation.curve_errors,
        "Mean of each image": evaluation.image_errors,
    }
    found = evaluation.errors[np.isfinite(evaluation.errors)]
    reach = (1.2 * np.quantile(found, 0.98) if len(found) else 0) or 1
    sizes = np.linspace(0, reach, 600)
    figure = Figure(figsize=(6.4, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    for (label, errors), style in zip(series.items(), ("-", "--", "-."), strict=True):
        errors = np.sort(errors[~np.isnan(errors)])
        if len(errors):
            axes.plot(sizes, 100 * np.searchsorted(errors, sizes, "right") / len(errors), style, label=label)
    axes.set(
        xlim=(0, reach), ylim=(0, 100.5), xlabel=f"Error ({evaluation.unit})", ylabel="Within that error (%)"
    )
    failed = np.isinf(evaluation.errors).sum()
    axes.set_title(
        f"{len(set(evaluation.names))} images" + (f", {failed} points not found" if failed else "")
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with atomic_path(path) as temporary:
        figure.savefig(temporary, metadata={"Title": _TITLE})
