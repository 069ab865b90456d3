"""What a run came to, gathered in a fixed amount of memory."""

import re
from bisect import insort
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from shapevote.core.landmarks import REVIEWS, STATUSES, Landmarks
from shapevote.report.run_report import Cause, Doubtful

_NAMED_ERRORS = 20
_MOST_CAUSES = 30
_ROWS_PER_CAUSE = 10
_MOST_DOUBTFUL = 100
_DOUBT = {"not_found": 0, "review": 1, "ok": 2, "error": 3}
_NUMBER = re.compile(r"(?<![\w(,.-])(?<!JPEG )\d+([.,]\d+)*\b")


def doubt_order(status: str, score: float | None) -> tuple[int, float]:
    """Sorts the most doubtful first. Errors come last, as they have nothing to look at."""
    return _DOUBT[status], score or 0.0


@dataclass
class Summary:
    """The whole of an output folder's tables, including what earlier runs did.

    Attributes
    ----------
    statuses : the number of rows of images.csv with each status
    reviews : the number of those rows with each `review`
    errors : (image, cause) for the first few errors
    error_count : the `error` rows, and the files whose DICOM results could not be written
    skipped : the number of files skipped for each reason
    read_now : the files that this call read; the rest were done already
    left_out : the files of an earlier call that were not among this one's, and so are not in the tables
    problems : one line for each damaged label file
    earlier_model : whether the run went on with its own copy of a bundled model that has since been replaced
    """

    output: Path
    statuses: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    reviews: dict[str, int] = field(default_factory=lambda: dict.fromkeys(REVIEWS, 0))
    errors: list[tuple[str, str]] = field(default_factory=list)
    error_count: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    images: int = 0
    duplicates: int = 0
    read_now: int = 0
    left_out: int = 0
    problems: list[str] = field(default_factory=list)
    earlier_model: bool = False
    causes: dict[str, Cause] = field(default_factory=dict, repr=False)
    doubtful: list[Doubtful] = field(default_factory=list, repr=False)
    _last_image: str = field(default="", repr=False)

    def add(self, found: Landmarks) -> None:
        """Count the next row of images.csv."""
        image = found.image
        self.statuses[found.status] += 1
        self.reviews[found.review] += 1
        row = sum(self.statuses.values()) + 1  # as a spreadsheet numbers it, below the header
        if image != self._last_image:
            self._last_image = image
            self.images += 1
            self.duplicates += bool(found.duplicate_of)
        if found.status == "error":
            self.add_error(image, found.message)
            self._count_cause(found.message, row)
        elif not (found.duplicate_of or found.finished):
            entry = Doubtful(
                row, found.object, found.status, found.score if found.score > 0 else 0.0, found.message, image
            )
            insort(self.doubtful, entry, key=lambda each: doubt_order(each.status, each.score))
            del self.doubtful[_MOST_DOUBTFUL:]

    def add_error(self, image: str, cause: str) -> None:
        self.error_count += 1
        if len(self.errors) < _NAMED_ERRORS:
            self.errors.append((image, cause))

    def describe(self) -> str:
        """Say it in one line."""
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items() if count)
        parts = [f"{_counted(self.images, 'image')}: {counts}" if self.images else "No images found"]
        if reviews := [
            f"{n:,} {review}" for review, n in self.reviews.items() if n and review != "unreviewed"
        ]:
            parts.append(f"{', '.join(reviews)} by a person")
        if self.earlier_model:
            parts.append("continued with the earlier version of the model that this folder began with")
        if self.duplicates:
            parts.append(f"{_counted(self.duplicates, 'duplicate')} marked")
        if self.skipped:
            parts.append(f"{_counted(self.skipped.total(), 'file')} skipped")
        if self.left_out:
            parts.append(
                f"{_counted(self.left_out, 'file')} of an earlier run left out, being no longer given"
            )
        return "; ".join(parts) + "."

    def _count_cause(self, message: str, row: int) -> None:
        kind = _NUMBER.sub("N", message)  # Files cut at different lengths share a cause.
        if kind not in self.causes and len(self.causes) >= _MOST_CAUSES:
            kind = message = "other causes"
        cause = self.causes.setdefault(kind, Cause(message))
        cause.count += 1
        if cause.text != message:
            cause.text = kind
        if len(cause.rows) < _ROWS_PER_CAUSE:
            cause.rows.append(row)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
