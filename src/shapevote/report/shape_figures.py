"""The figures of a shape analysis, sized for a journal's page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shapevote.analysis.morphometry import ShapeStatistics
from shapevote.report.figures import COLOURS, plain

# Marker shapes keep the groups apart in grey.
_MARKERS = "os^Dv"
_WIDTH_IN = 6.8
_MODES_DRAWN, _SCREE_BARS = 6, 15
_MODE_SD = 2
_MOST_DOTS, _MOST_VECTOR_DOTS = 60, 2000


def shape_figures(statistics: ShapeStatistics) -> Iterator[tuple[str, Figure]]:
    yield "modes", _modes(statistics)
    yield "scree", _scree(statistics)
    yield "scatter", _scatter(statistics)
    if statistics.tests:
        yield "groups", _group_means(statistics)


def _figure(height_in: float) -> Figure:
    return Figure(figsize=(_WIDTH_IN, height_in), layout="constrained")


def _title(statistics: ShapeStatistics, mode: int) -> str:
    return f"PC{mode + 1} ({statistics.shares[mode]:.1%})"


def _draw_shape(
    axes: Any, statistics: ShapeStatistics, shape: np.ndarray, label: str, colour: str, style: str = "-"
) -> None:
    on_outline = [point for points, _ in statistics.outlines for point in points]
    for points, closed in statistics.outlines:
        axes.plot(*shape[points + points[:closed]].T, style, color=colour, linewidth=1)
    dots = shape if len(shape) <= _MOST_DOTS else np.delete(shape, on_outline, axis=0)
    axes.plot(*dots.T, "o", color=colour, markersize=2.5, label=plain(label))
    axes.set_aspect("equal")
    axes.yaxis.set_inverted(True)
    axes.set_axis_off()


def _modes(statistics: ShapeStatistics) -> Figure:
    count = min(_MODES_DRAWN, len(statistics.variances))
    width, height = np.ptp(statistics.mean, axis=0)
    across = count if height > 2 * width else min(count, 3)
    down = -(-count // across)
    figure = _figure(
        0.5 + down * (0.3 + np.clip(_WIDTH_IN / across * height / max(width, 1e-9), 1, 4.5 / down))
    )
    for mode in range(count):
        axes = figure.add_subplot(down, across, mode + 1, title=_title(statistics, mode))
        axes.title.set_fontsize(9)
        low, high = (statistics.shape_at(np.eye(count)[mode] * sd) for sd in (-_MODE_SD, _MODE_SD))
        if not statistics.outlines:  # With nothing to join them, show which dots are the same point.
            axes.plot(*np.stack([low, high]).transpose(2, 0, 1), color="grey", linewidth=0.6)
        _draw_shape(axes, statistics, low, f"\N{MINUS SIGN}{_MODE_SD} SD", COLOURS[0], "--")
        _draw_shape(axes, statistics, high, f"+{_MODE_SD} SD", COLOURS[1])
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False, markerscale=2
    )
    return figure


def _scree(statistics: ShapeStatistics) -> Figure:
    figure, shares = _figure(3), 100 * statistics.shares[:_SCREE_BARS]
    axes, numbers = figure.subplots(), np.arange(1, len(shares) + 1)
    axes.bar(numbers, shares, color=COLOURS[0], label="Each")
    axes.plot(numbers, shares.cumsum(), "o-", color=COLOURS[1], markersize=4, label="Together")
    axes.set(xticks=numbers, ylim=(0, 103), xlabel="Principal component", ylabel="Shape variance (%)")
    axes.legend(frameon=False, loc="center right")
    return figure


def _scatter(statistics: ShapeStatistics) -> Figure:
    figure, count = _figure(3.6), len(statistics.variances)
    values = [(_title(statistics, mode), statistics.scores[:, mode]) for mode in range(min(count, 2))]
    size = f"Centroid size ({statistics.size_unit})", statistics.sizes
    plots = [values, [size, values[0]]] if count > 1 else [[size, values[0]]]
    many = len(statistics.sizes) > _MOST_VECTOR_DOTS
    for position, ((across, x), (up, y)) in enumerate(plots, 1):
        axes = figure.add_subplot(1, len(plots), position, xlabel=across, ylabel=up)
        for number, group in enumerate([*statistics.group_names, ""]):
            if (own := statistics.groups == group).any():
                colour = COLOURS[number % len(COLOURS)] if group or not number else "grey"
                label = plain(group or ("no group" if number else "object"))
                axes.scatter(
                    x[own],
                    y[own],
                    3 if many else 14,
                    colour,
                    marker=_MARKERS[number % len(_MARKERS)],
                    alpha=0.75,
                    linewidths=0,
                    label=label,
                    rasterized=many,
                )
        if (far := statistics.outliers).any() and not many:
            axes.scatter(x[far], y[far], 60, "none", edgecolors="black", linewidths=0.6, label="outlier")
        axes.locator_params(nbins=5)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def _group_means(statistics: ShapeStatistics) -> Figure:
    figure = _figure(4)
    for axes, (title, times) in zip(
        figure.subplots(1, 2), (("Mean shapes", 1), ("Differences \N{MULTIPLICATION SIGN} 3", 3)), strict=True
    ):
        axes.set_title(title, fontsize=9)
        for number, group in enumerate(statistics.group_names):
            difference = statistics.aligned[statistics.groups == group].mean(0) - statistics.aligned.mean(0)
            _draw_shape(
                axes,
                statistics,
                statistics.mean + times * difference,
                group,
                COLOURS[number % len(COLOURS)],
                "--" if number % 2 else "-",
            )
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, markerscale=2
    )
    return figure
