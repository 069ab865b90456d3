from dataclasses import replace

import numpy as np
import pytest
from engine_samples import (
    COARSE,
    DETECTOR,
    FINE,
    automatic_run,
    dataset_of,
    error_px,
    knees,
    mean_error_px,
    mirrored,
    relabelled,
    small_model,
    small_recipe,
    spine_films,
    spine_recipe,
    unseen_knee,
)
from msgspec.structs import replace as amend

import shapevote
from shapevote import Cancelled, Dataset, Image, ShapevoteError, train
from shapevote.core.settings import Augmentation
from shapevote.io.model_file import model_to_bytes


def without(dataset, missing):
    """The points `missing(number)` are left unlabelled in each example."""

    def change(number, points):
        points[missing(number)] = np.nan
        return points

    return relabelled(dataset, change)


@pytest.mark.parametrize("parts", [False, True])
def test_the_model_depends_on_the_seed_and_not_on_the_threads(parts):
    data, recipe = (dataset_of(spine_films(12)), spine_recipe()) if parts else (knees(), small_recipe())
    recipe = amend(recipe, augmentation=Augmentation(light=0.5, border=0.5, noise=0.5))
    one, two, other = (
        model_to_bytes(train(data, recipe, seed=seed, threads=threads))
        for seed, threads in ((0, 1), (0, 2), (1, 2))
    )
    assert one == two != other


def test_the_settings_that_were_chosen_train_the_same_model_again(tmp_path):
    model = automatic_run().model
    shapevote.save_recipe(model.recipe, tmp_path / "chosen.toml")
    assert model_to_bytes(train(knees(), shapevote.load_recipe(tmp_path / "chosen.toml"))) == model_to_bytes(
        model
    )


@pytest.mark.parametrize("parts", [False, True])
def test_progress_rises_to_its_total(parts):
    data, recipe = (dataset_of(spine_films(12)), spine_recipe()) if parts else (knees(), small_recipe())
    reports = []
    train(data, recipe, progress=lambda *report: reports.append(report))
    done, totals, activities = zip(*reports, strict=True)
    assert list(done) == sorted(done) and set(totals) == {done[-1]}
    assert np.diff(done).max() < 0.3 * done[-1] and "growing trees" in activities


@pytest.mark.parametrize("when", ["reading images", "growing trees", "calibrating"])
def test_progress_can_cancel(when):
    activities = []

    def cancel(done, total, activity):
        activities.append(activity)
        if activity == when:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(knees(), small_recipe(), progress=cancel)
    assert activities.count(when) == 1 and activities[-1] == when


def test_the_held_out_error_foretells_the_real_one():
    model = automatic_run().model
    assert model.summary["calibrated"] and model.summary["examples"] == model.summary["people"] == 16
    assert model.summary["held_out_error_px"] == pytest.approx(mean_error_px(model, films=8), rel=0.35)
    assert model.summary["held_out_error_mm"] == pytest.approx(
        0.6 * model.summary["held_out_error_px"], rel=0.01
    )


def test_five_examples_train_but_cannot_say_ok():
    model = train(knees(5))
    fit = model.locate(unseen_knee()[0])
    assert mean_error_px(model) < 1.8 and fit.status == "review" and "too few examples" in fit.message


def test_many_images_of_one_person_cannot_say_ok():
    model = train(knees().with_people("^film"), small_recipe())
    assert model.locate(unseen_knee()[0]).status == "review" and "held_out_error_px" not in model.summary


def test_a_model_of_simulated_images_says_review_at_best():
    fit = replace(small_model(), recipe=amend(small_model().recipe, simulated=True)).locate(unseen_knee(1)[0])
    assert fit.status == "review" and "simulated" in fit.message


@pytest.mark.parametrize("voting", ["unit", "weighted", "gaussian", "samples"])
def test_voting_styles(voting):
    assert mean_error_px(train(knees(), small_recipe({"voting": voting}))) < 1.3


def test_every_augmentation_keeps_the_points_on_their_structures():
    strong = Augmentation(**dict.fromkeys(Augmentation.__struct_fields__, 0.3))
    assert mean_error_px(train(knees(), small_recipe(augmentation=strong))) < 1.5


def test_the_papers_chain_in_small():
    start, coarse, fine = (
        amend(stage, candidates=32, thresholds=2, frames=40, frame_size=stage.frame_size // 3)
        for stage in shapevote.load_recipe("hand-2015").stages
    )
    assert (len(start.points), start.trees, coarse.trees, fine.trees) == (9, 1, 1, 10)
    assert {(each.features, each.matching, each.bootstrap) for each in (start, fine)} == {
        ("haar", "paper", True)
    }
    model = train(knees(), small_recipe(stages=(amend(start, points=(0, 4, 5, 9, 11)), coarse, fine)))
    assert mean_error_px(model) < 2


def test_a_narrow_search_can_be_calibrated():
    tiny = amend(
        FINE, frame_size=4, patch=7, search=60, step=60, displacement=60, trees=1, samples=100, frames=8
    )
    assert not train(knees(), small_recipe(stages=(tiny,))).summary["calibrated"]


@pytest.mark.parametrize("which", [[11], [0, 4], [0, 4, 11], [1, 6, 11], [0, 0, 4, 11]])
def test_models_of_very_few_points(which):
    assert (
        mean_error_px(train(relabelled(knees(), lambda _, points: points[which]), small_recipe()), which) < 2
    )


def test_a_small_part_that_looks_alike_either_way_is_not_mirrored_by_chance():
    model = train(relabelled(knees(), lambda _, points: points[[2, 7]]), small_recipe())
    assert mean_error_px(model, [2, 7], films=6) < 1.5


@pytest.mark.parametrize(
    "missing",
    [
        lambda number: np.random.default_rng(number).random(12) < 0.3,
        lambda number: slice(0, 4) if number % 2 else slice(8, 12),
        lambda number: slice(1 if number == 3 else 0 if number == 4 else 12, 12),
    ],
    ids=["scattered", "none complete", "one point and none"],
)
def test_missing_points(missing):
    assert mean_error_px(train(without(knees(), missing), small_recipe())) < 1.6


def test_examples_may_face_either_way_and_differ_in_depth_and_pixel_shape():
    def varied(number, example):
        pixels, points = example.load().pixels, example.points
        film = Image(pixels.astype(np.uint16) * 99), points
        if number % 3 == 0:
            film = Image(pixels.repeat(2, axis=0), pixel_aspect=0.5), points * (1, 2) + (0, 0.5)
        return mirrored(*film) if number % 2 else film

    run = shapevote.run_training(dataset_of(map(varied, range(16), knees())), small_recipe())
    assert mean_error_px(run.model) < 1.3 and run.suspects == []


def symmetric_knee(image, points):
    """The lateral half of a knee beside its own mirror image, with four points on each."""
    middle = int(points[2, 0])
    half = image.pixels[:, : middle + 1]
    own = points[[0, 1, 5, 11]]
    return Image(np.hstack([half, half[:, -2::-1]])), np.vstack([own, own * (-1, 1) + (2 * middle, 0)])


@pytest.mark.parametrize("keys", [{}, {"mirror_pairs": ((0, 4), (1, 5), (2, 6), (3, 7))}])
def test_a_symmetric_object_is_never_mirrored_and_its_sides_never_swap(keys):
    model = train(
        dataset_of(symmetric_knee(each.load(), each.points) for each in knees()), small_recipe(**keys)
    )
    assert model.recipe.symmetry == "symmetric" and small_model().recipe.symmetry == "asymmetric"
    for number in range(4):
        image, points = symmetric_knee(*unseen_knee(number))
        (fit,) = model.locate_all(image)
        assert error_px(fit, points) < 2 and not fit.mirrored


def test_training_leaves_the_labels_and_pixels_as_they_were():
    data = dataset_of((Image(each.load().pixels / 255), each.points.copy()) for each in knees(5))
    before = [(each.load().pixels.copy(), each.points.copy()) for each in data]
    train(data, small_recipe(augmentation=Augmentation(occlusion=1), stages=(COARSE,)))
    for each, (pixels, points) in zip(data, before, strict=True):
        assert np.array_equal(each.load().pixels, pixels) and np.array_equal(each.points, points)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: Dataset(()), "there are 0"),
        (lambda: knees(4), "5 to 100000 labelled examples, and there are 4"),
        (lambda: without(knees(5), lambda n: slice(12 * (n > 0), 12)), "there are 4"),
        (lambda: relabelled(knees(), lambda n, p: p[: 11 if n == 3 else 12]), "film-3.png: has 11 points"),
        (
            lambda: relabelled(knees(), lambda n, p: p * (9 if n == 3 else 1)),
            "film-3.png: point 0 .* far outside",
        ),
        (lambda: relabelled(knees(), lambda n, p: 0 * p + 50), "distinct points"),
        (lambda: relabelled(knees(), lambda n, p: p / (256, 320)), "must be in pixels"),
        (lambda: relabelled(knees(), lambda n, p: p[:1] / (256, 320)), "must be in pixels"),
        (lambda: without(knees(), lambda n: 7), "'7' is never labelled"),
        (lambda: without(knees(), lambda n: slice(6) if n % 2 else slice(6, 12)), "together with the others"),
    ],
)
def test_labels_that_cannot_be_trained_on_are_refused(data, cause):
    with pytest.raises(ShapevoteError, match=cause):
        train(data(), small_recipe())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"points": ("a", "b")}, "has 12 points, but the recipe has 2"),
        ({"parts": tuple("abcde")}, "do not divide into the recipe's 5 parts"),
        ({"mirror_pairs": ((0, 44),)}, "`mirror_pairs` names the unknown point 44"),
        ({"detector": DETECTOR, "stages": (amend(FINE, points=(0, 1)),)}, "must vote for every point"),
    ],
)
def test_a_recipe_that_does_not_fit_the_labels_is_refused(keys, cause):
    with pytest.raises(ShapevoteError, match=cause):
        train(knees(), small_recipe(**keys))


def test_two_touching_points_on_a_large_film_are_not_lost_to_chance(shared_data):
    films = shapevote.read_dataset(shared_data / "ceph" / "train").examples
    incisors = [replace(each, points=each.points[[10, 11]]) for each in films[:70]]
    model = train(Dataset(tuple(incisors[:40])))
    errors_px = np.array(
        [abs(model.locate(each.load()).points - each.points).max() for each in incisors[40:]]
    )
    assert np.mean(errors_px < 50) >= 0.9
