"""Outlines of vertebrae from the side, in millimetres: x towards the front, y towards the feet.

Each has 38 points, clockwise from the back of the upper endplate.
"""

import numpy as np

from shapevote.simulate.canvas import rotation

LEVELS = (*(f"T{number}" for number in range(4, 13)), *(f"L{number}" for number in range(1, 5)))
POINTS_PER_VERTEBRA = 38
UPPER_BACK, UPPER_FRONT, LOWER_FRONT, LOWER_BACK = 0, 10, 19, 29
UPPER_PLATE, FRONT_WALL, LOWER_PLATE = np.arange(12), np.arange(11, 19), np.arange(18, 30)
BACK_WALL = np.array([*range(29, 38), 0])
ADDED_ABOVE = 5

# Where each point lies across (back to front) and down a unit square.
_ACROSS = np.concatenate([np.linspace(0, 0.96, 11), np.ones(8), np.linspace(0.96, 0, 11), np.zeros(8)])
_DOWN = np.concatenate([np.zeros(11), np.linspace(0.08, 0.92, 8), np.ones(11), np.arange(8, 0, -1) / 9])


def parametric_spine(rng: np.random.Generator) -> np.ndarray:
    """Make up the (13, 38, 2) outlines of T4 to L4 of an adult with no fractures."""
    size, slenderness = rng.normal(1, 0.055), rng.normal(1, 0.05)
    kyphosis, lordosis = rng.uniform(0.3, 1.6, 2)
    bodies: list[np.ndarray] = []
    for number in range(len(LEVELS)):
        height, depth, wedge, disc, opening = (
            np.interp(number, (0, 4, 8, 10, 12), from_t4_to_l4)
            for from_t4_to_l4 in (
                (20, 22, 27.5, 29.5, 28.5),
                (24, 28.5, 31.5, 34, 35),
                (0.92, 0.91, 0.91, 0.95, 1.01),
                (3.3, 3.7, 4.8, 6, 6.8),
                (1 - 1.5 * kyphosis, 3 - 2 * kyphosis, 3 * lordosis, 5.5 * lordosis, 8 * lordosis),
            )
        )
        height *= size * slenderness * rng.normal(1, 0.025)
        body = _vertebra(size * depth * rng.normal(1, 0.025), height, wedge * rng.normal(1, 0.03), rng)
        if bodies:
            body = _stack_below(bodies[-1], body, disc * rng.uniform(0.7, 1.25), rng.normal(opening, 1.2))
        bodies.append(body)
    spine = np.array(bodies)
    lean = spine[-1].mean(0) - spine[0].mean(0)
    return spine @ rotation(np.degrees(np.arctan2(*lean)) - rng.normal(3, 3)).T


def fracture(spine: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """Take 20 to 55% of one vertebra's height, as a wedge, a hollow or a crush. Its neighbours follow."""
    wedge, hollow, crush = rng.dirichlet((0.9, 0.7, 0.3))
    loss = wedge * _ACROSS + hollow * np.sin(np.pi * _ACROSS) ** 1.3 + crush * (0.75 + 0.25 * _ACROSS)
    loss *= rng.uniform(0.2, 0.55) / loss.max()
    body = spine[number]
    back, front = body[LOWER_BACK] - body[UPPER_BACK], body[LOWER_FRONT] - body[UPPER_FRONT]
    height = back + np.outer(_ACROSS, front - back)
    broken = body + height * (loss * (rng.uniform(0.5, 0.95) - _DOWN))[:, None]
    upper, lower = [UPPER_BACK, UPPER_FRONT], [LOWER_BACK, LOWER_FRONT]
    above = _carry(spine[:number], body[upper], broken[upper])
    below = _carry(spine[number + 1 :], body[lower], broken[lower])
    return np.concatenate([above, [broken], below])


def extend(spine: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add C6 to T3 above the spine, and L5 and S1 below it.

    They are resized copies of its own vertebrae, so that a model cannot tell them by their style.
    """
    bodies = list(spine)
    donors, bend = _best_kept(spine[:4]), rng.normal(-2, 1.5)
    for step in range(ADDED_ABOVE):
        body = _resized(donors[step % 2], 0.95 * _depth(bodies[0]) * rng.normal(1, 0.02))
        disc_mm, opening = rng.uniform(2.3, 4.2), rng.normal(bend + 2 * step, 1.5)
        placed = _stack_below(body, bodies[0], disc_mm, opening)
        plate = [UPPER_BACK, UPPER_FRONT]
        bodies.insert(0, _carry(body, placed[plate], bodies[0][plate]))
    for donor, taper in zip(_best_kept(spine[-3:]), (0.17, -0.1), strict=False):
        body = _resized(donor, _depth(spine[-1]) * rng.normal(1, 0.025))
        body += np.outer(taper * (1 - _ACROSS) * (0.5 - _DOWN), body[LOWER_BACK] - body[UPPER_BACK])
        bodies.append(_stack_below(bodies[-1], body, rng.uniform(3, 8), rng.uniform(5, 16)))
    return np.array(bodies)


def _vertebra(depth_mm: float, height_mm: float, wedge: float, rng: np.random.Generator) -> np.ndarray:
    upper_hollow, lower_hollow, front_waist, back_waist = rng.uniform(0, (1.2, 1.5, 2.6, 1))
    hollow, waist = np.sin(np.pi * _ACROSS), np.sin(np.pi * _DOWN) ** 2
    x = depth_mm * _ACROSS + waist * np.where(_ACROSS > 0.5, -front_waist, back_waist)
    y = height_mm * (_DOWN - 0.5) * (1 + (wedge - 1) * _ACROSS)
    return np.column_stack([x, y + hollow * np.where(_DOWN > 0.5, -lower_hollow, upper_hollow)])


def _depth(body: np.ndarray) -> float:
    return (
        float(np.linalg.norm(body[UPPER_FRONT] + body[LOWER_FRONT] - body[UPPER_BACK] - body[LOWER_BACK])) / 2
    )


def _resized(body: np.ndarray, depth_mm: float) -> np.ndarray:
    return body * depth_mm / _depth(body)


def _best_kept(bodies: np.ndarray) -> np.ndarray:
    """Sort vertebrae from the tallest in front and in the middle to the most collapsed."""
    heights = np.linalg.norm(bodies[:, [5, UPPER_FRONT]] - bodies[:, [24, LOWER_FRONT]], axis=2)
    return bodies[np.argsort(-heights.min(1))]


def _stack_below(above: np.ndarray, body: np.ndarray, disc_mm: float, opening_degrees: float) -> np.ndarray:
    """Move `body` under `above`, across a disc that is `disc_mm` high at the back."""
    plate = above[LOWER_FRONT] - above[LOWER_BACK]
    back = above[LOWER_BACK] + rotation(90) @ plate * disc_mm / np.linalg.norm(plate)
    target = np.array([back, back + rotation(opening_degrees) @ plate])
    return _carry(body, body[[UPPER_BACK, UPPER_FRONT]], target)


def _carry(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Turn and shift points as the line `source` must be to start and run as the line `target` does."""
    before, after = (np.degrees(np.arctan2(*(line[1] - line[0])[::-1])) for line in (source, target))
    return (points - source[0]) @ rotation(after - before).T + target[0]
