import os
import time

import numpy as np
import pytest
from labelling import label, marks_at
from msgspec.structs import replace

import shapevote
from shapevote.core.errors import ShapevoteError
from shapevote.core.measures import Measure
from shapevote.io.model_file import save_model
from shapevote.simulate.films import POINT_NAMES, simulate_film
from shapevote.study.compare import compare_files
from shapevote.workbench.export import export
from shapevote.workbench.readings import CROSS_VALIDATED, MODEL, compare, list_readings


def read(project, reader, seeds, how="placed", stretch=1.0):
    for seed in seeds:
        marks = marks_at(POINT_NAMES, simulate_film(seed)[1] * stretch, how)
        label(project.folder / f"{seed}.png", POINT_NAMES, marks, reader=reader)


@pytest.fixture
def project(project, sample_data):
    project.set_recipe(shapevote.load_recipe(sample_data / "films" / "recipe.toml"))
    return project


def test_only_what_both_readers_placed_is_compared(project):
    read(project, "Ann", (1, 2, 3, 10), stretch=1.1)
    read(project, "Bob", (1, 2))
    read(project, "Bob", (3,), "accepted", stretch=1.1)
    assert list_readings(project.folder) == ["Ann", "Bob", CROSS_VALIDATED]
    found = compare(project.folder, "Ann", "Bob")
    assert found.agreements[0].pairs == 2 and "12 points that were only accepted" in found.summary
    np.testing.assert_allclose((found.series[0].values / found.series[0].references)[:2], 1.1)
    assert compare(project.folder, "Ann", "Bob", with_accepted=True).agreements[0].pairs == 3


def test_exported_readings_agree_as_they_do_in_the_window(project, tmp_path):
    grade = Measure("wide", grade="plateau_width", over=(1,))
    project.set_recipe(replace(project.recipe, measures=(*project.recipe.measures, grade)))
    project.set_spacing(0.5)
    for reader, stretch, choices in (("Ann", 1.1, {"wide": "0"}), ("Bob", 1.0, {})):
        for seed in (1, 2, 3, 10):
            marks = list(marks_at(POINT_NAMES, simulate_film(seed)[1] * stretch).items())
            marks = marks[:-1] if (reader, seed) == ("Bob", 10) else marks
            label(project.folder / f"{seed}.png", POINT_NAMES, marks, reader=reader, choices=choices)
    export(project.folder, None, tmp_path / "out")
    tables = (tmp_path / "out" / f"reader-{name}.csv" for name in ("ann", "bob"))
    from_files, shown = (
        compare_files(*tables, project.recipe).series,
        compare(project.folder, "Ann", "Bob").series,
    )
    assert (shown[-1].values.tolist(), shown[-1].references.tolist()) == ([0] * 3, [1] * 3)
    for ours, theirs in zip(from_files, shown, strict=True):
        assert ours[:2] == theirs[:2]
        np.testing.assert_allclose(ours[2:], theirs[2:], atol=0.01)


def test_the_model_is_not_judged_on_the_images_that_it_was_trained_on(project, knee_model, tmp_path):
    read(project, "Ann", (1,))
    save_model(knee_model, project.store.model_path)
    os.utime(project.store.model_path, (time.time(),) * 2)  # A file's own clock is a little behind.
    shapevote.annotate(project.folder, project.store.model_path, tmp_path / "results", threads=1)
    project.set_results(tmp_path / "results")
    with pytest.raises(ShapevoteError, match="trained on these images"):
        compare(project.folder, MODEL, "Ann")
    read(project, "Ann", (2, 3, 10))
    found = compare(project.folder, MODEL, "Ann")
    assert {image for image, _ in found.objects} == {"2.png", "3.png", "10.png"}
    assert 0 < found.agreements[0].mean_absolute_error < 5
