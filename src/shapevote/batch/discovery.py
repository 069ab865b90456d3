"""Finding the files of an archive, one at a time."""

# Unlike pathlib, os.path is quick enough for 100,000 files, and does not raise where access is denied.
# ruff: noqa: PTH112, PTH116, PTH118

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import groupby, islice
from pathlib import Path

from shapevote.batch.job import Source
from shapevote.batch.lists import Listed
from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import Member, is_archive, is_file, member_at, members, open_file
from shapevote.io.label_store import STORE_NAME

_ID_SAMPLE_BYTES = 16_384
_PATHS_AT_ONCE = 1000


def common_root(paths: Iterable[Path]) -> Path:
    """The folder that image names start from. `paths` are absolute, and may lead into archives."""
    folders = (str(path if os.path.isdir(path) else path.parent) for path in paths)
    try:
        root = Path(reduce(lambda one, other: os.path.commonpath([one, other]), folders))
    except (TypeError, ValueError):
        raise ShapevoteError("give at least one file or folder, and all of them on one drive") from None
    return next((each for each in (root, *root.parents) if os.path.isdir(each)), root)


def find_listed(listed: Iterable[Listed], root: Path, ours: Callable[[str], set[str]]) -> Iterator[Source]:
    """Do as `find_files`, and give each file what its row of a list says."""
    for has_row, group in groupby(listed, key=lambda each: each.cells is not None):
        for each in group if has_row else ():
            for source in find_files([each.path], root, ours):
                # Another spacing gives other results, so it counts as a change of the file.
                stamp = source.stamp + (repr(each.spacing_mm).encode() if each.spacing_mm else b"")
                yield Source(source.relative, stamp, each.spacing_mm, each.cells)
        while paths := [each.path for each in islice(group, _PATHS_AT_ONCE)]:
            yield from find_files(paths, root, ours)


def find_files(paths: Sequence[Path], root: Path, ours: Callable[[str], set[str]]) -> Iterator[Source]:
    """Yield every file and zip member under `paths`, and whatever cannot be listed, in no fixed order.

    `ours` gives the names in a folder that are shapevote's own output. Links are followed, unless they lead
    to a folder that is walked anyway or to one above.
    """
    prefix = len(os.path.join(root, ""))
    walked = {path.resolve() for path in paths if os.path.isdir(path)}

    def source(path: str, stamp: bytes) -> Source:
        return Source(path[prefix:].replace(os.sep, "/") or ".", stamp)

    def files_in(path: str, stamp: bytes) -> Iterator[Source]:
        """An archive that is empty or damaged is yielded itself, and a worker then says which."""
        is_whole = False
        with suppress(ShapevoteError, OSError):
            if is_archive(path) and is_file(Path(path)):
                count = 0
                for count, member in enumerate(members(Path(path)), 1):  # noqa: B007
                    yield from files_in(os.path.join(path, member.name), _member_stamp(member))
                is_whole = count > 0
        if not is_whole:
            yield source(path, stamp)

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
                            yield from files_in(entry.path, _stamp(entry.path))
            except OSError:
                yield source(folder, _stamp(folder))
            # Sorted, so that the same one of two links to a folder wins every time.
            fresh = [name for name in sorted(below) if _enter(real / name, walked)]
            folders += [os.path.join(folder, name) for name in reversed(fresh)]

    for path in map(str, paths):
        yield from walk(path) if os.path.isdir(path) else files_in(path, _stamp(path))


def printable(relative: str) -> str:
    """A file's name for a table. Bytes that are not UTF-8 are spelt as ``\\xe9``."""
    return os.fsencode(relative).decode("utf-8", "backslashreplace")


def path_hash(relative: str) -> int:
    """A number that every computer gives this path, by which files are dealt to shards."""
    return int.from_bytes(hashlib.blake2b(os.fsencode(relative), digest_size=8).digest())


def stable_id(root: Path, source: Source, anchor: Path | None = None) -> str:
    """Stand in for a path. The file's first bytes are hashed too, so that guessing paths reveals nothing.

    The path counts from `anchor`, if that is given.
    """
    path = root / source.relative
    relative = source.relative if anchor in (None, root) else Path(os.path.relpath(path, anchor)).as_posix()
    return file_id(path, source._replace(relative=relative))


def file_id(path: Path, source: Source) -> str:
    start = b""
    with suppress(OSError, ShapevoteError):
        if is_file(path):
            with open_file(path) as file:
                start = file.read(_ID_SAMPLE_BYTES)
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


def _member_stamp(member: Member) -> bytes:
    return b"%d %d" % (member.size, member.checksum)


def _stamp(path: str) -> bytes:
    try:
        status = os.stat(path)
    except OSError:
        with suppress(OSError, ShapevoteError):
            return _member_stamp(member) if (member := member_at(Path(path))) else b""
        return b""
    # Uncompressed films are often of one size, and some tools put back the time of modification.
    facts = b"%d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.blake2b(facts, digest_size=8).digest()
