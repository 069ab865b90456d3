"""Bland-Altman plots, and the tables behind them."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from matplotlib.figure import Figure

from shapevote.analysis.agreement import ICC_FORM, Agreement, Series, agreement
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.table import write_table
from shapevote.report.figures import COLOURS, plain, save_figure

_TITLE = "shapevote agreement"
_COLUMN_IN = (3.5, 3.0)
_MOST_VECTOR_DOTS = 2000


def bland_altman(series: Series, readings: tuple[str, str]) -> Figure:
    """The differences against the means, with the bias and its limits, as wide as a journal's column."""
    figure = Figure(figsize=_COLUMN_IN, layout="constrained")
    axes, found = figure.subplots(), agreement(series.values, series.references)
    means, differences = (series.values + series.references) / 2, series.values - series.references
    axes.scatter(
        means,
        differences,
        14,
        COLOURS[0],
        alpha=0.75,
        linewidths=0,
        rasterized=len(means) > _MOST_VECTOR_DOTS,
    )
    axes.axhline(0, color="grey", linewidth=0.5)
    lines = {"+1.96 SD": found.upper_limit, "bias": found.bias, "\N{MINUS SIGN}1.96 SD": found.lower_limit}
    lines = {name: level for name, level in lines.items() if np.isfinite(level)}
    for name, level in lines.items():
        axes.axhline(level, color=COLOURS[1], linewidth=1, linestyle="-" if name == "bias" else "--")
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(
        list(lines.values()), [f"{name}\n{level:z.3g}" for name, level in lines.items()], fontsize=7
    )
    unit = "" if series.unit in ("ratio", "grade") else f" ({series.unit})"
    icc = f"ICC(2,1) {found.icc:z.3f}, 95% CI {found.icc_low:z.3f} to {found.icc_high:z.3f}"
    axes.set_title(
        plain(f"{series.name}, n = {found.pairs}") + f"\n{icc}" * bool(np.isfinite(found.icc)), fontsize=8
    )
    axes.set_xlabel(f"Mean of the two{unit}", fontsize=8)
    axes.set_ylabel(plain(" \N{MINUS SIGN} ".join(readings)) + unit, fontsize=8, wrap=True)
    axes.tick_params(labelsize=7)
    axes.margins(0.08, 0.12)
    return figure


def write_agreement(
    folder: Path,
    measurements: Sequence[Series],
    readings: tuple[str, str],
    objects: Sequence[tuple[str, str]],
    progress: Progress = ignore_progress,
) -> None:
    """`objects` has the image and object that each pair of values is of."""
    write_table(
        folder / "agreement.csv",
        ("measure", "unit", "first", "second", *Agreement._fields, "icc_form"),
        ((name, unit, *readings, *agreement(*pair), ICC_FORM) for name, unit, *pair in measurements),
    )
    rows = (
        (*key, each.name, each.unit, *pair)
        for each in measurements
        for key, *pair in zip(objects, each.values.tolist(), each.references.tolist(), strict=True)
    )
    write_table(folder / "pairs.csv", ("image", "object", "measure", "unit", "first", "second"), rows)
    for number, each in enumerate(measurements, 1):
        progress(number, len(measurements), "Drawing the plots")
        # The number keeps apart names that differ only in case.
        stem = f"{number}-{quote(each.name, safe='')[:80]}"
        save_figure(bland_altman(each, readings), [folder / f"{stem}.pdf", folder / f"{stem}.png"], _TITLE)
