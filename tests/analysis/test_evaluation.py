import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from shapevote import Cancelled, Dataset, Example, Image, Recipe, ShapevoteError, evaluate
from shapevote.analysis.evaluation import compare_readings
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import Measure
from shapevote.core.recipe import Curve, Reference
from shapevote.report.evaluation_text import describe, headline
from shapevote.report.plots import plot_cumulative_error

LABELS = np.array([(10.0, 10), (110, 10), (110, 60)])
NOWHERE = np.full((3, 2), np.nan)


def recipe(**keys):
    return Recipe(points=("a", "b", "c"), measures=(Measure("ab", distance=(0, 1)),), **keys)


def fit(points, status="ok", side=""):
    return SimpleNamespace(
        sure=None,
        mirrored=False,
        message="",
        read_as="",
        points=points,
        radius=points[:, 0] * 0 + 5,
        status=status,
        score=0.5,
        object=side,
    )


def model(fits_by_image, **keys):
    """Stands in for a model, and knows each image by its one pixel."""
    return SimpleNamespace(
        recipe=recipe(**keys),
        locate_objects=lambda image, every: fits_by_image[image.pixels[0, 0]][: None if every or keys else 1],
    )


def example(number, points=LABELS, spacing=None, side=""):
    return Example(f"{number}.png", points, lambda: Image(np.full((1, 1), number, np.uint8), spacing), side)


def test_errors_are_in_millimetres_on_non_square_pixels():
    found = LABELS + np.array([(4, 0), (0, 4), (0, 0)])
    result = evaluate(
        model([[fit(found)]], curves=(Curve((0, 1)),)), Dataset((example(0, spacing=(1, 0.25)),))
    )
    np.testing.assert_allclose(result.errors, [[1, 4, 0]])
    np.testing.assert_allclose(result.curve_errors, [[0, 4, np.nan]])
    summary = result.summary()
    assert summary["unit"] == summary["measurements"][0]["unit"] == "mm"
    assert summary["measurements"][0]["bias"] == pytest.approx(np.hypot(24, 4) - 25, abs=1e-5)
    assert summary["inside_radius"] == pytest.approx(2 / 3)


def test_an_image_that_is_not_found_is_a_failure(tmp_path):
    fits = [[fit(LABELS + np.array((1, 0)))]] * 3 + [[fit(NOWHERE, "not_found")]]
    result = evaluate(model(fits), Dataset(tuple(map(example, range(4)))))
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    figures = summary["point_error"]
    assert [figures[key] for key in ("mean", "mean_found", "median", "p90", "failed")] == [
        None,
        1,
        1,
        None,
        3,
    ]
    assert figures["within"]["16"] == 0.75
    assert summary["statuses"] == {"ok": 3, "not_found": 1}
    assert summary["worst_images"][0]["image"] == "3.png"
    assert summary["measurements"][0]["missed"] == 1
    assert "3 of 12 not found; 75.0%" in headline(summary)
    assert "*1.00" in describe(summary)
    plot_cumulative_error(result, tmp_path / "plot.png")
    plot_cumulative_error(result, tmp_path / "plot.png")


def test_nothing_found_is_still_reported():
    summary = evaluate(model([[fit(NOWHERE, "not_found")]]), Dataset((example(0),))).summary()
    assert "nothing was found" in describe(summary)


def test_an_unlabelled_point_is_no_failure():
    labels = np.where([[True], [False], [False]], np.nan, LABELS)
    figures = evaluate(model([[fit(LABELS)]]), Dataset((example(0, labels),))).summary()["point_error"]
    assert (figures["count"], figures["failed"], figures["mean"]) == (2, 0, 0)


@pytest.mark.parametrize(("length_mm", "unit", "error"), [(50, "mm", 2.5), (None, "px", 5)])
def test_a_reference_length_stands_in_for_spacing(length_mm, unit, error):
    reference = Reference(((0, 1),), "width", length_mm)
    result = evaluate(model([[fit(LABELS + np.array((3, 4)))]], reference=reference), Dataset((example(0),)))
    summary = result.summary()
    assert (summary["unit"], summary["point_error"]["mean"]) == (unit, error)
    assert summary["relative_image_error"]["median"] == 0.05
    assert summary["measurements"][0]["unit"] == "px"


def test_millimetres_and_pixels_are_never_pooled():
    dataset = Dataset((example(0, spacing=(0.1, 0.1)), example(1)))
    summary = evaluate(model([[fit(LABELS + np.array((2, 0)))]] * 2), dataset).summary()
    assert (summary["unit"], summary["point_error"]["mean"]) == ("px", 2)
    assert "1.png" in summary["scale"]


def test_pairs_match_by_side_even_where_the_other_is_nearer():
    fits = [[fit(LABELS + np.array((300, 0)), side="right"), fit(NOWHERE, "not_found", "left")]]
    dataset = Dataset((example(0, LABELS + np.array((299, 0)), side="left"), example(0, side="right")))
    np.testing.assert_allclose(evaluate(model(fits, paired=True), dataset).image_errors, [np.inf, 300])


def test_several_objects_match_one_to_one():
    fits = [[fit(LABELS + np.array((501, 0)), side="0"), fit(LABELS + np.array((2, 0)), side="1")]]
    dataset = Dataset(tuple(example(0, LABELS + np.array((x, 0)), side=str(x)) for x in (0, 20, 500)))
    result = evaluate(model(fits), dataset)
    np.testing.assert_allclose(result.image_errors, [2, np.inf, 1])
    assert result.statuses == ["ok", "not_found", "ok"]


def test_named_labels_match_by_name():
    dataset = Dataset((example(0, LABELS[::-1]),), ("c", "b", "a"))
    assert evaluate(model([[fit(LABELS)]]), dataset).errors.max() == 0


def test_labels_of_another_model_are_refused():
    with pytest.raises(ShapevoteError, match="has 2 points, but the recipe has 3"):
        evaluate(model([]), Dataset((example(0, LABELS[:2]),)))


def test_cancelling_stops_it():
    def cancel(done, total, activity):
        assert total == 3
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        evaluate(model([[fit(LABELS)]] * 3), Dataset(tuple(map(example, range(3)))), progress=cancel)


def test_readers_are_compared_on_the_images_that_both_have():
    first = [Landmarks(name, LABELS * 1.1, spacing=(0.5, 0.5)) for name in "pqr"]
    second = [Landmarks(name, LABELS) for name in "srqt"]
    summary = compare_readings(first, second, recipe()).summary()
    assert (summary["images"], summary["only_in_first"], summary["only_in_second"]) == (2, 1, 2)
    assert summary["measurements"][0]["bias"] == 5
    with pytest.raises(ShapevoteError, match="share no image"):
        compare_readings(first, [replace(second[0], image="z")], recipe())
