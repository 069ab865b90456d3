"""Writing a file so that it is either whole or untouched, and the one rule for replacing a file."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shapevote.core.errors import ShapevoteError
from shapevote.io.reading import file_error


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    temporary = _partial(path.parent, path.suffix)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_file(path: str | Path, data: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


def check_writable(path: Path) -> None:
    """Find out before a long job, leaving nothing behind, whether its result can be written."""
    try:
        # Not by tempfile, which on Windows tries a folder that refuses it almost for ever.
        probe = _partial(next(each for each in path.absolute().parents if each.exists()), "")
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise _unwritable(path, error) from error


def check_replaceable(path: Path, kind: str, is_kind: Callable[[Path], bool]) -> None:
    """Refuse a path that cannot be written, or that holds anything but an earlier result of the same kind.

    `is_kind` must deny a file that holds something which its replacement would lose.
    """
    check_writable(path)
    with suppress(ShapevoteError, OSError):
        if not os.path.lexists(path) or (path.is_file() and (not path.stat().st_size or is_kind(path))):
            return
    raise file_error(path, f"has been edited, or is no {kind}, so it is not overwritten; choose another name")


def is_partial(name: str) -> bool:
    """Whether a file is what `atomic_path` leaves behind when its process is killed."""
    return name.startswith(".") and name[13:].startswith(".partial")


def _partial(folder: Path, suffix: str) -> Path:
    return folder / f".{secrets.token_hex(6)}.partial{suffix}"


def _unwritable(path: Path, error: OSError) -> ShapevoteError:
    return file_error(path, f"cannot be written: {error.strerror or error}")
