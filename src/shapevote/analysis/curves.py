"""Point-to-curve error: how far each found point lies from a smooth curve through the labels."""

from collections.abc import Sequence

import numpy as np

from shapevote.outlines.curves import known_runs, nearest_on, smooth


def point_to_curve(
    found: np.ndarray, labels: np.ndarray, outlines: Sequence[tuple[list[int], bool]]
) -> np.ndarray:
    """Give each point's distance from its own labelled outline. Both sets are (N,) complex numbers.

    It is NaN for a point that is unlabelled or on no outline, and infinite for one that was not found.
    """
    distances = np.full(len(labels), np.nan)
    for outline, closed in outlines:
        # Nobody has said where an outline runs at a missing label.
        for run, is_loop in known_runs(np.array(outline), np.isfinite(labels), closed):
            line = smooth(labels[run], is_loop) if len(run) > 1 else labels[run]
            distances[run] = np.fmin(distances[run], abs(found[run] - nearest_on(line, is_loop, found[run])))
            distances[run[~np.isfinite(found[run])]] = np.inf
    return distances
