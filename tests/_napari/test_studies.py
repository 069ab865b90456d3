"""Whole studies in the real window, with mouse and keys, on simulated films."""

import shutil

import cv2
import numpy as np
import pytest
from labelling import column

from shapevote.analysis.drawing import GRADE_COLOURS
from shapevote.core.pose import to_complex, to_pairs
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.recipe_file import load_recipe
from shapevote.outlines.curves import evenly
from shapevote.simulate.films import simulate_film, simulate_outlines
from shapevote.workbench.project import Project

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch):
    """Labelling starts to compile the trainer, which none of these studies needs."""
    monkeypatch.setattr("shapevote._napari.walk_tabs.kernels_are_cached", lambda job: True)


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
    driver.look("scoliosis-second")
    assert driver.window.height() <= 768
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


def test_two_readers_from_defining_the_measurements_to_their_agreement(driver, tmp_path, monkeypatch):
    from viewer_driver import write_films

    truth = [points[[0, 4, 5, 9]] for points in write_films(tmp_path / "films", 4).values()]
    bench = open_folder(driver, tmp_path / "films")
    define, image = bench.define, driver.viewer.layers[0]
    for xy in truth[0]:
        driver.click(image, xy)
    for tool, name, numbers in (
        ("Two lines", "tilt", (0, 1, 2, 3)),
        ("To line", "gap", (0, 2, 3)),
        ("Distance", "width", (2, 3)),
    ):
        driver.press(tool)
        driver.type(define.name, name)
        for number in numbers:
            driver.click(image, truth[0][number])
    driver.press("Ratio")
    for row in (5, 6):
        driver.row(define.entries, row)
    driver.press("Ruler")
    driver.type(define.length, "100")
    for xy in ((20, 20), (20, 220)):
        driver.click(image, xy)
    driver.look("readers-define")
    assert bench.project.spacing_mm == define.spacing.value == pytest.approx(0.5, rel=0.01)

    driver.press("Next: label the images")
    for points in truth[1:]:
        for xy in points:
            driver.click(image, xy)
        driver.key("Return")
    driver.type(bench.reader, "second")
    driver.key("Return")
    driver.press("Blind")
    for number, points in enumerate(truth):
        wider = (points[3] - points[2]) / np.linalg.norm(points[3] - points[2]) * (number + 1)
        for xy in (*points[:3], points[3] + wider):
            driver.click(image, xy)
        driver.key("Return")
    driver.tab("Measurements", bench.label.panel.tables)
    measures = bench.label.panel.measurements
    width = measures.readout.values[2].value
    driver.type(measures.length, "200")
    driver.press("Click its ends")
    for xy in ((20, 20), (20, 220)):
        driver.click(image, xy)
    driver.look("readers-label")
    assert measures.readout.values[2].value == pytest.approx(2 * width, rel=0.01)
    driver.press("Forget")

    driver.tab("Export")
    driver.press("Agreement")
    widget = driver.open("Agreement")
    driver.row(widget.measurements, 2)
    driver.look("readers-agreement")
    assert [row[:2] for row in widget.measurements.content.rows] == [
        (name, 4) for name in ("tilt", "gap", "width", "ratio_1")
    ]
    assert abs(widget.comparison.agreements[2].bias) == pytest.approx(2.5 * 0.5, abs=0.2)
    assert not widget.plot.pixmap().isNull() and driver.window.height() <= 768
    monkeypatch.setattr("shapevote._napari.cohort.ask_folder", lambda *_: tmp_path / "paper")
    driver.press("Export…")
    assert (tmp_path / "paper" / "3-width.pdf").is_file()
    assert float(column(tmp_path / "paper" / "agreement.csv", "icc", measure="width")[0]) > 0.8
    driver.press("Open farthest apart")
    driver.open("Workbench")
    assert bench.label.image_name.text() == "knee-03.png"


def test_from_traced_outlines_to_a_figure_of_modes_by_group(driver, tmp_path, monkeypatch):
    """The second group's films are stretched, so its patellas are wider."""
    traces = []
    for seed, (group, stretch) in enumerate([("narrow", 1)] * 3 + [("wide", 1.4)] * 3):
        (tmp_path / "films" / group).mkdir(parents=True, exist_ok=True)
        film = cv2.resize(simulate_film(seed)[0].pixels, None, fx=stretch, fy=1)
        cv2.imwrite(str(tmp_path / "films" / group / f"{seed}.png"), film)
        traces.append(
            to_pairs(evenly(to_complex(simulate_outlines(seed)[2].vertices), True, 6)) * (stretch, 1)
        )
    bench = open_folder(driver, tmp_path / "films")
    image = driver.viewer.layers[0]
    driver.press("Outline")
    driver.type(bench.define.name, "patella")
    for xy in (*traces[0], traces[0][0]):
        driver.click(image, xy)
    driver.press("Area")
    driver.click(image, traces[0][2])
    driver.look("outlines-define")
    assert bench.project.recipe.measures[0].area == ("patella",)
    driver.press("Next: label the images")
    for trace in traces[1:]:
        for xy in (*trace, trace[0]):
            driver.click(image, xy)
        driver.key("Return")
    driver.look("outlines-label")

    driver.tab("Export")
    driver.press("Shape statistics", wait=False)
    shape = driver.open("Shape", wait=False)
    driver.choose(shape.groups.box, "by subfolder")
    driver.look("outlines-shape")
    statistics = shape.shown.statistics
    first, is_wide = statistics.scores[:, 0], statistics.groups == "wide"
    assert is_wide.sum() == 3 and abs(first[is_wide].mean() - first[~is_wide].mean()) > first.std()
    monkeypatch.setattr("shapevote._napari.cohort.ask_folder", lambda *_: tmp_path / "paper")
    driver.press("Export…")
    assert {"modes.pdf", "groups.pdf", "scatter.pdf"} <= {
        each.name for each in (tmp_path / "paper").iterdir()
    }
