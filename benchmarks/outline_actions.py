"""A simulated person who traces and corrects outlines, through the calls that the window makes."""

from pathlib import Path

import numpy as np

from shapevote.analysis.overlap import overlaps
from shapevote.core.dataset import Example
from shapevote.core.outline import Outline
from shapevote.core.pose import to_complex, to_pairs
from shapevote.outlines.curves import evenly, nearest_on, smooth
from shapevote.workbench.definition import Definition
from shapevote.workbench.editor import Editor
from shapevote.workbench.page import Page
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal

WITHIN_PX, MOST_DRAGS = 1.5, 20
# How far a click lands from where it was aimed, along each axis.
HAND_PX = 0.5


def _page(example: Example, folder: Path) -> Page:
    folder.mkdir()
    return Page(example.load(), folder / "film.png", folder=folder)


def _clicks(outlines: list[Outline], count: int) -> list[np.ndarray]:
    """Start with each outline's ends and sides, and add a click wherever the curve is furthest out."""
    lines = [evenly(to_complex(each.vertices), True, 400) for each in outlines]
    chosen = [{(int(line.imag.argmin()) + step) % 400 for step in range(0, 400, 100)} for line in lines]
    while sum(map(len, chosen)) < count:
        misses = [
            abs(line - nearest_on(smooth(line[sorted(own)], True), True, line))
            for line, own in zip(lines, chosen, strict=True)
        ]
        which, where = np.unravel_index(np.argmax(misses), np.shape(misses))
        chosen[which].add(int(where))
    return [to_pairs(line[sorted(own)]) for line, own in zip(lines, chosen, strict=True)]


def traced_with(example: Example, actions: int, folder: Path) -> float:
    """The worse outline's mean distance. Choosing the tool is an action, and so is each Enter."""
    page, rng = _page(example, folder), np.random.default_rng(0)
    definition, outlines = Definition(Project(folder), page), list(example.outlines)
    definition.choose_tool("Outline")
    for outline, clicks in zip(outlines, _clicks(outlines, actions - 1 - len(outlines)), strict=True):
        for xy in clicks + rng.normal(0, HAND_PX, clicks.shape):
            definition.click(xy, None)
        definition.finish(outline.name, closed=True)
    return max(each.distance for each in overlaps(definition.editor.points, definition.recipe, outlines))


def drags_needed(model, example: Example, folder: Path) -> tuple[int, int]:
    """The drags until every outline's mean distance is within the limit, and until 90% of all of them is."""
    page, rng = _page(example, folder), np.random.default_rng(0)
    editor = Editor(page, model.recipe, "reader", Proposal.from_fits(model, [model.locate(page.image)], ""))
    labels = {each.name: evenly(to_complex(each.vertices), True, 400) for each in example.outlines}
    reached = [MOST_DRAGS, MOST_DRAGS]
    for drags in range(MOST_DRAGS):
        places, misses = to_complex(editor.points), {}
        for name, indices, _ in model.recipe.named_curves:
            known = [number for number in indices if np.isfinite(places[number])]
            if len(known) < 3:
                return MOST_DRAGS, MOST_DRAGS
            misses[name] = labels[name] - nearest_on(smooth(places[known], True), True, labels[name]), known
        distances = abs(np.array([miss for miss, _ in misses.values()]))
        for goal, distance in enumerate((distances.mean(axis=1).max(), np.percentile(distances, 90))):
            reached[goal] = min(reached[goal], drags if distance <= WITHIN_PX else MOST_DRAGS)
        if max(reached) < MOST_DRAGS:
            break
        which, where = np.unravel_index(distances.argmax(), distances.shape)
        name, (miss, known) = list(misses.items())[which]
        held = known[abs(places[known] - (labels[name][where] - miss[where])).argmin()]
        editor.drop(
            held, editor.points[held] + to_pairs(miss[where : where + 1])[0] + rng.normal(0, HAND_PX, 2)
        )
    return reached[0], reached[1]
