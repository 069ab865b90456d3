import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from labelling import column, label

import shapevote
from shapevote.cli import main
from shapevote.io.landmarks import read_landmarks


@pytest.fixture
def films(sample_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(sample_data / "films" / "labelled", tmp_path / "films")


def test_a_labelled_folder_gives_tables_figures_and_a_page(films, sample_data, tmp_path):
    recipe = sample_data / "films" / "recipe.toml"
    (films / "knee-001.png").rename(films / "=100%, a.png")
    (films / "knee-001.pts").rename(films / "=100%, a.pts")
    label(films / "knee-019.png", shapevote.load_recipe(recipe).point_names, rejection="implant")
    rows = "".join(f"KNEE-{n:03};{('<b>$case', 'control', 'Control')[n % 3]}\n" for n in range(20))
    (tmp_path / "groups.csv").write_text(f"My study\nImage;Diagnosis\n{rows}")
    command = [
        "shape",
        "films",
        "-o",
        "out",
        "--groups",
        "groups.csv",
        "--recipe",
        str(recipe),
        "--spacing",
        "0.5",
    ]
    assert CliRunner().invoke(main, command, catch_exceptions=False).output.startswith("19 shapes")

    out, statistics = tmp_path / "out", shapevote.shape_statistics(films)
    assert (out / "scores.csv").read_text().startswith("image,object,centroid_size,pc1,pc2,")
    assert column(out / "scores.csv", "image")[0] == "=100%, a.png"
    np.testing.assert_allclose(
        np.array(column(out / "scores.csv", "pc2"), float), statistics.scores[:, 1], atol=1e-7
    )
    np.testing.assert_allclose(
        np.array(column(out / "scores.csv", "centroid_size"), float), statistics.sizes / 2
    )
    np.testing.assert_allclose(
        [each.points for each in read_landmarks(out / "aligned.csv")], statistics.aligned, atol=1e-7
    )
    assert column(out / "tests.csv", "groups") == ["<b>$case; Control"] * 2
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;b&gt;$case" in page and "knee-0" not in page and page.count("<img") == 4
    assert (out / "groups.pdf").read_bytes().startswith(b"%PDF")

    (out / "scores.csv").write_text((out / "scores.csv").read_text().replace("\n", ",age\n", 1))
    assert "scores.csv: has been edited" in CliRunner().invoke(main, command).output


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (
            "image,group\nother,a\nanother,b\n",
            "fewer than two groups; the images have names such as knee-000.png",
        ),
        ("image,sex,age\nknee-000,f,3\n", "needs a column named group"),
        ("image,group\nknee-000,a\nknee-000,b\n", "line 3: puts knee-000 in a second group"),
        ("image,age\n" + "".join(f"knee-{n:03},{n}\n" for n in range(20)), "20 groups is over the limit"),
    ],
)
def test_a_table_of_groups_that_cannot_be_right_is_refused(films, tmp_path, table, cause):
    (tmp_path / "groups.csv").write_text(table)
    with pytest.raises(shapevote.ShapevoteError, match=cause):
        shapevote.shape_statistics(films, "out", groups="groups.csv")
    assert not (tmp_path / "out").exists()
