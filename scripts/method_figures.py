"""Draw the pictures of docs/method.md, from a model trained on twelve simulated knees.

python scripts/method_figures.py
"""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import shapevote
from shapevote.simulate.films import RECIPE_PATH, simulate_film, simulated_dataset

IMAGES = Path(__file__).parent.parent / "docs" / "images"
BLUE, ORANGE = "#19d3ff", "#ff9d1c"


def panels(*titles: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(2.3 * len(titles), 2.6), dpi=100, layout="constrained")
    row = figure.subplots(1, len(titles))
    for axes, title in zip(row, titles, strict=True):
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    return figure, row


def draw(axes, recipe, points, colour, pixels=None) -> None:
    if pixels is not None:
        axes.imshow(pixels, cmap="gray")
        (x, y), reach = np.nanmean(points, axis=0), 115
        axes.set(xlim=(max(x - reach, 0), min(x + reach, pixels.shape[1])), ylim=(y + reach, y - reach))
    for numbers, closed in recipe.outlines:
        axes.plot(*points[numbers + numbers[:closed]].T, color=colour, linewidth=1)
    axes.scatter(*points.T, s=14, color=colour, edgecolors="black", linewidths=0.5, zorder=3)


def save(figure: Figure, name: str) -> None:
    figure.savefig(path := IMAGES / f"method-{name}.png")
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main() -> None:
    dataset = simulated_dataset(12)
    model = shapevote.train(dataset, RECIPE_PATH, threads=1)
    recipe, (image, _) = model.recipe, simulate_film(77)

    figure, row = panels(*(f"Example {number}" for number in range(1, 5)))
    for axes, example in zip(row, dataset, strict=False):
        draw(axes, recipe, example.points, BLUE, example.load().pixels)
    save(figure, "labels")

    figure, row = panels("The mean shape", *(f"Mode {number}" for number in range(1, 4)))
    for number, axes in enumerate(row):
        for score, colour in ((-3, "#0072b2"), (3, "#d55e00")) if number else ((0, "grey"),):
            draw(
                axes,
                recipe,
                model.shape.synthesise(np.eye(4)[number, 1:][: model.shape.mode_count] * score),
                colour,
            )
        axes.set_aspect("equal")
        axes.invert_yaxis()
    save(figure, "shape")

    fit = model.locate(image)
    votes, to_image = fit.vote_map()
    votes = cv2.warpAffine(votes, to_image, image.pixels.shape[::-1]) / votes.max()
    figure, row = panels(
        "1. The detector's start", "2. After the first stage", "3. The last stage's votes", "4. The fit"
    )
    for axes, points in zip(row, (fit.steps[0][1], fit.steps[1][1], fit.points, fit.points), strict=True):
        draw(axes, recipe, points, ORANGE, image.pixels)
    for artist in (*row[2].lines, *row[2].collections):
        artist.remove()
    row[2].imshow(np.zeros_like(votes), cmap="gray", alpha=0.55)
    row[2].imshow(votes**0.3, cmap="autumn", alpha=np.clip(votes**0.3 * 1.5, 0, 1))
    save(figure, "search")


if __name__ == "__main__":
    main()
