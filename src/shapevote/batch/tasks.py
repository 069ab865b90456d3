"""The work done inside a worker process. Each task takes the process's `Context` and one item."""

import hashlib
import re
import stat
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from shapevote.batch.filters import mismatch
from shapevote.batch.job import Found, Job, Outcome, image_name
from shapevote.core.cache import cache_folder
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import atomic_path
from shapevote.io.dicom_header import read_header
from shapevote.io.image import NotAnImage, open_image, read_frame
from shapevote.io.reading import naming

if TYPE_CHECKING:
    from shapevote.search.fit import Fit
    from shapevote.search.model import Model

IDENTITY_KEYWORDS = ("PatientID", "StudyDate", "SOPInstanceUID")
_LONGEST_COMPILE_S = 180
# A decoder's own words may quote a file's name or a value from its header.
_DECODER_QUOTE = re.compile(r"""b?(?<!\w)['"].*['"]|(?<!\w)([A-Za-z]:)?[\\/]\S.*""")


@dataclass(frozen=True)
class Context:
    """`still_working` tells the parent that a file of many frames has not hung."""

    job: Job
    model: "Model"
    still_working: Callable[[], None]


def start_job(job: Job, still_working: Callable[[], None]) -> Context:
    from shapevote.io.model_file import model_from_bytes

    cv2.setNumThreads(1)
    model = model_from_bytes(job.model, job.model_name)
    _load_kernels()
    return Context(job, model, still_working)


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
        return Outcome((Found(-1, "", "error", cause_of(error, path)),))

    uid = source.header and source.header.get("SOPInstanceUID")
    # Some anonymisers give every file one UID, so a copy must also agree on a sample of its pixels.
    instance = hashlib.blake2b(str(uid).encode(), digest_size=16)
    rows: list[Found] = []
    for frame in range(source.frames) if source.frames > 1 else [-1]:
        if frame > 0:
            context.still_working()
        try:
            image = read_frame(source, max(frame, 0), job.spacing_mm)
            fits = context.model.locate_objects(image, job.every)
        except ShapevoteError as error:
            rows.append(Found(frame, "", "error", cause_of(error, path)))
            uid = None
            continue
        instance.update(image.pixels[::61, ::61].tobytes())
        rows += [_row(frame, image, fit) for fit in fits]
        if job.overlays:
            _write_overlay(job.overlays, image_name(name, frame), image, fits, context.model.recipe)
    return Outcome(tuple(rows), None, instance.digest() if uid else None)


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


def _row(frame: int, image: Image, fit: "Fit") -> Found:
    located = fit.status != "not_found"
    row_spacing_mm, column_spacing_mm = image.spacing or (None, None)
    return Found(
        frame,
        fit.object,
        fit.status,
        fit.message,
        round(float(fit.score), 4),
        bool(fit.mirrored) if located else None,
        row_spacing_mm,
        column_spacing_mm,
        image.spacing_source,
        float(image.pixel_aspect),
        np.column_stack([fit.points, fit.radius]).astype("<f8").round(3).tobytes() if located else None,
    )


def _write_overlay(folder: Path, name: str, image: Image, fits: "list[Fit]", recipe: Recipe) -> None:
    from shapevote.batch.folder import overlay_path
    from shapevote.report.overlay import draw_overlay

    _, jpeg = cv2.imencode(".jpg", draw_overlay(image, fits, recipe), (cv2.IMWRITE_JPEG_QUALITY, 90))
    with atomic_path(overlay_path(folder, name)) as temporary:
        temporary.write_bytes(jpeg.tobytes())


def _load_kernels() -> None:
    """Do it before any file is timed. One process compiles, while the others wait and then load its work."""
    from shapevote.search.warm_up import kernels_are_cached, warm_up

    with ExitStack() as stack:
        if not kernels_are_cached():
            from filelock import FileLock

            with suppress(OSError):  # Without the lock, the work is only done twice.
                stack.enter_context(FileLock(cache_folder() / "compile.lock", timeout=_LONGEST_COMPILE_S))
        warm_up()
