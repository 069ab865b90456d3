"""Choosing DICOM files by their headers."""

from collections.abc import Iterable, MutableSequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from shapevote.core.errors import ShapevoteError

Filters = tuple[tuple[str, tuple[str, ...]], ...]


def parse_filters(texts: Iterable[str]) -> Filters:
    """Gather ``KEYWORD=PATTERN`` texts by keyword, in an order that does not depend on the one given."""
    patterns: dict[str, set[str]] = {}
    for text in texts:
        keyword, equals, pattern = text.partition("=")
        if not equals:
            raise ShapevoteError(f"the filter {text!r} should be KEYWORD=PATTERN, such as Modality=DX")
        # A comma may part alternatives, or belong to a description.
        alternatives = {pattern, *filter(str.strip, pattern.split(","))}
        patterns.setdefault(_known(keyword.strip()), set()).update(
            each.strip().casefold().replace("[", "[[]") for each in alternatives
        )
    return tuple(sorted((keyword, tuple(sorted(each))) for keyword, each in patterns.items()))


def mismatch(header: Any, filters: Filters) -> str | None:
    """Say why a pydicom header (None for another format) fails the filters, without quoting from it."""
    if header is None:
        return "is not DICOM, so it passes no filter"
    for keyword, patterns in filters:
        value = header.get(keyword, header.file_meta.get(keyword))
        values = value if isinstance(value, MutableSequence) else [value]
        texts = ["" if each is None else str(each).strip().casefold() for each in values]
        if not any(fnmatchcase(text, pattern) for text in (*texts, "\\".join(texts)) for pattern in patterns):
            return f"does not pass the filter on {keyword}"
    return None


def _known(keyword: str) -> str:
    from pydicom.datadict import keyword_dict

    spellings = {each.casefold(): each for each in keyword_dict if each}
    if keyword.casefold() in spellings:
        return spellings[keyword.casefold()]
    hints = [
        f"; did you mean {spellings[each]}?" for each in get_close_matches(keyword.casefold(), spellings, 1)
    ]
    raise ShapevoteError(f"the filter names {keyword!r}, which is no DICOM keyword{''.join(hints)}")
