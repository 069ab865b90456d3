"""Whole studies in the real window, with mouse and keys, on simulated films."""

import shutil

import cv2
import numpy as np
import pytest
from labelling import column

from shapevote.analysis.drawing import GRADE_COLOURS
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.recipe_file import load_recipe
from shapevote.workbench.project import Project

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")


def open_folder(driver, folder):
    bench = driver.open("Workbench")
    bench.open_folder(folder)
    driver.settle()
    return bench


def write_scolioses(folder, bends):
    """Seventeen blocks along a sine wave, with their corners as labels. Gives their tilts in degrees."""
    folder.mkdir()
    recipe, labels, tilts = load_recipe("spine-ap"), [], {}
    corners = {"upper_left": -1 - 1j, "upper_right": 1 - 1j, "lower_left": -1 + 1j, "lower_right": 1 + 1j}
    block = np.array([22 * corners[name].real + 14j * corners[name].imag for name in recipe.points])
    for number, bend in enumerate(bends):
        name, phase = f"spine-{number}.png", np.linspace(-0.9, 6.5, 17)
        turns = np.arctan(bend * np.cos(phase) * 7.4 / 640) * np.linspace(1.1, 0.8, 17)
        places = (200 - bend * np.sin(phase) + 1j * np.linspace(50, 690, 17))[:, None] + np.outer(
            np.exp(1j * turns), block
        )
        points, film = np.stack([places.real, places.imag], -1), np.full((740, 400), 50, np.uint8)
        for each in points:
            cv2.fillConvexPoly(film, cv2.convexHull(each.round().astype(np.int32)), 170)
        cv2.imwrite(str(folder / name), cv2.GaussianBlur(film, (0, 0), 1.2))
        labels.append(Landmarks(name, points, names=recipe.point_names))
        tilts[name] = dict(zip(recipe.parts, np.degrees(turns), strict=True))
    write_landmarks(folder / "landmarks.csv", labels, "csv")
    Project(folder).set_recipe(recipe)
    return tilts


def test_scoliosis_with_a_changed_end_vertebra(driver, tmp_path):
    tilts = write_scolioses(tmp_path / "spines", (35, 20))["spine-0.png"]
    panel = open_folder(driver, tmp_path / "spines").label.panel
    measures = panel.measurements
    driver.tab("Measurements", panel.tables)
    driver.look("scoliosis-all")
    driver.row(measures.whole, 0)
    first, last = measures.first.currentText(), measures.last.currentText()
    assert (first, last) == (max(tilts, key=tilts.get), min(tilts, key=tilts.get))
    (before,) = panel.sketch.drawings

    driver.choose(measures.first, "L5")
    assert "must come before" in driver.errors.pop() and measures.first.currentText() == first
    driver.choose(measures.first, "T5")
    driver.look("scoliosis-changed")
    angle, (after,) = tilts["T5"] - tilts[last], panel.sketch.drawings
    assert after.caption == f"cobb_main {angle:.1f}\N{DEGREE SIGN}, T5 to {last}" != before.caption
    assert after.caption in driver.viewer.layers["names"].text.values
    driver.key("Z", "Control")
    assert measures.first.currentText() == first
    driver.choose(measures.first, "T5")
    driver.key("Right")
    driver.choose(measures.last, "L2")
    driver.press("Automatic")
    driver.key("Left")
    assert measures.first.currentText() == "T5"

    driver.tab("Export")
    driver.press("Export")
    table = tmp_path / "spines-exports" / "export-1" / "measurements.csv"
    assert float(column(table, "value", measure="cobb_main")[0]) == pytest.approx(angle, abs=0.01)
    assert column(table, "note", measure="cobb_main") == [
        f"T5 to {last}; chosen by the reader",
        f"{first} to {last}",
    ]


def test_a_reader_grades_a_vertebra(driver, tmp_path, sample_data):
    shutil.copytree(sample_data / "spines", tmp_path / "spines")
    Project(tmp_path / "spines").set_recipe(load_recipe("spine-dxa"))
    panel = open_folder(driver, tmp_path / "spines").label.panel
    measures = panel.measurements
    driver.tab("Measurements", panel.tables)
    driver.look("grades-all")
    row = [each[0] for each in measures.parts.content.rows].index("L1")
    driver.row(measures.parts, row, 2)
    driver.choose(measures.grade, "2")
    driver.look("grades-own")
    assert measures.parts.content.rows[row][1] == "2*"
    colours = np.unique(driver.viewer.layers["measures"].edge_color, axis=0)
    np.testing.assert_allclose(colours[:, :3] * 255, [GRADE_COLOURS[2]], atol=0.5)
    assert driver.window.height() <= 768
