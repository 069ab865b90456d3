"""What the panels say about an object."""

from collections import Counter

import numpy as np

from shapevote.io.label_store import same_reader
from shapevote.workbench import ruler
from shapevote.workbench.editor import Editor
from shapevote.workbench.readout import Table
from shapevote.workbench.walk import LabelWalk, ReviewWalk

_LABELS_TO_START = 10
_STATUSES = {"ok": "ok", "review": "needs review", "not_found": "nothing found"}
_ORIGINS = {"model": "suggested", "refitted": "suggested", "theirs": "labelled before"}


def label_count(walk: LabelWalk, loading: bool) -> str:
    counts = Counter(walk.reviews.values())
    labelled, rejected = counts["accepted"] + counts["corrected"] + counts["labelled"], counts["rejected"]
    line = f"{labelled} of {len(walk.items)} labelled" + f", {rejected} rejected" * bool(rejected)
    if loading:
        return f"{line}. Loading the model…"
    if walk.model or walk.project.blind:
        return f"{line}."
    return f"{line}. " + (
        "Enough to train." if labelled >= _LABELS_TO_START else f"Train after {_LABELS_TO_START}."
    )


def review_count(walk: ReviewWalk) -> str:
    doubtful = sum(map(walk.is_doubtful, range(len(walk.items))))
    line = f"{walk.left} left of {len(walk.items)}, {doubtful} doubtful." if walk.left else "All reviewed."
    if walk.left and not doubtful:
        line = f"Nothing doubtful is left. The model is sure of the other {walk.left}, so you can export."
    unreadable = walk.unreadable + Counter(walk.reviews.values())["unreadable"]
    return line + f" {unreadable} could not be read." * bool(unreadable)


def status_line(editor: Editor) -> str:
    found, counted = editor.proposal.found, editor.in_tables
    if editor.blind:
        return "Blind: suggestions and other readers' points are hidden."
    if editor.other_points and not same_reader(counted.reader, editor.reader):
        return f"The tables use the points of {counted.reader or 'the landmark file'}. Yours are kept apart."
    if editor.proposal.from_file:
        return "From a landmark file. Your changes are kept apart from it."
    if not found.status:
        return f"Also labelled by {', '.join(editor.other_points)}." if editor.other_points else ""
    score = f", score {found.score:.2f} (1 is certain; under 0.5 needs a look)" if found.has_points else ""
    facts = (found.message, found.read_as and f"read as {found.read_as}", "mirrored" * editor.mirrored)
    reason = "; ".join(filter(None, facts))
    return f"Model: {_STATUSES.get(found.status, found.status)}{score}{f' ({reason})' * bool(reason)}."


def next_action(editor: Editor, more_to_do: bool) -> str:
    if editor.read_only:
        return editor.read_only
    if editor.rejected_by_other:
        return editor.rejected_by_other
    if editor.rejection:
        return f"Rejected: {editor.rejection}. Accept or undo to take it back."
    if editor.ruler_mm:
        return ruler.PROMPT
    if curve := editor.tracing:
        way = "round" if curve.encloses else "along"
        return f"Click a few places {way} {curve.name}, more where it bends. Then press Enter."
    if (wanted := editor.wanted) is not None:
        if editor.unplaced:
            return f"Click {editor.names[wanted]} (point {wanted + 1} of {len(editor.names)})."
        return f"{editor.names[wanted]} is missing. Click to place it, or press Enter to accept."
    if editor.complete:
        return f"Saved. Drag a point to move it{', or press Enter to go on' * more_to_do}."
    if "refitted" in editor.origins:
        return "Accept when the points are right. Until then, the tables keep the model's own."
    if editor.recipe.sliding_curves:
        return "Drag an outline where it is wrong, or Shift-drag to move all of it. Then accept."
    return f"Drag any wrong point{', and the rest follow' * bool(editor.model)}. Then accept."


def point_rows(editor: Editor) -> Table:
    spacing = editor.ruler or editor.page.image.spacing
    radius = editor.radius * (spacing[1] if spacing else 1)
    empty = np.isnan(editor.points[:, 0])
    rows = [
        (name, "" if blank and origin in ("model", "refitted") else _ORIGINS.get(origin, origin), size)
        for name, origin, blank, size in zip(
            editor.names, editor.origins, empty, radius.tolist(), strict=True
        )
    ]
    return ("Point", "State", f"Radius, {'mm' if spacing else 'px'}"), rows
