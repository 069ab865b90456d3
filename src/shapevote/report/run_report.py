"""A run's report: one HTML file that loads nothing, and names images only by their row numbers."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from shapevote import __version__
from shapevote.core.recipe import Recipe
from shapevote.report.histogram import Histogram

_MOST_PICTURES = 24
_PICTURE_SIDE_PX = 560
_MOST_HISTOGRAMS = 300


@dataclass
class Cause:
    """One cause of errors, with the first few rows that have it."""

    text: str
    count: int = 0
    rows: list[int] = field(default_factory=list)


class Doubtful(NamedTuple):
    """A row of images.csv. `image` serves to find its overlay, and is never shown."""

    row: int
    object: str
    status: str
    score: float
    message: str
    image: str


@dataclass(frozen=True)
class RunReport:
    """What the report shows. It has pictures only if `overlay_of` is given."""

    recipe: Recipe
    model_digest: str
    filter_keywords: Sequence[str]
    images: int
    duplicates: int
    statuses: Mapping[str, int]
    reviews: Mapping[str, int]
    causes: Sequence[Cause]
    skipped: Mapping[str, int]
    histograms: Sequence[Histogram]
    doubtful: Sequence[Doubtful]
    overlay_of: Callable[[str], Path] | None = None


@cache
def report_template() -> jinja2.Template:
    """Compiled once. A caller with time on its hands may ask for it early."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shapevote.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(thousands="{:,}".format, short=_short)
    return environment.get_template("run_report.html.jinja")


def write_report(path: Path, report: RunReport) -> None:
    """Write the page to a path that comes from `atomic_path`."""
    pictures = []
    if report.overlay_of:
        pictures = [(row, _picture(report.overlay_of(row.image))) for row in report.doubtful[:_MOST_PICTURES]]
    page = report_template().render(
        vars(report), pictures=pictures, version=__version__, most_histograms=_MOST_HISTOGRAMS
    )
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _short(value: float) -> str:
    return np.format_float_positional(value, precision=5, fractional=False, trim="-")


def _picture(overlay: Path) -> str | None:
    """A smaller copy as a data address, or None if the overlay has been deleted or damaged."""
    try:
        picture = cv2.imdecode(np.fromfile(overlay, np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        return None
    if picture is None:
        return None
    scale = min(_PICTURE_SIDE_PX / max(picture.shape), 1.0)
    size = [max(round(side * scale), 1) for side in picture.shape[1::-1]]
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].tobytes()
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
