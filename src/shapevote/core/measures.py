"""The measurements that a recipe can declare."""

from collections.abc import Sequence

import msgspec


class Measure(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str


def check_measures(measures: Sequence[Measure], points: Sequence[str], parts: Sequence[str]) -> None:
    """Raise ValueError, naming the key, where a measure cannot be computed."""
