"""Measure the chest and leg models, training from ten outlines, and tracing and correcting in the workbench.

    python benchmarks/outlines.py [--only PART...] [--quick]

A fit is wrong if the Dice of one of its lungs, its heart or its bones is under 0.8.
"""

import csv
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from harness import Bench, Row, first, run, share_text
from outline_actions import drags_needed, traced_with

import shapevote
from shapevote.analysis.comparison import Evaluation
from shapevote.core.dataset import Dataset
from shapevote.core.outline import Outline

MUSTS = {
    "leg": {"femur": 0.967, "tibia": 0.962},
    "chest": {"right_lung": 0.975, "left_lung": 0.975, "heart": 0.94},
    "chest-masks": {"right_lung": 0.96, "left_lung": 0.96, "heart": 0.93},
}
MODELS = {"leg": "leg", "chest": "chest", "chest-masks": "chest"}
FROM_TEN_ALLOWS = {"leg": 0.015, "chest-masks": 0.03}
WRONG_DICE = 0.8


def dice_rows(title: str, result: Evaluation, musts: dict[str, float]) -> Iterator[Row]:
    for each in result.summary()["outlines"]:
        distance = f"surface distance {each['surface_distance']:.2f} {result.unit}"
        must = f"{musts[each['name']]:.3f}" if each["name"] in musts else ""
        yield Row(f"{title}: Dice of {each['name']}", f"{each['dice']:.4f}; {distance}", must)


def overlap(bench: Bench) -> Iterator[Row]:
    for name, musts in MUSTS.items():
        result = bench.evaluate(bench.model(MODELS[name]), bench.dataset(name, "test"))
        yield from dice_rows(name, result, musts)
        ok = np.array(result.statuses) == "ok"
        wrong = [any(each.dice < WRONG_DICE for each in own if each.name in musts) for own in result.overlaps]
        yield Row(f"{name}: films that are ok", share_text(ok), "85%")
        yield Row(f"{name}: ok fits that are wrong", share_text(np.array(wrong)[ok]), "2%")
        for each in result.summary()["measurements"]:
            if each["unit"] in ("deg", "ratio"):
                error = f"{each['mean_absolute_error']:.3g} {each['unit']}"
                yield Row(f"{name}: mean error of {each['name']} against the outlines'", error)


def _errors(bench: Bench, model_name: str, table: str, folder: str) -> np.ndarray:
    """A measurement's error on each film that a table lists. It is infinite where nothing was found."""
    with (bench.data / table).open(newline="") as file:
        (_, name), *rows = csv.reader(file)
    model, errors = bench.model(model_name), []
    for image, truth in rows:
        if (path := bench.data / folder / image).exists():
            fit = model.locate(shapevote.read_image(path))
            value = next(
                each.value for each in shapevote.measure(fit.points, model.recipe) if each.name == name
            )
            errors.append(np.nan_to_num(value - float(truth), nan=np.inf, posinf=np.inf))
    return np.array(errors)


def measurements(bench: Bench) -> Iterator[Row]:
    angles = _errors(bench, "leg", "leg/angles.csv", "leg/angles")
    median = f"{np.median(abs(angles)):.2f}°; median bias {np.median(angles):+.2f}°"
    yield Row("hip_knee_ankle against the Initiative's: median error", median, "0.5°")
    yield Row("hip_knee_ankle within 1.5°", share_text(abs(angles) <= 1.5), "90%")
    ratios = _errors(bench, "chest", "chest-masks/ratios.csv", "chest-masks/test/images")
    yield Row(
        f"cardiothoracic_ratio on {len(ratios)} films: mean error", f"{abs(ratios).mean():.4f}", "0.015"
    )


def sides(bench: Bench) -> Iterator[Row]:
    """Left legs are mirrored right ones, and a film of both is a film beside its own mirror image."""
    right = bench.dataset("leg", "test").examples

    def moved(example, offset, mirrored):
        """Its outlines on a film that is `offset` columns wider, to the left."""
        for each in example.outlines:
            rows, columns = each.image_shape
            xy = (columns - 1, 0) + each.vertices * (-1, 1) if mirrored else each.vertices
            yield Outline(each.name, xy + np.array([offset, 0]), (rows, columns + offset))

    def pair(one):
        pixels = np.hstack([one.load().pixels, one.load().pixels[:, ::-1]])
        own = [replace(each, image_shape=pixels.shape) for each in one.outlines]
        outlines = (*own, *moved(one, one.outlines[0].image_shape[1], True))
        return replace(one, load=lambda: shapevote.Image(pixels), outlines=outlines)

    def left(one):
        image = shapevote.Image(one.load().pixels[:, ::-1])
        return replace(one, load=lambda: image, outlines=tuple(moved(one, 0, True)))

    for title, films in (("left legs", map(left, right)), ("both legs", map(pair, right))):
        result = bench.evaluate(bench.model("leg"), Dataset(tuple(films)))
        yield from dice_rows(title, result, {})
        yield Row(f"{title}: ok", share_text(np.array(result.statuses) == "ok"))


def other_anatomy(bench: Bench) -> Iterator[Row]:
    for name, other in (("chest", "leg"), ("leg", "chest")):
        sets = (bench.dataset(each, "test") for each in ("ceph", "hand", "spine-ap", "bioid", other))
        images = [example.load() for each in sets for example in first(each, 25)]
        statuses = np.array([bench.model(name).locate(image).status for image in images])
        yield Row(f"{name} on other anatomy: ok", share_text(statuses == "ok"), "none")
        yield Row(f"{name} on other anatomy: not_found", share_text(statuses == "not_found"))


def from_ten(bench: Bench) -> Iterator[Row]:
    """Ten training films, evenly spread through the set, with no recipe."""
    for name, allowed in FROM_TEN_ALLOWS.items():
        whole = bench.dataset(name, "train")
        ten = replace(whole, examples=whole.examples[:: len(whole) // 10][:10])
        model, seconds = bench.timed(lambda ten=ten: bench.train(ten, threads=1))
        yield Row(f"{name} from ten: training on one thread", f"{seconds:.0f} s", "60 s")
        musts = {outline: must - allowed for outline, must in MUSTS[name].items()}
        yield from dice_rows(f"{name} from ten", bench.evaluate(model, bench.dataset(name, "test")), musts)


def actions(bench: Bench) -> Iterator[Row]:
    """A simulated person, who always acts where the outline is furthest from the label."""
    legs = bench.dataset("leg", "test")
    means = [traced_with(each, 39, bench.scratch / f"first-{n}") for n, each in enumerate(first(legs, 12))]
    yield Row(
        "First film, 39 actions: mean distance",
        f"{np.median(means):.2f} px; worst {max(means):.2f}",
        "1.5 px",
    )
    ten = bench.train(first(bench.dataset("leg", "train"), 10))
    for title, model in (("a model of ten films", ten), ("the leg model", bench.model("leg"))):
        counts = np.array(
            [drags_needed(model, each, bench.scratch / f"{title}-{n}") for n, each in enumerate(legs)]
        )
        mean, nearly_all = (f"median {np.median(each):g}, most {each.max():g}" for each in counts.T)
        yield Row(f"With {title}: drags until each bone's mean distance is 1.5 px", mean, "median 3")
        yield Row(f"With {title}: drags until 90% of the outline is within 1.5 px", nearly_all)


def speed(bench: Bench) -> Iterator[Row]:
    names = "ceph", "chest", "leg"
    jobs = [
        (bench.model(name).locate, [each.load() for each in first(bench.dataset(name, "test"), 25)])
        for name in names
    ]
    jobs.append((bench.model("leg").locate_objects, jobs[-1][1]))
    ceph, *others = bench.side_by_side(*jobs)
    for name, time in zip(("chest", "leg", "leg, looking for both"), others, strict=True):
        yield Row(f"{name}: one search", f"{time:.1f} ms, {time / ceph:.1f} times a ceph's", "4 times")


if __name__ == "__main__":
    run(__doc__, accuracy=[overlap, measurements, sides, other_anatomy, actions], timing=[from_ten, speed])
