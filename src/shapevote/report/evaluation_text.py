"""An evaluation's summary as text."""

from collections.abc import Iterator, Sequence
from typing import Any

Summary = dict[str, Any]

_BAR_LENGTH = 40
_MOST_POINTS_LISTED = 60


def headline(summary: Summary) -> str:
    """Give the main figures in one line."""
    figures, unit = summary["point_error"], summary["unit"]
    count = f"{summary['images']} images"
    if figures["mean_found"] is None:
        return f"{count}: nothing was found"
    limit = _main_limit(figures)
    line = f"{count}: mean error {figures['mean_found']:.2f} {unit}"
    if figures["failed"]:
        line += f" on the points found, and {figures['failed']} of {figures['count']} not found"
    return f"{line}; {figures['within'][limit]:.1%} of points within {limit} {unit}"


def describe(summary: Summary) -> str:
    sections = (_overview, _outlines, _errors, _success, _points, _measurements, _worst)
    return "\n\n".join(filter(None, ("\n".join(section(summary)) for section in sections)))


def _overview(summary: Summary) -> Iterator[str]:
    yield headline(summary)
    yield f"Errors are in {summary['unit']}, {summary['scale']}."
    if "folds" in summary:
        yield f"Cross-validated in {summary['folds']} folds, over {summary['people']} people."
    if summary.get("only_in_first") or summary.get("only_in_second"):
        yield (
            f"Not compared: {summary['only_in_first']} images that only the first set has, "
            f"and {summary['only_in_second']} that only the second has."
        )
    if "only_in_first" in summary and not summary["measurements"]:
        yield "To compare measurements too, give a --recipe or --model that declares some."
    if summary["accepted_points"]:
        yield f"Not scored: {summary['accepted_points']} points that are accepted suggestions of a model."
    if summary["statuses"]:
        yield "Status: " + ", ".join(f"{count} {status}" for status, count in summary["statuses"].items())
    if summary["inside_radius"] is not None:
        yield f"Labels inside the point's 90% radius: {summary['inside_radius']:.1%}"


def _outlines(summary: Summary) -> Iterator[str]:
    unit = summary["unit"]
    rows = [
        [
            each["name"],
            *(str(each[key]) for key in ("count", "failed")),
            *(_number(each[key], 3) for key in ("dice", "median_dice", "least_dice")),
            *(_number(each[key], 2) for key in ("surface_distance", "surface_distance_95")),
        ]
        for each in summary["outlines"]
    ]
    if rows:
        distances = [f"surface distance, {unit}", f"95% distance, {unit}"]
        yield from _table(["Outline", "count", "not found", "mean Dice", "median", "least", *distances], rows)


def _errors(summary: Summary) -> Iterator[str]:
    unit = summary["unit"]
    rows = {f"point to point, {unit}": summary["point_error"]}
    if len(summary["statuses"]) > 1:
        rows |= {f"  with status {status}": figures for status, figures in summary["by_status"].items()}
    rows[f"point to curve, {unit}"] = summary["curve_error"]
    rows[f"image mean, {unit}"] = summary["image_error"]
    cells = [[name, *_spread(figures)] for name, figures in rows.items() if figures]
    if summary["relative_image_error"]:
        cells.append(
            [f"image mean, % of {summary['reference']}", *_spread(summary["relative_image_error"], 100)]
        )
    yield from _table(["Error", "mean", "median", "90%", "max"], cells)
    if summary["point_error"]["failed"]:
        yield "* Of those found. Every other figure counts what was not found as a failure."


def _success(summary: Summary) -> Iterator[str]:
    rows = [
        (f"points within {limit} {summary['unit']}", share)
        for limit, share in summary["point_error"]["within"].items()
    ]
    if relative := summary["relative_image_error"]:
        rows += [
            (f"images within {float(limit):.0%} of {summary['reference']}", share)
            for limit, share in relative["within"].items()
        ]
    bars = [f"  |{'#' * int(share * _BAR_LENGTH):{_BAR_LENGTH}}|" for _, share in rows]
    lines = _table(["Success", ""], [[name, f"{share:.1%}"] for name, share in rows])
    yield from map(str.__add__, lines, ["", *bars])


def _points(summary: Summary) -> Iterator[str]:
    by_part = summary["parts"] and len(summary["points"]) > _MOST_POINTS_LISTED
    if summary["outlines"] and not by_part and len(summary["points"]) > _MOST_POINTS_LISTED:
        return
    limit = _main_limit(summary["point_error"])
    yield from _table(
        ["Part" if by_part else "Point", "mean", "median", "90%", "max", f"within {limit} {summary['unit']}"],
        [
            [each["name"], *_spread(each), f"{each['within'][limit]:.1%}"]
            for each in summary["parts" if by_part else "points"]
        ],
    )


def _measurements(summary: Summary) -> Iterator[str]:
    keys = ("bias", "lower_limit", "upper_limit", "mean_absolute_error")
    rows = [
        [
            each["name"],
            each["unit"],
            str(each["pairs"]),
            str(each["missed"]),
            *(_number(each[key], 3 if each["unit"] == "ratio" else 2) for key in keys),
            *(_number(each[key], 3) for key in ("icc", "icc_low", "icc_high")),
        ]
        for each in summary["measurements"]
    ]
    if rows:
        headings = ["Measurement", "unit", "pairs", "missed", "bias", "95% from", "to", "mean abs", "ICC"]
        yield from _table([*headings, "95% from", "to"], rows)


def _worst(summary: Summary) -> Iterator[str]:
    rows = [
        [
            f"{each['image']} {each['object']}".strip(),
            *("failed" if each["failed"] else _number(each[key], 2) for key in ("error", "max")),
            each["status"],
        ]
        for each in summary["worst_images"]
    ]
    yield from _table(["Worst images", "mean", "max", "status" if summary["statuses"] else ""], rows)


def _main_limit(figures: Summary) -> str:
    return list(figures["within"])[1]


def _spread(figures: Summary, factor: float = 1) -> list[str]:
    values = (figures[key] for key in ("mean_found", "median", "p90", "max"))
    cells = ["failed" if value is None else f"{value * factor:.2f}" for value in values]
    cells[0] = "*" * bool(figures["failed"] and figures["mean_found"] is not None) + cells[0]
    return cells


def _number(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:z.{decimals}f}"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for first, *others in (headings, *rows):
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
