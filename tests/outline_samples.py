"""Made-up outlines whose true correspondence is known."""

import numpy as np

from shapevote.core.dataset import Dataset, Example
from shapevote.core.image import Image
from shapevote.core.outline import Outline
from shapevote.core.pose import to_pairs
from shapevote.outlines.masks import fill, trace_mask
from shapevote.simulate.films import simulate_film, simulate_outlines

SHAPE = (400, 500)
TURN = np.linspace(0, 2 * np.pi, 240, endpoint=False)


def blob(seed, centre=200 + 200j, mirrored=False, angle=None):
    """A lopsided shape with a spur at vertex 0. A vertex's number means the same place for any seed."""
    rng = np.random.default_rng(seed)
    radius = 1 + 0.6 * np.exp(-((np.angle(np.exp(1j * TURN)) / 0.15) ** 2))
    radius += rng.normal(0.25, 0.03) * np.sin(2 * TURN + 1) + rng.normal(0.15, 0.02) * np.cos(3 * TURN + 2)
    line = radius * np.exp(1j * TURN) * rng.uniform(45, 60)
    line = line * np.exp(1j * (rng.normal(0, 0.15) if angle is None else angle))
    return (-line.conj() if mirrored else line) + centre


def drawn(line, name="bone", seed=0, closed=True):
    """As a person would draw it: from any vertex, in either direction."""
    rng = np.random.default_rng(seed)
    line = np.roll(line, rng.integers(len(line)) * closed)[:: rng.choice([-1, 1])]
    return Outline(name, to_pairs(line), SHAPE, closed)


def dataset_of(outlines, points=None, names=None):
    examples = [
        Example(
            f"{number}.png",
            np.empty((0, 2)) if points is None else points[number],
            lambda: Image(np.zeros(SHAPE, np.uint8)),
            outlines=tuple(own),
        )
        for number, own in enumerate(outlines)
    ]
    return Dataset(tuple(examples), names)


def knee_masks(count, seed=0):
    """Simulated knees with the outlines of their femur, tibia and patella."""
    return Dataset(
        tuple(
            Example(
                f"knee-{number}.png",
                np.empty((0, 2)),
                lambda key=(seed, number): simulate_film(key)[0],
                outlines=tuple(
                    trace_mask(each.name, fill([each], each.image_shape))[0]
                    for each in simulate_outlines((seed, number))
                ),
            )
            for number in range(count)
        )
    )
