"""Paired anatomy, on films made of an object and the mirror image of another."""

import cv2
import numpy as np
import pytest
from engine_samples import error_px, knees, mirrored, side_by_side, small_recipe, unseen_knee

import shapevote
from shapevote import Image
from shapevote.io.landmarks import Landmarks, write_landmarks


def paired_dataset(folder, films, labelled):
    """Write each film beside the next one's mirror image, with labels for the sides `labelled(number)`."""
    for number, film in enumerate(films):
        image, *sides = side_by_side(film, mirrored(*films[number - 1]))
        cv2.imwrite(str(folder / f"{number}.png"), image.pixels)
        for letter, points in zip("LR", sides, strict=True):
            if letter in labelled(number):
                write_landmarks(folder / f"{number}_{letter}.pts", [Landmarks("", points)])
    return shapevote.read_dataset(folder)


@pytest.mark.parametrize(
    ("labelled", "recipe"),
    [
        (lambda number: ("L", "R", "LR")[number % 3], small_recipe(detector=None)),
        (lambda number: "L", small_recipe(paired=True)),
        (lambda number: "R", small_recipe(paired=True)),
    ],
    ids=["either side, undeclared", "left alone", "right alone"],
)
def test_both_knees_are_found_and_named_by_their_side(tmp_path, labelled, recipe):
    films = [(each.load(), each.points) for each in knees()]
    model = shapevote.train(paired_dataset(tmp_path, films, labelled), recipe)
    image, *sides = side_by_side(unseen_knee(1), mirrored(*unseen_knee(3)))
    fits = model.locate_objects(image)
    assert [fit.object for fit in fits] == ["left", "right"] and fits[0].mirrored != fits[1].mirrored
    assert max(map(error_px, fits, sides)) < 2
    for hidden, columns in enumerate((np.s_[:256], np.s_[256:])):
        pixels = image.pixels.copy()
        pixels[:, columns] = 20
        fits = model.locate_objects(pixels)
        assert [fit.object for fit in fits] == ["left", "right"]
        assert fits[hidden].status == "not_found" and error_px(fits[1 - hidden], sides[1 - hidden]) < 2


def test_two_real_hands(tmp_path, shared_data):
    def shrunk(example):
        pixels = example.load().pixels
        scale = 300 / len(pixels)
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return Image(small), (example.points + 0.5) * scale - 0.5

    def hands(part, count):
        return list(map(shrunk, shapevote.read_dataset(shared_data / "hand" / part).examples[:count]))

    dataset = paired_dataset(tmp_path, hands("train", 10), lambda number: ("L", "R", "LR")[number % 3])
    model = shapevote.train(dataset, small_recipe({"iterations": 2}, detector=None))
    first, second = hands("test", 2)
    image, *sides = side_by_side(first, mirrored(*second))
    for fit, points in zip(model.locate_objects(image), sides, strict=True):
        assert error_px(fit, points) * 50 / np.linalg.norm(points[1] - points[5]) < 3
