"""Measure whether the radii, the statuses and the list of suspect labels can be trusted.

python benchmarks/confidence.py [--only PART...] [--sets NAME...] [--quick]
"""

from collections import Counter
from collections.abc import Iterator

import damage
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


def _films(bench: Bench) -> list[str]:
    return [name for name in bench.options.sets if name in FILMS]


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[coverage, clean, wrong, degraded, implant, labels],
        add_options=lambda parser: parser.add_argument(
            "--sets", nargs="+", choices=TEST_SETS, default=TEST_SETS
        ),
    )
