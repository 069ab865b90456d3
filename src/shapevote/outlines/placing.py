"""Laying a whole template over an object's outlines: which way it faces, its turn, its size and its place."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shapevote.core.pose import to_pairs
from shapevote.outlines.samples import SAMPLES, Drawn, TemplateCurve

_STRIDE = 6
_ROUNDS, _ROUNDS_FOR_ALL, _FINALISTS = 10, 3, 2
# A round or symmetric shape fits several ways. Turning it over must be this much better.
_HALF_TURN_COST = 2.0
_LEAST_MISFIT = 0.01


class Placing(NamedTuple):
    """Maps a template's point z to ``zoom * z + centre``, after mirroring it if need be.

    `misfit` is the distance that is left, as a share of the template's radius. `cost` also counts the turn.
    """

    zoom: complex
    centre: complex
    mirrored: bool
    misfit: float = 0.0
    cost: float = 0.0

    def place(self, points: np.ndarray) -> np.ndarray:
        return self.zoom * (-points.conj() if self.mirrored else points) + self.centre

    def remove(self, points: np.ndarray) -> np.ndarray:
        own = (points - self.centre) / self.zoom
        return -own.conj() if self.mirrored else own


class _Guesses(NamedTuple):
    """Several placings at once, each field a column."""

    zoom: np.ndarray
    centre: np.ndarray
    mirrored: np.ndarray

    def faced(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.mirrored, -points.conj(), points)


def place_template(
    template: Mapping[str, TemplateCurve],
    drawn: Mapping[str, Drawn],
    landmarks: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[Placing, Placing]:
    """Find the best plain placing and the best mirrored one, by iterated nearest points from several guesses.

    `landmarks` are the template's and the object's places of points that are known to correspond.
    """
    pairs = [(template[name], drawn[name]) for name in template if name in drawn]
    radius = float(np.std([curve.samples for curve, _ in pairs]))
    guesses = _first_guesses(pairs)
    for done in range(1, _ROUNDS + 1):
        matches = [_nearest(guesses, curve, outline) for curve, outline in pairs]
        if landmarks is not None:
            ours = guesses.faced(landmarks[0])
            matches.append((ours, np.broadcast_to(landmarks[1], ours.shape), np.full(ours.shape, 4 * radius)))
        guesses, left = _fitted(guesses, *(np.hstack(each) for each in zip(*matches, strict=True)))
        misfits = left / radius
        turn = (1 - np.cos(np.angle(guesses.zoom[:, 0]))) / 2
        costs = (misfits + _LEAST_MISFIT) * _HALF_TURN_COST**turn
        plain, mirrored = np.lexsort([costs, guesses.mirrored[:, 0]]).reshape(2, -1)
        if done == _ROUNDS_FOR_ALL:
            guesses = _Guesses(*(each[[*plain[:_FINALISTS], *mirrored[:_FINALISTS]]] for each in guesses))

    def placing(best: int, side: bool) -> Placing:
        zoom, centre = guesses.zoom[best].item(), guesses.centre[best].item()
        return Placing(zoom, centre, side, float(misfits[best]), float(costs[best]))

    return placing(plain[0], False), placing(mirrored[0], True)


def _first_guesses(pairs: list[tuple[TemplateCurve, Drawn]]) -> _Guesses:
    """Upright, and with the long axes in line at each quarter turn; all of these mirrored too."""
    ours = np.concatenate([curve.samples for curve, _ in pairs])
    theirs = np.concatenate([outline.samples for _, outline in pairs])
    weightings = [(np.ones(len(ours)), np.ones(len(theirs)))]
    if any(curve.to_edge or outline.on_edge.any() for curve, outline in pairs):
        # How much of a shaft is in view says nothing of the bone's size or place. Its bends do.
        weightings.append(
            (
                np.concatenate([_bends(curve.samples, np.zeros(SAMPLES, bool)) for curve, _ in pairs]),
                np.concatenate([_bends(outline.samples, outline.on_edge) for _, outline in pairs]),
            )
        )
    guesses = []
    for our_weights, their_weights in weightings:
        their_centre, their_radius, their_axis = _moments(theirs, their_weights)
        for mirrored in (False, True):
            centre, radius, axis = _moments(-ours.conj() if mirrored else ours, our_weights)
            for angle in (0, *(their_axis - axis + np.arange(4) * np.pi / 2)):
                zoom = their_radius / radius * np.exp(1j * angle)
                guesses.append((zoom, their_centre - zoom * centre, mirrored))
    return _Guesses(*(np.array(each)[:, None] for each in zip(*guesses, strict=True)))


def _bends(samples: np.ndarray, on_edge: np.ndarray, reach: int = 6) -> np.ndarray:
    turns = abs(np.angle((np.roll(samples, -reach) - samples) * (samples - np.roll(samples, reach)).conj()))
    unknown = on_edge | np.roll(on_edge, reach) | np.roll(on_edge, -reach)
    unknown[:reach] = unknown[-reach:] = True
    return np.where(unknown, 0, turns) + 1e-6


def _moments(places: np.ndarray, weights: np.ndarray) -> tuple[complex, float, float]:
    """The centre, the radius and the angle of the long axis."""
    centre = np.average(places, weights=weights)
    squares = (places - centre) ** 2
    return centre, np.average(abs(squares), weights=weights) ** 0.5, np.angle(squares @ weights) / 2


def _nearest(guesses: _Guesses, curve: TemplateCurve, outline: Drawn) -> tuple[np.ndarray, ...]:
    """Pair samples with their nearest both ways: the template's places, the outline's, and their weights."""
    ours = guesses.faced(curve.samples[::_STRIDE])
    found = outline.tree.query(to_pairs(outline.in_view(guesses.zoom * ours + guesses.centre)))[1]
    theirs = np.broadcast_to(outline.samples[::_STRIDE], ours.shape)
    back = curve.tree.query(to_pairs(guesses.faced((theirs - guesses.centre) / guesses.zoom)))[1]
    runs_on = curve.to_edge & ((back == 0) | (back == SAMPLES - 1))
    counted = np.hstack([~outline.on_edge[found], ~outline.on_edge[::_STRIDE] & ~runs_on])
    return (
        np.hstack([ours, guesses.faced(curve.samples[back])]),
        np.hstack([outline.samples[found], theirs]),
        (counted + 1e-3) * np.std(curve.samples),
    )


def _fitted(
    guesses: _Guesses, ours: np.ndarray, theirs: np.ndarray, weights: np.ndarray
) -> tuple[_Guesses, np.ndarray]:
    """The least-squares placings, and the distance that each leaves, in the template's units."""

    def mean(values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=1, weights=weights, keepdims=True)

    offsets = ours - mean(ours)
    zoom = mean(offsets.conj() * theirs) / mean(abs(offsets) ** 2)
    zoom = np.where(abs(zoom) > 1e-9, zoom, guesses.zoom)
    centre = mean(theirs) - zoom * mean(ours)
    left = mean(abs(zoom * ours + centre - theirs) ** 2) ** 0.5 / abs(zoom)
    return _Guesses(zoom, centre, guesses.mirrored), left[:, 0]
