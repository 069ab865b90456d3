"""The work done inside a worker process. Each task takes the process's `Context` and one item."""

import hashlib
import re
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shapevote.batch.discovery import file_id
from shapevote.batch.filters import header_texts, mismatch
from shapevote.batch.job import Context, Job, Outcome, Work
from shapevote.core.errors import ShapevoteError
from shapevote.core.image import CONTRADICTED_SPACING, Image
from shapevote.core.landmarks import Landmarks, frame_name
from shapevote.io.archive import is_archive, is_file, is_member, members
from shapevote.io.atomic import write_file
from shapevote.io.dicom_header import read_header
from shapevote.io.image import NotAnImage, open_image, read_frame
from shapevote.io.image_source import ImageSource, Spacing
from shapevote.io.reading import naming

# A decoder's own words may quote a file's name or a value from its header.
_DECODER_QUOTE = re.compile(r"""b?(?<!\w)['"].*['"]|(?<!\w)([A-Za-z]:)?[\\/]\S.*""")


def failed(image: str, cause: str) -> Landmarks:
    return Landmarks.blank(image, 0, status="error", message=cause)


def annotate_file(context: Context, work: Work) -> list[Outcome]:
    """Decode each frame once, and give an outcome for each of the work's models."""
    job, path = context.job, Path(work.path)
    try:
        _check_ordinary(path)
        if job.filters and (reason := _filtered_out(path, job)):
            return [Outcome(skipped=reason)] * len(work.models)
        source = open_image(path, videos=False)
    except NotAnImage as error:
        return [Outcome(skipped=cause_of(error, path))] * len(work.models)
    except ShapevoteError as error:
        return [Outcome([failed(work.file, cause_of(error, path))])] * len(work.models)

    uid = source.header and source.header.get("SOPInstanceUID")
    # Some anonymisers give every file one UID, so a copy must also agree on a sample of its pixels.
    instance = hashlib.blake2b(str(uid).encode(), digest_size=16)
    objects: dict[int, list[Landmarks]] = {number: [] for number in work.models}
    for frame in range(source.frames) if source.frames > 1 else [None]:
        name = frame_name(work.file, frame)
        try:
            image = _read(source, frame or 0, job.spacing_mm, work.source.spacing_mm)
        except ShapevoteError as error:
            for found in objects.values():
                found.append(failed(name, cause_of(error, path)))
            uid = None
            continue
        instance.update(image.pixels[::61, ::61].tobytes())
        for number, found in objects.items():
            found += _locate(context, number, image, name, path)
            if source.frames > 1 or len(objects) > 1:
                context.still_working()
    image_id = work.file if work.keyed else file_id(path, work.source)
    tags = _texts(source.header, job.tags)
    return [
        Outcome(found, None, instance.digest() if uid else None, image_id, tags) for found in objects.values()
    ]


def read_keywords(context: Context, item: tuple[str, Sequence[str]]) -> tuple[str, ...]:
    """The values of some DICOM keywords in the file at a path."""
    header = None
    with suppress(ShapevoteError):
        _check_ordinary(Path(item[0]))
        header = read_header(item[0])
    return _texts(header, item[1])


def cause_of(error: ShapevoteError, path: Path) -> str:
    """An error's message without the file's path, since messages go into reports that people mail."""
    cause = str(error).removeprefix(f"{path}: ")
    ours, mark, decoders = cause.partition("cannot be ")
    return ours.replace(str(path.parent), "...") + mark + _DECODER_QUOTE.sub("...", decoders)


def _read(
    source: ImageSource, frame: int, given_mm: float | None, listed_mm: float | Spacing | None
) -> Image:
    image = read_frame(source, frame, given_mm)
    if not listed_mm:
        return image
    spacing = listed_mm if isinstance(listed_mm, tuple) else (listed_mm * image.pixel_aspect, listed_mm)
    return replace(image, spacing=spacing, spacing_source="files-from")


def _locate(context: Context, number: int, image: Image, name: str, path: Path) -> list[Landmarks]:
    job, model = context.job, context.models[number]
    try:
        fits = model.locate_objects(image, job.every)
    except ShapevoteError as error:
        return [failed(name, cause_of(error, path))]
    if job.overlays_in:
        from shapevote.batch.folder import OVERLAYS, overlay_path
        from shapevote.report.overlay import encode_overlay

        folder = job.overlays_in / job.models[number].subfolder / OVERLAYS
        write_file(overlay_path(folder, name), encode_overlay(image, fits, model.recipe))
    found = [Landmarks.from_fit(name, fit).on(image) for fit in fits]
    if image.spacing_source != CONTRADICTED_SPACING:
        return found
    doubt = "the header gives two pixel sizes that disagree"
    return [
        replace(
            each,
            status="review",
            sure=np.zeros_like(each.sure),
            message="; ".join(filter(None, [each.message, doubt])),
        )
        if each.has_points
        else each
        for each in found
    ]


def _texts(header: Any, keywords: Sequence[str]) -> tuple[str, ...]:
    """A value that pydicom cannot parse is left empty, and costs the image nothing."""
    texts = dict.fromkeys(keywords, "")
    for keyword in keywords if header is not None else ():
        with suppress(Exception):
            texts[keyword] = "\\".join(header_texts(header, keyword)).encode(errors="replace").decode()
    return tuple(texts.values())


def _check_ordinary(path: Path) -> None:
    with naming(path):
        if is_archive(path.name) and is_file(path):  # It was not opened when the files were listed.
            count = sum(1 for _ in members(path))
            raise (
                ShapevoteError("has changed during the run")
                if count
                else NotAnImage("is an empty zip archive")
            )
        if is_member(path):
            return
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise ShapevoteError("is a folder that cannot be listed")
        if not stat.S_ISREG(mode):  # Opening a pipe would wait for ever.
            raise NotAnImage("is not an ordinary file")


def _filtered_out(path: Path, job: Job) -> str | None:
    header = read_header(path)
    reason = mismatch(header, job.filters)
    if reason and (header is None or "Rows" not in header):
        # An empty or cut file may be one of those wanted: it must give an error row.
        open_image(path, videos=False)
    return reason
