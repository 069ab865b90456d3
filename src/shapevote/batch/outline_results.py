"""Masks and labelme files for each image, made from the results as people have corrected them."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from shapevote.batch.discovery import printable
from shapevote.batch.folder import LABELME, MASKS, OutputFolder, clear_partial_files, digest, path_for
from shapevote.batch.job import Context, Failure
from shapevote.batch.options import Options
from shapevote.batch.pool import Workers
from shapevote.batch.store import Stored
from shapevote.batch.tasks import cause_of
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.core.recipe import Recipe
from shapevote.io.image import open_image
from shapevote.io.mask_files import encode_mask, folder_name


class _Request(NamedTuple):
    """One source file's images, by their names in the tables."""

    source: Path
    images: dict[str, list[Landmarks]]
    output: Path
    options: Options
    model: int


def outline_paths(output: Path, image: str, options: Options, recipe: Recipe) -> dict[str | None, Path]:
    """Where each region's mask goes, and under None the labelme file, as far as they are wanted."""
    paths: dict[str | None, Path] = (
        {None: path_for(output / LABELME, image, ".json")} if options.labelme else {}
    )
    for region in recipe.regions if options.masks else ():
        paths[region] = path_for(output / MASKS / folder_name(region), image, ".png")
    return paths


def export_outlines(
    folder: OutputFolder, root: Path, images: Iterable[Stored], recipe: Recipe, workers: Workers, model: int
) -> None:
    """Write what is missing or out of date, and note each file that cannot be written."""
    store, output, options = folder.store, folder.path, folder.store.options
    for name in (MASKS, LABELME):
        clear_partial_files(output / name)

    def outdated() -> Iterator[tuple[tuple[str, str], _Request]]:
        for (file, relative), group in groupby(images, key=lambda image: image[:2]):
            read = {frame_name(file, each.frame): each.objects for each in group}
            read = {name: objects for name, objects in read.items() if objects[0].status != "error"}
            points = [each.points.tobytes() for objects in read.values() for each in objects]
            content = digest(repr((options.masks, options.labelme, points)).encode())
            paths = (path for name in read for path in outline_paths(output, name, options, recipe).values())
            if read and not (store.fact(f"outlines of {file}") == content and all(map(Path.is_file, paths))):
                yield (file, content), _Request(root / relative, read, output, options, model)

    for (file, content), files in workers.map(draw_outlines, outdated(), store.count_rows(), lambda _: None):
        if isinstance(files, Failure):
            store.save_export_failure(file, f"no masks or outlines: {files.cause}")
        elif edited := [path for path, data in files.items() if not folder.write_unless_edited(path, data)]:
            kind = edited[0].relative_to(output).parts[0]
            store.save_export_failure(file, f"its file in {kind}/ has been edited, so it is not overwritten")
        else:
            store.set_fact(f"outlines of {file}", content)
        store.commit(when_due=True)
    store.commit()


def draw_outlines(context: Context, request: _Request) -> dict[Path, bytes] | Failure:
    """The task that a worker runs for one source file. It gives the bytes of each result."""
    from shapevote.io.landmark_formats.labelme import encode_outlines
    from shapevote.outlines.masks import fill, smooth_outlines

    recipe, files = context.models[request.model].recipe, {}
    try:
        source = open_image(request.source)
    except ShapevoteError as error:
        return Failure(cause_of(error, request.source))
    shape = source.rows, source.columns
    for name, objects in request.images.items():
        outlines = [one for each in objects for one in smooth_outlines(each.points, recipe, shape)]
        for region, path in outline_paths(request.output, name, request.options, recipe).items():
            if region is None:
                image = name if request.options.keyed else printable(request.source.as_posix())
                files[path] = encode_outlines(image, shape, objects, recipe)
            else:
                files[path] = encode_mask(fill((one for one in outlines if one.name == region), shape))
    return files
