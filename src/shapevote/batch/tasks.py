"""The work done inside a worker process. Each task takes the process's `Context` and one item."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from shapevote.batch.filters import mismatch
from shapevote.batch.job import Found, Job, Outcome
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_header import read_header
from shapevote.io.image import NotAnImage, open_image, read_image
from shapevote.io.reading import naming

if TYPE_CHECKING:
    from shapevote.search.fit import Fit
    from shapevote.search.model import Model

IDENTITY_KEYWORDS = ("PatientID", "StudyDate", "SOPInstanceUID")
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
    with naming(job.model_name):
        model = model_from_bytes(job.model)
    _compile_once()
    return Context(job, model, still_working)


def describe_model(context: Context, _: None) -> tuple[Recipe, tuple[str, ...]]:
    """Spare the parent from loading the model, and so from importing numba."""
    return context.model.recipe, tuple(context.model.point_names)


def annotate_file(context: Context, path_text: str) -> Outcome:
    job, path = context.job, Path(path_text)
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
    overlays = []
    for frame in range(source.frames) if source.frames > 1 else [-1]:
        if frame > 0:
            context.still_working()
        try:
            image = read_image(source, job.spacing_mm, max(frame, 0))
            fits = context.model.locate_objects(image, job.every)
        except ShapevoteError as error:
            rows.append(Found(frame, "", "error", cause_of(error, path)))
            uid = None
            continue
        instance.update(image.pixels[::61, ::61].tobytes())
        rows += [_row(frame, image, fit) for fit in fits]
        if job.overlays:
            overlays.append((frame, _overlay(image, fits, context.model.recipe)))
    return Outcome(tuple(rows), None, instance.digest() if uid else None, tuple(overlays))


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


def _overlay(image: Image, fits: "list[Fit]", recipe: Recipe) -> bytes:
    from shapevote.report.overlay import draw_overlay

    return cv2.imencode(".jpg", draw_overlay(image, fits, recipe), (cv2.IMWRITE_JPEG_QUALITY, 90))[
        1
    ].tobytes()


def _compile_once() -> None:
    """Let one process of a machine compile the kernels, while the others wait and then load them."""
    from shapevote.search.warm_up import kernels_are_cached, warm_up

    if kernels_are_cached():
        return
    from filelock import FileLock

    owner = hashlib.sha256(os.fsencode(f"{Path('~').expanduser()} {__file__}")).hexdigest()[:12]
    lock = FileLock(Path(tempfile.gettempdir()) / f"shapevote-compile-{owner}.lock")
    with suppress(OSError):  # Without the lock, the work is only done twice.
        lock.acquire(timeout=600)
    try:
        warm_up()
    finally:
        lock.release()
