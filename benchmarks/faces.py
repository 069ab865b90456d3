"""Measure the face model and the tracker, on one core, beside dlib and MediaPipe.

    python benchmarks/faces.py --mediapipe-python PATH [--quick] [PART...]

It needs dlib-bin, psutil and dlib's 68-point model (Debian's libdlib-data). PATH is the Python of another
environment, which holds mediapipe 0.10.14.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import cycle, islice, pairwise
from pathlib import Path

import cv2
import dlib
import face_scenes as scenes
import numpy as np
import psutil
from face_scenes import pupil_distance

import shapevote
from shapevote.io.model_file import model_to_bytes
from shapevote.io.video_file import VideoFile

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "scripts"))
from face_data import face_dataset, stand_ins  # noqa: E402

CLIPS = ("talking-face.mp4", "webcam-motion.mp4", "webcam-occlusion.mp4", "two-faces.gif")
MISSING = np.full((17, 2), np.nan)
_TURN_FRAMES = 100


def as_17(points: np.ndarray) -> np.ndarray:
    return stand_ins(points) if len(points) == 68 else points


def me17(found: np.ndarray, labels: np.ndarray, aligned: bool) -> np.ndarray:
    """Each image's error in pupil distances, infinite where no face was found."""
    found, labels = found @ [1, 1j], labels @ [1, 1j]
    offsets = (found - labels) / (labels[:, 1] - labels[:, 0])[:, None]
    if aligned:
        offsets -= np.nanmedian(offsets.real, axis=0) + 1j * np.nanmedian(offsets.imag, axis=0)
    return np.nan_to_num(abs(offsets).mean(axis=1), nan=np.inf, posinf=np.inf)


def jitter(points: np.ndarray) -> float:
    bends = np.linalg.norm(np.diff(points, 2, axis=0), axis=2).mean(axis=1)
    return float(np.nanmedian(100 * bends / pupil_distance(points[1:-1])))


def timed(work: Callable, inputs: Sequence) -> tuple[list, float]:
    """The results, and the mean milliseconds of processor time for each."""
    start = time.process_time()
    results = [work(each) for each in inputs]
    return results, 1000 * (time.process_time() - start) / len(inputs)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.model = options, shapevote.load_model(options.model)
        self.detector, self.predictor = (
            dlib.get_frontal_face_detector(),
            dlib.shape_predictor(str(options.dlib_model)),
        )
        examples = shapevote.read_dataset(options.data / "bioid" / "test").examples[
            :: 8 if options.quick else 1
        ]
        self.images = [example.load().pixels for example in examples]
        self.labels = np.array([example.points for example in examples])
        tracker = shapevote.Tracker(self.model)
        for _ in range(20):
            tracker.update(self.images[0])

    def stills(self) -> None:
        self._score_model(self.model.recipe.name, self.model)
        found, dlib_ms = timed(lambda image: self._dlib_points(image, self._dlib_box(image)), self.images)
        self._score("dlib, HOG and 68 points", np.array(found), dlib_ms)
        if self.options.mediapipe_python:
            self._score("MediaPipe", *self._mediapipe("stills", self.images))

    def paper(self) -> None:
        model = shapevote.train(
            face_dataset(self.options.data, copies=0), shapevote.load_recipe("face-2015"), threads=1
        )
        self._score_model("face-2015", model)

    def clips(self) -> None:
        for name in CLIPS:
            frames = self._clip(name)
            tracker = shapevote.Tracker(self.model)
            greys = [cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2GRAY) for frame in frames]
            boxes = self._dlib_boxes(greys)
            # The two take turns, so that both meet the same load on the machine.
            seen, ours, theirs = [], [], []
            for first in range(0, len(frames), _TURN_FRAMES):
                part = slice(first, first + _TURN_FRAMES)
                faces, mean_ms = timed(
                    lambda frame, t=tracker: t.update(frame.pixels, frame.time_s), frames[part]
                )
                seen, ours = seen + faces, ours + [mean_ms] * len(faces)
                if pairs := [pair for pair in zip(greys[part], boxes[part], strict=True) if pair[1]]:
                    theirs += [timed(lambda pair: self.predictor(*pair), pairs)[1]] * len(faces)
            ours_ms, dlib_ms = np.mean(ours), np.mean(theirs)
            count = np.mean([len(faces) for faces in seen])
            print(
                f"{name}, {len(frames)} frames: {np.mean([bool(faces) for faces in seen]):.2%} tracked, "
                f"{count:.2f} faces a frame, ids {sorted({face.id for faces in seen for face in faces})}\n"
                f"  update {ours_ms:.3f} ms; dlib's landmarks alone {dlib_ms:.3f} ms for each face, "
                f"{count * dlib_ms / ours_ms:.2f} times as long for as many"
            )
            if name == CLIPS[0]:
                smooth, raw = (
                    np.array([as_17(getattr(faces[0], key)) if faces else MISSING for faces in seen])
                    for key in ("points", "raw_points")
                )
                theirs = np.array([self._dlib_points(*pair) for pair in zip(greys, boxes, strict=True)])
                print(
                    f"  jitter {jitter(smooth):.2f} (raw points {jitter(raw):.2f}); dlib {jitter(theirs):.2f}"
                )
                if self.options.mediapipe_python:
                    theirs, their_ms = self._mediapipe("video", [frame.pixels for frame in frames])
                    print(f"  MediaPipe with irises: jitter {jitter(theirs):.2f}, {their_ms:.2f} ms")

    def motion(self) -> None:
        errors = np.array([scenes.moved_still(self.model, *still) for still in self._stills(20)])
        print(
            f"moved stills, simulated: median distance {np.nanmedian(errors):.4f}; "
            f"{np.isnan(errors).sum()} of {errors.size} frames lost"
        )

    def finding(self) -> None:
        stills = self._stills(20)
        for slides, event in ((True, "enters"), (False, "is uncovered")):
            for others, shakes, company in (
                ([None] * len(stills), False, "alone"),
                (stills[1:] + stills[:1], False, "beside another"),
                (stills[1:] + stills[:1], True, "beside another, as the camera shakes"),
            ):
                counts = [
                    scenes.frames_to_find(self.model, *still, slides, other, 20 + number, shakes)
                    for number, (still, other) in enumerate(zip(stills, others, strict=True))
                ]
                print(
                    f"frames to find a face that {event} {company}, simulated: "
                    f"median {np.median(counts):g}, most {max(counts)}"
                )
        # BioID repeats its people. LFPW does not say who is who, and MUCT has four of each in a row.
        for name, every in (("wild68/test", 1), ("muct/train", 4)):
            examples = shapevote.read_dataset(self.options.data / name).examples[::every]
            people = self._stills(100, [each.load().pixels for each in examples])
            cut, gap = (
                sum(scenes.id_passes(self.model, *pair, gap) for pair in pairwise(people)) for gap in (0, 5)
            )
            print(
                f"ids passed between {len(people) - 1} pairs of faces from {name}, simulated: "
                f"{cut} at a cut, {gap} after 5 blank frames"
            )

    def faceless(self) -> None:
        count = 2 if self.options.quick else 10
        films = [
            each
            for name in ("ceph", "hand", "spine-ap")
            for each in shapevote.read_dataset(self.options.data / name / "test").examples[:count]
        ]
        walls = [
            part for name in CLIPS for part in scenes.backgrounds(self.model, self._clip(name, 1)[0].pixels)
        ]
        for name, pictures in (
            ("radiographs", [each.load().pixels for each in films]),
            ("the clips' backgrounds", walls),
        ):
            false = sum(scenes.false_frames(self.model, picture, 150) for picture in pictures)
            print(f"panning over {name}: a false face in {false} of {150 * len(pictures)} frames")

    def memory(self) -> None:
        frames = [frame.pixels for frame in self._clip(CLIPS[1])]
        # Blank frames make the face be lost, forgotten and found again on every lap.
        laps = cycle(frames + [np.zeros_like(frames[0])] * 40)
        tracker, sizes, step = shapevote.Tracker(self.model), [], 500 if self.options.quick else 10_000
        for _ in range(5):
            for frame in islice(laps, step):
                tracker.update(frame)
            sizes.append(f"{psutil.Process().memory_info().rss / 1e6:.1f}")
        print(f"resident memory after each {step} frames: {', '.join(sizes)} MB")

    def _score_model(self, name: str, model: shapevote.Model) -> None:
        model.locate(self.images[0])
        found, mean_ms = timed(lambda image: as_17(model.locate(image).points), self.images)
        self._score(f"{name} ({len(model_to_bytes(model)) / 1e6:.1f} MB)", np.array(found), mean_ms)

    def _score(self, name: str, found: np.ndarray, mean_ms: float) -> None:
        raw, aligned = (me17(found, self.labels, aligned) for aligned in (False, True))
        print(
            f"BioID, {len(found)} stills, {name}: "
            f"aligned me17 {np.median(aligned):.4f}, {np.mean(aligned < 0.1):.1%} under 0.10; "
            f"raw {np.median(raw):.4f}, {np.mean(raw < 0.1):.1%}; {mean_ms:.2f} ms"
        )

    def _stills(self, count: int, images: Sequence[np.ndarray] = ()) -> list[tuple[np.ndarray, np.ndarray]]:
        """Evenly chosen stills, each with the points that the model gives it."""
        images = images or self.images
        chosen = np.linspace(0, len(images) - 1, count // 4 if self.options.quick else count).astype(int)
        fits = [(images[number], self.model.locate(images[number])) for number in chosen]
        if missed := sum(fit.status == "not_found" for _, fit in fits):
            print(f"({missed} of {len(fits)} stills have no points of their own to follow)")
        return [(image, fit.points) for image, fit in fits if fit.status != "not_found"]

    def _clip(self, name: str, most: int | None = None) -> list:
        with closing(VideoFile(self.options.data / "video" / name)) as video:
            return list(islice(video, most or (200 if self.options.quick else None)))

    def _dlib_boxes(self, greys: Sequence[np.ndarray]) -> list[dlib.rectangle | None]:
        """Its detector misses small faces unless it enlarges the frame. A quick run seldom asks it."""
        every = 20 if self.options.quick else 1
        boxes = [self._dlib_box(grey) or self._dlib_box(grey, 1) for grey in greys[::every]]
        return [boxes[number // every] for number in range(len(greys))]

    def _dlib_box(self, grey: np.ndarray, enlargements: int = 0) -> dlib.rectangle | None:
        return max(self.detector(grey, enlargements), key=dlib.rectangle.area, default=None)

    def _dlib_points(self, grey: np.ndarray, box: dlib.rectangle | None) -> np.ndarray:
        return (
            stand_ins(np.array([(part.x, part.y) for part in self.predictor(grey, box).parts()], float))
            if box
            else MISSING
        )

    def _mediapipe(self, kind: str, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
        with tempfile.TemporaryDirectory() as folder:
            given, results = Path(folder, "frames.npy"), Path(folder, "results.npz")
            np.save(given, frames)
            script = Path(__file__).with_name("face_mediapipe.py")
            subprocess.run(
                [self.options.mediapipe_python, script, kind, given, results], check=True, capture_output=True
            )
            with np.load(results) as loaded:
                return loaded["points"], 1000 * loaded["seconds"].mean()


def main() -> None:
    parts = ["stills", "clips", "motion", "finding", "faceless", "memory", "paper"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--model", default="face")
    parser.add_argument(
        "--dlib-model", type=Path, default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat"
    )
    parser.add_argument("--mediapipe-python", help="without it, MediaPipe is left out")
    parser.add_argument("--quick", action="store_true", help="use a small part of the data")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {unknown.pop()}")
    cv2.setNumThreads(1)
    if hasattr(os, "sched_setaffinity") and not options.quick:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    benchmark = Benchmark(options)
    for part in options.parts or parts:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
