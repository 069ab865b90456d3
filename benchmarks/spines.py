"""Measure the two spine models, on simulated DXA scans, real DXA scans and real scoliosis films.

    python benchmarks/spines.py [--only PART...] [--overlays FOLDER] [--quick]

The real lateral scan has no labels, so it is judged by eye from overlays, which stay out of the checkout.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from harness import ROOT, Bench, Row, first, relative_image_errors, run, share_text, spine_numbers

import shapevote
from shapevote.report.overlay import draw_overlay
from shapevote.simulate.outlines import LEVELS

LATERAL = "dxa-lateral-spine.dcm"


def simulated(bench: Bench) -> Iterator[Row]:
    """Whole spines with only their own fractures, facing either way. None of them was trained on."""
    scans = bench.scans("test", cropped_share=0, facing="either")
    result = bench.evaluate(bench.model("spine-dxa"), scans)
    with np.load(bench.data / "vfa-outlines.npz") as nhanes:
        grades = nhanes["grade"][spine_numbers(len(nhanes["grade"]), "test")[: len(scans)]]
    errors = result.curve_errors.reshape(*grades.shape, -1).mean(axis=2)
    found, true = (each.reshape(*grades.shape, -1, 2).mean(axis=2) for each in (result.points, result.labels))
    gaps = np.linalg.norm(found[:, :, None] - true[:, None], axis=3)
    # A vertebra that is not placed has only NaN gaps, and counts as a failure in the errors.
    misplaced = (gaps.min(axis=2) < gaps.diagonal(axis1=1, axis2=2)).any(axis=1)
    for kind, chosen, *targets in (
        ("normal", grades == 0, "0.6 mm", "0.3 mm"),
        ("grade 2 or 3", grades >= 2, "1.0 mm", "0.5 mm"),
    ):
        figure = f"Simulated whole spines, point-to-curve error of {chosen.sum()} {kind} vertebrae"
        yield Row(figure, _averages(errors[chosen]), *targets)
        yield Row(
            "The same, only in scans that are numbered rightly",
            _averages(errors[chosen & ~misplaced[:, None]]),
        )
    yield Row("Simulated scans that are numbered wrongly", share_text(misplaced))
    yield Row(
        "Simulated scans that are `not_found`", share_text([each == "not_found" for each in result.statuses])
    )


def real(bench: Bench) -> Iterator[Row]:
    model, scan = bench.model("spine-dxa"), shapevote.read_image(bench.data / "dicom" / LATERAL)
    folder = bench.options.overlays or Path(tempfile.mkdtemp(prefix="shapevote-spines-"))
    folder.mkdir(parents=True, exist_ok=True)
    rows, columns = scan.pixels.shape
    views = {
        "as-it-is": scan.pixels,
        "mirrored": scan.pixels[:, ::-1],
        "cropped": scan.pixels[rows // 8 : -rows // 16, columns // 10 : -columns // 10],
    }
    for name, pixels in views.items():
        image, path = replace(scan, pixels=pixels), folder / f"{name}.png"
        fit = model.locate(image)
        cv2.imencode(".png", draw_overlay(image, [fit], model.recipe))[1].tofile(path)
        placed = np.array(LEVELS)[np.isfinite(fit.points).reshape(len(LEVELS), -1).all(axis=1)]
        yield Row(
            f"The real lateral scan, {name.replace('-', ' ')}: outlines on the bones from T7 to L4",
            f"`{fit.status}`, placed {' '.join(placed) or 'none'}; judge from {path}",
            "9 of 10",
            "all 13, levels right",
        )
    for path in sorted(path for path in (bench.data / "dicom").iterdir() if path.name != LATERAL):
        yield Row(
            f"`spine-dxa` on {path.name}",
            f"`{model.locate(shapevote.read_image(path)).status}`",
            "`not_found`",
        )


def scoliosis(bench: Bench) -> Iterator[Row]:
    result = bench.tested("spine-ap")
    error, lost = np.median(relative_image_errors(result)), np.isinf(result.image_errors).sum()
    measured = f"{error:.1%} of a width; {lost} of {len(result.names)} not wholly found"
    yield Row("spine-ap test, median image error", measured, "15%", "8%")
    found, true = (
        _values(points, result.recipe, "cobb_max")[:, 0] for points in (result.points, result.labels)
    )
    misses = np.nan_to_num(abs(found - true), nan=np.inf)
    yield Row("spine-ap test, error of `cobb_max`", _averages(misses, "°"), "4.8° mean", "3°")


def heights(bench: Bench) -> Iterator[Row]:
    with np.load(bench.data / "vfa-outlines.npz") as nhanes:
        outlines, stated = nhanes["outlines"].astype(float), nhanes["heights"][..., 2]
    ours = _values(
        outlines.reshape(len(outlines), -1, 2), shapevote.load_recipe("spine-dxa"), "posterior_height"
    )
    gaps = (ours - stated)[np.isfinite(stated)]
    measured = f"{abs(gaps).mean():.3f} pixels in size, {gaps.mean():+.3f} with its sign"
    yield Row(f"{len(gaps)} posterior heights against NHANES's own, mean difference", measured, "0.4 pixels")


def sizes(bench: Bench) -> Iterator[Row]:
    for name in ("spine-ap", "spine-dxa"):
        yield Row(
            f"The {name} model", f"{bench.model_path(name).stat().st_size / 1e6:.2f} MB", "10 MB", "5 MB"
        )


def locating(bench: Bench) -> Iterator[Row]:
    sets = {name: bench.dataset(name, "test") for name in ("ceph", "spine-ap")}
    sets["spine-dxa"] = bench.scans("test", 40, cropped_share=0)
    jobs = [
        (bench.model(name).locate, [each.load() for each in first(some, 40)]) for name, some in sets.items()
    ]
    ceph_ms, *spine_ms = bench.side_by_side(*jobs)
    for name, own_ms in zip(list(sets)[1:], spine_ms, strict=True):
        measured = f"{own_ms / ceph_ms:.1f} times its time: {own_ms:.1f} and {ceph_ms:.1f} ms"
        yield Row(f"`locate` with {name}, against on a ceph", measured, "4", "2")


def _values(points: np.ndarray, recipe: shapevote.Recipe, measure: str) -> np.ndarray:
    """One measurement, of each part that has it, in pixels or degrees: (objects, parts)."""
    rows = (shapevote.measure(each, recipe) for each in points)
    return np.array([[each.value for each in row if each.name.rpartition(".")[2] == measure] for row in rows])


def _averages(errors: np.ndarray, unit: str = " mm") -> str:
    found = errors[np.isfinite(errors)]
    if not len(found):
        return "none found" if len(errors) else "no cases"
    mean = f"{found.mean():.2f}{unit}"
    if len(found) < len(errors):
        mean = f"FAILED on {len(errors) - len(found)} of {len(errors)} (the rest {mean})"
    return f"mean {mean}, median {np.median(errors):.2f}{unit}"


def _outside_the_checkout(text: str) -> Path:
    if Path(text).resolve().is_relative_to(ROOT):
        raise argparse.ArgumentTypeError("pictures of the real scan must stay out of the checkout")
    return Path(text)


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[simulated, real, scoliosis, heights, sizes],
        timing=[locating],
        add_options=lambda parser: parser.add_argument(
            "--overlays", type=_outside_the_checkout, metavar="FOLDER"
        ),
    )
