"""What a reader may choose in place of a computed result: a Cobb angle's end vertebrae, or a grade.

A choice is kept as text, under the value's name: "T5 to T12" for `cobb_main`, or "2" for `L1.grade`.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np

from shapevote.core.measures import Step

CHOSEN = "chosen by the reader"


def pair_name(first: str, second: str) -> str:
    return f"{first} to {second}"


def top_grade(step: Step) -> int:
    measure = step.measure
    return len(measure.at_least + measure.over + measure.at_most + measure.under)


@lru_cache(maxsize=256)
def options(step: Step, parts: tuple[str, ...]) -> tuple[str, ...]:
    """What may be chosen for a step. Pairs of parts come in the order in which a sheet numbers them."""
    if step.operation == "greatest_angle":
        return tuple(pair_name(*pair) for pair in combinations(parts, 2))
    return tuple(map(str, range(top_grade(step) + 1))) if step.operation == "grade" else ()


def chosen_options(
    steps: Sequence[Step], parts: tuple[str, ...], choices: Sequence[Mapping[str, str]], versions: int = 1
) -> dict[Step, np.ndarray]:
    """For each step that has any choice, the option's number for each version of each object, or -1."""
    names, chosen = set().union(*choices), {}
    for step in steps if names else ():
        if step.name in names:
            numbers = {option: number for number, option in enumerate(options(step, parts))}
            chosen[step] = np.repeat([numbers.get(each.get(step.name, ""), -1) for each in choices], versions)
    return chosen


def shifted_choices(choices: Mapping[str, str], parts: Sequence[str], by: int) -> dict[str, str]:
    """The same choices of the same bones, once each part has taken the name `by` places later."""
    later = {part: parts[n + by] for n, part in enumerate(parts) if 0 <= n + by < len(parts)}
    pairs = {
        pair_name(a, b): pair_name(later[a], later[b]) if a in later and b in later else ""
        for a, b in combinations(parts, 2)
    }
    shifted = dict.fromkeys(choices, "")
    for name, choice in choices.items():
        part = next((part for part in parts if name.startswith(f"{part}.")), None)
        if part is None:
            shifted[name] = pairs.get(choice, choice)
        elif part in later:
            shifted[later[part] + name.removeprefix(part)] = choice
    return shifted
