import numpy as np
import pytest

from shapevote import Recipe, ShapevoteError
from shapevote.core.recipe import Event
from shapevote.video.events import DipFinder

BLINK = Event("blink", "eye_opening", 0.65, 0.5)


def numbers(values, rate_hz=30):
    finder = DipFinder(BLINK)
    dips = [finder.add(frame / rate_hz, value) for frame, value in enumerate(values)]
    return [dip.number if dip else 0 for dip in dips]


@pytest.mark.parametrize("usual", [0.05, 0.12])
def test_brief_falls_are_counted_against_the_objects_own_usual_value(usual):
    values = np.full(100, usual)
    values[20:24] = np.array([0.5, 0.2, 0.7, 0.6]) * usual
    values[60:62] = 0
    assert numbers(values) == [0] * 20 + [1] * 4 + [0] * 36 + [2] * 2 + [0] * 38


def test_long_or_unfinished_falls_and_missing_values_are_no_events():
    assert not any(numbers([1] * 60 + [0.1] * 30 + [1] * 60 + [np.nan] * 3 + [1] * 5 + [0.1] * 3))


def test_a_fall_that_only_grazes_the_limit_is_no_event():
    assert not any(numbers([1] * 30 + [0.6, 0.5, 0.6] + [1] * 30))


def test_an_event_must_watch_a_reported_measure():
    with pytest.raises(ShapevoteError, match=r"events\[0\].measure"):
        Recipe(points=("a", "b"), events=(BLINK,))
