"""Painting what tells the spine's levels apart: ribs, shoulders, pelvis, lungs and bowel."""

import numpy as np

from shapevote.simulate.canvas import Canvas, band, ellipse, mottle, rotation, roughen, spline, streaks
from shapevote.simulate.column import L4, L5, S1, T1, T4, T12, Column


def paint_ribs(bone: Canvas, haze: Canvas, column: Column, rng: np.random.Generator) -> None:
    """Each rib runs back from its vertebra, turns, and crosses the bodies below on its way forward.

    Its far part is out of focus, and goes on the coarser canvas `haze`.
    """
    strength, slope = rng.uniform(0.05, 0.19), rng.uniform(20, 44)
    reach_mm, last = rng.uniform(27, 39), T12 + rng.choice([-1, 0, 1], p=[0.04, 0.94, 0.02])
    usual_drop, apart, crossing_share = rng.uniform(-0.5, 0.3), rng.uniform(0.2, 1.2), rng.uniform(0.2, 1.6)
    for _side in range(2):
        back_mm, drop, side_slope = rng.normal((reach_mm, usual_drop, slope), apart * np.array([4, 0.25, 3]))
        width_mm, soft_mm = rng.uniform(9, 16), rng.uniform(0.8, 3)
        for level in range(T1, last + 1):
            back = back_mm * np.interp(level, (T1, 5, 10, T12), (0.6, 1, 1.05, 0.9)) + rng.normal(0, 1)
            turn = [(-1, 0.12), (-0.45 * back, 0.12), (-0.88 * back, 0.3), (-back, 0.85 + drop / 2)]
            neck = column.beside(level, [*turn, (-0.78 * back, 1.5 + drop)])
            heading = side_slope + np.interp(level, (T1, 7, T12), (-6, 0, 14)) + rng.normal(0, 2)
            length_mm = {last: rng.uniform(10, 60), last - 1: rng.uniform(80, 140)}.get(level, 210)
            shaft = [neck[-1]]
            for share, steeper in ((0.12, 14), (0.28, 3), (0.3, 0), (0.3, -5)):
                shaft.append(shaft[-1] + rotation(heading + steeper)[:, 0] * share * length_mm)
            path = spline(np.vstack([neck, shaft[1:]]), steps=4)
            density = strength * rng.uniform(0.55, 1.45) * (0.7 if level == last else 1)
            # The beam runs along a rib where it turns, so the turn is its densest part.
            bone.fill(band(path[:19], (3, 8, 8, 9, 7)), density, 0.9, cortex=0.7 * density, cortex_mm=1.6)
            widths = (4, width_mm, width_mm, width_mm, 0.7 * width_mm)
            strip = band(path[14:], np.multiply(widths, 0.65 if level == last else 1))
            haze.fill(strip, 0.65 * density, soft_mm, cortex=0.2 * density, cortex_mm=2)
            if level < last:
                crossing = band(path[14:24], (7, 0.8 * width_mm, 0.8 * width_mm, 1))
                haze.fill(crossing, crossing_share * density, soft_mm / 2)
    haze.density = roughen(haze.density, haze.pixels_per_mm, rng)


def paint_shoulders(bone: Canvas, haze: Canvas, column: Column, rng: np.random.Generator) -> None:
    """The shoulder blades and raised arms, which hide the upper thorax, and the breastbone."""
    for _side in range(2):
        level, turn = rng.uniform(1.5, 4.5), rotation(rng.normal(0, 14))
        front_mm = rng.uniform(-10, 38)
        blade = np.array([(12, -30), (0, 0), (-14, 35), (-25, 75), (-40, 80), (-48, 30), (-35, -25)])
        outline = spline(column.around(level, blade @ turn.T + (front_mm, 0)), closed=True)
        haze.fill(outline, rng.uniform(0.03, 0.25), soft_mm=3)
        border = band(outline[:16], rng.uniform(1.5, 7) * np.array([1.6, 1, 0.4]))
        bone.fill(border, rng.uniform(0.05, 0.55), soft_mm=rng.uniform(0.6, 2))
        head = column.around(level, [(front_mm + rng.uniform(10, 40), rng.uniform(-65, -25))])[0]
        density = rng.uniform(0.1, 0.45)
        haze.fill(spline(ellipse(head, 23, 22), closed=True), density, soft_mm=1.5, cortex=0.1)
        arm = head + np.outer((12, 90, 220), rotation(rng.uniform(-65, 20))[:, 0])
        haze.fill(band(arm, (32, 22, 21)), density, soft_mm=1.2, cortex=density, cortex_mm=4)
    sternum = np.array([(0, 0), (22, 45), (42, 100), (52, 160)]) + rng.uniform((85, -15), (125, 20))
    strip = band(spline(column.around(T4, sternum)), (16, 11, 13, 10, 5))
    haze.fill(strip, rng.uniform(0.15, 0.4), soft_mm=1, cortex=0.15, cortex_mm=2)


def paint_pelvis(bone: Canvas, haze: Canvas, column: Column, rng: np.random.Generator) -> None:
    """The sacrum, and the two iliac wings, whose crests reach about the disc between L4 and L5."""
    sacrum = [(24, 0.6), (14, 1.6), (9, 3), (-8, 3.2), (-22, 1.8), (-27, 0.5), (-14, -0.1), (0, 0.2)]
    bone.fill(spline(column.beside(S1, sacrum), closed=True), rng.uniform(0.2, 0.5), 1.5, cortex=0.1)
    crest_level, density = rng.normal(L5 + 0.05, 0.35), rng.uniform(0.1, 0.28)
    wing = np.array([(-68, 62), (-52, 22), (-18, 1), (20, 3), (62, 24), (100, 62), (75, 150), (-25, 125)])
    for _side in range(2):
        shifted = wing + rng.normal(0, 3, wing.shape) + rng.normal(0, (7, 5))
        outline = spline(column.around(crest_level, shifted), closed=True)
        haze.fill(outline, density * 0.6, soft_mm=rng.uniform(1, 3), cortex=density * 0.3, cortex_mm=5)
        thick = column.around(crest_level, ellipse(shifted[2] + (2, 48), 36, 46))
        haze.fill(spline(thick, closed=True), density, soft_mm=5)


def paint_clutter(bone: Canvas, column: Column, rng: np.random.Generator) -> None:
    """What some patients bring: a calcified aorta, surgical clips, fasteners on their clothes."""
    if rng.random() < 0.25:
        for _plaque in range(rng.integers(3, 14)):
            forward_mm, level = rng.choice([41, 58]) + rng.normal(0, 2), rng.uniform(T12, L5)
            plaque = column.beside(
                level, [(forward_mm, 0), (forward_mm + rng.normal(), rng.uniform(0.1, 0.6))]
            )
            bone.stroke(plaque, rng.uniform(0.08, 0.3), rng.uniform(1, 3), soft_mm=0.7)
    if rng.random() < 0.15:
        place = column.around(rng.uniform(7, L4), [(rng.uniform(-65, 90), 0)])
        for _piece in range(rng.integers(1, 5)):
            bone.stroke(place + rng.normal(0, 5, 2) + rng.normal(0, 3, (2, 2)), rng.uniform(0.5, 1.5), 1.5)


def paint_flesh(flesh: Canvas, column: Column, rng: np.random.Generator) -> np.ndarray:
    """Add the soft tissue, on a scale where an abdomen is about 1. Return the body's outline."""
    fat_mm, chest_mm = rng.uniform(0, 30), rng.uniform(135, 185)
    levels = (-1, 3, 6, 9, 12, 15, 17, 20)
    back = np.vstack([column.around(level, [(-60 - fat_mm * rng.uniform(0.6, 1), 0)]) for level in levels])
    front_mm = np.array([0.5, 0.75, 1, 1.05, 1, 0.85, 0.85, 0.9]) * chest_mm + fat_mm * rng.uniform(0, 2)
    front = np.vstack([column.around(level, [(x, 0)]) for level, x in zip(levels, front_mm, strict=True)])
    ends = np.array([(0, -150), (0, 150)])
    skin = np.vstack([back[0] + ends[0], spline(back), back[-1] + ends[1]])
    skin = np.vstack([skin, front[-1] + ends[1], spline(front[::-1]), front[0] + ends[0]])
    flesh.fill(skin, 0.3, soft_mm=2)
    flesh.fill(skin + np.array([14, 0]), 0.7, soft_mm=12)
    shoulder = column.around(rng.uniform(0, 3), ellipse((rng.uniform(5, 45), 0), 75, rng.uniform(45, 80)))
    flesh.fill(spline(shoulder, closed=True), rng.uniform(0.2, 0.7), soft_mm=rng.uniform(4, 14))
    hips = column.around(S1 + 1, ellipse((10, 20), 120, 75))
    flesh.fill(spline(hips, closed=True), rng.uniform(0.1, 0.4), soft_mm=15)
    organs = flesh.blank()
    _paint_chest(organs, column, chest_mm, rng)
    lungs = np.clip(-2 * organs.density, 0, 1)
    for degrees in (rng.uniform(15, 45), rng.uniform(70, 140)):
        markings = streaks(lungs.shape, rng.uniform(10, 30), rng.uniform(2, 4), degrees, rng)
        organs.density += rng.uniform(0.003, 0.018) * lungs * markings
    _paint_bowel(organs, column, rng)
    flesh.density += roughen(organs.density, flesh.pixels_per_mm, rng)
    flesh.density *= 1 + rng.uniform(0.01, 0.035) * mottle(flesh.density.shape, 14 * flesh.pixels_per_mm, rng)
    return skin


def _paint_chest(flesh: Canvas, column: Column, chest_mm: float, rng: np.random.Generator) -> None:
    base_level, air = rng.normal(12.3, 0.8), rng.uniform(0.14, 0.3)
    breath_mm = rng.choice([0, rng.uniform(1, 5)], p=[0.7, 0.3])
    for _side in range(2):
        level, dome_mm = base_level + rng.normal(0, 0.45), rng.uniform(35, 75)
        wall = [column.beside(each, [(rng.normal(-24, 2), 0)]) for each in np.linspace(2.5, level, 5)]
        dome = np.array([(-22, 0), (0, -0.45), (35, -0.85), (80, -1), (chest_mm - 15, -0.75)]) * (1, dome_mm)
        diaphragm = spline(column.around(level, dome), steps=8)
        # A slow scan meets the diaphragm in several breaths, and draws it in steps.
        diaphragm[:, 1] += breath_mm * np.sin(diaphragm[:, 0] * rng.uniform(0.08, 0.2))
        apex = column.around(T1, [(0.6 * chest_mm, 60), (35, 5), (5, 5)])
        flesh.fill(np.vstack([spline(np.vstack(wall)), diaphragm, apex]), -air, rng.uniform(0.8, 4))
    heart = column.around(base_level - 3.3, ellipse((rng.uniform(90, 115), 0), 50, 48))
    flesh.fill(spline(heart, closed=True), rng.uniform(0.1, 0.25), soft_mm=rng.uniform(3, 8))
    aorta = np.vstack(
        [column.around(4.5, [(85, 15), (55, -8)]), column.beside(6, [(30, 0), (32, 3), (42, 6)])]
    )
    flesh.fill(band(spline(aorta), (26, 24)), rng.uniform(0, 0.07), soft_mm=2)
    windpipe = column.beside(0, [(35, 0), (42, 3), (52, 6.5)])
    flesh.stroke(spline(windpipe), -rng.uniform(0.02, 0.09), 15, soft_mm=1.5)
    hilum, vessel_density = column.around(7, [(rng.uniform(50, 70), 0)]), rng.uniform(0.01, 0.04)
    for _vessel in range(30):
        headings = rng.normal(110, 75) + np.cumsum(rng.normal(0, 14, 4))
        steps = rng.uniform(8, 24) * np.column_stack(
            [np.cos(np.radians(headings)), np.sin(np.radians(headings))]
        )
        path = spline(hilum + rng.normal(0, (12, 20)) + np.cumsum(steps, axis=0) - steps[0] / 2, steps=3)
        flesh.stroke(path, vessel_density * rng.uniform(0.5, 1.5), rng.uniform(1.5, 5), soft_mm=0.8)


def _paint_bowel(flesh: Canvas, column: Column, rng: np.random.Generator) -> None:
    contents = flesh.blank()
    for _patch in range(3):
        patch = column.around(
            rng.uniform(T12, L5), ellipse((rng.uniform(30, 120), 0), *rng.uniform(15, 50, 2))
        )
        contents.fill(patch, rng.uniform(0, 0.04), soft_mm=8)
    flesh.density += contents.density * mottle(
        flesh.density.shape, rng.uniform(3, 7) * flesh.pixels_per_mm, rng
    )
    for _loop in range(rng.integers(1, 8)):
        centre = column.around(rng.uniform(T12, S1), [(rng.uniform(10, 130), 0)])[0]
        radius_mm, step, air = (
            rng.uniform(5, 17),
            rotation(rng.uniform(0, 360))[:, 0],
            rng.uniform(0.03, 0.16),
        )
        for pouch in range(rng.integers(1, 5)):
            bubble = ellipse(centre + step * pouch * 1.5 * radius_mm, *radius_mm * rng.uniform(0.7, 1.3, 2))
            bubble += rng.normal(0, radius_mm / 6, bubble.shape) + rng.normal(0, 3, 2)
            flesh.fill(spline(bubble, closed=True), -air, soft_mm=rng.uniform(0.8, 3))
