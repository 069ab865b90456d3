"""How well a face model measures a face: openings, expressions and turned heads.

python benchmarks/face_measures.py [--model NAME|FILE] [PART...]
"""

import argparse
import csv
import json
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import shapevote
from shapevote.core.pose import to_complex
from shapevote.tracking.head_pose import head_pose

DATA = Path(__file__).parent.parent.parent / "shared" / "data"
LIPS, CORNERS = ("upper_lip", "lower_lip"), ("left_eye_outer", "right_eye_outer")
UPPER_LIDS, LOWER_LIDS = [37, 38, 43, 44], [41, 40, 47, 46]


def gap(points: np.ndarray, names: tuple[str, ...], pair: tuple[str, str]) -> np.ndarray:
    return abs(points[..., names.index(pair[0])] - points[..., names.index(pair[1])])


def eye_gap(points: np.ndarray) -> np.ndarray:
    return abs(points[..., UPPER_LIDS] - points[..., LOWER_LIDS]).mean(axis=-1)


def slope(labelled: np.ndarray, ours: np.ndarray) -> float:
    found = np.isfinite(ours)
    return float(np.polyfit(labelled[found], ours[found], 1)[0])


def opening_figures(model: shapevote.Model, data: Path) -> dict[str, float]:
    """On wild68/test. Where a crop holds several faces, the one nearest the labels is taken."""
    examples, names = shapevote.read_dataset(data / "wild68" / "test").examples, model.point_names
    labels, found, skins = np.array([to_complex(each.points) for each in examples]), [], []
    for example, own in zip(examples, labels, strict=True):
        image = example.load()
        fits = [to_complex(model.locate(image).points)]
        if abs(fits[0].mean() - own.mean()) > abs(own[45] - own[36]):
            fits += [to_complex(fit.points) for fit in model.locate_all(image)]
        found.append(min(fits, key=lambda points: abs(points.mean() - own.mean())))
        cheeks = [(own[29] + own[side]) / 2 for side in (2, 14)]
        skins.append(np.mean([cv2.getRectSubPix(image.pixels, (11, 11), (c.real, c.imag)) for c in cheeks]))
    points, span = np.array(found), abs(labels[:, 45] - labels[:, 36])
    own_span = gap(points, names, CORNERS)
    figures = {
        "found": np.isfinite(own_span).mean(),
        "lip slope": slope(abs(labels[:, 51] - labels[:, 57]) / span, gap(points, names, LIPS) / own_span),
    }
    if len(names) == 68:
        errors = np.nan_to_num(abs(points - labels).mean(axis=1) / span, nan=np.inf)
        figures |= {"eye slope": slope(eye_gap(labels) / span, eye_gap(points) / own_span)}
        figures |= {"median error": np.median(errors)}
        thirds = np.array_split(np.argsort(skins), 3)
        for name, third in zip(("darkest", "middle", "brightest"), thirds, strict=True):
            figures[f"median error, {name} third of cheeks"] = np.median(errors[third])
    return figures


def openings(model: shapevote.Model, data: Path) -> None:
    print(
        "wild68/test:", "; ".join(f"{key} {value:.4f}" for key, value in opening_figures(model, data).items())
    )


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


def turned_heads(model: shapevote.Model, data: Path) -> list[tuple[str, int, float, Path]]:
    """Each picture's person, the yaw that was asked of them, and ours, which is NaN if no face was found."""
    results = []
    for path in sorted((data / "head-pose").glob("*.jpg")):
        person, _, pan = path.stem.split("_")
        if abs(int(pan)) <= 60:
            pose = head_pose(model.locate(shapevote.read_image(path)).points, model.point_names)
            results.append((person, -int(pan), pose.yaw if pose else np.nan, path))
    return results


def pose(model: shapevote.Model, data: Path) -> None:
    people, asked, ours, paths = map(np.array, zip(*turned_heads(model, data), strict=True))
    found, within = np.isfinite(ours), abs(asked) <= 45
    for angle in np.unique(abs(asked)):
        own = abs(asked) == angle
        error = np.nanmean(abs(ours - asked)[own])
        print(f"at {angle} degrees: {found[own].mean():.0%} found, yaw {error:.1f} out")
    error, scale = np.nanmean(abs(ours - asked)[within]), slope(asked[within], ours[within])
    print(f"up to 45 degrees: yaw {error:.1f} out, with a slope of {scale:.2f}")
    print(
        "found up to 45 degrees, by person:",
        dict(Counter(people[found & within].tolist())),
        f"of {within.sum() // 5}",
    )
    by_all = by_tracker = 0
    for path in paths[found]:
        pixels, tracker = shapevote.read_image(path).pixels, shapevote.Tracker(model)
        by_all += bool(model.locate_all(pixels))
        by_tracker += any(tracker.update(pixels) for _ in range(15))
    print(f"of {found.sum()} found, --all finds {by_all}, and 15 tracked frames {by_tracker}")


def main() -> None:
    parts = {each.__name__: each for each in (openings, expressions, pose)}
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
