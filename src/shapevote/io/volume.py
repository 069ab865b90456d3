"""MetaImage, NRRD and NIfTI, through SimpleITK. Each slice of a volume is a frame, as it is stored."""

import gzip
import math
import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import MAX_PIXELS
from shapevote.io.codestream import CUT_SHORT
from shapevote.io.image_source import Decoded, ImageSource
from shapevote.io.itk_paths import plain_path, scratch_folder
from shapevote.io.reading import inflated_size

_READERS = {"MetaImage": "MetaImageIO", "NRRD": "NrrdImageIO", "NIfTI": "NiftiImageIO"}
_ZLIB_OR_GZIP = 47
_NIFTI_COLOUR_TYPES = ("128", "2304")  # their bits per voxel already count every channel
_UNITS_FIELD = re.compile(rb"^(?:space units:|units:|DistanceUnits\s*=)(.*)", re.MULTILINE | re.IGNORECASE)
_HEADER_END = re.compile(rb"\n\r?\n|\nElementDataFile")
_MM_PER_UNIT = (
    (r"mm|millimet(er|re)s?", 1.0),
    (r"cm|centimet(er|re)s?", 10.0),
    (r"m|met(er|re)s?", 1000.0),
    (r"[uµμ]m|microns?|micromet(er|re)s?", 0.001),
)


def open_volume(path: Path, format: str) -> ImageSource:
    with plain_path(path) as plain:
        reader = read_information(plain, _READERS[format])
        unit_mm = 1.0 if format == "NIfTI" else _stated_unit_mm(plain)
    size = reader.GetSize()
    if math.prod(size) * reader.GetNumberOfComponents() > MAX_PIXELS:
        raise ShapevoteError(
            f"{' x '.join(map(str, size))} is over the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    x_axis, y_axis = plane_axes(size)
    rows, columns = size[y_axis], size[x_axis]
    spacing = reader.GetSpacing()[y_axis], reader.GetSpacing()[x_axis]

    @cache
    def slices() -> np.ndarray:
        with plain_path(path) as plain:
            reader.SetFileName(str(plain))
            try:
                voxels = sitk.GetArrayFromImage(
                    _read_nifti(plain, reader) if format == "NIfTI" else reader.Execute()
                )
            except RuntimeError as error:
                raise ShapevoteError(CUT_SHORT) from error
            if format == "MetaImage":
                _check_compressed_metaimage(plain, voxels.nbytes)
        return voxels.reshape(-1, rows, columns, reader.GetNumberOfComponents())

    def decode(frame: int) -> Decoded:
        return Decoded(slices()[frame, ..., 2::-1])

    # These formats have no way to say "unknown", and every writer puts 1 instead.
    is_known = unit_mm and (*spacing, unit_mm) != (1, 1, 1)
    known = (spacing[0] * unit_mm, spacing[1] * unit_mm) if is_known else None
    origin = f"{format} header" if known else None
    frames = math.prod(size) // max(rows * columns, 1)
    return ImageSource(path, format, rows, columns, frames, decode, known, origin, spacing[0] / spacing[1])


def _stated_unit_mm(path: Path) -> float:
    """The millimetres in a header's unit, or 0 for an unknown one. ITK heeds only NIfTI's."""
    with path.open("rb") as file:
        field = _UNITS_FIELD.search(_HEADER_END.split(file.read(2**20), maxsplit=1)[0])
    # The first two serve the plane. A colour axis has none, and a later axis may be time.
    units = re.findall(r"[^\s\"?]+", field[1].decode(errors="replace").lower())[:2] if field else []
    sizes = {next((mm for names, mm in _MM_PER_UNIT if re.fullmatch(names, unit)), 0.0) for unit in units}
    return 0.0 if len(sizes) > 1 else next(iter(sizes), 1.0)


def _read_nifti(path: Path, reader: sitk.ImageFileReader) -> sitk.Image:
    """Read from a checked copy. ITK fills a short file with zeros, and takes a.nii's voxels for a.nii.gz."""
    bits = math.prod(reader.GetSize()) * reader.GetNumberOfComponents() * int(reader.GetMetaData("bitpix"))
    if reader.GetMetaData("datatype") in _NIFTI_COLOUR_TYPES:
        bits //= reader.GetNumberOfComponents()
    remaining = int(float(reader.GetMetaData("vox_offset"))) + bits // 8
    with scratch_folder() as folder:
        copy = folder / "volume.nii"
        with (
            (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as source,
            copy.open("wb") as target,
        ):
            while remaining > 0 and (chunk := source.read(2**20)):
                remaining -= target.write(chunk)
        if remaining > 0:
            raise ShapevoteError(CUT_SHORT)
        return read_information(copy, _READERS["NIfTI"]).Execute()


def _check_compressed_metaimage(path: Path, needed_bytes: int) -> None:
    """ITK does not notice compressed data that is damaged or too short, and returns stale memory."""
    fields: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        while b"ElementDataFile" not in fields and (line := file.readline()):
            key, _, value = line.partition(b"=")
            fields[key.strip()] = value.strip()
        if fields.get(b"CompressedData", b"")[:1] not in (b"T", b"t", b"1"):
            return
        name = os.fsdecode(fields[b"ElementDataFile"])
        with file if name.upper() == "LOCAL" else (path.parent / name).open("rb") as data:
            if inflated_size(data, _ZLIB_OR_GZIP, needed_bytes) < needed_bytes:
                raise ShapevoteError(CUT_SHORT)


def read_information(path: Path, image_io: str = "") -> sitk.ImageFileReader:
    """Have SimpleITK read the header of a file that `plain_path` gave."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def plane_axes(size: tuple[int, ...]) -> tuple[int, int]:
    """The axes that serve as x and y: a lone slice may lie in any plane of its volume."""
    long_axes = [axis for axis, length in enumerate(size) if length > 1]
    return (long_axes[0], long_axes[1]) if len(long_axes) > 1 else (0, 1)
