"""The tables, figures and page of a shape analysis."""

import base64
import re
from collections import Counter
from io import BytesIO
from pathlib import Path

import numpy as np

from shapevote import __version__
from shapevote.analysis.morphometry import PERMUTATIONS, ShapeStatistics
from shapevote.io.atomic import check_replaceable, write_file
from shapevote.io.table import write_numbers, write_table
from shapevote.report.figures import save_figure
from shapevote.report.pages import render_page
from shapevote.report.shape_figures import shape_figures

_TITLE = "shapevote shape statistics"
_HEADERS = {
    "scores.csv": r"image,object,centroid_size(,pc\d+)+",
    "aligned.csv": "image,object,point,name,x,y",
    "objects.csv": "image,object,group,distance,outlier,mirrored,size_unit,status,review,left_out",
    "components.csv": "component,variance,share",
    "tests.csv": "of,groups,people,explained,p_value",
}
_FIGURES = [
    f"{name}.{suffix}" for name in ("modes", "scree", "scatter", "groups") for suffix in ("pdf", "png")
]
_SCREEN_DPI = 130
_MOST_OUTLIERS = 20


def describe_shapes(statistics: ShapeStatistics) -> str:
    """Say the main results in a few sentences."""
    first, doubtful = statistics.shares[:3], sum(each.status == "review" for each in statistics.objects)
    counts = {
        "left out": len(statistics.left_out),
        "still to review": doubtful,
        "far from the mean": statistics.outliers.sum(),
    }
    sentences = [
        f"{len(statistics.objects):,} shapes" + "".join(f", {n:,} {what}" for what, n in counts.items() if n),
        f"The first {len(first)} components explain {first.sum():.0%} of their variation",
        *(
            f"Difference in {each.of} between the groups: P = {each.p_value:.3f}"
            for each in statistics.tests[:2]
        ),
    ]
    return ". ".join(sentences) + "."


def check_shape_folder(folder: Path) -> None:
    """Refuse to replace anything but the files of an earlier analysis."""

    def is_ours(path: Path) -> bool:
        if path.name not in _HEADERS:
            return _TITLE.encode() in path.read_bytes()
        with path.open(encoding="utf-8", errors="replace") as file:
            return bool(re.fullmatch(_HEADERS[path.name], file.readline().strip()))

    for name in (*_HEADERS, *_FIGURES, "report.html"):
        check_replaceable(folder / name, "earlier result of `shape`", is_ours)


def write_shape_report(folder: Path, statistics: ShapeStatistics) -> None:
    check_shape_folder(folder)
    _write_tables(folder, statistics)
    for name in _FIGURES:  # An earlier analysis may have had groups.
        (folder / name).unlink(missing_ok=True)
    pictures = {}
    for name, figure in shape_figures(statistics):
        save_figure(figure, [folder / f"{name}.pdf", folder / f"{name}.png"], _TITLE)
        figure.savefig(picture := BytesIO(), dpi=_SCREEN_DPI)
        pictures[name] = base64.b64encode(picture.getvalue()).decode()
    farthest = np.argsort(-statistics.distances)[: min(statistics.outliers.sum(), _MOST_OUTLIERS)]
    page = render_page(
        "shape_report.html.jinja",
        {},
        title=_TITLE,
        statistics=statistics,
        tests=[each._asdict() for each in statistics.tests],
        pictures=pictures,
        farthest=farthest.tolist(),
        left_out=Counter(reason for _, reason in statistics.left_out),
        doubtful=sum(each.status == "review" for each in statistics.objects),
        group_sizes=Counter(statistics.groups.tolist()),
        permutations=PERMUTATIONS,
        version=__version__,
    )
    write_file(folder / "report.html", page.encode())


def _write_tables(folder: Path, statistics: ShapeStatistics) -> None:
    columns = {name: header.split(",") for name, header in _HEADERS.items()}
    keys = [(each.image, each.object) for each in statistics.objects]
    components = [f"pc{number + 1}" for number in range(len(statistics.variances))]
    scores = np.column_stack([statistics.sizes, statistics.scores])[:, None]
    write_numbers(
        folder / "scores.csv", ["image", "object", "centroid_size", *components], keys, [()], scores
    )
    points = list(zip(statistics.points.tolist(), statistics.point_names, strict=True))
    write_numbers(folder / "aligned.csv", columns["aligned.csv"], keys, points, statistics.aligned)
    spread = np.column_stack([statistics.variances, statistics.shares])[:, None]
    write_numbers(
        folder / "components.csv", columns["components.csv"], [(name,) for name in components], [()], spread
    )
    facts = zip(
        statistics.groups, statistics.distances, statistics.outliers, statistics.mirrored, strict=True
    )
    used = [
        (each, (*own, statistics.size_unit), "") for each, own in zip(statistics.objects, facts, strict=True)
    ]
    unused = [(each, (None,) * 5, reason) for each, reason in statistics.left_out]
    rows = (
        (each.image, each.object, *own, each.status, each.review, reason)
        for each, own, reason in (*used, *unused)
    )
    write_table(folder / "objects.csv", columns["objects.csv"], rows)
    tests = ((each.of, "; ".join(each.groups), *each[2:]) for each in statistics.tests)
    write_table(folder / "tests.csv", columns["tests.csv"], tests)
