import numpy as np
import pytest

from shapevote import Recipe, ShapevoteError
from shapevote.analysis.evaluation import compare_readings
from shapevote.core.landmarks import Landmarks
from shapevote.report.plots import check_plot_path, plot_cumulative_error


@pytest.mark.parametrize(("suffix", "mark"), [(".png", b"PNG"), (".svg", b"<svg"), (".pdf", b"%PDF")])
def test_a_plot_may_replace_only_an_earlier_plot(tmp_path, suffix, mark):
    labels = [Landmarks("a", np.ones((3, 2)))]
    path = tmp_path / f"plot{suffix}"
    plot_cumulative_error(compare_readings(labels, labels, Recipe()), path)
    assert mark in path.read_bytes()
    check_plot_path(path)
    path.write_bytes(b"a film")
    with pytest.raises(ShapevoteError, match="no earlier plot"):
        check_plot_path(path)
