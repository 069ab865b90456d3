"""Bending one placed curve of a template on to a drawn outline, to find where its points belong."""

import numpy as np

from shapevote.outlines.curves import at_lengths, signed_area, tangents
from shapevote.outlines.pairing import pair_in_order
from shapevote.outlines.samples import SAMPLES, Drawn, TemplateCurve

# How far the curve is expected to miss the outline in each round, as a share of its length.
_MISSES = (0.02, 0.012, 0.007, 0.004, 0.0025, 0.0015)
_WAVES = 24
# Sliding along an outline costs this share of what leaving it does. So the points settle where the template
# has to bend least, which is what keeps the shape model compact.
_SLIDING = 0.15
# Running the opposite way costs as much as lying twice this many expected misses away.
_HEADING = 2.0
_UNREACHABLE = 1e12


def bend(curve: TemplateCurve, start: np.ndarray, outline: Drawn) -> tuple[np.ndarray, float]:
    """Find the curve's points on an outline, given the curve's samples as `start` places them.

    A point that the image's edge has cut off is NaN. Also gives how far the curve had to bend, beyond a
    stretch and a shear, as a share of its radius.
    """
    outline = _same_way(start, outline)
    length = float(abs(np.diff(start)).sum())
    basis, bent = _ways_to_bend(start, curve.closed, length), start
    for miss in np.array(_MISSES) * length:
        along = _paired(bent, curve, outline, miss)
        nearest = np.rint(along).astype(int) % SAMPLES
        targets = _at(outline, along)
        seen = ~outline.on_edge[nearest]
        bent = start + _smooth_moves(basis, targets - start, outline.tangents[nearest], seen / miss**2)
    along = _paired(bent, curve, outline, miss)
    # The pairing moves in whole samples. The bent curve knows the fraction between them.
    headings = outline.tangents[np.rint(along).astype(int) % SAMPLES]
    fraction = ((bent - _at(outline, along)) * headings.conj()).real * SAMPLES / outline.length
    along = np.maximum.accumulate(np.unwrap(along, period=SAMPLES) + fraction.clip(-0.7, 0.7))
    if not outline.closed:
        along[[0, -1]] = 0, SAMPLES - 1
    along = np.append(along, along[0] + SAMPLES) if curve.closed else along
    points = _at(outline, np.interp(curve.positions, np.arange(len(along)), along))
    if outline.on_edge.any():
        points[outline.at_edge(points)] = complex(np.nan, np.nan)
    return points, _distortion(start[seen], targets[seen])


def _same_way(start: np.ndarray, outline: Drawn) -> Drawn:
    if outline.closed:
        agrees = signed_area(start) * signed_area(outline.line) >= 0
    else:
        agrees = abs(start - outline.samples).sum() <= abs(start - outline.samples[::-1]).sum()
    return outline if agrees else outline.reversed()


def _at(outline: Drawn, along: np.ndarray) -> np.ndarray:
    return at_lengths(outline.line, outline.closed, along * outline.length / (SAMPLES - (not outline.closed)))


def _paired(bent: np.ndarray, curve: TemplateCurve, outline: Drawn, miss: float) -> np.ndarray:
    """Each sample's place along the outline, as a fractional index of the outline's samples."""
    apart = outline.in_view(bent)[:, None] - outline.samples
    agreement = (tangents(bent, curve.closed).conj()[:, None] * outline.tangents).real
    agreement[:, outline.on_edge] = 0.5
    costs = (apart.real**2 + apart.imag**2) / miss**2 + 2 * _HEADING**2 * (1 - agreement)
    if not outline.closed:
        costs[0, 1:] = costs[-1, :-1] = _UNREACHABLE
    last, taken = pair_in_order(costs, curve.closed, 0.5)
    return last - np.maximum(taken - 1, 0) / 2


def _ways_to_bend(start: np.ndarray, closed: bool, length: float) -> np.ndarray:
    """(samples, ways): shifts, stretches, and waves along the curve, each as large as it is likely to be."""
    waves = np.arange(1, _WAVES + 1)
    angles = np.outer(np.arange(SAMPLES) / SAMPLES, 2 * np.pi * waves)
    sizes = 0.004 * length / waves**1.5
    ripples = np.cos(angles), np.sin(angles) if closed else np.cos(angles * (1 - 0.5 / waves))
    offsets = start - start.mean()
    whole = np.column_stack([np.full(SAMPLES, 0.05 * length), 0.1 * offsets.real, 0.1 * offsets.imag])
    return np.hstack([whole, ripples[0] * sizes, ripples[1] * sizes])


def _smooth_moves(
    basis: np.ndarray, wanted: np.ndarray, headings: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The likeliest smooth displacement, given where each sample should go across and along the outline."""
    rows, goals = [], []
    for direction, share in ((1j * headings, 1.0), (headings, _SLIDING)):
        scale = np.sqrt(share * weights)
        rows.append(np.hstack([basis * (scale * part)[:, None] for part in (direction.real, direction.imag)]))
        goals.append(scale * (wanted * direction.conj()).real)
    design = np.vstack(rows)
    amounts = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ np.concatenate(goals))
    x, y = amounts.reshape(2, -1)
    return basis @ x + 1j * (basis @ y)


def _distortion(start: np.ndarray, end: np.ndarray) -> float:
    if len(start) < 4:
        return np.inf
    offsets = start - start.mean()
    design = np.column_stack([np.ones(len(start)), offsets.real, offsets.imag]).astype(complex)
    left = end - design @ np.linalg.lstsq(design, end, rcond=None)[0]
    return float(np.std(left) / max(np.std(end), 1e-9))
