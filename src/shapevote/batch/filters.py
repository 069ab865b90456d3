"""Choosing DICOM files by their headers, and the keywords to copy from those."""

from collections.abc import Iterable, MutableSequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

from shapevote.core.errors import ShapevoteError

Filters = tuple[tuple[str, tuple[str, ...]], ...]
_NOT_TEXT = ("SQ", "OB", "OW", "OF", "OD", "OL", "OV", "UN", "NONE")


def parse_filters(texts: Iterable[str]) -> Filters:
    """Gather ``KEYWORD=PATTERN`` texts by keyword, in an order that does not depend on the one given."""
    patterns: dict[str, set[str]] = {}
    for text in texts:
        keyword, equals, pattern = text.partition("=")
        if not equals:
            raise ShapevoteError(f"the filter {text!r} should be KEYWORD=PATTERN, such as Modality=DX")
        # A comma may part alternatives, or belong to a description.
        alternatives = {pattern, *filter(str.strip, pattern.split(","))}
        patterns.setdefault(_known(keyword.strip(), "the filter"), set()).update(
            each.strip().casefold().replace("[", "[[]") for each in alternatives
        )
    return tuple(sorted((keyword, tuple(sorted(each))) for keyword, each in patterns.items()))


def mismatch(header: Any, filters: Filters) -> str | None:
    """Say why a pydicom header (None for another format) fails the filters, without quoting from it."""
    if header is None:
        return "is not DICOM, so it passes no filter"
    for keyword, patterns in filters:
        texts = [text.casefold() for text in header_texts(header, keyword)]
        if not any(fnmatchcase(text, pattern) for text in (*texts, "\\".join(texts)) for pattern in patterns):
            return f"does not pass the filter on {keyword}"
    return None


def parse_tags(texts: Iterable[str]) -> tuple[str, ...]:
    """The keywords in texts such as ``Modality,StudyDate``, each once and as the standard spells it."""
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    keywords = tuple(dict.fromkeys(_known(name, "--tags") for name in names))
    for keyword in keywords:
        from pydicom.datadict import dictionary_VR

        if any(kind in dictionary_VR(keyword) for kind in _NOT_TEXT):
            raise ShapevoteError(
                f"--tags names {keyword}, which is a sequence or binary, and fits in no cell"
            )
    return keywords


def header_texts(header: Any, keyword: str) -> list[str]:
    """Each of an element's values as text."""
    value = header.get(keyword, header.file_meta.get(keyword))
    values = value if isinstance(value, MutableSequence) else [value]
    return ["" if each is None else str(each).strip() for each in values]


def _known(keyword: str, option: str) -> str:
    from pydicom.datadict import keyword_dict

    spellings = {each.casefold(): each for each in keyword_dict if each}
    if keyword.casefold() in spellings:
        return spellings[keyword.casefold()]
    hints = [
        f"; did you mean {spellings[each]}?" for each in get_close_matches(keyword.casefold(), spellings, 1)
    ]
    raise ShapevoteError(f"{option} names {keyword!r}, which is no DICOM keyword{''.join(hints)}")
