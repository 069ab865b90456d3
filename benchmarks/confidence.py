"""Measure whether the radii, the statuses and the list of suspect labels can be trusted.

python benchmarks/confidence.py [--only PART...] [--sets NAME...] [--quick]
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import damage
import numpy as np
from harness import FILMS, TEST_SETS, Bench, Row, arrays, first, in_memory, run, share_text

import shapevote


def coverage(bench: Bench) -> Iterator[Row]:
    for name in bench.options.sets:
        result = bench.tested(name)
        figures = result.summary()
        # The summary counts only points with a radius. One that was not found lies inside none.
        found = 1 - figures["point_error"]["failed"] / figures["point_error"]["count"]
        inside = (figures["inside_radius"] or 0) * found
        figure = f"Points inside their 90% radius, {TEST_SETS[name]} test"
        yield Row(figure, f"{inside:.1%}", "85 to 95%", "88 to 92%")


def clean(bench: Bench) -> Iterator[Row]:
    targets = {"ceph": ("85%", "95%"), "hand": ("85%", "95%"), "spine-ap": ("50%", "80%"), "face": ()}
    for name in bench.options.sets:
        passed = [status == "ok" for status in bench.tested(name).statuses]
        yield Row(f"`ok` on clean {TEST_SETS[name]} test images", share_text(passed), *targets[name])


def wrong(bench: Bench) -> Iterator[Row]:
    count = 6 if bench.quick else 30
    pictures = {name: arrays(bench.dataset(folder, "test"), count) for name, folder in TEST_SETS.items()}
    pictures["DICOM samples"] = [shapevote.read_image(path) for path in sorted(bench.data.glob("dicom/*"))]
    pictures["noise or blank"] = list(damage.empty_images(count))
    for name in bench.options.sets:
        # The DICOM samples include spines from the front, which are not the wrong anatomy for spine-ap.
        others = [each for each in pictures if each != name and (name, each) != ("spine-ap", "DICOM samples")]
        fits = [
            (other, bench.model(name).locate(each).status) for other in others for each in pictures[other]
        ]
        found = Counter(f"`{status}` on {other}" for other, status in fits if status != "not_found")
        detail = ", ".join(f"{count} {what}" for what, count in found.items()) or "all `not_found`"
        measured = f"{share_text([status == 'ok' for _, status in fits])}; {detail}"
        yield Row(f"`ok` on the wrong anatomy, noise or a blank, {name} model", measured, "1%", "none")


def degraded(bench: Bench) -> Iterator[Row]:
    for name in _films(bench):
        images = in_memory(first(bench.dataset(name, "test"), 2 if bench.quick else None))
        outcomes = damage.degraded_fits(bench.model(name), images, 1 if bench.quick else 30, bench.threads)
        failures = [each for each in outcomes if each.error >= damage.FAILURE_FACTOR]
        caught = share_text([each.status != "ok" for each in failures])
        placed = share_text([each.status != "ok" for each in failures if each.status != "not_found"])
        missed = Counter(each.kind for each in failures if each.status == "ok")
        detail = "".join(f"; {count} missed under {kind}" for kind, count in missed.items())
        yield Row(
            f"Failures that are not `ok`, among {len(outcomes)} {name} fits on simulated damage",
            f"{caught}; without the `not_found`, {placed}{detail}",
            "90%",
            "99%",
        )


def implant(bench: Bench) -> Iterator[Row]:
    for name in _films(bench):
        result = damage.implanted_fits(bench.model(name), bench.dataset(name, "test"), bench.threads)
        figure = f"Not `ok` when a simulated implant hides a fifth of the points, {name}"
        yield Row(figure, share_text([status != "ok" for status in result.statuses]), "90%", "all")


def labels(bench: Bench) -> Iterator[Row]:
    """Spine-ap is left out: its labels are coarse, so a listed one is not known to be a false alarm."""
    for name in (name for name in ("ceph", "hand") if name in bench.options.sets):
        faults, alarms = [], []
        for seed in range(1 if bench.quick else 3):
            dataset, planted = damage.plant_faults(bench.dataset(name, "train"), seed=seed)
            trained = shapevote.run_training(dataset, shapevote.load_recipe(name), threads=bench.threads)
            listed = {each.name: each.kind for each in trained.suspects}
            faults += [(kind, listed.get(example)) for example, kind in planted.items()]
            alarms += [each.name in listed for each in dataset if each.name not in planted]
        named = sum(kind == found for kind, found in faults)
        missed = "".join(f"; missed one {kind}" for kind, found in faults if not found)
        measured = f"{share_text([bool(found) for _, found in faults])}, {named} as the right kind{missed}"
        yield Row(f"Planted label faults that are listed, {name}, over three draws", measured, "90%", "all")
        yield Row(f"Untouched examples that are listed, {name}", share_text(alarms), "few")


def hidden(bench: Bench) -> Iterator[Row]:
    cases = {
        "ceph": (damage.collimate, damage.cover_point),
        "hand": (damage.lose_last_bone, damage.cover_point),
    }
    for name in (name for name in cases if name in bench.options.sets):
        model, rng = bench.model(name), np.random.default_rng(0)
        for hide in cases[name]:
            films = [hide(each.load().pixels, each.points, rng) for each in bench.dataset(name, "test")]
            fits = [(model.locate(pixels), model.point_names[point]) for pixels, point in films]
            named = sum(point in fit.message for fit, point in fits)
            measured = f"{share_text([fit.status == 'ok' for fit, _ in fits])}; {named} name the point"
            yield Row(f"`ok` with a point hidden by {hide.__name__}, {name}", measured, "4%")


def intervals(bench: Bench) -> Iterator[Row]:
    for name in _films(bench):
        model, held = bench.model(name), []
        for example in bench.dataset(name, "test"):
            image = example.load()
            ours, labelled = (
                shapevote.measure(each, model, image) for each in (model.locate(image), example.points)
            )
            pairs = zip(ours, labelled, strict=True)
            held += [
                own.low <= label.value <= own.high
                for own, label in pairs
                if np.isfinite(own.value + label.value)
            ]
        yield Row(f"Labelled values inside their 90% interval, {name}", share_text(held), "85 to 96%")


def copies(bench: Bench) -> Iterator[Row]:
    for name in _films(bench):
        model, same = bench.model(name), defaultdict(list)
        for number, pixels in enumerate(arrays(bench.dataset(name, "test"))):
            for kind, (copy, points) in damage.copies(pixels, model.locate(pixels).points, number).items():
                same[kind].append(np.linalg.norm(model.locate(copy).points - points, axis=1).mean() <= 2)
        for kind, hits in same.items():
            yield Row(
                f"Points within a mean of 2 pixels of the plain film's, {name}, {kind}",
                share_text(hits),
                "97%",
            )


def other_site(bench: Bench) -> Iterator[Row]:
    films = sorted((bench.data / "other-site" / "hand").iterdir())
    passed = [bench.model("hand").locate(shapevote.read_image(path)).status == "ok" for path in films]
    yield Row("`ok` on hands from another hospital", share_text(passed), "75%")


def _films(bench: Bench) -> list[str]:
    return [name for name in bench.options.sets if name in FILMS]


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[coverage, clean, wrong, degraded, implant, hidden, intervals, copies, other_site, labels],
        add_options=lambda parser: parser.add_argument(
            "--sets", nargs="+", choices=TEST_SETS, default=TEST_SETS
        ),
    )
