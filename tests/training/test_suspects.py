import numpy as np
from engine_samples import automatic_run, dataset_of, knees, relabelled, small_recipe

import shapevote
from shapevote.simulate.films import simulate_film


def plant_faults(number, points):
    if number == 1:
        points[[0, 4]] = points[[4, 0]]
    if number == 4:
        points[:, 0] = 255 - points[:, 0]
    if number == 7:
        points[5:10] = np.roll(points[5:10], 1, axis=0)
    if number == 10:
        points[2] += (14, -14)
    return points


def test_each_planted_fault_is_listed_with_its_kind_and_points():
    suspects = shapevote.run_training(relabelled(knees(24), plant_faults), small_recipe()).suspects
    assert {each.name: (each.kind, each.points) for each in suspects} == {
        "film-1.png": ("swapped", (0, 4)),
        "film-4.png": ("mirrored", tuple(range(12))),
        "film-7.png": ("out of order", (5, 6, 7, 8, 9)),
        "film-10.png": ("far off", (2,)),
    }


def test_good_labels_raise_no_alarm():
    assert automatic_run().suspects == []


def test_labels_in_reverse_among_nine_are_listed_first():
    def reverse_one(number, points):
        return points[[0, 2, 4, 5, 9]][:: -1 if number == 4 else 1]

    films = dataset_of([simulate_film(seed) for seed in range(18, 27)])
    assert shapevote.run_training(relabelled(films, reverse_one)).suspects[0].name == "film-4.png"
