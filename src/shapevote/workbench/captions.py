"""Where the points' names go on the screen, so that none can be taken for another point's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapevote.workbench.editor import Editor

LINE_PX = 16
_LETTER_PX, _GAP_PX, _MOST_CAPTIONS = 7.8, 7, 70
_SIDES, _CORNERS = [(1, 0), (-1, 0), (0, -1), (0, 1)], [(1, -1), (1, 1), (-1, -1), (-1, 1)]


class Caption(NamedTuple):
    """A name that touches its point. `offset_px` leads from the point to the name's middle."""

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
        apart = np.abs(on_screen_px[number] + offsets[:, None] - centres)
        covered = (apart < half + halves).all(2).sum(1)
        if not covered.min() or number == editor.current or [text] == list(values):
            chosen.append(Caption(number, text, offsets[covered.argmin()], 2 * half[0]))
            centres = np.vstack([centres, on_screen_px[number] + chosen[-1].offset_px])
            halves = np.vstack([halves, half])
    return chosen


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
