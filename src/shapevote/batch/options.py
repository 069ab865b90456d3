"""What a run was asked to do. Its folder keeps this, so that `merge` can write the same tables."""

import re

import msgspec

from shapevote.batch.filters import Filters
from shapevote.core.errors import ShapevoteError

MAX_SHARDS = 100_000


class Options(msgspec.Struct, frozen=True):
    """Under a key there are no `paths`, and `filters` has no patterns, since either may name a patient.

    Attributes
    ----------
    columns : the headings that the list of files adds to the tables
    shard : (I, N), where I counts from 1
    """

    paths: tuple[str, ...] = ()
    files_from: str | None = None
    every: bool = False
    spacing_mm: float | None = None
    filters: Filters = ()
    tags: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    overlays: bool = False
    masks: bool = False
    labelme: bool = False
    wide: bool = False
    corrections: bool = True
    keyed: bool = False
    shard: tuple[int, int] | None = None


def parse_shard(shard: str | tuple[int, int]) -> tuple[int, int]:
    text = "/".join(map(str, shard)) if isinstance(shard, tuple | list) else str(shard)
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not (match and 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS):
        raise ShapevoteError(
            f"the shard {text!r} should be I/N, such as 1/10, with I from 1 to N and N at most {MAX_SHARDS:,}"
        )
    return int(match[1]), int(match[2])
