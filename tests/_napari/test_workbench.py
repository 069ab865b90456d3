import numpy as np
import pytest

from shapevote.io.table import read_table

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")
CHOSEN = [0, 2, 4, 5, 9]


def open_films(driver, folder, count):
    from viewer_driver import write_films

    truth = write_films(folder, count)
    bench = driver.open("Workbench")
    bench.open_folder(folder)
    driver.settle()
    return bench, {name: points[CHOSEN] for name, points in truth.items()}


def test_from_a_folder_of_images_to_a_table_of_measurements(driver, tmp_path):
    bench, truth = open_films(driver, tmp_path / "films", 12)
    image, first = driver.viewer.layers[0], truth["knee-00.png"]
    for name, xy in zip(("lateral", "notch", "medial", "rim", "far rim"), first, strict=True):
        driver.type(bench.define.name, name)
        driver.click(image, xy)
    driver.press("Curve")
    for xy in first[:3]:
        driver.click(image, xy)
    driver.key("Return")
    driver.press("Distance")
    driver.type(bench.define.name, "width")
    for xy in first[3:]:
        driver.click(image, xy)
    assert bench.project.recipe.outlines == [([0, 1, 2], False)]

    driver.press("Next: label the images")
    for number in range(1, 9):
        assert bench.label.panel.prompt.text() == "Click lateral (point 1 of 5)."
        assert bench.label.picture.isVisible()
        points = truth[f"knee-{number:02}.png"]
        for xy in points[::-1] if number == 4 else points:
            driver.click(image, xy)
        driver.key("Return")
    assert bench.label.count.text().startswith("9 of 12 labelled")

    driver.press("Next: train")
    driver.press("Train")
    assert "expect an error of" in bench.train.outcome.text() and not bench.train.person.native.isVisible()
    assert bench.train.suspects.content.rows[0][0].startswith("knee-04.png")
    driver.row(bench.train.suspects, 0)
    assert bench.label.image_name.text() == "knee-04.png"
    assert (
        bench.label.fault.isVisible() and bench.train.suspects.content.rows[0][1] in bench.label.fault.text()
    )
    driver.key("R")
    driver.key("2")
    suggestion = bench.label.panel.editor
    assert set(suggestion.origins) == {"model"}
    assert np.linalg.norm(suggestion.points - truth["knee-09.png"], axis=1).mean() < 6

    driver.tab("Review")
    driver.press("Run on all images")
    review = bench.review
    assert review.count.text().startswith("3 left of 12")
    accepted = review.image_name.text()
    driver.key("A")
    driver.key("Z", "Control")
    assert (review.image_name.text(), review.count.text()[:6]) == (accepted, "3 left")
    driver.key("A")
    corrected, editor = review.image_name.text(), review.panel.editor
    driver.key("C")
    target = editor.points[editor.current] + (6, 0)
    driver.drag(image, editor.points[editor.current], target)
    np.testing.assert_allclose(editor.points[editor.current], target, atol=0.5)
    width = editor.measurements()[0].value
    driver.key("Return")
    rejected = review.image_name.text()
    driver.key("R")
    driver.key("1")
    assert review.count.text() == "All reviewed."

    driver.press("Next: export")
    driver.press("Export")
    output = tmp_path / "films-exports" / "export-1"
    reviews = {
        row["image"]: (row["review"], row["rejection"])
        for row in read_table(output / "images.csv", ["image"])
    }
    assert [reviews[each][0] for each in (accepted, corrected)] == ["accepted", "corrected"]
    assert reviews[rejected] == ("rejected", "implant")
    widths = {row["image"]: row.number("value") for row in read_table(output / "measurements.csv", ["image"])}
    assert {name for name in truth if np.isnan(widths[name])} == {rejected, "knee-04.png"}
    assert widths[corrected] == pytest.approx(width, abs=0.01)
    assert widths["knee-00.png"] == pytest.approx(np.linalg.norm(first[3] - first[4]), abs=1)
    assert driver.viewer.layers[0].unique_id == image.unique_id
    assert driver.window.height() <= 768

    driver.tab("Train")
    driver.press("Shape statistics")
    shape = driver.open("Shape")
    mean = shape.picture.pixmap().toImage()
    shape.sliders[0].value = 2
    assert shape.picture.pixmap().toImage() != mean
    assert len(shape.objects.content.rows) == 10
    shape.export(tmp_path / "shapes")
    driver.settle()
    assert (tmp_path / "shapes" / "modes.pdf").is_file()
    driver.row(shape.objects, 3)
    driver.press("Open image")
    driver.open("Workbench")
    assert review.image_name.text() == shape.objects.content.rows[3][0]


def test_keys_a_blind_reader_and_losing_the_layers_or_the_widget(driver, tmp_path):
    bench, truth = open_films(driver, tmp_path / "films", 2)
    image, points = driver.viewer.layers[0], truth["knee-00.png"]
    for xy in points[:3]:
        driver.click(image, xy)
    driver.tab("Label")
    driver.key("Left")
    driver.key("Down")
    driver.key("Delete")
    assert list(driver.viewer.layers["points"].features["point"]) == [0, 2]
    driver.key("Z", "Control")
    assert list(driver.viewer.layers["points"].features["point"]) == [0, 1, 2]

    driver.type(bench.reader, "second")
    driver.key("Return")
    driver.key("Left")
    assert len(driver.viewer.layers["others"].data) == 3
    driver.press("Blind")
    assert bench.label.image_name.text() == "knee-00.png"
    assert not any(len(layer.data) for layer in driver.viewer.layers[1:])
    assert not bench.label.picture.isVisible()

    driver.viewer.layers.clear()
    driver.press(">")
    assert driver.viewer.layers[0].name == "knee-01.png"

    (tmp_path / "films" / "knee-00.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    driver.tab("Train")
    driver.tab("Label")
    assert "knee-00.png" in driver.errors.pop()
    driver.key("Right")
    assert bench.label.panel.editor.page.path.name == "knee-01.png"

    driver.tab("Train")
    driver.press("Train", wait=False)
    job = bench.jobs.job
    driver.clear()
    driver.until(job.future.done)
    assert type(job.future.exception()).__name__ == "Cancelled"


def test_a_dropped_folder_opens_and_keeps_its_zoom_contrast_and_list(driver, tmp_path):
    from viewer_driver import write_films

    points = write_films(tmp_path / "films", 3)["knee-00.png"]
    driver.viewer.open(tmp_path / "films", plugin="shapevote")
    bench = driver.open("Workbench")
    image, camera = driver.viewer.layers[0], driver.viewer.scene.camera
    for xy in points[:2]:
        driver.click(image, xy)
    driver.tab("Label")
    usual = image.contrast_limits
    camera.zoom, camera.center, image.contrast_limits = 5, (100, 90), (usual[0], np.mean(usual))
    driver.key("Right")
    assert (image.name, camera.zoom, camera.center[-2:]) == (
        "knee-02.png",
        pytest.approx(5),
        pytest.approx((100, 90)),
    )
    assert image.contrast_limits[1] == pytest.approx(np.mean(usual), rel=0.2)

    images = bench.label.images
    bench.label.panel.tables.setCurrentWidget(images)
    assert [state for _, state in images.rows.content.rows] == ["labelled", "unreviewed", "unreviewed"]
    images.kind.value, images.words.value = "still to do", "-01"
    driver.row(images.rows, 0)
    assert image.name == "knee-01.png"

    for xy in points[:2]:
        driver.click(image, xy)
    driver.tab("Define")
    driver.click(image, points[4])
    assert "type its name first" in driver.errors.pop()
    driver.type(bench.define.name, "third")
    driver.click(image, points[4])
    driver.tab("Label")
    assert bench.label.count.text().startswith("1 of 3")
    driver.tab("Define")
    driver.press("Undo")
    driver.tab("Label")
    assert bench.label.count.text().startswith("2 of 3")
