"""Each feature's job, through Python and the command, at any multiple of its usual size."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from harness import TEST_SETS, Bench, arrays

import shapevote
from shapevote.io.convert import convert
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.io.measurement_table import measure_table
from shapevote.io.video_file import VideoFile
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import simulate_film


class Job(NamedTuple):
    """`call` does the job in this process, and `command` gives the arguments that do it in another."""

    call: Callable[[], object] | None
    command: Callable[[], list] | None = None


class Feature(NamedTuple):
    name: str
    prepare: Callable[[int], Job]


class Inputs:
    """Makes the jobs' files, in the scratch folder."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.film, self.archive, self.table = map(cache, (self._film, self._archive, self._table))

    def features(self) -> Iterator[Feature]:
        for suffix in (".dcm", ".png"):
            yield Feature(f"Reading a hand as {suffix}, by pixels", partial(self._reading, suffix))
        for name in (*TEST_SETS, "spine-dxa"):
            yield Feature(f"Locating with {name}, 4 images, by pixels", partial(self._locating, name))
        yield Feature("Finding no hand in a ceph, by pixels", self._finding_nothing)
        yield Feature("Locating every face in a picture of 2, by faces", self._locating_all)
        yield Feature("Annotating a hand with its overlay, by pixels", self._annotating_one)
        yield Feature("Annotating 10 hands, with the report, by files", self._annotating)
        yield Feature(
            "Annotating 5 hands with overlays, by files", partial(self._annotating, extra="overlays")
        )
        yield Feature("Exporting 5 hands as DICOM, by files", partial(self._annotating, extra="export_dicom"))
        yield Feature("Annotating 5 chests with masks, by files", self._masking)
        yield Feature(
            "Training on 10 simulated knees of 5 points, by examples", lambda n: self._training(10 * n, 5)
        )
        yield Feature("The same training, by points", lambda n: Job(self._training(10, 5 * n).call))
        yield Feature("The same training, by pixels", lambda n: Job(self._training(10, 5, n).call))
        yield Feature("Evaluating 15 cephs, by files", self._evaluating)
        yield Feature("Measuring 200 hands, by rows", partial(self._measuring, "hand", 200))
        yield Feature("Measuring 20 simulated spines, by rows", partial(self._measuring, "spine-dxa", 20))
        yield Feature("Shape statistics of 200 hands, with the figures, by rows", self._analysing)
        for kind in ("coco", "slicer"):
            yield Feature(f"Converting 50 hands' .pts to {kind}, by files", partial(self._converting, kind))
        yield Feature(
            "Tracking 60 frames to a table and a video, by frames", lambda n: self._tracking(60 * n)
        )
        yield Feature("Tracking 30 frames in memory, by pixels", partial(self._following, False))
        yield Feature("Tracking 30 frames in memory, by faces", partial(self._following, True))

    def new(self, name: str = "") -> Path:
        """An empty folder, or a name inside one."""
        return Path(tempfile.mkdtemp(dir=self.bench.scratch), name)

    def annotating(self, source: Path, name: str) -> list:
        return ["annotate", source, "--model", self.bench.model_path(name), "-o", self.new(), "--threads", 1]

    def _film(self, name: str, area: int = 1, suffix: str = ".dcm") -> Path:
        image, path = self.bench.dataset(name, "test").examples[0].load(), self.new(f"film{suffix}")
        image = shapevote.Image(_enlarged(image.pixels, area), (0.2 / area**0.5,) * 2)
        if suffix == ".dcm":
            write_dicom(image, path, name, bits=12)
        else:
            cv2.imencode(suffix, image.pixels)[1].tofile(path)
        return path

    def _archive(self, count: int) -> Path:
        """Hands as DICOM files, each cropped a little differently, so that none is a duplicate."""
        folder, hands = self.new(), arrays(self.bench.dataset("hand", "test"), 5)
        for number, pixels in enumerate(islice(cycle(hands), count)):
            image = shapevote.Image(pixels[: len(pixels) - number // len(hands)], (0.2, 0.2))
            write_dicom(image, folder / f"{number}.dcm", "hand", bits=12)
        return folder

    def _labelled(self, name: str, count: int) -> Path:
        folder, photos = self.new(), sorted((self.bench.data / name / "test").glob("*.jpg"))
        for number, photo in enumerate(islice(cycle(photos), count)):
            for suffix in (".jpg", ".pts"):
                shutil.copyfile(photo.with_suffix(suffix), folder / f"{number}{suffix}")
        return folder

    def _table(self, name: str, count: int) -> Path:
        source = self.bench.scans("test") if name == "spine-dxa" else self.bench.dataset(name, "test")
        path, examples = self.new("landmarks.csv"), enumerate(islice(cycle(source), count))
        write_landmarks(path, [Landmarks(f"{number}.dcm", each.points) for number, each in examples])
        return path

    def _reading(self, suffix: str, area: int) -> Job:
        return Job(partial(shapevote.read_image, self.film("hand", area, suffix)))

    def _locating(self, name: str, area: int) -> Job:
        bench = self.bench
        source = bench.scans("test", spacing_mm=(0.5, 0.5)) if name == "spine-dxa" else None
        images = [
            _enlarged(each, area) for each in arrays(source or bench.dataset(TEST_SETS[name], "test"), 4)
        ]
        return Job(lambda: list(map(bench.model(name).locate, images)))

    def _finding_nothing(self, area: int) -> Job:
        return Job(partial(self.bench.model("hand").locate, shapevote.read_image(self.film("ceph", area))))

    def _locating_all(self, times: int) -> Job:
        picture = _mosaic(arrays(self.bench.dataset("bioid", "test"), 1)[0], 2 * times)
        return Job(partial(self.bench.model("face").locate_all, picture))

    def _annotating_one(self, area: int) -> Job:
        return Job(None, lambda: [*self.annotating(self.film("hand", area), "hand"), "--overlays"])

    def _annotating(self, times: int, extra: str = "") -> Job:
        folder = self.archive((5 if extra else 10) * times)
        if extra:
            flags = {
                "overlays": lambda: ["--overlays"],
                "export_dicom": lambda: ["--export-dicom", self.new()],
            }
            return Job(None, lambda: [*self.annotating(folder, "hand"), *flags[extra]()])
        return Job(
            lambda: shapevote.annotate(folder, self.bench.model_path("hand"), self.new(), threads=1),
            lambda: self.annotating(folder, "hand"),
        )

    def _masking(self, times: int) -> Job:
        folder = self._labelled("chest", 5 * times)
        return Job(None, lambda: [*self.annotating(folder, "chest"), "--masks", "--no-corrections"])

    def _analysing(self, times: int) -> Job:
        table = self.table("hand", 200 * times)
        return Job(
            lambda: shapevote.shape_statistics(table, output=self.new()),
            lambda: ["shape", table, "-o", self.new()],
        )

    def _training(self, count: int, point_count: int, area: int = 1) -> Job:
        """The points are spread evenly along a line through the knee's own twelve."""
        folder = self.new()
        for number in range(count):
            image, points = simulate_film((7, number), (0.6 / area**0.5,) * 2)
            along = np.linspace(0, len(points) - 1, point_count)
            points = np.column_stack([np.interp(along, range(len(points)), axis) for axis in points.T])
            cv2.imencode(".png", image.pixels)[1].tofile(folder / f"{number}.png")
            write_landmarks(folder / f"{number}.pts", [Landmarks(f"{number}.png", points)])
        return Job(
            lambda: shapevote.train(shapevote.read_dataset(folder), threads=1),
            lambda: ["train", folder, "-o", self.new("knee.shapevote"), "--threads", 1],
        )

    def _evaluating(self, times: int) -> Job:
        folder, model = self._labelled("ceph", 15 * times), self.bench.model("ceph")
        return Job(
            lambda: shapevote.evaluate(model, shapevote.read_dataset(folder, 0.2), threads=1).summary(),
            lambda: [
                "evaluate",
                folder,
                "--model",
                self.bench.model_path("ceph"),
                "--spacing",
                0.2,
                "--threads",
                1,
            ],
        )

    def _measuring(self, name: str, count: int, times: int) -> Job:
        table, recipe = self.table(name, count * times), shapevote.load_recipe(name)
        return Job(
            lambda: measure_table(table, recipe, self.new("values.csv"), 0.2),
            lambda: ["measure", table, "--recipe", name, "--spacing", 0.2, "-o", self.new("values.csv")],
        )

    def _converting(self, kind: str, times: int) -> Job:
        folder, name = self._labelled("hand", 50 * times), "all.json" if kind == "coco" else "out"
        return Job(
            lambda: convert(folder, self.new(name), kind, spacing_mm=0.2),
            lambda: ["convert", folder, "-o", self.new(name), "--to", kind, "--spacing", 0.2],
        )

    def _tracking(self, count: int) -> Job:
        path, model = self.new("clip.avi"), self.bench.model_path("face")
        frames = self._frames(count)
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, frames[0].shape[1::-1])
        for frame in frames:
            writer.write(frame)
        writer.release()
        arguments = "track", path, "--model", model, "--no-window"
        return Job(
            lambda: shapevote.track(
                path, model, csv=self.new("a.csv"), output=self.new("a.mp4"), window=False
            ),
            lambda: [*arguments, "--csv", self.new("a.csv"), "-o", self.new("a.mp4")],
        )

    def _following(self, more_faces: bool, times: int) -> Job:
        """The tracker has had time to find the faces. The clip then runs forwards and back."""
        frames = [(_mosaic if more_faces else _enlarged)(frame, times) for frame in self._frames(15)]
        tracker, laps = shapevote.Tracker(self.bench.model("face")), [*frames, *frames[::-1]]
        for frame in 3 * laps:
            tracker.update(frame)
        return Job(lambda: [tracker.update(frame) for frame in laps])

    def _frames(self, count: int) -> list[np.ndarray]:
        with closing(VideoFile(self.bench.data / "video" / "talking-face.mp4")) as video:
            return list(islice(cycle(frame.pixels for frame in video), count))


def _enlarged(pixels: np.ndarray, area: int) -> np.ndarray:
    return cv2.resize(pixels, None, fx=area**0.5, fy=area**0.5)


def _mosaic(pixels: np.ndarray, count: int) -> np.ndarray:
    across = 5 if count % 5 == 0 else count
    return cv2.repeat(pixels, count // across, across)
