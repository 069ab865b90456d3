"""Members of zip archives, which have paths like files: ``archive.zip/inner/path``.

`zipfile` keeps an object for every member, which every worker would pay for. So the directory is read here an
entry at a time (APPNOTE 4.3). Whole members are inflated and checked by ISA-L, which is faster than zlib.
"""

import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial
from io import BufferedReader, BytesIO, FileIO, RawIOBase
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from shapevote.core.errors import ShapevoteError

MAX_MEMBER_MB = 1000
MAX_DEPTH = 2
_DAMAGED = "the zip archive is damaged or cut short"
_END, _END_64, _ENTRY = struct.Struct("<12xII2x"), struct.Struct("<40xQQ"), struct.Struct("<4s4xHH4x3I3H8xI")
_LOCATOR_64_BYTES, _LONGEST_COMMENT = 20, 65_535
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_IN_ZIP64_FIELD = 0xFFFFFFFF
_CHUNK_BYTES = 65_536
_FAULTS: Any = (zipfile.BadZipFile, zlib.error, isal_zlib.error, EOFError)
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)

Opener = Callable[[], BinaryIO]


class Member(NamedTuple):
    """An entry of an archive's directory. `offset` is where its data's own header starts."""

    name: str
    size: int
    packed_size: int
    offset: int
    checksum: int
    method: int
    flags: int


def is_archive(name: str) -> bool:
    """Judge by the suffix, since spreadsheets and models are zip files too."""
    # macOS puts a file of its own, named ._NAME, beside each that it copies.
    return name.lower().endswith(".zip") and not Path(name).name.startswith("._")


def members(archive: Path) -> Iterator[Member]:
    """The files in an archive, which may itself be a member of one."""
    return (member for _, member in _open_archive(archive).entries())


def is_file(path: Path) -> bool:
    """Whether `path` is an ordinary file or a member of an archive."""
    with suppress(OSError, ShapevoteError):
        return path.is_file() or _locate(path) is not None
    return False


def is_member(path: Path) -> bool:
    return _archive_of(path) is not None


def member_at(path: Path) -> Member | None:
    return found[1] if (found := _locate(path)) else None


def file_stat(path: Path) -> tuple[int, int]:
    """The size, and the time of modification in nanoseconds. A member has its archive's time."""
    if found := _locate(path):
        return found[1].size, found[0].modified_ns
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file or a member for reading. A member is inflated only as far as it is read."""
    found = _locate(path)
    with found[0].open(found[1]) if found else path.open("rb") as file:
        yield file


def opener(path: Path) -> Opener:
    """A way to open `path` again and again, and to seek in it cheaply. A member is checked once, now."""
    if found := _locate(path):
        return found[0].opener(found[1])
    return lambda: path.open("rb")


class _Archive:
    def __init__(self, reopen: Opener, modified_ns: int, depth: int) -> None:
        self._reopen, self.modified_ns, self.depth = reopen, modified_ns, depth
        with reopen() as file:
            self._start, self._end, self._shift = _find_directory(file)

    def entries(self) -> Iterator[tuple[int, Member]]:
        """Each file, after the position of its entry."""
        with self._reopen() as file:
            file.seek(self._start)
            while (position := file.tell()) < self._end:
                if (member := _read_entry(file)).name:
                    yield position, member

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """The hashes of the names, sorted, and their entries' positions: 16 bytes a member."""
        pairs = np.fromiter(((hash(member.name), at) for at, member in self.entries()), np.dtype(("i8", 2)))
        order = np.argsort(pairs[:, 0], kind="stable")
        return pairs[order, 0], pairs[order, 1]

    def find(self, name: str) -> Member | None:
        hashes, positions = self._index
        first, last = hashes.searchsorted(hash(name)), hashes.searchsorted(hash(name), "right")
        with self._reopen() as file:
            for position in positions[first:last][::-1]:  # on unpacking, the last of one name wins
                file.seek(position)
                if (member := _read_entry(file)).name == name:
                    return member
        return None

    @contextmanager
    def open(self, member: Member) -> Iterator[Any]:
        info = zipfile.ZipInfo(member.name)
        info.compress_type, info.CRC = member.method, member.checksum
        info.file_size, info.compress_size = member.size, member.packed_size
        with self._packed(member) as file:
            yield zipfile.ZipExtFile(file, "r", info)  # type: ignore[call-overload]

    def opener(self, member: Member) -> Opener:
        """A stored member is read where it lies, since a copy in memory costs as much as decoding it."""
        with self._packed(member) as file:
            if member.method == zipfile.ZIP_DEFLATED:  # never to more than the size that it states
                inflater = isal_zlib.decompressobj(-zlib.MAX_WBITS)
                data = inflater.decompress(file.read(member.packed_size), member.size + 1)
                size, checksum, reopen = len(data), isal_zlib.crc32(data), lambda: BytesIO(data)
            else:
                start, size, checksum = file.tell(), 0, 0
                while chunk := file.read(min(member.size - size, _CHUNK_BYTES)):
                    size, checksum = size + len(chunk), isal_zlib.crc32(chunk, checksum)
                reopen = partial(_Stretch.of, self._reopen, start, size)
        if (size, checksum) != (member.size, member.checksum):
            raise ShapevoteError(_DAMAGED)
        return reopen

    @contextmanager
    def _packed(self, member: Member) -> Iterator[BinaryIO]:
        """The archive, at the start of a member's data."""
        if max(member.size, member.packed_size) > MAX_MEMBER_MB * 10**6:
            raise ShapevoteError(f"is over the limit of {MAX_MEMBER_MB} MB for a zip member; unpack it")
        if member.flags & _ENCRYPTED:
            raise ShapevoteError("is protected by a password; unpack the zip archive")
        if member.method not in _METHODS:
            raise ShapevoteError("is packed by a method other than store or deflate; unpack the zip archive")
        with self._reopen() as file:
            file.seek(member.offset + self._shift)
            header = file.read(30)
            if len(header) < 30 or not header.startswith(b"PK\3\4"):
                raise ShapevoteError(_DAMAGED)
            file.seek(sum(struct.unpack("<HH", header[26:])), os.SEEK_CUR)
            try:
                yield file
            except _FAULTS as error:
                raise ShapevoteError(_DAMAGED) from error


class _Stretch(RawIOBase):
    """Some of a file's bytes, as a file."""

    name = "zip member"

    def __init__(self, file: Any, start: int, size: int) -> None:
        self._file, self._start, self._end = file, start, start + size
        file.seek(start)

    @classmethod
    def of(cls, reopen: Opener, start: int, size: int) -> Any:
        return BufferedReader(cls(reopen(), start, size))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: max(self._end - self._file.tell(), 0)])

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = (self._start, self._file.tell(), self._end)[whence]
        return self._file.seek(max(origin + offset, self._start)) - self._start

    def close(self) -> None:
        self._file.close()
        super().close()


def is_on_disk(file: BinaryIO) -> bool:
    """Whether an open file is a whole file of the system's, which a library may map or open again."""
    return isinstance(getattr(file, "raw", None), FileIO)


def _archive_of(path: Path) -> Path | None:
    """The innermost archive on a path. A folder may have such a name too."""
    if ".zip" not in str(path).lower():
        return None
    return next((each for each in path.parents if is_archive(each.name) and is_file(each)), None)


def _locate(path: Path) -> tuple[_Archive, Member] | None:
    if (archive_path := _archive_of(path)) is None:
        return None
    archive = _open_archive(archive_path)
    if (member := archive.find(path.relative_to(archive_path).as_posix())) is None:
        raise ShapevoteError("is not in its zip archive")
    return archive, member


def _open_archive(path: Path) -> _Archive:
    return (_nested_archive if is_member(path) else _archive_on_disk)(path.absolute(), *file_stat(path))


@lru_cache(maxsize=256)
def _archive_on_disk(path: Path, _size: int, modified_ns: int) -> _Archive:
    return _Archive(opener(path), modified_ns, 1)


@lru_cache(maxsize=1)
def _nested_archive(path: Path, _size: int, modified_ns: int) -> _Archive:
    """It may be held in memory, so only one is kept."""
    if (outer := _locate(path)) is None or outer[0].depth == MAX_DEPTH:
        raise ShapevoteError(
            f"is over the limit of {MAX_DEPTH} zip archives, one inside the other; unpack it"
        )
    return _Archive(opener(path), modified_ns, outer[0].depth + 1)


def _find_directory(file: BinaryIO) -> tuple[int, int, int]:
    """Where the directory starts and ends, and how far anything put before the archive has shifted it."""
    size = file.seek(0, os.SEEK_END)
    tail_start = file.seek(max(size - _LONGEST_COMMENT - _END.size - _LOCATOR_64_BYTES - _END_64.size, 0))
    tail = file.read()
    end = tail.rfind(b"PK\5\6", 0, len(tail) - _END.size + 4)
    if end < 0:
        raise ShapevoteError(_DAMAGED)
    length, stated_start = _END.unpack_from(tail, end)
    end_64 = end - _LOCATOR_64_BYTES - _END_64.size
    if end_64 >= 0 and tail.startswith(b"PK\6\6", end_64):
        end, (length, stated_start) = end_64, _END_64.unpack_from(tail, end_64)
    start = tail_start + end - length
    if start < stated_start:
        raise ShapevoteError(_DAMAGED)
    return start, start + length, start - stated_start


def _read_entry(file: BinaryIO) -> Member:
    """Read the next entry. A folder's has no name."""
    try:
        mark, flags, method, checksum, packed_size, size, *lengths, offset = _ENTRY.unpack(
            file.read(_ENTRY.size)
        )
        spelt, extra, _ = map(file.read, lengths)
        size, packed_size, offset = _widened([size, packed_size, offset], extra)
    except struct.error as error:
        raise ShapevoteError(_DAMAGED) from error
    if mark != b"PK\1\2":
        raise ShapevoteError(_DAMAGED)
    # macOS and Linux write UTF-8 without the flag. Other bytes are kept, as they are in a file's name.
    name = spelt.decode(errors="replace" if flags & _UTF8_NAME else "surrogateescape").replace("\\", "/")
    # As on unpacking, no name leads out of the archive.
    parts = [part for part in name.replace("\0", "_").split("/") if part not in ("", ".", "..")]
    name = "" if name.endswith("/") else "/".join(parts)
    return Member(name, size, packed_size, offset, checksum, method, flags)


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Numbers that overflow 32 bits stand, in order, in the extra field of kind 1."""
    position = 0
    while _IN_ZIP64_FIELD in numbers and position < len(extra):
        kind, length = struct.unpack_from("<HH", extra, position)
        if kind == 1:
            wide = iter(struct.unpack_from(f"<{numbers.count(_IN_ZIP64_FIELD)}Q", extra, position + 4))
            return [next(wide) if each == _IN_ZIP64_FIELD else each for each in numbers]
        position += 4 + length
    return numbers
