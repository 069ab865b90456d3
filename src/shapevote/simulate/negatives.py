"""Simulated scans with no lateral spine in them, which a spine model must not find one in."""

import numpy as np

from shapevote.core.image import Image
from shapevote.simulate.canvas import Canvas, band, ellipse, mottle, rotation, roughen, spline
from shapevote.simulate.films import Seed
from shapevote.simulate.scanner import Field, expose


def simulate_negative(seed: Seed) -> Image:
    """Draw part of a trunk from the front, anywhere from the chest to the hips, as a DXA scanner shows it."""
    rng = np.random.default_rng(seed)
    size_mm = np.round(rng.uniform((130, 180), (260, 380)))
    # The origin is the top of T12. Half the scans are centred on the spine, and the rest on a lung or a hip.
    centre_mm = np.array([rng.choice([0, 0, -105, 105]), rng.uniform(-130, 340)])
    turn = rotation(rng.normal(0, 4)) * rng.normal(1, 0.06)
    field = Field(np.column_stack([turn, size_mm / 2 - turn @ centre_mm]), size_mm, (0.5, 0.5))
    bone, haze, flesh = field.canvases()
    _paint_frontal_spine(bone, haze, rng)
    trunk = np.array([(-1, -400), (1, -400), (1, 600), (-1, 600)]) * (rng.uniform(150, 190), 1)
    flesh.fill(trunk, 1, soft_mm=12)
    for side in (-1, 1):
        _paint_hip(bone, side, rng)
        lung = np.array([(22, -250), (70, -255), (125, -130), (138, 0), (90, -40), (35, -40), (25, -130)])
        flesh.fill(spline((lung + rng.normal(0, 6, lung.shape)) * (side, 1), closed=True), -0.5, soft_mm=3)
    bone.density = roughen(bone.density, bone.pixels_per_mm, rng)
    flesh.density *= 1 + 0.04 * mottle(flesh.density.shape, rng.uniform(6, 20) * flesh.pixels_per_mm, rng)
    return expose(field, bone, haze, flesh, rng)


def _paint_frontal_spine(bone: Canvas, haze: Canvas, rng: np.random.Generator) -> None:
    half_body = np.array([(0, 0.03), (1, 0), (1, 0.12), (0.85, 0.4), (1, 0.7), (1, 0.8), (0, 0.78)])
    body = np.vstack([half_body, half_body[-2:0:-1] * (-1, 1)])
    density, sway_mm, phase = rng.uniform(0.25, 0.5), rng.normal(0, 7), rng.uniform(0, 2 * np.pi)
    top_mm, arch = -262.0, rng.uniform(0.1, 0.3)
    for level in range(1, 18):
        scale = np.array([np.interp(level, (5, 17), (14, 25)), np.interp(level, (1, 8, 15), (19, 25, 36))])
        origin = np.array([sway_mm * np.sin(level / 2.5 + phase), top_mm])
        top_mm += scale[1]
        bone.fill(origin + spline(body, closed=True) * scale, density, 0.7, cortex=rng.uniform(0.05, 0.2))
        process = origin + spline(ellipse((0, 0.8), 0.16, 0.32), closed=True) * scale
        bone.fill(process, arch, soft_mm=0.8, cortex=arch)
        for side in (-1, 1):
            pedicle = origin + spline(ellipse((0.68 * side, 0.25), 0.2, 0.2), closed=True) * scale
            bone.fill(pedicle, arch / 3, soft_mm=0.8, cortex=arch, cortex_mm=1.5)
            lamina = np.array([(0, 0.45), (0.55, 0), (0.6, 0.6), (0.55, 1.15), (0, 0.85)]) * (side, 1)
            bone.fill(origin + spline(lamina, closed=True) * scale, arch, soft_mm=1.2)
            if level <= 12:
                reach = np.interp(level, (1, 7, 10, 12), (0.55, 1, 1, 0.55))
                rib = np.array([(12, 4), (55, 4 * level - 20), (115, 20 + 4 * level), (132, 105), (70, 150)])
                path = origin + spline(rib[: 5 if level <= 10 else 3] * reach * (side, 1))
                haze.fill(band(path, (8, 11, 11)), 0.3 * density, soft_mm=0.8, cortex=0.1)
            else:
                bone.stroke(origin + np.array([(20, 10), (40, 8)]) * (side, 1), 0.1, 8, soft_mm=1)


def _paint_hip(bone: Canvas, side: int, rng: np.random.Generator) -> None:
    wing = [
        (0, 205),
        (45, 195),
        (80, 165),
        (130, 195),
        (112, 260),
        (105, 295),
        (68, 305),
        (55, 250),
        (0, 290),
    ]
    ring = [(70, 290), (45, 320), (10, 335), (25, 365), (58, 375), (68, 335), (70, 290)]
    femur = [(68, 305), (88, 283), (108, 298), (128, 310), (150, 308), (152, 350), (138, 420), (130, 600)]
    femur += [(102, 600), (108, 420), (104, 372), (112, 345), (92, 332), (72, 326)]
    for outline, density in ((wing, 0.22), (femur, 0.4)):
        grown = (outline + rng.normal(0, 2, (len(outline), 2))) * (side, 1)
        bone.fill(spline(grown, closed=True), density, soft_mm=1, cortex=rng.uniform(0.05, 0.3), cortex_mm=3)
    bone.fill(band(spline(np.array(ring) * (side, 1)), (20, 14, 20)), 0.25, soft_mm=1, cortex=0.1)
