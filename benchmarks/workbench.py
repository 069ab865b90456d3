"""Measure how quickly the napari widgets answer, and how many drags a correction takes.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/workbench.py [--only FIGURE ...] [--data FOLDER]

Times are wall-clock medians. "Updated" is when the layers hold the result, and "drawn" adds the repaint,
which under Xvfb is done in software. `drags` needs no display.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

import shapevote
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.spines import parametric_spines, simulate_scan
from shapevote.workbench.editor import Editor
from shapevote.workbench.page import Page
from shapevote.workbench.proposal import Proposal

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

FIGURES = ("locate", "spine", "review", "freeze", "compile", "open", "drags", "start")
CEPH_MM = 0.2
TOLERANCE_MM = 2.0
DISCOVERY = """
import sys, time, napari, npe2
npe2.PluginManifest.from_distribution("napari")
start = time.perf_counter()
npe2.PluginManifest.from_distribution("shapevote")
import sqlite3
from contextlib import closing

import shapevote
print(time.perf_counter() - start)
"""


def report(name, seconds):
    ms = 1000 * np.atleast_1d(seconds)
    print(
        f"{name}: {np.median(ms):.1f} ms"
        + (f" (longest of {len(ms)}: {ms.max():.0f})" if len(ms) > 1 else ""),
        flush=True,
    )


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.full_size = sorted((options.data / "ceph" / "full-size").glob("*.jpg"))

    @cached_property
    def driver(self):
        from viewer_driver import Driver

        return Driver()

    def films(self, name, count, labels=False):
        """Full-size films, each a little different from the others, so that none shares another's labels."""
        import cv2

        folder = self.scratch / name
        folder.mkdir()
        for number in range(count):
            source = self.full_size[number % len(self.full_size)]
            pixels = cv2.imread(str(source), cv2.IMREAD_GRAYSCALE)
            pixels[:16, :16] = number * 9 % 256
            cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
            if labels:
                shutil.copyfile(source.with_suffix(".pts"), folder / f"{number}.pts")
        return folder

    @contextmanager
    def stamping(self, owner, method):
        """Note when each call of a method ends, since the event loop may repaint before it returns to us."""
        stamps, original = [], getattr(owner, method)
        setattr(
            owner,
            method,
            lambda *given, **named: (original(*given, **named), stamps.append(time.perf_counter())),
        )
        yield stamps
        delattr(owner, method)

    def until_shown(self, panel, action):
        """Seconds from an action until the panel has shown an object, and until that has been drawn."""
        with self.stamping(panel, "open") as stamps:
            start = time.perf_counter()
            action()
            self.driver.until(lambda: stamps and panel.editor)
            self.driver.until(lambda: True)
        return stamps[-1] - start, time.perf_counter() - start

    def pause(self, seconds):
        end = time.perf_counter() + seconds
        self.driver.until(lambda: time.perf_counter() > end)

    def locate(self):
        driver, times = self.driver, []
        widget = driver.open("Locate")
        driver.choose(widget.models.box, "ceph")
        for path in sorted(self.films("locate", self.options.repeats + 1).glob("*.jpg")):
            layer = driver.viewer.open(path)[0]
            self.pause(0.5)
            times.append(self.until_shown(widget.panel, lambda: driver.press("Locate", wait=False)))
            driver.viewer.layers.remove(layer)
        report("Locate, the first time, which makes the layers", times[0][0])
        report("Locate on a new image, updated", [each[0] for each in times[1:]])
        report("Locate on a new image, drawn", [each[1] for each in times[1:]])

    def spine(self):
        driver, path = self.driver, self.scratch / "spine.dcm"
        write_dicom(simulate_scan(parametric_spines(1)[0], 0)[0], path, "Simulated spine")
        driver.viewer.open(path, plugin="shapevote")
        widget = driver.open("Locate")
        widget.models.set(self.options.spine_model)
        driver.press("Locate")
        editor, sketch = widget.panel.editor, widget.panel.sketch
        present = np.flatnonzero(np.isfinite(editor.points[:, 0]))
        moves, drops = [], []
        for number in np.random.default_rng(0).choice(present, self.options.repeats):
            origin = editor.points[number].copy()
            editor.grab()
            for step in range(1, 6):
                start = time.perf_counter()
                editor.drag(number, origin + step)
                refitted = time.perf_counter()
                sketch.move(editor)
                moves.append((refitted - start, time.perf_counter() - start))
                self.pause(0.02)
            start = time.perf_counter()
            widget.panel.dropped(number, origin + 5)
            widget.panel.refresh()
            drops.append(time.perf_counter() - start)
        report(f"Drag on {len(present)} spine points, refitted", [each[0] for each in moves])
        report("Drag, updated", [each[1] for each in moves])
        report("Drop: saved, measured and updated", drops)

    def review(self):
        driver = self.driver
        shapevote.annotate(self.films("review", self.options.repeats + 1), "ceph", self.scratch / "reviewed")
        bench = driver.open("Workbench")
        bench.open_folder(self.scratch / "reviewed")
        driver.settle()
        times = []
        for _ in range(self.options.repeats):
            self.pause(1)
            times.append(self.until_shown(bench.review.panel, lambda: driver.key("A", wait=False)))
        report("Accept to the next image, updated", [each[0] for each in times])
        report("Accept to the next image, drawn", [each[1] for each in times])

    def longest_freeze(self, action, running):
        """The longest gap between turns of the event loop, up to the turn that shows the result."""
        turns = [time.perf_counter()]
        action()

        def finished():
            if running():
                turns.append(time.perf_counter())
                return False
            return True

        self.driver.until(finished, timeout_s=1800)
        return max(np.diff(turns), default=0)

    def freeze(self):
        driver = self.driver
        bench = driver.open("Workbench")
        bench.open_folder(self.films("freeze", 8, labels=True))
        driver.settle()
        for tab, caption in (("Train", "Train"), ("Review", "Run on all images")):
            driver.tab(tab)
            self.pause(0.5)
            press = lambda caption=caption: driver.press(caption, wait=False)  # noqa: E731
            running = lambda: bench.waiting("job") or bench.waiting("model")  # noqa: E731
            report(f"Longest freeze during '{caption}'", self.longest_freeze(press, running))
            driver.settle()

    def compile(self):
        if "NUMBA_CACHE_DIR" not in os.environ or any(Path(os.environ["NUMBA_CACHE_DIR"]).glob("shapevote*")):
            command = [sys.executable, __file__, "--only", "compile", "--data", str(self.options.data)]
            subprocess.run(
                command, env=os.environ | {"NUMBA_CACHE_DIR": str(self.scratch / "cache")}, check=True
            )
            return
        driver = self.driver
        driver.viewer.open(self.full_size[0])
        widget = driver.open("Locate")
        widget.models.set("ceph")
        self.pause(1)
        freeze = self.longest_freeze(lambda: driver.press("Locate", wait=False), widget.waiting)
        report("Longest freeze during the first compile", freeze)

    def open(self):
        """One film's result is repeated under many names, since running 10,000 would time something else."""
        driver, folder, results = self.driver, self.films("many", 1), self.scratch / "many-results"
        shapevote.annotate(folder, "ceph", results)
        with closing(sqlite3.connect(results / "progress.sqlite")) as database:
            file, found = (
                database.execute(f"SELECT * FROM {name}").fetchone() for name in ("files", "objects")
            )
            for number in range(1, self.options.batch):
                name = f"{number}.jpg"
                (folder / name).hardlink_to(folder / "0.jpg")
                for table, row in (
                    ("files", (name, name.encode(), *file[2:])),
                    ("objects", (name, *found[1:])),
                ):
                    database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            database.commit()
        bench = driver.open("Workbench")
        times = [
            self.until_shown(bench.review.panel, lambda: bench.open_folder(results))[0] for _ in range(4)
        ]
        assert len(bench.review.walk.items) == self.options.batch
        report(f"Opening {self.options.batch} results, the first time, which makes the layers", times[0])
        report(f"Opening {self.options.batch} results again", times[1:])

    def drags(self):
        """Drop the worst point on its label, through the editor, until every point is close enough."""
        model, alone, with_refit = shapevote.load_model("ceph"), 0, 0
        examples = shapevote.read_dataset(self.options.data / "ceph" / "test").examples[: self.options.images]
        for example in examples:
            page = Page(example.load(), self.scratch / example.name)
            proposal = Proposal.from_fits(model, model.locate_objects(page.image), "")
            editor = Editor(page, model.recipe, "benchmark", proposal)

            def errors_mm(editor=editor, example=example):
                return np.nan_to_num(
                    CEPH_MM * np.linalg.norm(editor.points - example.points, axis=1), nan=1e9
                )

            alone += np.count_nonzero(errors_mm() > TOLERANCE_MM)
            while errors_mm().max() > TOLERANCE_MM:
                worst = int(errors_mm().argmax())
                editor.drop(worst, example.points[worst])
                with_refit += 1
        print(f"Drags on {len(examples)} films: {with_refit} with refitting, {alone} moving each point alone")

    def start(self):
        runs = [subprocess.check_output([sys.executable, "-c", DISCOVERY]) for _ in range(3)]
        report("Reading the manifest and importing the package", [float(each) for each in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--only", nargs="+", choices=FIGURES, default=FIGURES)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--batch", type=int, default=10_000)
    parser.add_argument("--images", type=int, help="how many test films `drags` takes; by default all")
    parser.add_argument("--spine-model", default="spine-dxa")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch).resolve())
        for figure in options.only:
            getattr(bench, figure)()
            if "driver" in vars(bench):
                bench.driver.clear()


if __name__ == "__main__":
    main()
