import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from shapevote.cli import main


def run(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)])


def test_two_doctors_agree_as_their_tables_say(shared_data, tmp_path):
    senior, junior = (shared_data / "ceph" / f"{name}.csv" for name in ("senior", "junior"))
    result = run(
        senior, "--against", junior, "--recipe=ceph", "--spacing=0.2", "--json", "--plot", tmp_path / "a.png"
    )
    summary = json.loads(result.stdout)
    first, second = (np.loadtxt(path, delimiter=",", skiprows=1, usecols=(2, 3)) for path in (senior, junior))
    assert summary["point_error"]["mean"] == pytest.approx(
        0.2 * np.hypot(*(first - second).T).mean(), abs=1e-5
    )
    assert [each["pairs"] for each in summary["measurements"]] == [300] * 8
    assert (tmp_path / "a.png").stat().st_size


def test_readers_points_match_by_name_without_a_recipe(tmp_path):
    (tmp_path / "a.csv").write_text("image,point,x,y\np,top,0,3\np,foot,0,90")
    (tmp_path / "b.csv").write_text("image,point,x,y\np,foot,0,89\np,top,0,0")
    assert "mean error 2.00 px" in run(tmp_path / "a.csv", "--against", tmp_path / "b.csv").stdout


def test_results_that_were_not_found_fail_against_labels(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "landmarks.csv").write_text("image,point,x,y\np,0,0,4")
    (tmp_path / "out" / "images.csv").write_text(
        "image,status,row_spacing_mm,column_spacing_mm\np,ok,0.25,0.5\nq,not_found,1,1"
    )
    (tmp_path / "b.csv").write_text("image,point,x,y\np,0,0,0\nq,0,0,0")
    result = run(tmp_path / "out", "--against", tmp_path / "b.csv", "--spacing", 9)
    assert "1.00 mm on the points found, and 1 of 2 not found; 50.0%" in result.stdout


@pytest.mark.parametrize(
    "options", ["", "--model hand --folds 3", "--model hand --person id", "--model hand --recipe hand"]
)
def test_options_that_do_not_go_together(options):
    result = run("data", *options.split())
    assert result.exit_code == 2
    assert "--" in result.stderr.splitlines()[-1]


def test_a_spacing_given_to_annotate_serves_the_comparison(tmp_path):
    cv2.imwrite(str(tmp_path / "p.png"), np.zeros((9, 9), np.uint8))
    (tmp_path / "landmarks.csv").write_text("image,point,x,y\np,0,0,4")
    (tmp_path / "images.csv").write_text(
        "image,row_spacing_mm,column_spacing_mm,spacing_source\np,0.5,0.5,given"
    )
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "b.csv").write_text("image,point,x,y\np.png,0,0,0")
    assert "mean error 2.00 mm" in run(tmp_path, "--against", tmp_path / "labels" / "b.csv").stdout


def test_cross_validation_on_simulated_films(sample_data):
    films = sample_data / "films"
    summary = json.loads(
        run(films / "labelled", "--folds=2", "--recipe", films / "recipe.toml", "--json").stdout
    )
    assert (summary["folds"], summary["images"], summary["point_error"]["failed"]) == (2, 20, 0)
    assert summary["relative_image_error"]["median"] < 0.03
