"""Where the points' names go on the screen, so that none can be taken for another point's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.workbench.editor import Editor

LINE_PX = 16
_LETTER_PX, _GAP_PX, _MOST_CAPTIONS = 7.8, 7, 70
_SIDES, _CORNERS = [(1, 0), (-1, 0), (0, -1), (0, 1)], [(1, -1), (1, 1), (-1, -1), (-1, 1)]


class Caption(NamedTuple):
    """A name beside its point or part. `offset_px` leads from the point to the name's middle."""

    number: int
    text: str
    offset_px: np.ndarray
    width_px: float


def captions(editor: Editor, on_screen_px: np.ndarray, values: Sequence[str] = ()) -> list[Caption]:
    """The current point's name, and those of the values, parts or points that have room on some side.

    `on_screen_px` has the places of the points, and then those of the `values`.
    """
    points_px = on_screen_px[: len(editor.names)]
    names, centres = list(_wanted(editor, points_px).items()), points_px[np.isfinite(points_px[:, 0])]
    halves = np.full(centres.shape, 4.0)
    chosen: list[Caption] = []
    for number, text in [*names[:1], *enumerate(values, len(points_px)), *names[1:]]:
        half = np.array([len(text) * _LETTER_PX + 6, LINE_PX]) / 2
        offsets = (half + _GAP_PX) * (_SIDES if number < len(points_px) else _SIDES + _CORNERS)
        if number < len(points_px) and text in editor.recipe.parts:
            own = points_px.reshape(len(editor.recipe.parts), -1, 2)[editor.recipe.parts.index(text)]
            offsets = _beside_part(own, half) - on_screen_px[number]
        apart = np.abs(on_screen_px[number] + offsets[:, None] - centres)
        covered = (apart < half + halves).all(2).sum(1)
        if not covered.min() or number == editor.current or [text] == list(values):
            chosen.append(Caption(number, text, offsets[covered.argmin()], 2 * half[0]))
            centres = np.vstack([centres, on_screen_px[number] + chosen[-1].offset_px])
            halves = np.vstack([halves, half])
    return chosen


def _beside_part(own_px: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Places beside a part's middle, the best first. At a corner, a name could be the next part's."""
    low, high = np.nanmin(own_px, axis=0) - half, np.nanmax(own_px, axis=0) + half
    x, y = np.nanmean(own_px, axis=0)
    gaps = _GAP_PX * np.arange(1, 4)
    sides = [(across, y) for across in (*(high[0] + gaps), *(low[0] - gaps))]
    return np.array([*sides, (x, low[1] - _GAP_PX), (x, high[1] + _GAP_PX)])


def _wanted(editor: Editor, on_screen_px: np.ndarray) -> dict[int, str]:
    size, parts = len(editor.recipe.points), editor.recipe.parts
    sliding = {number for indices, _ in editor.recipe.sliding_curves for number in indices}
    others = {number: name for number, name in enumerate(editor.names) if number not in sliding}
    others = others if len(others) <= _MOST_CAPTIONS else {}
    if parts:
        rightmost = int(np.nansum(on_screen_px[:, 0].reshape(-1, size), axis=0).argmax())
        others = {place * size + rightmost: part for place, part in enumerate(parts)}
    current = {editor.current: editor.names[editor.current]} if editor.names else {}
    return {n: text for n, text in (current | others | current).items() if np.isfinite(on_screen_px[n, 0])}
