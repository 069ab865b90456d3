"""Model files: a zip of `model.json` and raw little-endian arrays, with no pickle, pixels or paths."""

import io
import math
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.core.residuals import Residuals
from shapevote.io.atomic import atomic_path, check_replaceable
from shapevote.io.model_format_1 import upgraded
from shapevote.io.model_schema import Description, ModelTable, to_engine, to_tables

if TYPE_CHECKING:
    from shapevote.search.model import Model

FORMAT_VERSION = 2
MAX_BYTES = 2_000_000_000
SUFFIX = ".shapevote"
_BUNDLED = Path(__file__).parent.parent / "models"
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.MsgspecError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Header(msgspec.Struct):
    format: int
    model: dict[str, Any]


class _Array(msgspec.Struct):
    entry: str
    dtype: Annotated[str, msgspec.Meta(pattern=r"^[<|][biufc][0-9]{1,2}$")]
    shape: tuple[int, ...]
    order: Literal["C", "F"] = "C"


def bundled_models() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob(f"*{SUFFIX}"))


def load_model(name_or_path: str | Path) -> "Model":
    """Open a bundled model by name, or a model file."""
    return model_from_bytes(read_model_bytes(name_or_path), name_or_path)


def save_model(model: "Model", path: str | Path) -> None:
    """Write a model. Only an earlier model is ever overwritten."""
    check_model_path(path)
    with atomic_path(path) as temporary:
        temporary.write_bytes(model_to_bytes(model))


def check_model_path(path: str | Path) -> None:
    """Refuse a path that cannot be written, or holds something other than a model, which might be labels."""
    check_replaceable(Path(path), "model", lambda old: old.suffix == SUFFIX or is_model(old))


def is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "model.json" in archive.namelist()
    except _DAMAGE:
        return False


def read_model_bytes(name_or_path: str | Path) -> bytes:
    """Read a model without opening it, which does not import numba."""
    path = Path(name_or_path)
    # After `train -o hand`, that name means the user's own model.
    if name_or_path in bundled_models() and not is_model(path):
        path = _BUNDLED / f"{name_or_path}{SUFFIX}"
    if not path.is_file():
        raise ShapevoteError(f"{path}: no such file; the bundled models are {', '.join(bundled_models())}")
    if path.stat().st_size > MAX_BYTES:
        raise ShapevoteError(f"{path}: a model may be at most {MAX_BYTES // 10**6} MB")
    try:
        return path.read_bytes()
    except OSError as error:
        raise ShapevoteError(f"{path}: {error.strerror}") from error


def model_to_bytes(model: "Model") -> bytes:
    """The same model always gives the same bytes."""
    entries: dict[str, bytes] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            little = value.astype(value.dtype.newbyteorder("<"), copy=False)
            entry = _Array(f"arrays/{len(entries)}", little.dtype.str, value.shape, "F")
            entries[entry.entry] = _shuffled(little.T)
            return entry
        if isinstance(value, msgspec.Struct):
            # Defaults are written too, so that a later change to one cannot change a stored model.
            return {name: plain(getattr(value, name)) for name in value.__struct_fields__}
        # A setting of 10 and one of 10.0 are the same setting.
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e9:
            return int(value)
        return [plain(each) for each in value] if isinstance(value, tuple) else value

    header = msgspec.json.encode({"format": FORMAT_VERSION, "model": plain(to_tables(model))})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {"model.json": header, **entries}.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def model_from_bytes(data: bytes, name: str | Path = "the model") -> "Model":
    return _decode(data, name, ModelTable)


def describe_model(data: bytes, name: str | Path = "the model") -> tuple[Recipe, Residuals | None]:
    """Read just what measuring needs of a model, which does not import numba."""
    return _decode(data, name, Description)


def _decode(data: bytes, name: str | Path, kind: type) -> Any:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES // 10**6} MB")
            if any(entry.compress_type not in _COMPRESSIONS for entry in archive.infolist()):
                raise ValueError("it is compressed in an unknown way")
            header = msgspec.json.decode(archive.read("model.json"), type=_Header)
            if header.format > FORMAT_VERSION:
                raise ShapevoteError(
                    f"{name}: made by a newer shapevote (model format {header.format}); upgrade to open it"
                )
            read = partial(_read_array, archive)
            model = (
                upgraded(header.model, read) if header.format == 1 and kind is ModelTable else header.model
            )
            tables: Any = msgspec.convert(model, kind, dec_hook=lambda _, entry: read(entry))
            if kind is ModelTable:
                return to_engine(tables)
            return tables.recipe, tables.residuals and Residuals(*msgspec.structs.astuple(tables.residuals))
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        raise ShapevoteError(f"{name}: damaged, or not a shapevote model ({cause})") from error


def _shuffled(array: np.ndarray) -> bytes:
    """All the first bytes, then all the second and so on, which compresses better."""
    return np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T.tobytes()


def _read_array(archive: zipfile.ZipFile, description: Any) -> np.ndarray:
    if isinstance(description, np.ndarray):
        return description
    entry = msgspec.convert(description, _Array)
    dtype = np.dtype(entry.dtype)
    columns = np.frombuffer(archive.read(entry.entry), np.uint8).reshape(
        dtype.itemsize, math.prod(entry.shape)
    )
    array = np.stack(list(columns), axis=1).view(dtype).ravel()
    array = np.ascontiguousarray(array.reshape(entry.shape, order=entry.order))
    return (
        array.view(np.uint8) != 0 if dtype.kind == "b" else array.astype(dtype.newbyteorder("="), copy=False)
    )
