import numpy as np
import pytest

from shapevote.analysis.overlap import overlaps
from shapevote.core.pose import to_complex, to_pairs
from shapevote.outlines.curves import evenly
from shapevote.outlines.masks import fill
from shapevote.simulate.films import simulate_outlines

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")


def patella(seed):
    return simulate_outlines(seed)[2]


def dice(editor, seed):
    return overlaps(editor.points, editor.recipe, [patella(seed)])[0].dice


@pytest.fixture
def bench(driver, tmp_path):
    from viewer_driver import write_films

    write_films(tmp_path / "films", 3)
    bench = driver.open("Workbench")
    bench.open_folder(tmp_path / "films")
    driver.settle()
    return bench


def test_an_outline_is_traced_pulled_and_moved_with_the_mouse(driver, bench):
    image = driver.viewer.layers[0]
    clicks = [to_pairs(evenly(to_complex(patella(seed).vertices), True, 7)) for seed in (0, 1)]
    driver.press("Outline")
    driver.type(bench.define.name, "patella")
    for xy in (*clicks[0], clicks[0][0]):
        driver.click(image, xy)
    driver.choose(bench.define.sides, "never mirror")
    assert dice(bench.define.editor, 0) > 0.97 and bench.project.recipe.symmetry == "symmetric"

    driver.press("Next: label the images")
    assert bench.label.panel.prompt.text().startswith("Click a few places round patella")
    for xy in clicks[1]:
        driver.click(image, xy)
    driver.key("Return")
    editor = bench.label.panel.editor
    assert dice(editor, 1) > 0.97 and bench.label.image_name.text() == "knee-01.png"
    before = editor.points.copy()
    driver.drag(image, before[3], before[3] + (12, 0))
    assert (editor.points - before)[[2, 4], 0].min() > 8
    before = editor.points.copy()
    driver.drag(image, before[9], before[9] + (0, 15), modifier="Shift")
    np.testing.assert_allclose(editor.points - before, [(0, 15)] * len(before), atol=0.7)


def test_a_study_starts_from_a_shapes_layer_and_goes_on_from_a_labels_layer(driver, bench):
    driver.viewer.add_shapes(
        [patella(0).vertices[:, ::-1] - 5],
        shape_type="polygon",
        features={"name": ["patella"]},
        translate=(5, 5),
    )
    driver.press("From layer")
    assert dice(bench.define.editor, 0) > 0.98
    driver.press("Next: label the images")
    driver.viewer.add_labels(fill([patella(1)], patella(1).image_shape).astype(np.uint8))
    driver.press("From layer")
    assert dice(bench.label.panel.editor, 1) > 0.98
