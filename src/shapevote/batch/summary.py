"""What a run came to, gathered in a fixed amount of memory."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.batch.data_frames import read_frame
from shapevote.core.landmarks import REVIEWS, STATUSES, Landmarks

if TYPE_CHECKING:
    import pandas

_NAMED_ERRORS = 20
_DOUBT = {"not_found": 0, "review": 1, "ok": 2, "error": 3}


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
    is_shard: bool = False
    _last_image: str = field(default="", repr=False)

    def add(self, found: Landmarks) -> None:
        """Count the next row of images.csv."""
        image = found.image
        self.statuses[found.status] += 1
        self.reviews[found.review] += 1
        if image != self._last_image:
            self._last_image = image
            self.images += 1
            self.duplicates += bool(found.duplicate_of)
        if found.status == "error":
            self.add_error(image, found.message)

    @property
    def failed(self) -> bool:
        """Whether there was an error, or no image at all. One shard of many may well be empty."""
        return bool(self.error_count or not (self.images or self.is_shard))

    def table(self, name: str = "measurements") -> "pandas.DataFrame":
        """One of the run's tables; see `Results.table`."""
        return read_frame(self.output, name)

    def add_error(self, image: str, cause: str) -> None:
        self.error_count += 1
        if len(self.errors) < _NAMED_ERRORS:
            self.errors.append((image, cause))

    def describe(self) -> str:
        """Say it in one line."""
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.items() if count)
        nothing = "No images fell to this shard" if self.is_shard else "No images found"
        parts = [f"{_counted(self.images, 'image')}: {counts}" if self.images else nothing]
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


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
