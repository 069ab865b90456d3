"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shapevote.core.errors import ShapevoteError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    temporary = path.with_name(f".{secrets.token_hex(6)}.partial{path.suffix}")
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


def check_writable(path: Path) -> None:
    """Find out before a long job, leaving nothing behind, whether its result can be written."""
    try:
        nearest = next((each for each in (path, *path.parents) if each.exists()), path)
        tempfile.TemporaryFile(dir=path.parent if nearest == path else nearest).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> ShapevoteError:
    return ShapevoteError(f"{path}: cannot be written: {error.strerror or error}")
