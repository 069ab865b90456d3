"""Labels outside their images' coordinates, and other faults that must not train a model in silence."""

from dataclasses import replace

import numpy as np
import pytest
from engine_samples import dataset_of, error_px, knees, relabelled, small_recipe, unseen_knee

import shapevote
from shapevote import Dataset, Image, ShapevoteError, run_training, train
from shapevote.training.label_frame import Thumbnail, likely_mistake

SIZE = np.array([256, 320])
MISTAKES = {
    "from the bottom": lambda points, size: points * (1, -1) + (0, size[1]),
    "percentages": lambda points, size: 100 * points / size,
    "0.5 times": lambda points, size: points / 2,
    "3.2 times": lambda points, size: points * 3.2,
    "EXIF": lambda points, size: np.column_stack([size[1] - points[:, 1], points[:, 0]]),
    "exchanged": lambda points, size: points[:, ::-1],
}


def mistake_in(dataset, numbers=slice(None), change=lambda points, size: points):
    images = [each.load() for each in dataset]
    pairs = zip(images, dataset, strict=True)
    return likely_mistake(
        [
            Thumbnail.of(image, change(each.points[numbers], np.array(image.pixels.shape[::-1])))
            for image, each in pairs
        ]
    )


@pytest.mark.parametrize("cause", MISTAKES)
def test_labels_in_another_frame_are_refused_with_the_likely_cause(cause):
    with pytest.raises(ShapevoteError, match=f"do not fit the images: .*{cause}"):
        train(relabelled(knees(), lambda _, points: MISTAKES[cause](points, SIZE)), small_recipe())


@pytest.mark.parametrize("name", ["ceph", "hand", "chest"])
def test_real_films(shared_data, name):
    examples = shapevote.read_dataset(shared_data / name / "train").examples[:12]
    films = dataset_of([(each.load(), each.points) for each in examples])
    assert not any(mistake_in(films, numbers) for numbers in (slice(None), [0], [9], [3, 4], slice(10, 16)))
    for cause in ("from the bottom", "percentages"):
        assert cause in mistake_in(films, change=MISTAKES[cause])
    assert "times the size" in mistake_in(films, change=MISTAKES["0.5 times"])


def test_repeated_zeros_are_missing_points():
    def unlabelled(number, points):
        points[[3, 9]] *= number % 2
        return points

    model, suspects = run_training(relabelled(knees(), unlabelled), small_recipe())
    assert [each.points for each in suspects if each.kind == "missing"] == [(3, 9)] * 8
    image, points = unseen_knee()
    assert error_px(model.locate(image), points) < 2


def test_identical_images_are_one_person():
    films = [(each.load(), each.points) for each in knees().examples[:4]]
    copies = [(Image(image.pixels.copy()), points) for image, points in 3 * films]
    model = train(dataset_of(copies), small_recipe())
    assert model.summary["people"] == 4 and model.locate(films[0][0]).status == "review"


@pytest.mark.parametrize("fault", ["swapped", "mirrored"])
def test_a_plain_fault_is_left_out_and_listed(fault):
    def spoil(number, points):
        if number == 5 and fault == "swapped":
            points[[0, 9]] = points[[9, 0]]
        elif number == 5:
            points[:, 0] = SIZE[0] - 1 - points[:, 0]
        return points

    model, suspects = run_training(relabelled(knees(), spoil))
    assert model.summary["examples"] == 15
    assert suspects[0][:3] == ("film-5.png", "", fault) and "left out" in suspects[0].message


def test_an_unfinished_set_of_mirror_pairs_is_refused():
    square = np.array([[80, 100], [170, 100], [125, 150], [90, 200], [160, 200.0]])
    dataset = relabelled(
        knees(), lambda number, _: square + np.random.default_rng(number).normal(0, 2, (5, 2))
    )
    with pytest.raises(ShapevoteError, match=r"`mirror_pairs` leaves out .*: 3, 4"):
        train(dataset, small_recipe(mirror_pairs=((0, 1),)))


@pytest.mark.parametrize("count", [2, 5, 12])
def test_points_that_all_coincide_get_an_error(count):
    with pytest.raises(ShapevoteError, match="no distinct points"):
        train(relabelled(knees(), lambda _, points: points[[1] * count]))


def test_accepted_suggestions_neither_state_the_error_nor_narrow_the_radii():
    """A person's labels are noisy here, and the accepted ones are exact, as a model's own nearly are."""
    rng = np.random.default_rng(0)
    noisy = relabelled(
        knees(), lambda number, points: points + rng.normal(0, 2.0, points.shape) * (number < 6)
    )
    marked = Dataset(
        tuple(replace(each, accepted=np.full(12, number >= 6)) for number, each in enumerate(noisy))
    )
    honest, flattered = (train(each, small_recipe()) for each in (marked, noisy))
    assert honest.summary["searches"] == 6
    assert honest.summary["held_out_error_px"] > 1.2 * flattered.summary["held_out_error_px"]
    assert honest.locate(unseen_knee()[0]).radius.mean() > flattered.locate(unseen_knee()[0]).radius.mean()
