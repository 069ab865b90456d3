"""The work done inside a worker process. Each task takes the process's `Context` and one item."""

import hashlib
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shapevote.batch.filters import mismatch
from shapevote.batch.job import Context, Job, Outcome
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import write_file
from shapevote.io.dicom_header import read_header
from shapevote.io.image import NotAnImage, open_image, read_frame
from shapevote.io.reading import naming

if TYPE_CHECKING:
    from shapevote.search.fit import Fit

IDENTITY_KEYWORDS = ("PatientID", "StudyDate", "SOPInstanceUID")
# A decoder's own words may quote a file's name or a value from its header.
_DECODER_QUOTE = re.compile(r"""b?(?<!\w)['"].*['"]|(?<!\w)([A-Za-z]:)?[\\/]\S.*""")


def failed(image: str, cause: str) -> Landmarks:
    return Landmarks.blank(image, 0, status="error", message=cause)


def annotate_file(context: Context, item: tuple[str, str]) -> Outcome:
    """`item` is a file's path, and its name in the tables."""
    job, path, name = context.job, Path(item[0]), item[1]
    try:
        _check_ordinary(path)
        if job.filters and (reason := _filtered_out(path, job)):
            return Outcome(skipped=reason)
        source = open_image(path)
    except NotAnImage as error:
        return Outcome(skipped=cause_of(error, path))
    except ShapevoteError as error:
        return Outcome([failed(name, cause_of(error, path))])

    uid = source.header and source.header.get("SOPInstanceUID")
    # Some anonymisers give every file one UID, so a copy must also agree on a sample of its pixels.
    instance = hashlib.blake2b(str(uid).encode(), digest_size=16)
    objects: list[Landmarks] = []
    for frame in range(source.frames) if source.frames > 1 else [None]:
        if frame:
            context.still_working()
        try:
            image = read_frame(source, frame or 0, job.spacing_mm)
            fits = context.model.locate_objects(image, job.every)
        except ShapevoteError as error:
            objects.append(failed(frame_name(name, frame), cause_of(error, path)))
            uid = None
            continue
        instance.update(image.pixels[::61, ::61].tobytes())
        objects += [Landmarks.from_fit(frame_name(name, frame), fit).on(image) for fit in fits]
        if job.overlays:
            _write_overlay(job.overlays, frame_name(name, frame), image, fits, context.model.recipe)
    return Outcome(objects, None, instance.digest() if uid else None)


def identify_file(context: Context, path_text: str) -> tuple[str, ...]:
    """The values of `IDENTITY_KEYWORDS`, which go to the key and nowhere else."""
    header = None
    with suppress(ShapevoteError):
        _check_ordinary(Path(path_text))
        header = read_header(path_text)
    return tuple(str(getattr(header, keyword, None) or "") for keyword in IDENTITY_KEYWORDS)


def cause_of(error: ShapevoteError, path: Path) -> str:
    """An error's message without the file's path, since messages go into reports that people mail."""
    cause = str(error).removeprefix(f"{path}: ")
    ours, mark, decoders = cause.partition("cannot be ")
    return ours.replace(str(path.parent), "...") + mark + _DECODER_QUOTE.sub("...", decoders)


def _check_ordinary(path: Path) -> None:
    with naming(path):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise ShapevoteError("is a folder that cannot be listed")
        if not stat.S_ISREG(mode):  # Opening a pipe would wait for ever.
            raise NotAnImage("is not an ordinary file")


def _filtered_out(path: Path, job: Job) -> str | None:
    header = read_header(path)
    reason = mismatch(header, job.filters)
    if reason and (header is None or "Rows" not in header):
        open_image(path)  # An empty or cut file may be one of those wanted: it must give an error row.
    return reason


def _write_overlay(folder: Path, name: str, image: Image, fits: "list[Fit]", recipe: Recipe) -> None:
    import cv2

    from shapevote.batch.folder import overlay_path
    from shapevote.report.overlay import draw_overlay

    _, jpeg = cv2.imencode(".jpg", draw_overlay(image, fits, recipe), (cv2.IMWRITE_JPEG_QUALITY, 90))
    write_file(overlay_path(folder, name), jpeg.tobytes())
