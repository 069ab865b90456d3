"""Retake the pictures in docs/images, on the tutorial's simulated knees and on a simulated spine.

xvfb-run -a -s "-screen 0 1366x768x24" python scripts/screenshots.py [--theme light] [--output FOLDER]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from shapevote.io.recipe_file import load_recipe
from shapevote.workbench.project import Choices, Project

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from viewer_driver import Driver, write_films  # noqa: E402

POINTS = {
    "lateral": 0, "lateral_condyle": 1, "notch": 2, "medial_condyle": 3, "medial": 4,
    "lateral_rim": 5, "medial_rim": 9, "fibula": 10,
}  # fmt: skip
LABELLED = 10


def shrink(path: Path) -> None:
    """Give a picture a palette, with greys of their own so that the film stays grey."""
    with Image.open(path) as opened:
        picture = opened.convert("RGB")
    pixels = np.asarray(picture)
    coloured = Image.fromarray(np.unique(pixels[np.ptp(pixels, axis=2) > 2], axis=0)[None]).quantize(160)
    common = Image.fromarray(pixels[np.ptp(pixels, axis=2) > 2][None]).quantize(32)
    palette = Image.new("P", (1, 1))
    greys = np.repeat(np.arange(2, 256, 4), 3).tolist()
    palette.putpalette(greys + common.getpalette()[: 3 * 32] + coloured.getpalette()[: 3 * 160])
    picture.quantize(palette=palette, dither=Image.Dither.NONE).save(path, optimize=True)


def take(films: Path, output: Path, theme: str, every_step: bool) -> None:
    truth = [points[list(POINTS.values())] for points in write_films(films, 24).values()]
    driver = Driver()
    driver.viewer.theme = theme

    def shoot(name: str, in_docs: bool = True) -> None:
        if in_docs or every_step:
            path = output / f"workbench-{name}.png"
            driver.screenshot(path)
            shrink(path)

    bench = driver.open("Workbench")
    bench.open_folder(films, Choices(reader="simulated reader"))
    driver.settle()
    image = driver.viewer.layers[0]
    for name, xy in zip(POINTS, truth[0], strict=True):
        driver.type(bench.define.name, name)
        driver.click(image, xy)
    for tool, name, numbers in (
        ("Curve", "femur", range(5)),
        ("Distance", "plateau_width", (5, 6)),
        ("Angle", "notch_angle", (1, 2, 3)),
    ):
        driver.press(tool)
        driver.type(bench.define.name, name)
        for number in numbers:
            driver.click(image, truth[0][number])
        driver.key("Return")
    shoot("define")

    driver.press("Next: label the images")
    for film in range(1, LABELLED):
        for number, xy in enumerate(truth[film]):
            if (film, number) == (3, 5):
                shoot("label")
            driver.click(image, xy)
        driver.key("Return")
    driver.press("Next: train")
    driver.press("Train", wait=False)
    driver.until(lambda: not bench.jobs.job or bench.jobs.job.progress[0] > 200)
    shoot("training", in_docs=False)
    driver.settle()
    if every_step:
        driver.press("Advanced")
        driver.press("Cross-validate")
    shoot("trained", in_docs=False)

    driver.press("Next: review")
    driver.press("Run on all images")
    editor = bench.review.panel.editor
    editor.select_doubtful()
    wanted = truth[int(editor.page.path.stem[-2:])][editor.current]
    driver.drag(image, editor.points[editor.current], wanted + 6)  # A shorter drag would be a click.
    driver.drag(image, editor.points[editor.current], wanted)
    shoot("review")
    bench.review.panel.tables.setCurrentIndex(1)
    shoot("measurements", in_docs=False)
    bench.review.panel.tables.setCurrentIndex(2)
    shoot("images", in_docs=False)
    driver.tab("Export")
    shoot("export", in_docs=False)
    driver.tab("Train")
    driver.press("Shape statistics")
    driver.open("Shape").sliders[0].value = 2.5
    shoot("shape", in_docs=False)

    driver.clear()
    spines = shutil.copytree(ROOT / "sample_data" / "spines", films.parent / "spines")
    Project(spines).set_recipe(load_recipe("spine-dxa"))
    bench = driver.open("Workbench")
    bench.open_folder(spines, Choices(reader="simulated reader"))
    driver.settle()
    driver.tab("Measurements", bench.label.panel.tables)
    shoot("spine")
    driver.viewer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--theme", choices=("dark", "light"), default="dark")
    parser.add_argument("--output", type=Path, default=ROOT / "docs" / "images")
    parser.add_argument("--every-step", action="store_true", help="also take those that the docs do not show")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        take(Path(scratch) / "knees", options.output, options.theme, options.every_step)


if __name__ == "__main__":
    main()
