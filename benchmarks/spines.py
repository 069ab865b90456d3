"""Measure the spine models, on real radiographs and on simulated and real DXA scans.

    python benchmarks/spines.py [--only PART...] [--overlays FOLDER] [--quick]

The whole films and real scans have no expert's labels, so they are judged by eye from overlays, which stay
out of the checkout.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from harness import ROOT, Bench, Row, first, in_memory, run, share_text, spine_numbers

# isort: split
from build_models import dxa_dataset, real_scans, simulated_scans

import shapevote
from shapevote.core.dataset import Example
from shapevote.core.image import Image
from shapevote.report.overlay import draw_overlay
from shapevote.simulate.outlines import LEVELS

_BORDER = 80
_SLIPPED = 0.5
_SAGITTAL = ("kyphosis", "lordosis")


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


def crushed(bench: Bench) -> Iterator[Row]:
    """A model that pulled crushed vertebrae towards normal ones would have a slope well under 1."""
    scans, model = bench.scans("test", cropped_share=0, fractured_share=1), bench.model("spine-dxa")
    rows, wrong = [], []
    for scan in scans:
        fit = model.locate(scan.load())
        wrong.append(_is_misnumbered(fit.points, scan.points, len(LEVELS)))
        losses = [each for each in shapevote.measure(fit, model, scan.load()) if "height_loss" in each.name]
        labelled = _values(scan.points, model.recipe, "height_loss", scan.load())
        rows.append(
            [(own, each.value, each.low, each.high) for own, each in zip(labelled, losses, strict=True)]
        )
    true, found, low, high = np.array(rows, float).transpose(2, 0, 1)
    known = np.isfinite(found + true)
    yield Row("Simulated scans with added fractures that are numbered wrongly", share_text(wrong))
    for which, used in (("all scans", known), ("those numbered rightly", known & ~np.array(wrong)[:, None])):
        figure = f"Slope of height loss against the true loss, over {used.sum()} vertebrae of {which}"
        yield Row(figure, f"{np.polyfit(true[used], found[used], 1)[0]:.3f}", "0.85")
    yield Row("True losses inside their intervals", share_text(((low <= true) & (true <= high))[known]))
    yield Row("Losses of 25% or more that are graded 2 or 3", share_text(found[true >= 0.25] >= 0.25))
    yield Row("Losses under 20% that are graded 2 or 3", share_text(found[true < 0.2] >= 0.25))


def real(bench: Bench) -> Iterator[Row]:
    """Each half of the real scans is searched, as it is and altered, by a model of the other half."""
    scans, recipe = real_scans(bench.data)[: 4 if bench.quick else None], shapevote.load_recipe("spine-dxa")
    made = in_memory(first(simulated_scans(bench.data), 20 if bench.quick else None))
    stays, changes, wrong, pictures = [], [], [], {}
    lowest = slice(LEVELS.index("T11"), None)
    for half in range(2):
        model = bench.train(dxa_dataset(made, scans[1 - half :: 2]), recipe)
        for scan in scans[half::2]:
            pixels = scan.load().pixels
            fit = model.locate(pixels)
            own, pictures[Path(scan.name).stem] = (
                fit.points.reshape(len(LEVELS), -1, 2)[lowest],
                (pixels, fit),
            )
            wrong.append(_is_misnumbered(fit.points, scan.points, len(LEVELS)))
            for points in _in_altered_copies(model, pixels):
                moves = np.linalg.norm(
                    (points.reshape(len(LEVELS), -1, 2)[lowest] - own).mean(axis=1), axis=1
                )
                stays.append(bool((moves < np.ptp(own[..., 1], axis=1) / 2).all()))
                for height in ("anterior_height", "middle_height", "posterior_height"):
                    old, new = (_values(each, recipe, height)[lowest] for each in (fit.points, points))
                    changes += abs(new / old - 1).tolist() * stays[-1]
    yield Row("Real scans that are numbered otherwise than their model-made labels", share_text(wrong))
    yield Row("Altered real scans that keep T11 to L4 on the same bones", share_text(stays), "95%")
    yield Row("The change of their heights", _averages(100 * np.array(changes), "%"), "2%")
    yield Row("Their overlays", str(_draw(bench, "spine-dxa", pictures)))


def _in_altered_copies(model: shapevote.Model, pixels: np.ndarray) -> Iterator[np.ndarray]:
    """The points of a scan mirrored, enlarged, with another gamma and without its top sixth, put back."""
    rows, columns = pixels.shape
    yield model.locate(pixels[:, ::-1]).points * (-1, 1) + (columns - 1, 0)
    yield (model.locate(cv2.resize(pixels, None, fx=1.5, fy=1.5)).points + 0.5) / 1.5 - 0.5
    yield model.locate(np.rint(255 * (pixels / 255) ** 0.7).astype(np.uint8)).points
    yield model.locate(pixels[rows // 6 :]).points + np.array([0, rows // 6])


def scoliosis(bench: Bench) -> Iterator[Row]:
    model, films = bench.model("spine-ap"), bench.dataset("spine-ap", "test")
    fits: dict[str, list[tuple[shapevote.Fit, np.ndarray]]] = {}
    for film in films:
        for name, (pixels, labels) in _framings(film.load().pixels, film.points).items():
            fits.setdefault(name, []).append((model.locate(pixels), labels))
    wrong = np.array(
        [[_is_misnumbered(fit.points, labels, 17) for fit, labels in own] for own in fits.values()]
    )
    ok = np.array([[fit.status == "ok" for fit, _ in own] for own in fits.values()])
    for name, own_wrong, own_ok in zip(fits, wrong, ok, strict=True):
        yield Row(
            f"spine-ap test, {name}: misnumbered; `ok`", f"{share_text(own_wrong)}; {share_text(own_ok)}"
        )
    yield Row("Misnumbered, of all these", share_text(wrong.ravel()), "35%", "10%")
    yield Row("Misnumbered, of those that are `ok`", share_text(wrong[ok]), "10%")
    placed = np.array([[np.isfinite(fit.points[::4, 0]) for fit, _ in own] for own in fits.values()])
    in_view = np.ones_like(placed)
    in_view[list(fits).index("without L5"), :, -1] = in_view[list(fits).index("without T1 and T2"), :, :2] = (
        False
    )
    yield Row("Vertebrae in view that are placed", share_text(placed[in_view]), "all")
    yield Row("Vertebrae out of view that are missing", share_text(~placed[~in_view]), "all")
    errors = [_relative_error(fit.points, labels) for fit, labels in fits["as they are"]]
    yield Row("Median image error", f"{np.median(errors):.1%} of a width", "15%", "8%")
    # Axes: films, then cobb_main, cobb_upper, cobb_lower and cobb_max.
    values = [shapevote.measure(fit, model) for fit, _ in fits["as they are"]]
    true = np.array([[each.value for each in shapevote.measure(film.points, model)] for film in films])
    found, low, high, status = (
        np.array([[getattr(each, key) for each in row] for row in values])
        for key in ("value", "low", "high", "status")
    )
    misses, sure = np.nan_to_num(abs(found - true), nan=np.inf)[:, -1], status[:, -1] == "ok"
    yield Row("Error of `cobb_max`", _averages(misses, "°"), "4.4° mean", "3°")
    yield Row("`cobb_max` is `ok`", share_text(sure), "70%")
    yield Row("Of those, over 10° out", share_text(misses[sure] > 10), "5%")
    held = ((low <= true) & (true <= high))[np.isfinite(found + true)]
    yield Row("Labelled Cobb angles inside their intervals", share_text(held), "85 to 96%")


def copies(bench: Bench) -> Iterator[Row]:
    model, same, steady = bench.model("spine-ap"), {}, []
    for film in bench.dataset("spine-ap", "test").examples[::3]:
        pixels = film.load().pixels
        fit, deep = model.locate(pixels), model.locate(pixels.astype(np.uint16) * 16 + 7)
        lettered = cv2.putText(pixels.copy(), "L", (5, 40), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 255, 3)
        for name, points in {
            "negative": model.locate(255 - pixels).points,
            "turned": model.locate(np.rot90(pixels)).points[:, ::-1] * (-1, 1) + (pixels.shape[1] - 1, 0),
            "lettered": model.locate(lettered).points,
            "16-bit": model.locate(pixels.astype(np.uint16) * 257).points,
            "white-bordered": model.locate(np.pad(pixels, _BORDER, constant_values=255)).points - _BORDER,
        }.items():
            moves = np.linalg.norm(points - fit.points, axis=1)
            same.setdefault(name, []).append(
                bool(np.nanmean(np.r_[moves, 0]) < 2 and np.isfinite(moves).any())
            )
        steady.append(
            abs(
                _values(fit.points, model.recipe, "cobb_main")
                - _values(deep.points, model.recipe, "cobb_main")
            )[0]
        )
    for name, own in same.items():
        yield Row(
            f"spine-ap, {name} copies with the film's points, to a mean of 2 pixels", share_text(own), "97%"
        )
    yield Row("Greatest change of `cobb_main` from 8 to 12 bits", f"{np.nanmax(steady):.2f}°")


def whole(bench: Bench) -> Iterator[Row]:
    """Another hospital's whole films, less the first 15, which the model learnt from."""
    model, paths = bench.model("spine-ap"), sorted((bench.data / "other-site" / "spine-ap").glob("*.jpg"))
    images = {
        path.stem: shapevote.read_image(path).pixels for path in paths[15 : 19 if bench.quick else None]
    }
    pictures = {name: (pixels, model.locate(pixels)) for name, pixels in images.items()}
    sure = [name for name, (_, fit) in pictures.items() if shapevote.measure(fit, model)[0].status == "ok"]
    yield Row(
        "Whole films whose `cobb_main` is `ok`", f"{len(sure)} of {len(images)}: {' '.join(sure)}", "16"
    )
    yield Row("Whole films that follow the spine", f"judge from {_draw(bench, 'spine-ap', pictures)}", "25")


def others(bench: Bench) -> Iterator[Row]:
    model = bench.model("spine-ap")
    for folder, status, must in (
        ("chest/test", "ok", "none"),
        ("hand/test", "not_found", "97%"),
        ("ceph/test", "not_found", "97%"),
        ("dxa-lateral", "not_found", "97%"),
    ):
        paths = sorted(path for path in (bench.data / folder).iterdir() if path.suffix in (".png", ".jpg"))
        found = [
            model.locate(shapevote.read_image(path)).status for path in paths[: 4 if bench.quick else 30]
        ]
        yield Row(f"spine-ap on {folder}: `{status}`", share_text([each == status for each in found]), must)


def lateral(bench: Bench) -> Iterator[Row]:
    """Four-fold cross-validation, with each size of group that the 2016 paper compared."""
    films, recipe = in_memory(bench.dataset("spine-lateral", "train")), shapevote.load_recipe("spine-lateral")
    for size in bench.options.group_sizes:
        errors, angles, lumbar, ok = [], [], [], []
        for fold in range(4):
            own = [each for number, each in enumerate(films) if number % 4 != fold]
            model = bench.train(replace(films, examples=tuple(own)), recipe, group_size=size)
            for film in films.examples[fold::4]:
                fit = model.locate(film.load())
                points = fit.points
                ok.append(fit.status == "ok")
                errors.append(_relative_error(points, film.points))
                lumbar.append(_lumbar_error(model, film))
                angles.append(
                    [
                        (_values(points, recipe, name) - _values(film.points, recipe, name))[0]
                        for name in _SAGITTAL
                    ]
                )
        yield Row(
            f"spine-lateral, groups of {size}: median image error",
            f"{np.median(errors):.1%} of a width",
            "16%",
        )
        near = np.array(errors) < _SLIPPED
        yield Row(
            "Films within half a width, and their mean", f"{near.sum()}; {np.mean(errors, where=near):.1%}"
        )
        yield Row("Films that are `ok`; of those, not that near", f"{sum(ok)}; {np.sum(ok & ~near)}")
        found = share_text(np.array(lumbar) < _SLIPPED)
        yield Row(
            "Cut off above T12: L1 to S1 within half a width; median", f"{found}; {np.median(lumbar):.1%}"
        )
        for name, misses in zip(_SAGITTAL, np.nan_to_num(np.abs(angles), nan=np.inf).T, strict=True):
            yield Row(f"Error of `{name}`", _averages(misses, "°"), "5.5° mean")


def _lumbar_error(model: shapevote.Model, film: Example) -> float:
    top, own = round(film.points[-7 * 4 :, 1].min()), slice(-6 * 4, None)
    points = model.locate(film.load().pixels[top:]).points + np.array([0, top])
    return _relative_error(points[own], film.points[own])


def heights(bench: Bench) -> Iterator[Row]:
    with np.load(bench.data / "vfa-outlines.npz") as nhanes:
        outlines, stated = nhanes["outlines"].astype(float), nhanes["heights"][..., 2]
    recipe = shapevote.load_recipe("spine-dxa")
    ours = np.array([_values(each.reshape(-1, 2), recipe, "posterior_height") for each in outlines])
    gaps = (ours - stated)[np.isfinite(stated)]
    measured = f"{abs(gaps).mean():.3f} pixels in size, {gaps.mean():+.3f} with its sign"
    yield Row(f"{len(gaps)} posterior heights against NHANES's own, mean difference", measured, "0.4 pixels")


def sizes(bench: Bench) -> Iterator[Row]:
    for name in ("spine-ap", "spine-lateral", "spine-dxa"):
        yield Row(f"The {name} model", f"{bench.model_path(name).stat().st_size / 1e6:.2f} MB", "5 MB")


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


def _values(
    points: np.ndarray, recipe: shapevote.Recipe, measure: str, image: Image | None = None
) -> np.ndarray:
    """One measurement of one object, for each part that has it."""
    values = shapevote.measure(points, recipe, image)
    return np.array([each.value for each in values if each.name.rpartition(".")[2] == measure])


def _framings(pixels: np.ndarray, labels: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """A scoliosis film and its labels, framed in four ways. The cuts pass through discs."""
    ys = labels[:, 1].reshape(17, 2, 2)
    top, bottom = (
        round((ys[1, 1].mean() + ys[2, 0].min()) / 2),
        round((ys[15, 1].max() + ys[16, 0].mean()) / 2),
    )
    return {
        "as they are": (pixels, labels),
        "without L5": (pixels[:bottom], labels),
        "without T1 and T2": (pixels[top:], labels - (0, top)),
        "in a white border": (np.pad(pixels, _BORDER, constant_values=255), labels + _BORDER),
    }


def _is_misnumbered(points: np.ndarray, labels: np.ndarray, parts: int) -> bool:
    """Whether over a third of the parts placed lie nearer to another's label, or none is placed."""
    found, true = (each.reshape(parts, -1, 2).mean(axis=1) for each in (points, labels))
    placed = np.flatnonzero(np.isfinite(found[:, 0]))
    nearest = np.nanargmin(np.linalg.norm(found[placed, None] - true, axis=2), axis=1)
    return not len(placed) or bool(np.mean(nearest != placed) > 1 / 3)


def _relative_error(points: np.ndarray, labels: np.ndarray) -> float:
    """The mean error over the mean endplate width, which one missing point makes infinite."""
    error = np.nan_to_num(np.linalg.norm(points - labels, axis=1).mean(), nan=np.inf)
    return float(error / np.linalg.norm(labels[::2] - labels[1::2], axis=1).mean())


def _draw(bench: Bench, name: str, pictures: dict[str, tuple[np.ndarray, shapevote.Fit]]) -> Path:
    folder = (bench.options.overlays or Path(tempfile.mkdtemp(prefix="shapevote-spines-"))) / name
    folder.mkdir(parents=True, exist_ok=True)
    for stem, (pixels, fit) in pictures.items():
        overlay = draw_overlay(Image(pixels), [fit], bench.model(name).recipe)
        cv2.imencode(".png", overlay)[1].tofile(folder / f"{stem}.png")
    return folder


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
        raise argparse.ArgumentTypeError("pictures of real films must stay out of the checkout")
    return Path(text)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overlays", type=_outside_the_checkout, metavar="FOLDER")
    parser.add_argument("--group-sizes", type=int, nargs="+", default=[1, 2, 4], metavar="SIZE")


if __name__ == "__main__":
    run(
        __doc__,
        accuracy=[scoliosis, copies, whole, others, lateral, simulated, crushed, real, heights, sizes],
        timing=[locating],
        add_options=_add_options,
    )
