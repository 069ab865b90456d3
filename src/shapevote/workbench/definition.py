"""Making a recipe by clicking on the first image."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from typing import Any

import msgspec
import numpy as np

from shapevote.analysis.drawing import Drawing, drawings
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.core.measures import Measure
from shapevote.core.outline import Outline
from shapevote.core.recipe import Curve, Recipe
from shapevote.io.label_store import STORE_NAME
from shapevote.outlines.editing import extended_template, new_curve, sliding_curve_of, traced
from shapevote.workbench import ruler
from shapevote.workbench.editor import Editor
from shapevote.workbench.page import Page
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal
from shapevote.workbench.references import references, with_name, without

TOOLS = {
    "Point": "Click each landmark on the image. Drag one to move it.",
    "Curve": "Click in order along an outline. Press Enter to end, or click the first point to close it.",
    "Outline": "Click a few places round it. Enter closes it, and Shift+Enter leaves it open.",
    "Mirror pair": "Click a point, then its partner on the other side of the body.",
    "Distance": "Click the two points to measure between.",
    "Angle": "Click three points. The angle is at the second.",
    "Two lines": "Click two points on one line, then two on the other, both running the same way.",
    "To line": "Click the point, then two points on the line.",
    "Area": "Click an outline, or click the points round a region and press Enter.",
    "Ratio": "Click two measurements in the list. The first is divided by the second.",
    "Difference": "Click two measurements in the list. The second is taken from the first.",
    "Ruler": f"Type its length. {ruler.PROMPT}",
}
SIDES: dict[str, dict[str, Any]] = {
    "either side": {"symmetry": "auto", "paired": False},
    "never mirror": {"symmetry": "symmetric", "paired": False},
    "both sides": {"symmetry": "asymmetric", "paired": True},
}
# For each tool that ends by itself: how many things it picks, and the measure's operation.
_PICKS = {
    "Mirror pair": (2, ""),
    "Distance": (2, "distance"),
    "Angle": (3, "angle"),
    "Two lines": (4, "angle"),
    "To line": (3, "to_line"),
    "Ratio": (2, "ratio"),
    "Difference": (2, "difference"),
}
_SPACING_DECIMALS = 5  # as many as the window shows
_ON_MEASURES = ("Ratio", "Difference")


class Definition:
    """The folder's recipe as it grows. The points clicked here are also the first image's labels.

    `given` holds that image's points from a landmark file, if it has one.
    """

    def __init__(self, project: Project, page: Page, given: Landmarks | None = None) -> None:
        self.project, self.page, self._given = project, page, given
        self.tool = "Point"
        self.picked: list[str] = []
        self._hint, self.ruler_mm = "", 0.0
        self.clicks: list[np.ndarray] = []
        self._history: list[Callable[[], None]] = []
        self._open_editor()

    @property
    def recipe(self) -> Recipe:
        return self.project.recipe

    def reopened(self) -> "Definition":
        """Show the labels as they are now, since another step may have changed them."""
        self._open_editor()
        return self

    def _open_editor(self) -> None:
        count = len(self.recipe.point_names)
        found = self._given or Landmarks.blank("", count, self.project.objects[0])
        self.editor = Editor(self.page, self.recipe, self.project.reader, Proposal(found), self.project.blind)

    def entries(self) -> list[tuple[str, str, tuple]]:
        """Everything defined, as (kind, name, the points that it uses)."""
        recipe = self.recipe
        return [
            *(("point", name, ()) for name in self._single_points()),
            *(("outline" if each.sliding else "curve", each.name, each.points) for each in recipe.curves),
            *(("mirror pair", "", pair) for pair in recipe.mirror_pairs),
            *(("measure", each.name, references(each)) for each in recipe.measures),
        ]

    def _single_points(self) -> list[str]:
        sliding = {number for indices, _ in self.recipe.sliding_curves for number in indices}
        return [name for number, name in enumerate(self.recipe.points) if number not in sliding]

    def entry_of(self, point: int) -> int:
        """The row of a point, or of the outline that it is on."""
        curve = sliding_curve_of(self.recipe, point)
        name = curve.name if curve else self.editor.names[point]
        return next((row for row, entry in enumerate(self.entries()) if entry[1] == name), -1)

    def point_of(self, entry: int) -> int | None:
        kind, name, points = self.entries()[entry]
        return self.recipe.indices(points[:1] or [name])[0] if kind in ("point", "outline") else None

    @property
    def sides(self) -> str:
        recipe = self.recipe
        return (
            "both sides"
            if recipe.paired
            else "never mirror"
            if recipe.symmetry == "symmetric"
            else "either side"
        )

    def choose_sides(self, choice: str) -> None:
        self._change(**SIDES[choice])

    def links(self) -> list[tuple[int, int]]:
        """The lines that show mirror pairs, and the points picked so far."""
        numbers: dict[int | str, int] = {name: number for number, name in enumerate(self.editor.names)}
        pairs = (*pairwise(self.picked), *self.recipe.mirror_pairs)
        return [(numbers[a], numbers[b]) for a, b in pairs if a in numbers and b in numbers]

    def drawings(self) -> list[Drawing]:
        return drawings(self.editor.shown, self.recipe)

    def prompt(self) -> str:
        if self.project.read_only:
            return "Nothing can be defined in a folder that cannot be written to."
        if self.tool == "Ruler":
            return self._hint or TOOLS[self.tool]
        if self.recipe.parts:
            return f"A recipe with levels is changed in a text editor: {STORE_NAME}/recipe.toml."
        if self.editor.unplaced and (curve := self.editor.tracing):
            return f"To add to this recipe, first label this image: trace {curve.name}, then press Enter."
        if waiting := self.editor.unplaced:
            return f"To add to this recipe, first label this image: click {self.editor.names[waiting[0]]}."
        return self._hint + f"Picked {', '.join(self.picked[-3:])}. " * bool(self.picked) + TOOLS[self.tool]

    def choose_tool(self, tool: str) -> None:
        self.clicks = []
        self.finish()
        self.tool, self._hint = tool, ""

    def click(self, xy: Iterable[float], near: int | None, name: str = "") -> None:
        """Act on a click with the current tool. `near` is the point that was clicked on, if any."""
        self._hint = ""
        if self.tool == "Ruler":
            self._click_ruler(xy)
        elif self.recipe.parts or self.tool in _ON_MEASURES:
            raise ShapevoteError(self.prompt())
        elif self.editor.unplaced and self.editor.tracing:
            self.editor.click(xy)
        elif self.editor.unplaced:
            self.drop(self.editor.unplaced[0], xy)
        elif self.tool == "Outline":
            self.clicks.append(np.array(tuple(xy), float))
        elif (
            self.tool == "Area"
            and near is not None
            and not self.picked
            and (curve := sliding_curve_of(self.recipe, near))
        ):
            self._add_measure("area", (curve.name,), name)
        elif self.tool != "Point" and near is not None:
            self._pick(self.recipe.points[near], name)
        elif self.tool == "Point" and near is not None and not name.strip():
            self.editor.current = near
            self._hint = f"That is {self.editor.names[near]}. To add a point so near it, type a name first. "
        elif self.tool == "Point":
            self._add_point(xy, name)
        else:
            picked = self.picked
            self._add_point(xy, "")
            self.picked = picked
            self._pick(self.recipe.points[-1], name)

    def pick_entry(self, entry: int, name: str = "") -> None:
        """Act on a click in the list, where measurements and curves are picked."""
        kind, picked, _ = self.entries()[entry]
        if self.tool in _ON_MEASURES and kind == "measure":
            self._pick(picked, name)
        elif self.tool == "Area" and kind in ("curve", "outline") and picked:
            self._add_measure("area", (picked,), name)
        elif (point := self.point_of(entry)) is not None:
            self.editor.current = point

    def _click_ruler(self, xy: Iterable[float]) -> None:
        ruler.check_length(self.ruler_mm)
        self.clicks.append(np.array(tuple(xy), float))
        if len(ends := self.clicks) < 2:
            return
        self.clicks, image, before = [], self.page.image, self.project.spacing_mm
        spacing = ruler.spacing_by_ruler(ends, self.ruler_mm, image.pixel_aspect)
        if image.spacing and image.spacing_source != "given":
            raise ShapevoteError(
                "this file states a pixel size; to overrule it, use the ruler under Label, Measurements"
            )
        self._set_spacing(width_mm := round(spacing[1], _SPACING_DECIMALS))
        self._history.append(partial(self._set_spacing, before))
        self._hint = (
            f"Pixels are now {width_mm:g} mm in every image that states no size. "
            "If films differ in scale, use each one's ruler under Label, Measurements."
        )

    def _set_spacing(self, width_mm: float | None) -> None:
        self.project.set_spacing(width_mm)
        image, self._hint = self.page.image, ""
        spacing = (width_mm * image.pixel_aspect, width_mm) if width_mm else None
        self.page.image = replace(image, spacing=spacing, spacing_source="given" if spacing else None)

    def _add_point(self, xy: Iterable[float], name: str) -> None:
        objects = [
            (key, each) for key, labels in self.project.store.read_all() for each in labels.objects.values()
        ]
        others = {key for key, each in objects if key != self.page.key and each.marks}
        if others and not name.strip():
            raise ShapevoteError(
                f"a new point would leave {len(others)} labelled images unfinished; "
                "if you mean to add one, choose Point and type its name first"
            )
        self._add_points([self._new_name(name, "point", self._names_in_labels())], np.array([tuple(xy)]))

    def _names_in_labels(self) -> set[str]:
        objects = (each for _, labels in self.project.store.read_all() for each in labels.objects.values())
        return {key for each in objects for key in each.marks}

    def take_outlines(self, outlines: Sequence[Outline], typed: str = "") -> None:
        """Add outlines that were drawn on this image, each with evenly spaced points."""
        if self.editor.unplaced:
            self.editor.take_outlines(outlines)
            return
        for outline in outlines:
            wanted = typed if typed.strip() and len(outlines) == 1 else outline.name
            # Points that another image still has labels for would lend those to the new outline.
            stale = {key.rpartition("_")[0] for key in self._names_in_labels()}
            taken = stale | {name for _, name, _ in self.entries()}
            name = self._new_name("" if wanted in taken else wanted, wanted or "outline", stale)
            curve, places = new_curve(name, outline)
            self._add_points(list(map(str, curve.points)), places, curve)

    def _add_points(self, names: Sequence[str], places: np.ndarray, *curves: Curve) -> None:
        """Add points with their places on this image, which also give them their place in any template."""
        recipe, first = self.recipe, len(self.recipe.points)
        template = (
            extended_template(recipe.template, self.editor.points, places)
            if recipe.template or curves
            else ()
        )
        self._change(points=(*recipe.points, *names), curves=(*recipe.curves, *curves), template=template)
        self.editor.place(dict(enumerate(places, first)))

    def _pick(self, point: str, name: str) -> None:
        # Two lines may share a point.
        if point in (self.picked[len(self.picked) // 2 * 2 :] if self.tool == "Two lines" else self.picked):
            if self.tool in ("Curve", "Area"):
                self.finish(name, closed=point == self.picked[0] and len(self.picked) > 2)
            return
        self.picked.append(point)
        wanted, operation = _PICKS.get(self.tool, (0, ""))
        if len(self.picked) != wanted:
            return
        points, self.picked = tuple(self.picked), []
        if self.tool == "Mirror pair":
            self._change(mirror_pairs=(*self.recipe.mirror_pairs, points))
        else:
            self._add_measure(operation, points, name)

    def _add_measure(self, operation: str, operands: tuple[str, ...], name: str) -> None:
        keys: dict[str, Any] = {operation: operands}
        self._change(measures=(*self.recipe.measures, Measure(self._new_name(name, operation), **keys)))

    def finish(self, name: str = "", closed: bool = False) -> None:
        """End the curve being picked or the outline being traced, and forget any other picks."""
        points, self.picked = tuple(self.picked), []
        if self.editor.clicks:
            self.editor.finish_trace()
        elif self.clicks and self.tool == "Outline":
            self.take_outlines([traced(name.strip(), self.clicks, closed, self.page.image)])
            self.clicks = []
        if self.tool == "Curve" and len(points) > 1:
            self._change(curves=(*self.recipe.curves, Curve(points, self._new_name(name, "curve"), closed)))
        if self.tool == "Area" and len(points) > 2:
            self._add_measure("area", points, name)

    def _new_name(self, typed: str, kind: str, avoid: Iterable[str] = ()) -> str:
        taken = {*self.recipe.points, *(name for _, name, _ in self.entries())}
        if typed.strip() in taken - {""}:
            raise ShapevoteError(f"the name {typed.strip()!r} is already in use")
        if typed.strip() == "0":
            raise ShapevoteError("0 cannot be a name: it is how a first point with no name is known")
        taken.update(avoid)
        return typed.strip() or next(f"{kind}_{n}" for n in count(1) if f"{kind}_{n}" not in taken)

    def rename(self, entry: int, typed: str) -> None:
        kind, old, _ = self.entries()[entry]
        if not old or typed.strip() in ("", old):
            return
        new = self._new_name(typed, kind)

        def swap(names: tuple) -> tuple:
            return tuple(new if name == old else name for name in names)

        recipe = self.recipe
        self._change(
            (old, new) if kind == "point" else None,
            points=swap(recipe.points),
            mirror_pairs=tuple(map(swap, recipe.mirror_pairs)),
            curves=tuple(
                msgspec.structs.replace(c, name=swap((c.name,))[0], points=swap(c.points))
                for c in recipe.curves
            ),
            measures=tuple(with_name(each, old, new) for each in recipe.measures),
        )

    def remove(self, entry: int) -> None:
        """Remove an entry, and whatever uses it. Its labels stay in the store, so that undo restores them."""
        entries, recipe = self.entries(), self.recipe
        kind, name, _ = entries[entry]
        going = {"point": {name}, "outline": set(entries[entry][2])}.get(kind, set())
        rows = list(enumerate(entries))[len(self._single_points()) :]
        keep = iter([row != entry and going.isdisjoint(used) for row, (_, _, used) in rows])
        curves = tuple(each for each in recipe.curves if next(keep))
        lost = {name, *(each.name for each in recipe.curves if each not in curves)}
        self._change(
            points=tuple(point for point in recipe.points if point not in going),
            template=tuple(
                xy for xy, at in zip(recipe.template, recipe.points, strict=False) if at not in going
            ),
            curves=curves,
            mirror_pairs=tuple(each for each in recipe.mirror_pairs if next(keep)),
            measures=without(recipe.measures, going | lost),
        )

    def drop(self, number: int, xy: Iterable[float], whole: bool = False) -> None:
        self.editor.drop(number, xy, whole)
        self._history.append(partial(self._take_back, self.editor))

    def _take_back(self, editor: Editor) -> None:
        editor.undo()
        self._open_editor()

    def undo(self) -> None:
        if clicks := self.clicks or self.editor.clicks:
            clicks.pop()
        elif self.picked:
            self.picked.pop()
        elif self._history:
            self._history.pop()()

    def _set_recipe(self, recipe: Recipe, renamed: tuple[str, str] | None) -> None:
        try:
            self.project.set_recipe(recipe, renamed)
        finally:
            self.picked = []
            self._open_editor()

    def _points_are_fixed(self) -> bool:
        """Whether anything may know the points by number, and would slide if one came or went."""
        recipe = self.recipe
        names = {*recipe.points, *(name for _, name, _ in self.entries())}
        named = all(
            each in names or isinstance(each, float) for _, _, used in self.entries() for each in used
        )
        return bool(self._given is not None or recipe.stages or recipe.reference or not named)

    def _change(self, renamed: tuple[str, str] | None = None, **changes: Any) -> None:
        before = self.recipe
        if before.parts:
            raise ShapevoteError(self.prompt())
        if len(changes.get("points", before.points)) != len(before.points) and self._points_are_fixed():
            raise ShapevoteError(
                "these points came with a model, a recipe or landmark files, so their number is fixed"
            )
        try:
            recipe = Recipe(**msgspec.structs.asdict(before) | changes)
        except ValueError as error:
            raise ShapevoteError(str(error).rpartition("): ")[2].replace("`", "")) from error
        self._set_recipe(recipe, renamed)
        self._history.append(partial(self._set_recipe, before, renamed and (renamed[1], renamed[0])))
