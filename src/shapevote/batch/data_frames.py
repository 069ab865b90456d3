"""A run's tables as pandas DataFrames."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.batch.store import open_store
from shapevote.core.errors import ShapevoteError
from shapevote.io.reading import naming
from shapevote.io.table import unescape

if TYPE_CHECKING:
    import pandas

_TABLES = ("measurements", "images", "landmarks", "skipped")
_TRUTHS = ("mirrored", "sure")
_TEXTS = (
    *("image", "object", "name", "origin", "review", "status", "spacing_source", "message", "duplicate_of"),
    *("reader", "rejection", "read_as", "measure", "unit", "note", "length_unit", "file", "reason"),
)


def read_frame(folder: Path, name: str) -> "pandas.DataFrame":
    """Ids and tags stay text, so that 007 keeps its zeros and a participant called NA is not missing."""
    import pandas

    if name not in _TABLES:
        raise ShapevoteError(f"there is no table {name!r}; choose one of {', '.join(_TABLES)}")
    with open_store(folder) as store:
        texts = {*_TEXTS, *store.columns}
    path = folder / f"{name}.csv"
    with naming(path, third_party=True):
        headings = {each: unescape(each) for each in pandas.read_csv(path, nrows=0).columns}
        words = [each for each, own in headings.items() if own in texts or own.endswith((".note", ".status"))]
        kinds = dict.fromkeys(words, "str") | dict.fromkeys(_TRUTHS, "boolean")
        frame = pandas.read_csv(
            path,
            dtype=kinds,
            keep_default_na=False,
            na_values={each: [""] for each in headings if each not in words},
        )
    for column in words:
        escaped = frame[column].str.startswith("'")
        frame.loc[escaped, column] = frame.loc[escaped, column].map(unescape)
    return frame.rename(columns=headings)
