import zipfile

import pytest
from batch.archives import add_film

import shapevote
from shapevote.workbench.project import Choices


def test_a_keyed_run_of_zipped_films_is_corrected_in_the_window(driver, tmp_path, knee_model):
    add_film(tmp_path / "film", 1)
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in" / "Smith.zip", "w") as archive:
        archive.write(tmp_path / "film", "IM1")
    out, key = tmp_path / "out", tmp_path / "key.csv"
    shapevote.annotate(tmp_path / "in", knee_model, out, key=key, threads=1)

    bench = driver.open("Workbench")
    with pytest.raises(shapevote.ShapevoteError, match="give its key"):
        bench.open_folder(out)
    bench.open_folder(out, Choices(key=key))
    driver.settle()
    editor = bench.review.panel.editor
    driver.key("C")
    number, target = editor.current, editor.points[editor.current] + (6, 0)
    driver.drag(driver.viewer.layers[0], editor.points[number], target)
    driver.key("Return")
    assert bench.review.count.text() == "All reviewed."

    summary = shapevote.annotate(tmp_path / "in", knee_model, out, key=key, threads=1)
    row = summary.table("landmarks").iloc[number]
    assert (row.review, row.origin, row.x) == ("corrected", "placed", pytest.approx(target[0], abs=0.5))
    page = (out / "report.html").read_text("utf-8")
    assert "1 corrected" in page and "Smith" not in page
