"""Where a run reads and writes, and how its folder of images may widen from one run to the next."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from shapevote.batch.discovery import common_root
from shapevote.batch.folder import digest
from shapevote.batch.lists import FileList, Listed, absolute
from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import is_file
from shapevote.io.table import read_table


@dataclass(frozen=True)
class Places:
    """All are absolute. `root` is the folder that image names start from."""

    sources: list[Path]
    file_list: FileList | None
    root: Path
    output: Path
    key: Path | None
    dicom: Path | None

    @classmethod
    def checked(
        cls,
        paths: Sequence[str | Path],
        files_from: str | Path | None,
        output: str | Path,
        key: str | Path | None,
        dicom: str | Path | None,
    ) -> "Places":
        sources, output = list(map(absolute, paths)), Path(output).resolve()
        key, dicom = (Path(path).resolve() if path else None for path in (key, dicom))
        for path in (key, dicom) if key else ():
            check_outside(path, output)
        if dicom and any(path.resolve().is_relative_to(dicom) for path in (output, *sources)):
            raise ShapevoteError(f"{dicom}: the DICOM results need a folder of their own")
        for path in sources:
            if not (os.path.lexists(path) or is_file(path)):
                raise ShapevoteError(f"{path}: no such file or folder")
        file_list = FileList(files_from) if files_from else None
        if file_list and not sources and not any(file_list):
            raise ShapevoteError(f"{file_list.path}: lists no files")
        root = common_root(chain(sources, (each.path for each in file_list or ())))
        return cls(sources, file_list, root, output, key, dicom)

    def listed(self) -> Iterator[Listed]:
        return chain(self.file_list or (), map(Listed, self.sources))

    def earlier_root(self, root_digest: str | None) -> Path | None:
        """The folder with this digest, if it lies above or below the root. A keyed run keeps no more."""

        def near() -> Iterator[Path]:
            yield from (self.root, *self.root.parents, *self.sources)
            with suppress(OSError):
                yield from self.root.iterdir()

        found = folder_with(root_digest, near()) or folder_with(root_digest, keyed_folders(self.key))
        return (
            found if found and (found.is_relative_to(self.root) or self.root.is_relative_to(found)) else None
        )


def check_outside(path: Path | None, output: Path) -> None:
    if path and path.is_relative_to(output):
        raise ShapevoteError(f"{path}: names patients, so with a key it must be outside {output}")


def folder_digest(folder: Path) -> str:
    return digest(os.fsencode(folder))


def folder_with(wanted_digest: str | None, folders: Iterable[Path]) -> Path | None:
    return (
        next((each for each in folders if folder_digest(each) == wanted_digest), None)
        if wanted_digest
        else None
    )


def keyed_folders(key: Path | None) -> Iterator[Path]:
    """The folders above each of the files in a key."""
    for row in read_table(key, ["image", "path"]) if key and key.is_file() else ():
        yield from Path(row["path"]).parents
