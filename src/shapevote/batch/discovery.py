"""Finding the files of an archive, one at a time."""

# Unlike pathlib, os.path is quick enough for 100,000 files, and does not raise where access is denied.
# ruff: noqa: PTH112, PTH116, PTH118

import hashlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from shapevote.core.errors import ShapevoteError
from shapevote.io.label_store import STORE_NAME

_ID_SAMPLE_BYTES = 16_384


class Source(NamedTuple):
    """A file. `relative` has forward slashes, and `stamp` changes whenever the file does."""

    relative: str
    stamp: bytes


def common_root(paths: Sequence[Path]) -> Path:
    """The folder that image names start from. `paths` are absolute."""
    for path in paths:
        if not os.path.lexists(path):
            raise ShapevoteError(f"{path}: no such file or folder")
    try:
        return Path(os.path.commonpath([path if os.path.isdir(path) else path.parent for path in paths]))
    except ValueError:
        raise ShapevoteError("give at least one file or folder, and all of them on one drive") from None


def find_files(paths: Sequence[Path], root: Path, ours: Callable[[str], set[str]]) -> Iterator[Source]:
    """Yield every file under `paths`, and every folder that cannot be listed, in no fixed order.

    `ours` gives the names in a folder that are shapevote's own output. Links are followed, unless they lead
    to a folder that is walked anyway or to one above.
    """
    prefix = len(os.path.join(root, ""))
    walked = {path.resolve() for path in paths if os.path.isdir(path)}

    def source(path: str) -> Source:
        return Source(path[prefix:].replace(os.sep, "/") or ".", _stamp(path))

    def walk(top: str) -> Iterator[Source]:
        folders = [top]
        while folders:
            folder = folders.pop()
            real, hidden, below = Path(folder).resolve(), ours(folder) | {STORE_NAME}, []
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if entry.name in hidden:
                            continue
                        if _is_folder(entry):
                            below.append(entry.name)
                        else:
                            yield source(entry.path)
            except OSError:
                yield source(folder)
            # Sorted, so that the same one of two links to a folder wins every time.
            fresh = [name for name in sorted(below) if _enter(real / name, walked)]
            folders += [os.path.join(folder, name) for name in reversed(fresh)]

    for path in map(str, paths):
        yield from walk(path) if os.path.isdir(path) else [source(path)]


def printable(relative: str) -> str:
    """A file's name for a table. Bytes that are not UTF-8 are spelt as ``\\xe9``."""
    return os.fsencode(relative).decode("utf-8", "backslashreplace")


def stable_id(root: Path, source: Source) -> str:
    """Stand in for a path. The file's first bytes are hashed too, so that guessing paths reveals nothing."""
    path, start = root / source.relative, b""
    try:
        if stat.S_ISREG(path.stat().st_mode):
            with path.open("rb") as file:
                start = file.read(_ID_SAMPLE_BYTES)
    except OSError:
        pass
    digest = hashlib.sha256(os.fsencode(source.relative) + b"\0" + (start or source.stamp))
    return f"id-{digest.hexdigest()[:16]}"  # The prefix stops a spreadsheet from reading 12e45 as a number.


def _is_folder(entry: os.DirEntry) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def _enter(folder: Path, walked: set[Path]) -> bool:
    """Whether to walk `folder`, whose parent is a real path. Only the targets of links are remembered."""
    real = folder.resolve()
    if real == folder:
        return real not in walked
    if folder.is_relative_to(real) or not walked.isdisjoint([real, *real.parents]):
        return False
    walked.add(real)
    return True


def _stamp(path: str) -> bytes:
    try:
        status = os.stat(path)
    except OSError:
        return b""
    # Uncompressed films are often of one size, and some tools put back the time of modification.
    facts = b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.blake2b(facts, digest_size=8).digest()
