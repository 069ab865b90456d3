"""Paths that SimpleITK can open. On Windows they must be ASCII, and nowhere can they lead into an archive."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shapevote.io.archive import is_member, open_file

_DATA_FILE = re.compile(
    rb"^(ElementDataFile\s*=|data ?file:)[ \t]*(?!LOCAL\s|LIST\s)(\S.*?)\s*$", re.I | re.M
)
_LONGEST_HEADER = 2**20


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. The usual one on Windows lies under the user's name, which may not be ASCII."""
    parent = tempfile.gettempdir()
    if not parent.isascii() and "SYSTEMROOT" in os.environ:
        parent = str(Path(os.environ["SYSTEMROOT"], "Temp"))
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


@contextmanager
def plain_path(path: Path) -> Iterator[Path]:
    """Yield `path` if it will do, or else a copy, with a copy of the data file that its header names."""
    if str(path).isascii() and not is_member(path):
        yield path
        return
    with scratch_folder() as folder:
        suffix = ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix
        copy = folder / f"image{suffix if suffix.isascii() else ''}"
        _copy(path, copy)
        if suffix.lower() in (".mhd", ".nhdr") and copy.stat().st_size < _LONGEST_HEADER:
            header = copy.read_bytes()
            if named := _DATA_FILE.search(header):
                _copy(path.parent / os.fsdecode(named[2]), folder / "data.raw")
                copy.write_bytes(header[: named.start(2)] + b"data.raw" + header[named.end(2) :])
        yield copy


def _copy(source: Path, target: Path) -> None:
    with open_file(source) as read, target.open("wb") as written:
        shutil.copyfileobj(read, written)
