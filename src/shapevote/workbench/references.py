"""Following a name through a recipe's measures, when a point, a curve or a measure is renamed or removed."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from shapevote.core.measures import Measure

_NAMING_KEYS = ("towards", "before", "after", "grade")
_THRESHOLD_KEYS = ("at_least", "over", "at_most", "under")


def _naming(measure: Measure) -> dict[str, Any]:
    """The keys that refer to other things, with what they hold."""
    return {
        key: held
        for key, held in msgspec.structs.asdict(measure).items()
        if held not in (None, "", ()) and key not in _THRESHOLD_KEYS
        if isinstance(held, tuple) or key in _NAMING_KEYS
    }


def references(measure: Measure) -> tuple:
    return tuple(
        each for held in _naming(measure).values() for each in (held if isinstance(held, tuple) else [held])
    )


def with_name(measure: Measure, old: str, new: str) -> Measure:
    def swap(held: Any) -> Any:
        return tuple(map(swap, held)) if isinstance(held, tuple) else new if held == old else held

    changes = {key: swap(held) for key, held in _naming(measure).items()}
    return msgspec.structs.replace(measure, name=swap(measure.name), **changes)


def without(measures: Sequence[Measure], names: Iterable[str]) -> tuple[Measure, ...]:
    """The measures that need none of these names, whether directly or through another measure."""
    gone = set(names)
    for measure in measures:
        if not gone.isdisjoint(references(measure)):
            gone.add(measure.name)
    return tuple(each for each in measures if each.name not in gone)
