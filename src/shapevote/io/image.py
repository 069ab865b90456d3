"""Reading any image file. The format is told from the content, and its library is imported only then."""

from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.io.archive import opener
from shapevote.io.dicom_header import first_bytes, looks_like_dicom
from shapevote.io.image_source import VIDEO_SUFFIXES, ImageSource, Spacing
from shapevote.io.reading import NotAnImage, naming

if TYPE_CHECKING:
    from pydicom import Dataset

__all__ = [
    "NotAnImage",
    "describe_image",
    "image_format",
    "is_video",
    "open_image",
    "read_frame",
    "read_frames",
    "read_image",
]

_SIGNATURES = {
    b"\xff\xd8\xff": "JPEG",
    b"\x89PNG\r\n\x1a\n": "PNG",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
    b"II+\0": "TIFF",
    b"MM\0+": "TIFF",
    b"\0\0\0\x0cjP  ": "JPEG2000",
    b"\xff\x4f\xff\x51": "JPEG2000",
}
# These have no signature, or one so short that other files start with it too.
_BY_SUFFIX = {".bmp": "BMP", ".webp": "WEBP", ".pgm": "PPM", ".ppm": "PPM"}
_VOLUMES = {
    ".mha": "MetaImage",
    ".mhd": "MetaImage",
    ".nrrd": "NRRD",
    ".nhdr": "NRRD",
    ".nii": "NIfTI",
    ".nii.gz": "NIfTI",
}
IMAGE_SUFFIXES = (
    *(".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".jp2", ".j2k"),
    *_BY_SUFFIX,
    *_VOLUMES,
)


def read_image(
    path: "str | Path | Dataset | ImageSource", spacing_mm: float | Spacing | None = None, frame: int = 0
) -> Image:
    """Read one frame as a grey image in which bright means dense.

    `path` is a file, a zip member such as ``archive.zip/inner/film.dcm``, or a pydicom Dataset.
    `spacing_mm`, one number or (row, column), serves only a file that gives none of its own. Raises
    `NotAnImage` for a file that holds no image, and `ShapevoteError` for one that cannot be read whole.
    """
    return read_frame(_opened(path), frame, spacing_mm)


def read_frames(
    path: "str | Path | Dataset | ImageSource", spacing_mm: float | Spacing | None = None
) -> Iterator[tuple[str, Image]]:
    """Read each frame in turn, with what its name adds to the file's: "" alone, or "#0", "#1" and so on."""
    source = _opened(path)
    for frame in range(source.frames):
        yield f"#{frame}" if source.frames > 1 else "", read_frame(source, frame, spacing_mm)


def describe_image(path: str | Path) -> dict[str, Any]:
    """Say how a file is read, as plain values that hold nothing about the patient."""
    source = open_image(path)
    image = read_frame(source, 0, None)
    row_spacing_mm, column_spacing_mm = image.spacing or (None, None)
    return {
        "format": source.format,
        "rows": image.pixels.shape[0],
        "columns": image.pixels.shape[1],
        "frames": source.frames,
        "type": image.pixels.dtype.name,
        "row_spacing_mm": row_spacing_mm,
        "column_spacing_mm": column_spacing_mm,
        "spacing_source": image.spacing_source,
        "pixel_aspect": image.pixel_aspect,
    }


def image_format(path: str | Path) -> str | None:
    """Name a file's format from its first bytes, or give None if it is of no image format."""
    return _format_of(first_bytes(path), Path(path).name.lower())


def _format_of(start: bytes, name: str) -> str | None:
    if looks_like_dicom(start):  # first, because a DICOM preamble may be a TIFF header
        return "DICOM"
    formats = [each for signature, each in _SIGNATURES.items() if start.startswith(signature)]
    formats += [each for suffix, each in (_BY_SUFFIX | _VOLUMES).items() if name.endswith(suffix)]
    return formats[0] if formats and start else None


def is_video(path: str | Path) -> bool:
    return str(path).lower().endswith(VIDEO_SUFFIXES)


def open_image(path: str | Path, videos: bool = True) -> ImageSource:
    """Read a file's size, frame count and spacing, and none of its pixels.

    A video is a file of many frames, or without `videos` is no image.
    """
    path = Path(path)
    if videos and is_video(path):
        from shapevote.io.video_file import open_video

        with naming(path):
            return open_video(path)
    with naming(path, third_party=True):
        start = first_bytes(path)
        found = _format_of(start, path.name.lower())
        if found == "DICOM":
            from shapevote.io.dicom import open_dicom

            return open_dicom(path, opener(path))
        if found and found in _VOLUMES.values():
            from shapevote.io.volume import open_volume

            return open_volume(path, found)
        if found:
            from shapevote.io.photo import open_photo

            return open_photo(path, opener(path), found)
        if not start:
            raise ShapevoteError("the file is empty")
        if path.name.lower().endswith(IMAGE_SUFFIXES) and not path.name.startswith("._"):
            raise ShapevoteError("is damaged, or is not the kind of image that its suffix says")
        raise NotAnImage("is not an image in a known format")


def choose_spacing(
    source: ImageSource | None, given_mm: float | Spacing | None, frame: int = 0
) -> tuple[Spacing | None, str | None]:
    """Choose between the file's own spacing and a given one, which as one number is a pixel's width."""
    if source and source.frame_spacing and 0 < frame < source.frames:
        spacing, origin = source.frame_spacing(frame)
        if spacing:
            return spacing, origin
    elif source and source.spacing:
        return source.spacing, source.spacing_source
    if given_mm is None:
        return None, None
    aspect = source.pixel_aspect if source else 1.0
    row, column = given_mm if isinstance(given_mm, tuple | list) else (given_mm * aspect, given_mm)
    if not (0 < row < float("inf") and 0 < column < float("inf")):
        raise ShapevoteError(f"spacing must be above zero, not {given_mm}")
    return (float(row), float(column)), "given"


def _opened(path: "str | Path | Dataset | ImageSource") -> ImageSource:
    if isinstance(path, ImageSource):
        return path
    if isinstance(path, str | Path) or hasattr(path, "__fspath__"):
        return open_image(path)  # type: ignore[arg-type]
    if not hasattr(path, "save_as"):
        raise ShapevoteError(f"expected an image's path or a pydicom Dataset, not {type(path).__name__}")
    from shapevote.io.dicom import dataset_bytes, open_dicom

    name = Path("the DICOM data set")
    with naming(name, third_party=True):
        return open_dicom(name, partial(BytesIO, dataset_bytes(path)))


def read_frame(source: ImageSource, frame: int, spacing_mm: float | Spacing | None = None) -> Image:
    """Decode one frame of a file that `open_image` has opened."""
    with naming(source.path, third_party=True):
        if not 0 <= frame < source.frames:
            raise ShapevoteError(f"has no frame {frame}; its frames are 0 to {source.frames - 1}")
        pixels, window, former = source.decode(frame)
        spacing, origin = choose_spacing(source, spacing_mm, frame)
        return Image(pixels, spacing, origin, source.pixel_aspect, window, former)
