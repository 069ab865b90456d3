"""Floors under the chest and leg models on a few real test films."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import shapevote


@pytest.mark.parametrize(
    ("name", "folder", "floors"),
    [
        ("leg", "leg", {"femur": 0.94, "tibia": 0.94}),
        ("chest", "chest", {"right_lung": 0.97, "left_lung": 0.96, "heart": 0.92}),
    ],
)
def test_dice(shared_data, name, folder, floors):
    dataset = shapevote.read_dataset(shared_data / folder / "test")
    summary = shapevote.evaluate(name, replace(dataset, examples=dataset.examples[:10]), threads=1).summary()
    dice = {each["name"]: each["dice"] for each in summary["outlines"]}
    assert all(dice[outline] > floor for outline, floor in floors.items()), dice
    assert summary["statuses"]["ok"] >= 7


def test_both_legs_on_one_film_have_the_angle_that_was_read(shared_data):
    with (shared_data / "leg" / "angles.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))[:8]
    model, errors = shapevote.load_model("leg"), []
    for row in rows:
        pixels = shapevote.read_image(shared_data / "leg" / "angles" / row["image"]).pixels
        fits = model.locate_objects(np.hstack([pixels, pixels[:, ::-1]]))
        angles = [shapevote.measure(fit.points, model.recipe)[0].value for fit in fits]
        errors.append(np.subtract(angles, float(row["hip_knee_ankle"])))
    assert (np.median(np.abs(errors), axis=0) < 0.8).all()
