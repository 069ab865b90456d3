"""How well a face model measures a face: openings, expressions and turned heads.

python benchmarks/face_measures.py [--model NAME|FILE] [PART...]
"""

import argparse
import csv
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import shapevote
from shapevote.core.dataset import Example
from shapevote.core.pose import to_complex
from shapevote.tracking.head_pose import head_pose

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
from face_data import reconciled  # noqa: E402

DATA = ROOT.parent / "shared" / "data"
# Model-labelled: the numbers of wild68/test's faces that wear glasses or sunglasses.
WITH_GLASSES = (
    34,
    53,
    68,
    69,
    80,
    90,
    91,
    100,
    102,
    110,
    127,
    151,
    154,
    161,
    163,
    173,
    175,
    178,
    191,
    206,
    214,
)
LIPS, CORNERS = ("upper_lip", "lower_lip"), ("left_eye_outer", "right_eye_outer")
UPPER_LIDS, LOWER_LIDS = [37, 38, 43, 44], [41, 40, 47, 46]


def gap(points: np.ndarray, names: tuple[str, ...], pair: tuple[str, str]) -> np.ndarray:
    return abs(points[..., names.index(pair[0])] - points[..., names.index(pair[1])])


def eye_gap(points: np.ndarray) -> np.ndarray:
    return abs(points[..., UPPER_LIDS] - points[..., LOWER_LIDS]).mean(axis=-1)


def slope(labelled: np.ndarray, ours: np.ndarray) -> float:
    found = np.isfinite(ours)
    return float(np.polyfit(labelled[found], ours[found], 1)[0])


def nearest_fit(model: shapevote.Model, image: shapevote.Image, labels: np.ndarray) -> np.ndarray:
    """Where a crop holds several faces, the one nearest the labels is taken."""
    fits = [to_complex(model.locate(image).points)]
    if abs(fits[0].mean() - labels.mean()) > abs(labels[45] - labels[36]):
        fits += [to_complex(fit.points) for fit in model.locate_all(image)]
    return min(fits, key=lambda points: abs(points.mean() - labels.mean()))


def groups_of(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """Which faces are dark or bright in the picture, are turned, and wear glasses."""
    names, skins = shapevote.load_recipe("face68").point_names, []
    for each in examples:
        cheeks = ((each.points[29] + each.points[[2, 14]]) / 2).tolist()
        skins.append(np.mean([cv2.getRectSubPix(each.load().pixels, (11, 11), cheek) for cheek in cheeks]))
    darkest, _, brightest = np.array_split(np.argsort(skins), 3)
    yaws = np.array([abs(head_pose(each.points, names).yaw) for each in examples])
    return {
        "darkest third of cheeks": darkest,
        "brightest third of cheeks": brightest,
        "turned under 10 degrees": np.flatnonzero(yaws < 10),
        "turned over 20 degrees": np.flatnonzero(yaws > 20),
        "with glasses": np.array(WITH_GLASSES),
    }


def opening_figures(model: shapevote.Model, data: Path) -> dict[str, float]:
    """On wild68/test. The 17 points are compared with labels that were moved to their convention."""
    examples, names = shapevote.read_dataset(data / "wild68" / "test").examples, model.point_names
    labels = np.array([to_complex(each.points) for each in examples])
    points = np.array(
        [nearest_fit(model, each.load(), own) for each, own in zip(examples, labels, strict=True)]
    )
    span, own_span = abs(labels[:, 45] - labels[:, 36]), gap(points, names, CORNERS)
    figures = {
        "found": np.isfinite(own_span).mean(),
        "lip slope": slope(abs(labels[:, 51] - labels[:, 57]) / span, gap(points, names, LIPS) / own_span),
    }
    if len(names) == 68:
        figures["eye slope"] = slope(eye_gap(labels) / span, eye_gap(points) / own_span)
    else:
        labels = np.array([to_complex(reconciled(each).points) for each in examples])
    errors = np.nan_to_num(abs(points - labels).mean(axis=1) / span, nan=np.inf)
    figures["median error"] = np.median(errors)
    for name, own in groups_of(examples).items():
        figures[f"median error, {len(own)} {name}"] = np.median(errors[own])
    return figures


def openings(model: shapevote.Model, data: Path) -> None:
    for key, value in opening_figures(model, data).items():
        print(f"wild68/test, {key}: {value:.4f}")


def expressions(model: shapevote.Model, data: Path) -> None:
    """Through the command's own tables."""
    peer, names = json.loads((data / "expressions" / "mediapipe.json").read_text()), model.point_names
    shares, seen, blinks = [], [], 0
    for clip, theirs in peer.items():
        with tempfile.TemporaryDirectory() as folder:
            tables = {key: Path(folder, f"{key}.csv") for key in ("csv", "measures")}
            summary = shapevote.track(data / "expressions" / clip, model, window=False, **tables)
            rows, faces = (list(csv.DictReader(path.read_text().splitlines())) for path in tables.values())
        points = np.full((summary.frames, len(names)), np.nan, complex)
        for row in filter(lambda row: row["face"], rows):
            points[int(row["frame"]), int(row["point"])] = complex(float(row["x"]), float(row["y"]))
        span = gap(points, names, CORNERS)
        shares.append(
            np.ptp(np.nanpercentile(gap(points, names, LIPS) / span, [2, 98])) / theirs["mouth_range"]
        )
        line = f"{clip}: {summary.frames_with_faces} of {summary.frames} frames, {summary.ids} ids"
        line += f", {shares[-1]:.2f} of MediaPipe's lip range"
        if len(names) == 68:
            eyes = eye_gap(points) / span
            is_shut = eyes < 0.7 * np.nanmedian(eyes)
            own = [is_shut[max(frame - 2, 0) : frame + 6].any() for frame in theirs["blinks"]]
            starts = {row["blink"]: int(row["frame"]) for row in faces[::-1] if row["blink"] not in ("", "0")}
            seen, blinks = seen + own, blinks + len(starts)
            line += f", shut at {sum(own)} of {len(own)}; blinks begin at frames {sorted(starts.values())}"
        print(line, flush=True)
    print(f"median share of MediaPipe's lip range {np.median(shares):.2f}")
    if seen:
        print(f"eyes shut at {sum(seen)} of MediaPipe's {len(seen)} frames; {blinks} blinks reported")


def turned_heads(data: Path) -> list[Path]:
    return [
        path for path in sorted((data / "head-pose").glob("*.jpg")) if abs(int(path.stem.split("_")[2])) <= 60
    ]


def pose(model: shapevote.Model, data: Path) -> None:
    """A fit that is too small to be the sitter's face counts as a miss."""
    rows = []
    for path in turned_heads(data):
        (person, _, pan), image = path.stem.split("_"), shapevote.read_image(path)
        fit = model.locate(image)
        is_found = np.ptp(fit.points[:, 1]) > len(image.pixels) / 8
        yaw = head_pose(fit.points, model.point_names).yaw if is_found else np.nan
        rows.append((person, -int(pan), yaw, fit.status == "ok"))
    people, asked, ours, is_ok = map(np.array, zip(*rows, strict=True))
    found, within = np.isfinite(ours), abs(asked) <= 45
    for angle in np.unique(abs(asked)):
        own = abs(asked) == angle
        error = np.nanmean(abs(ours - asked)[own])
        shares = f"{found[own].mean():.0%} found, {is_ok[own].mean():.0%} ok"
        print(f"at {angle} degrees: {shares}, yaw {error:.1f} out")
    error, scale = np.nanmean(abs(ours - asked)[within]), slope(asked[within], ours[within])
    print(f"up to 45 degrees: yaw {error:.1f} out, with a slope of {scale:.2f}")
    by_person = dict(Counter(people[found & within].tolist()))
    print(f"found up to 45 degrees, by person: {by_person} of {within.sum() // 5}")


def agreement(model: shapevote.Model, data: Path) -> None:
    """Whether `--all`, and a tracker that is shown the picture after a blank, find what `locate` does."""
    counts = Counter()
    for path in turned_heads(data):
        pixels, tracker = shapevote.read_image(path).pixels, shapevote.Tracker(model)
        fit = model.locate(pixels)
        if fit.status != "not_found":
            counts["locate"] += 1
            counts["--all"] += is_among(fit, model.locate_all(pixels))
            tracker.update(np.full_like(pixels, 128))
            counts["15 tracked frames"] += any(is_among(fit, tracker.update(pixels)) for _ in range(15))
    print(f"heads found up to 60 degrees: {dict(counts)}")


def is_among(fit: shapevote.Fit, others: Sequence) -> bool:
    return any(abs(each.points - fit.points).mean() < np.ptp(fit.points[:, 1]) / 4 for each in others)


def main() -> None:
    parts = {each.__name__: each for each in (openings, expressions, pose, agreement)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--model", default="face68")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {unknown.pop()}")
    cv2.setNumThreads(1)
    model = shapevote.load_model(options.model)
    for part in options.parts or parts:
        parts[part](model, options.data)


if __name__ == "__main__":
    main()
