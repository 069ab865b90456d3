from types import SimpleNamespace

import numpy as np
import pytest

from shapevote import Cancelled, Dataset, Example, Image, Recipe, ShapevoteError
from shapevote.analysis.cross_validation import cross_validate


def dataset(people):
    """Two images of each person, whose number is the one pixel."""
    return Dataset(
        tuple(
            Example(f"{n}-{view}.png", np.zeros((1, 2)), lambda n=n: Image(np.full((1, 1), n, np.uint8)))
            for n in range(people)
            for view in "ab"
        )
    )


@pytest.fixture
def memoriser(monkeypatch):
    """Replaces training by a model that is right on the people it has seen, and 5 pixels off on others."""

    def train(examples, recipe, *, progress, **options):
        seen = {each.load().pixels[0, 0] for each in examples}
        progress(1, 2, "Training")

        def locate_objects(image, every):
            points = np.array([[0.0 if image.pixels[0, 0] in seen else 5.0, 0]])
            return [
                SimpleNamespace(
                    sure=None,
                    mirrored=False,
                    message="",
                    read_as="",
                    points=points,
                    radius=np.ones(1),
                    status="ok",
                    score=1,
                    object="",
                )
            ]

        return SimpleNamespace(recipe=recipe, locate_objects=locate_objects)

    monkeypatch.setattr("shapevote.training.train.train", train)


def test_a_person_is_never_on_both_sides_of_a_fold(memoriser):
    reports = []
    recipe = Recipe(points=("a",), person_pattern=r"^(\d+)-")
    result = cross_validate(dataset(9), recipe, 3, progress=lambda *report: reports.append(report))
    assert result.names == [each.name for each in dataset(9)]
    assert (result.errors == 5).all()
    assert result.summary()["people"] == 9
    done, totals, _ = zip(*reports, strict=True)
    assert list(done) == sorted(done)
    assert set(totals) == {done[-1]}
    assert (cross_validate(dataset(9), Recipe(points=("a",)), 3).errors == 0).any()


def test_it_can_be_cancelled(memoriser):
    def cancel(*report):
        raise Cancelled

    with pytest.raises(Cancelled):
        cross_validate(dataset(9), Recipe(points=("a",)), progress=cancel)


@pytest.mark.parametrize(
    ("folds", "cause"), [(1, "at least 2"), (7, "need 7 people"), (2, "leave 3 examples")]
)
def test_folds_that_cannot_work_are_refused(folds, cause):
    with pytest.raises(ShapevoteError, match=cause):
        cross_validate(dataset(3), folds=folds)
