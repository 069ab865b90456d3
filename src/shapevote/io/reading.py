"""What every reader shares: errors that name the file, and limits on what is read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from shapevote.core.errors import ShapevoteError

_MAX_CAUSE_LENGTH = 400
_Record = TypeVar("_Record")


class NotAnImage(ShapevoteError):
    """The file is sound but holds no image: a report, a PDF, a DICOMDIR."""


@contextmanager
def naming(path: str | Path, third_party: bool = False) -> Iterator[None]:
    """Turn a failure to read `path` into one line that starts with it.

    Decoders raise every kind of exception on damaged input, so `third_party` takes them all as bad input.
    Their own words are left out, since they may quote a patient's details.
    """
    try:
        yield
    except ShapevoteError as error:
        if hasattr(error, "path"):
            raise
        raise file_error(path, str(error), type(error)) from error
    except MemoryError as error:
        raise file_error(path, "there is not enough memory to read it") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise file_error(path, f"cannot be read: {error.strerror}") from error
        if third_party:
            raise file_error(path, f"is damaged or cut short ({type(error).__name__} on reading)") from error
        if isinstance(error, UnicodeError):
            raise file_error(path, "is not UTF-8 text; save it again as UTF-8") from error
        raise


def file_error(path: str | Path, cause: str, kind: type[ShapevoteError] = ShapevoteError) -> ShapevoteError:
    """Make a one-line error that names its file, and which `naming` therefore passes on as it is."""
    error = kind(f"{path}: {' '.join(cause.split())[:_MAX_CAUSE_LENGTH]}")
    vars(error)["path"] = path
    return error


def inflated_size(file: BinaryIO, window_bits: int, limit: int) -> int:
    """Count the bytes that the rest of a file inflates to, in little memory, and stop once past `limit`."""
    inflater, size = zlib.decompressobj(window_bits), 0
    while size <= limit and not inflater.eof and (chunk := file.read(16_384)):
        size += len(inflater.decompress(chunk))
    return size


def read_record(path: Path, kind: type[_Record]) -> _Record:
    """Read a JSON file that shapevote keeps for itself."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError, RecursionError) as error:
        raise file_error(path, f"cannot be read: {getattr(error, 'strerror', error)}") from error


def read_text(path: Path, limit_mb: int) -> str:
    """Read a whole UTF-8 file, unless it is empty or larger than its format has any need to be."""
    if path.stat().st_size > limit_mb * 10**6:
        raise ShapevoteError(f"is over the limit of {limit_mb} MB for its format")
    text = path.read_text(encoding="utf-8-sig")
    if not text.strip():
        raise ShapevoteError("the file is empty")
    return text
