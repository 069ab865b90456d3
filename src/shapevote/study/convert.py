"""Converting landmark files, and curve files to and from recipes."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from shapevote.core.arguments import checked
from shapevote.core.landmarks import Landmarks
from shapevote.core.point_order import check_has_order, in_recipe_order
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Curve, Recipe
from shapevote.io.image import IMAGE_SUFFIXES
from shapevote.io.image_finder import SIDE_TAGS, ImageFinder, without_suffix
from shapevote.io.landmark_formats.base import Context
from shapevote.io.landmark_formats.curves import read_curves, write_curves
from shapevote.io.landmarks import MANY_OBJECT_FORMATS, ONE_OBJECT_FORMATS, format_for, write_with
from shapevote.io.reading import file_error, naming
from shapevote.io.recipe_file import load_recipe, save_recipe
from shapevote.study.dataset import with_own_labels
from shapevote.study.folders import LANDMARKS, image_folder
from shapevote.study.label_files import gather_labels
from shapevote.study.study import Study

_CURVE_SUFFIXES = (".crvs", ".curves")
_PTS_FORMATS = ("bonefinder", "ibug")


@checked
def convert(
    source: str | Path,
    output: str | Path,
    to: str | None = None,
    *,
    images: str | Path | None = None,
    spacing_mm: float | None = None,
    pts_convention: str | None = None,
    imagej_units: str | None = None,
    recipe: Recipe | None = None,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Convert a landmark file or a folder of them, and give the files written. Nothing is overwritten.

    `output` is a file if it has a landmark suffix, and otherwise a folder. `to` names the format where that
    suffix does not. `images` is their folder, if they are not beside the source. `pts_convention` is that of
    the .pts files read or, if there are none, of those written. Labels made in the workbench come first.
    A `recipe` names the points and puts them in its order.
    """
    source, output = Path(source), Path(output)
    if {source.suffix.lower(), output.suffix.lower()} & set(_CURVE_SUFFIXES):
        return _convert_curves(source, output)
    if images and not Path(images).is_dir():
        raise file_error(images, "no such folder")
    finder = ImageFinder(images or image_folder(source))
    options = Context(spacing_mm, pts_convention, imagej_units)
    labels = gather_labels(source, finder, options, need_images=False)
    study = Study(finder.folder)
    objects = with_own_labels([each for _, each in labels], study, source.is_dir(), recipe)
    with naming(source):
        objects = list(in_recipe_order(objects, recipe or Recipe()))
    if not objects:
        raise file_error(source, "holds no labels")

    reads_pts = any(format_for(path) == "pts" for path, _ in labels)
    options = replace(
        options, pts_convention=to if to in _PTS_FORMATS else None if reads_pts else pts_convention
    )
    format = "pts" if to in _PTS_FORMATS else to or format_for(output)
    if format == "pts" and not recipe:
        with naming(source):
            check_has_order(objects[0].names)
    files = _plan(objects, output, format)
    for path in files:
        if path.exists():
            raise file_error(path, "already exists, and labels are never overwritten; nothing was written")
    written: list[Path] = []
    try:
        for path, held in files.items():
            progress(len(written), len(files), "converting")
            write_with(path, held, format, finder, options)
            written.append(path)
    except BaseException:
        for path in written:  # or they would block the corrected command
            path.unlink()
        raise
    return written


def _plan(objects: list[Landmarks], output: Path, format: str | None) -> dict[Path, list[Landmarks]]:
    """Decide which objects go into which file."""
    formats = ONE_OBJECT_FORMATS | MANY_OBJECT_FORMATS
    if format not in formats:
        raise file_error(output, f"choose a format with --to: {', '.join([*formats, *_PTS_FORMATS])}")
    suffix = formats[format][0]
    if format_for(output) and not output.is_dir():
        if format_for(output) != format_for(suffix):
            raise file_error(output, f"a {format} file must end in {suffix}")
        if format in ONE_OBJECT_FORMATS and len(objects) > 1:
            raise file_error(
                output, f"a {format} file holds one object, not {len(objects)}; give a folder and --to"
            )
        return {output: objects}
    if format in MANY_OBJECT_FORMATS:
        return {(output / LANDMARKS).with_suffix(suffix): objects}
    stems = Counter(_stem(image).casefold() for image in {each.image for each in objects})
    files: dict[Path, list[Landmarks]] = {}
    taken = set()
    for each in objects:
        stem = _stem(each.image) if stems[_stem(each.image).casefold()] == 1 else each.image
        tag = SIDE_TAGS.get(each.object, each.object and "@" + re.sub(r"[^\w.-]", "_", each.object))
        path = output.joinpath(*_inside(stem + tag + suffix))
        if str(path).casefold() in taken:
            raise file_error(path, "would have to hold the labels of two objects")
        taken.add(str(path).casefold())
        files[path] = [each]
    return files


def _stem(image: str) -> str:
    return without_suffix(image, IMAGE_SUFFIXES)


def _inside(name: str) -> list[str]:
    """The parts of a name from a table, less any that would lead out of the output folder."""
    path = PureWindowsPath(name.replace("\0", "_"))
    return [path.name] if path.anchor or ".." in path.parts else list(path.parts)


def _convert_curves(source: Path, output: Path) -> list[Path]:
    if output.exists():
        raise file_error(output, "already exists, and is never overwritten")
    if source.suffix.lower() in _CURVE_SUFFIXES:
        if output.suffix.lower() != ".toml":
            raise file_error(output, "a curve file converts to a recipe, which must end in .toml")
        save_recipe(Recipe(curves=read_curves(source)), output)
        return [output]
    recipe = load_recipe(str(source))
    curves = recipe.curves
    if recipe.points:
        names = [f"{part}.{curve.name}".strip(".") for part in recipe.parts or [""] for curve in curves]
        curves = tuple(
            Curve(points=tuple(points), name=name, closed=closed)
            for name, (points, closed) in zip(names, recipe.outlines, strict=True)
        )
    if not curves or any(isinstance(point, str) for curve in curves for point in curve.points):
        raise file_error(source, "has no curves, or no `points` to number them by")
    write_curves(output, curves)
    return [output]
